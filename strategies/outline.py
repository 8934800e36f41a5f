"""A program of any format as a plain graph, for drawing it and for comparing it with others."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

OPSET = "opset "  # the start of the trait that gives an ONNX op's opset
DYNAMIC, UNRANKED = "a dynamic shape", "an unknown rank"
_LONGEST_CHOICE = 40


class Node(NamedTuple):
    """An op, or a value that enters or leaves."""

    role: Literal["input", "constant", "op", "output"]
    kind: str  # of an op. ONNX ops are named as MLIR's importer names them: `onnx.Conv`
    type: str = ""  # of its first result
    sources: tuple[int, ...] = ()  # the places of earlier nodes. An op comes after the nodes of its bodies
    traits: tuple[str, ...] = ()  # what a lowering may not support. Never a size or a weight
    inside: str = ""  # the kind of op whose body holds it
    id: Any = None  # of an op, as origins give it: its position in MLIR, and its first output in ONNX


def short_name(kind: str) -> str:
    """The name of a kind of op as its own format spells it: `Conv` for `onnx.Conv`."""
    return kind.removeprefix("onnx.")


def kind_of(op: str) -> str:
    """The `Node.kind` of an op that a message names. Only ONNX's names come without a dialect."""
    return op if "." in op else f"onnx.{op}"


def attribute_traits(name: str, value: str | int | None) -> list[str]:
    """Its presence and, where that is a choice among a few and not a quantity, its value."""
    if name == "axis":  # every lowering reads it, so it is chance if no working model gives one
        return []
    is_choice = len(value) <= _LONGEST_CHOICE if isinstance(value, str) else value in (0, 1)
    return [name, f"{name}={value}"] if is_choice else [name]


def element_trait(element: str, side: str) -> str:
    """Types of less than a byte, and the 8-bit floats, tend to be supported all together or not at all."""
    narrow = re.fullmatch(r"(f[468])E\w+|[su](i[24])", element)
    return f"{narrow[1] or narrow[2] if narrow else element} {side}"


def position_trait(position: int, source: Node) -> list[str]:
    """Lowerings often need shapes, axes and pads, which follow the data, to be constants."""
    is_computed = position > 0 and source.role != "constant" and source.type.startswith("si64")
    return [f"operand {position} not constant"] if is_computed else []


def traits_by_kind(nodes: Iterable[Node]) -> dict[str, list[str]]:
    found: defaultdict[str, set[str]] = defaultdict(set)
    for node in nodes:
        if node.role == "op":
            found[node.kind].update(node.traits)
    return {kind: sorted(traits) for kind, traits in found.items()}
