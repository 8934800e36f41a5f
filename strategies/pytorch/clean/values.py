"""Writes the leaves of a graph's JSON from their parsed values: numbers, strings, devices and types of tensors."""

import math
import re
from typing import Any, TypeVar

from strategies.pytorch.clean import NeedsTrust, expressions

T = TypeVar("T")
_DEVICES = ("cpu", "cuda", "meta", "mps", "xpu", "hpu", "mtia", "xla")
_NOT_FINITE = ("Infinity", "-Infinity", "NaN")  # as the JSON spells them
# A mode such as "reflect", or an equation of einsum. It can't end a string in Python or in the C++ of AOTInductor.
_PLAIN_TEXT = re.compile(r"[A-Za-z0-9_ ,.:>-]{0,200}")


def exactly(kind: type[T], value: Any) -> T:
    if type(value) is not kind:
        raise TypeError(f"a {type(value).__name__} stands in the place of a {kind.__name__}")
    return value


def only_item(union: Any) -> tuple[str, Any]:
    """The schema writes a choice as a dict with one key."""
    ((kind, value),) = exactly(dict, union).items()
    return kind, value


def number(kind: str, value: Any) -> dict[str, Any]:
    if kind == "as_int":
        return {"as_int": exactly(int, value)}
    if kind == "as_bool":
        return {"as_bool": exactly(bool, value)}
    if kind == "as_float":
        return {"as_float": real(value)}
    raise TypeError(f"{kind[:40]!r} stands in the place of a number")


def real(value: Any) -> float | str:
    if type(value) not in (int, float) and value not in _NOT_FINITE:
        raise TypeError(f"a {type(value).__name__} stands in the place of a float")
    parsed = float(value)
    if math.isfinite(parsed):
        return parsed
    return "NaN" if math.isnan(parsed) else "Infinity" if parsed > 0 else "-Infinity"


def text(value: Any) -> str:
    if not _PLAIN_TEXT.fullmatch(exactly(str, value)):
        raise NeedsTrust(f"an op is given the text {value[:80]!r}, which torch may paste into code")
    return str(value)


def device(value: Any) -> dict[str, Any]:
    if value["type"] not in _DEVICES:
        raise NeedsTrust(f"it names the device {str(value['type'])[:80]!r}, which we don't know")
    return {"type": value["type"], "index": optional_int(value.get("index"))}


def optional_int(value: Any) -> int | None:
    return None if value is None else exactly(int, value)


def symbolic(union: Any) -> dict[str, Any]:
    """A number, or an expression with the value that it has for the example inputs."""
    kind, value = only_item(union)
    if kind != "as_expr":
        return number(kind, value)
    hint = None if value.get("hint") is None else number(*only_item(value["hint"]))
    return {"as_expr": {"expr_str": expressions.reprinted(exactly(str, value["expr_str"])), "hint": hint}}


def tensor_type(meta: Any) -> dict[str, Any]:
    return {
        "dtype": exactly(int, meta["dtype"]),
        "sizes": [symbolic(size) for size in meta["sizes"]],
        "requires_grad": exactly(bool, meta["requires_grad"]),
        "device": device(meta["device"]),
        "strides": [symbolic(stride) for stride in meta["strides"]],
        "storage_offset": symbolic(meta["storage_offset"]),
        "layout": exactly(int, meta["layout"]),
    }
