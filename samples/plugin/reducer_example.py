"""A plug-in that adds the tool `--with opset-12` and the strategy `producer`."""

from collections.abc import Sequence
from typing import Any

from reducer.plugins import PythonRunner, Strategy


def load(model: str) -> None:
    import onnx.version_converter

    onnx.version_converter.convert_version(onnx.load(model), 12)


class ToOpset12(PythonRunner):
    """onnx's version converter. It runs no model, so `load` returns nothing."""

    module, computes = "onnx", False
    load = load


def sites(model: Any, context: object) -> list[str]:
    return [name for name in ("producer_name", "producer_version") if getattr(model.proto, name)]


def apply(model: Any, fields: Sequence[str], context: object) -> Any:
    proto = model.copy()
    for name in fields:
        proto.ClearField(name)
    return model.with_proto(proto)


PRODUCER = Strategy("producer", "drop the name and version of the exporter", sites, apply)
