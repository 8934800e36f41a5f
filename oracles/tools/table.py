"""The tools by name. A tool's file is imported only when the tool is asked for, as a plug-in's entry point is."""

from oracles.errors import InputError

ENTRY_POINTS = "ir_reducer.tools"
BUILT_IN = {
    "iree": "oracles.tools.iree:Iree",
    "iree-f32": "oracles.tools.iree_f32:IreeF32",
    "onnxruntime": "oracles.tools.onnxruntime:OnnxRuntime",
    "onnx-checker": "oracles.tools.onnx_checker:OnnxChecker",
    "onnx-reference": "oracles.tools.onnx_reference:OnnxReference",
    "xla": "oracles.tools.xla:Xla",
    "torch-onnx": "oracles.tools.torch_onnx:TorchOnnx",
    "inductor": "oracles.tools.inductor:Inductor",
    "aoti": "oracles.tools.aoti:Aoti",
    "eager": "oracles.tools.eager:Eager",
    "openvino": "oracles.tools.openvino:OpenVino",
}
# The fields of `Tool` that only one tool takes.
OWNERS = dict.fromkeys(("compile_flags", "import_flags", "device", "parameters"), "iree") | {"provider": "onnxruntime"}
OWNERS["backward"] = "inductor"
ALSO_TAKEN = {("backward", "eager")}
WITH_SETTINGS = ("inductor", "aoti", "torch-onnx", "onnxruntime", "openvino")


def class_of(name: str) -> str:
    """As `module:Class`."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    from importlib.metadata import entry_points

    places = {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}
    if name not in places:
        raise InputError(f"--with {name} is not built in. Choose from {', '.join([*BUILT_IN, *places])}.")
    return places[name]
