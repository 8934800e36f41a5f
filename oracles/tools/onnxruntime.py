"""`--with onnxruntime`: load and run, fully optimised. As a reference, with optimisation off."""

from typing import Any

from oracles.errors import InputError
from oracles.tools.base import Setup
from oracles.tools.python_runner import PythonRunner

CPU = "CPUExecutionProvider"
UNOPTIMISED: dict[str, object] = {"level": "ORT_DISABLE_ALL", "provider": CPU}


def load(model: str, level: str, provider: str) -> Any:
    import numpy as np
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = ort.InferenceSession(model, options, providers=[provider])
    session.disable_fallback()
    if session.get_providers()[0] != provider:
        raise ImportError(f"{provider} is not available: onnxruntime fell back to the CPU")

    def fed(array: Any, type: str) -> Any:
        array = array.astype(object) if array.dtype.kind == "U" else array
        return [np.asarray(item) for item in array] if "seq(" in type else array  # a sequence is stored stacked

    def run(inputs: dict[str, Any]) -> Any:
        wanted = session.get_inputs() + session.get_overridable_initializers()
        results = session.run(None, {v.name: fed(inputs[v.name], v.type) for v in wanted if v.name in inputs})
        return {value.name: results[n] for n, value in enumerate(session.get_outputs())}

    return run


class OnnxRuntime(PythonRunner):
    """onnxruntime's Python API, on one execution provider."""

    title = module = "onnxruntime"
    load = load
    options = ("provider",)
    packages = ("onnxruntime", "onnxruntime-*")
    is_default = optimises = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._provider = CPU
        if provider := setup.tool.provider:
            available = self.ask("providers")
            wanted = (provider.lower(), f"{provider.lower()}executionprovider")
            self._provider = next((name for name in available if name.lower() in wanted), "")
            if not self._provider:
                self.close()
                raise InputError(f"--provider {provider} is not available. There is: {', '.join(available)}.")

    def load_options(self) -> dict[str, object]:
        return UNOPTIMISED if self.setup.is_reference else {"level": "ORT_ENABLE_ALL", "provider": self._provider}
