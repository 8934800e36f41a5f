"""`--with openvino`: read, compile and run on the CPU, in the model's own precision."""

from typing import Any

from oracles.tools.python_runner import PythonRunner, short_script_of


def load(model: str, device: str = "CPU", **properties: Any) -> Any:
    import sys

    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]  # its import sends usage statistics
    import numpy as np
    import openvino as ov

    # By default it computes f32 in bf16 or f16 where the CPU has them, and quantises activations.
    settings = {"EXECUTION_MODE_HINT": "ACCURACY", "INFERENCE_NUM_THREADS": 1} if device == "CPU" else {}
    core = ov.Core()
    compiled = core.compile_model(core.read_model(model), device, {**settings, **properties})

    def fed(position: int, port: Any, inputs: dict[str, Any]) -> Any:
        names = [name for name in port.get_names() if name in inputs]  # it renames an input that passes through
        array = np.array(inputs[names[0] if names else list(inputs)[position]], order="C")
        if array.dtype.kind != "V":
            return array
        if port.get_element_type() != ov.Type.bf16:  # which is no bug of the runtime's
            raise ImportError(f"we can't give OpenVINO a tensor of {port.get_element_type().get_type_name()}")
        return ov.Tensor(array.view("u2").copy(), ov.Shape(array.shape), ov.Type.bf16)

    def read(tensor: Any) -> Any:
        if tensor.element_type == ov.Type.string:
            return tensor.str_data
        return np.array(tensor.data).view("V2") if tensor.element_type == ov.Type.bf16 else np.array(tensor.data)

    def request_for(inputs: dict[str, Any]) -> Any:
        request = compiled.create_infer_request()
        request.infer({port: fed(n, port, inputs) for n, port in enumerate(compiled.inputs)})
        return request

    def prepared(inputs: dict[str, Any]) -> Any:
        request = request_for(inputs)
        return lambda: (request.infer(share_outputs=True), request)[1]

    def run(inputs: dict[str, Any]) -> Any:
        request = request_for(inputs)
        # A port may have several names, or share them with another, so results go by position.
        return {f"output{n}": read(request.get_output_tensor(n)) for n in range(len(compiled.outputs))}

    run.prepared = prepared  # type: ignore[attr-defined]
    return run


def profile(load: Any, options: Any, model: str, inputs: str, runs: int) -> Any:
    import numpy as np

    run_again = load(model, **{**options, "PERF_COUNT": True}).prepared(dict(np.load(inputs)))
    requests = [run_again() for _ in range(runs)]
    nodes = requests[-1].profiling_info  # These are means over the runs.
    return [{"name": n.node_name, "op": n.node_type, "seconds": n.real_time.total_seconds()} for n in nodes]


class OpenVino(PythonRunner):
    """Its reference is onnxruntime."""

    title, module = "OpenVINO", "openvino"
    load = load
    packages = ("openvino",)
    profile_function = profile
    has_float64 = False
    takes_threads = True
    kept_out = ("openvino.tools.ovc",)

    def load_options(self) -> dict[str, object]:
        """Each setting is a property of the compiled model, apart from `device`."""
        tool = self.setup.tool
        return tool.setting_values | ({"INFERENCE_NUM_THREADS": tool.threads} if tool.threads else {})

    def short_script(self, *, runs: bool) -> str:
        if self.setup.tool.settings or self.setup.tool.threads:
            return ""
        loading = 'compiled = ov.Core().compile_model(sys.argv[1], "CPU", {"EXECUTION_MODE_HINT": "ACCURACY"})'
        return short_script_of("import openvino as ov", loading, "compiled(inputs).to_tuple()" if runs else "")
