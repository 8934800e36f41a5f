"""`--with onnx-reference`: onnx's own evaluator, which is slow and follows the specification."""

from typing import Any

from oracles.tools.python_runner import PythonRunner, short_script_of


def load(model: str) -> Any:
    import numpy as np
    import onnx
    from onnx.reference import ReferenceEvaluator

    proto = onnx.load(model)
    evaluator = ReferenceEvaluator(proto)

    def fed(array: Any, type: Any) -> Any:
        if type.HasField("sequence_type"):  # it is stored stacked
            return [fed(item, type.sequence_type.elem_type) for item in array]
        if type.HasField("optional_type"):
            return fed(array, type.optional_type.elem_type)
        if type.HasField("map_type"):
            return dict(array.tolist())
        dtype = onnx.helper.tensor_dtype_to_np_dtype(type.tensor_type.elem_type)
        return np.asarray(array).view(dtype) if array.dtype.kind == "V" else np.asarray(array, dtype)

    def run(inputs: dict[str, Any]) -> Any:
        results = evaluator.run(
            None, {v.name: fed(inputs[v.name], v.type) for v in proto.graph.input if v.name in inputs}
        )
        return dict(zip(evaluator.output_names, results))  # noqa: B905

    return run


class OnnxReference(PythonRunner):
    """Its own reference is onnxruntime."""

    title, module = "onnx-reference", "onnx.reference.ops"
    load = load
    takes_every_type = True
    as_reference = "onnx's own evaluator"
    packages = ("onnx", "onnx-weekly")

    def short_script(self, *, runs: bool) -> str:
        imports = "from onnx.reference import ReferenceEvaluator"
        running = "evaluator.run(None, inputs)" if runs else ""
        return short_script_of(imports, "evaluator = ReferenceEvaluator(sys.argv[1])", running)
