"""onnx's backend tests of single nodes under onnxruntime, for `reducer triage -- pytest benchmarks/capture/onnx_suite.py`."""

import onnx.backend.test
import onnxruntime.backend


class Backend(onnxruntime.backend.backend.OnnxRuntimeBackend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device == "CPU"


# The other classes of tests download models.
OnnxBackendNodeModelTest = onnx.backend.test.BackendTest(Backend).test_cases["OnnxBackendNodeModelTest"]
