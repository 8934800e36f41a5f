"""The outline of an MLIR program."""

import re
from collections.abc import Iterator

from strategies.mlir import literals
from strategies.mlir.ir import SCAFFOLD, Module, Op
from strategies.outline import DYNAMIC, OPSET, Node, attribute_traits

_ELEMENT = re.compile(r"(?<![a-wyzA-Z])(?:[su]?i\d+|b?f\d+(?:E\w+)?|index)\b")
_VALUE = re.compile(r'"(.*)"|(\d) : [su]?i\d+|(true|false)')
_NOT_TRAITS = ("name", "sym_name", "operandSegmentSizes")


def nodes(module: Module) -> list[Node]:
    found: list[Node] = []
    places: dict[int, int] = {}

    def visit(op: Op, inside: str, opset: str) -> None:
        opset = (op.get("torch.onnx_meta.opset_version") or opset).partition(" ")[0]
        is_scaffold = op.name in SCAFFOLD
        holder = inside if is_scaffold else op.kind
        sources = [places[value.id] for value in op.operands if value.id in places]
        for block in op.blocks:
            for value in block.args:
                places[value.id] = len(found)
                found.append(Node("input", "input", _shown(value.type), inside=holder))
            for inner in block.ops:
                visit(inner, holder, opset)
            if block.ops and found and not is_scaffold:
                sources.append(len(found) - 1)
        if is_scaffold:
            found.extend(Node("output", "output", sources=(place,), inside=inside) for place in sources)
            return
        places.update((value.id, len(found)) for value in op.results)
        type = _shown(op.results[0].type) if op.results else ""
        if literals.is_constant(op):
            found.append(Node("constant", "constant", type, inside=inside))
        else:
            traits = sorted({*_traits(op), *[OPSET + opset] * opset.isdecimal()})
            found.append(Node("op", op.kind, type, tuple(sources), tuple(traits), inside))

    for op in module.ops:
        visit(op, "", "")
    return found


def _traits(op: Op) -> Iterator[str]:
    for name, text in op.attrs:
        if name not in _NOT_TRAITS:
            match = _VALUE.fullmatch(text)
            value = match and (int(match[2]) if match[2] else match[1] or match[3])
            yield from attribute_traits(name.removeprefix("torch.onnx."), value)
    for operand in (*op.operands, *op.results):
        yield from _ELEMENT.findall(operand.type)
        if "?" in operand.type or "*" in operand.type:
            yield DYNAMIC


def _shown(type: str) -> str:
    return re.sub(r"^!torch\.vtensor<(\[.*\]),(.*)>$", r"\2\1", type)
