"""`--with torch-onnx`: `torch.onnx.export`, and then onnxruntime with optimisation off."""

from typing import Any

from oracles.errors import InputError
from oracles.tools.torch_runner import Ask, Fault, TorchRunner


def load(
    program: Any, optimize: bool = True, runtime: str = "onnxruntime", save_to: str = "", opset_version: Any = None
) -> Any:
    import onnx
    import onnxruntime as ort
    import torch

    if runtime == "eager":  # the exporter's first step alone
        from torch.onnx._internal.exporter import _core, _registration

        registry = _registration.ONNXRegistry.from_torchlib()
        return _core._prepare_exported_program_for_export(program, registry=registry).module()
    returned = [node.meta["val"] for node in program.graph.output_node().args[0] if isinstance(node, torch.fx.Node)]
    exported = torch.onnx.export(program, dynamo=True, optimize=optimize, opset_version=opset_version, verbose=False)
    if save_to:
        exported.save(save_to)
    print("stage: load", flush=True)
    if runtime == "reference":
        onnx.checker.check_model(exported.model_proto, full_check=True)
    else:
        options = ort.SessionOptions()
        options.graph_optimization_level, options.log_severity_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL, 4
        exported.initialize_inference_session(
            lambda model: ort.InferenceSession(model, options, ["CPUExecutionProvider"])
        )
    print("stage: run", flush=True)

    def run(*args: Any, **kwargs: Any) -> Any:
        leaves = torch.utils._pytree.tree_leaves((args, kwargs))
        tensors = [each.detach().contiguous() for each in leaves if isinstance(each, torch.Tensor)]
        results = (exported if runtime == "onnxruntime" else exported.call_reference)(*tensors)
        # ONNX holds a complex number as a pair.
        is_complex = [isinstance(each, torch.Tensor) and each.is_complex() for each in returned][-len(results) :]
        return [torch.view_as_complex(r) if n < len(is_complex) and is_complex[n] else r for n, r in enumerate(results)]

    return run


def hasten() -> None:
    """Each export would build its table of ops anew."""
    import functools

    from torch.onnx._internal.exporter._registration import ONNXRegistry

    ONNXRegistry.from_torchlib = staticmethod(functools.cache(ONNXRegistry.from_torchlib))


class TorchOnnx(TorchRunner):
    """With the exporter's own optimiser on, as it is by default."""

    title = "torch.onnx.export"
    load, hasten = load, hasten
    libraries = ("onnx", "onnxscript", "onnxruntime")
    packages = ("onnxscript", "onnx-ir")
    is_default = True
    first_stage, exports = "export", ".onnx"

    def load_options(self) -> dict[str, object]:
        settings = self.setup.tool.setting_values
        if not settings.keys() <= {"opset_version", "optimize"}:
            raise InputError("The settings of --with torch-onnx are opset_version and optimize.")
        return settings

    def call(self) -> str:
        settings = "".join(f", {name}={value!r}" for name, value in self.load_options().items())
        # An ASCII locale fails on the emoji that it prints when it is verbose.
        return f"exported = torch.onnx.export(program, dynamo=True{settings}, verbose=False)"

    def fault(self, ask: Ask, stage: str) -> Fault | None:
        if (decomposed := ask(runtime="eager")).shows_bug:
            return "the exporter's decompositions", "the decomposed program shows it in eager PyTorch"
        if (plain := ask(optimize=False)).passes:
            return "the exporter's optimiser", "with optimize=False it is gone"
        if not decomposed.passes:
            return None
        translation, known = "the exporter's translation to ONNX", "the decomposed program is free of it"
        if plain.shows_bug:
            known += ", optimize=False shows it"
        else:
            translation += " or its optimiser"
        if stage == "export":
            return translation, known
        if (other := ask(optimize=not plain.shows_bug, runtime="reference")).passes:
            return "onnxruntime", "onnx's own evaluator is free of it on the same model"
        if other.failure and other.failure.stage == "load":
            return translation, f"{known}, and onnx's checker refuses the model"
        if other.shows_bug:
            return translation, f"{known}, and onnx's own evaluator shows it too"
        return f"{translation}, or onnxruntime", f"{known}, and onnx's own evaluator can't tell"
