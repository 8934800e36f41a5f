"""For each module of a framework, the file whose `install(module)` is called once that has been imported."""

HOOKS = {
    "torch": "torch_compile",
    "torch.onnx": "torch_onnx",
    "torch._inductor": "aoti",
    "iree.turbine.aot.exporter": "turbine",
    "onnxruntime": "onnxruntime",
    "openvino": "openvino",
    "jax": "jax",
    "_pytest.config": "pytest",
}
