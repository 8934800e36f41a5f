"""Writes ONNX models that older releases of a tool can read, for `bisect`."""

import contextlib
from pathlib import Path

import onnx
from google.protobuf.message import Error, Message

OLDEST = 4  # below it, initializers must be inputs too
# The IR version that brought each element type, by its number in TensorProto.DataType, and each field.
_IR_OF_TYPE = {17: 9, 18: 9, 19: 9, 20: 9, 21: 10, 22: 10, 23: 11, 24: 12, 25: 13, 26: 13}
_IR_OF_FIELD = {"functions": 8, "attribute_proto": 9, "overload": 10, "configuration": 11}
_TRIVIAL = '<ir_version: 7, opset_import: ["" : 13]> g (float[1] x) => (float[1] y) { y = Identity(x) }'


def write_trivial(out: Path, like: Path | None) -> None:
    """Writes a model of one Identity node, with the IR version and the opsets of `like`."""
    model = onnx.parser.parse_model(_TRIVIAL)
    if like:
        with contextlib.suppress(Error):
            other = onnx.load(like, "protobuf", load_external_data=False)
            model.ir_version = other.ir_version
            if any(each.domain in ("", "ai.onnx") for each in other.opset_import):
                del model.opset_import[:]
            model.opset_import.extend(other.opset_import)
    onnx.save(model, out, "protobuf")


def write_at_lowest_ir_version(model: Path, out: Path) -> None:
    """Writes a copy that states the lowest IR version that the model needs, unless it states that already.

    Exporters stamp the newest IR version on models that need none of it, and older tools refuse those.
    """
    with contextlib.suppress(Error, ValueError, onnx.checker.ValidationError):
        proto = onnx.load(model, "protobuf", load_external_data=False)
        of_opsets = onnx.helper.find_min_ir_version_for(list(proto.opset_import), ignore_unknown=True)
        lowest = max(_needed(proto), of_opsets)
        if lowest < proto.ir_version:
            proto.ir_version = lowest
            onnx.save(proto, out, "protobuf")


def _needed(part: Message) -> int:
    """The lowest IR version that has every element type and field within this part of a model."""
    found = [OLDEST]
    for field, value in part.ListFields():
        if field.name in ("elem_type", "data_type") and isinstance(value, int):
            found.append(_IR_OF_TYPE.get(value, OLDEST if value < min(_IR_OF_TYPE) else onnx.IR_VERSION))
        found.append(_IR_OF_FIELD.get(field.name, OLDEST))
        if field.message_type:
            found += map(_needed, [value] if isinstance(value, Message) else value)
    if isinstance(part, onnx.AttributeProto) and part.name in ("to", "dtype", "output_dtype"):
        found.append(_IR_OF_TYPE.get(part.i, OLDEST))
    return max(found)
