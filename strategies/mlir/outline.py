"""The outline of an MLIR program."""

import re
from collections.abc import Iterator

from strategies.mlir import literals
from strategies.mlir.ir import SCAFFOLD, Module, Op
from strategies.outline import DYNAMIC, OPSET, UNRANKED, Node, attribute_traits, element_trait, position_trait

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
        operands = [(n, places[value.id]) for n, value in enumerate(op.operands) if value.id in places]
        sources = [place for _, place in operands]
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
            found.append(Node("constant", "constant", type, inside=inside, id=op.origin))
        else:
            traits = {*_traits(op), OPSET + opset} if opset.isdecimal() else {*_traits(op)}
            traits.update(trait for n, place in operands for trait in position_trait(n, found[place]))
            found.append(Node("op", op.kind, type, tuple(sources), tuple(sorted(traits)), inside, op.origin))

    for op in module.ops:
        visit(op, "", "")
    return found


def _traits(op: Op) -> Iterator[str]:
    for name, text in op.attrs:
        if name not in _NOT_TRAITS:
            match = _VALUE.fullmatch(text)
            value = match and (int(match[2]) if match[2] else match[1] or match[3])
            yield from attribute_traits(name.removeprefix("torch.onnx."), value)
    for side, values in (("operands", op.operands), ("results", op.results)):
        for type in (each.type for each in values):
            yield from (element_trait(element, side) for element in _ELEMENT.findall(type))
            yield from (trait for mark, trait in (("?", DYNAMIC), ("*", UNRANKED)) if mark in type)


def _shown(type: str) -> str:
    return re.sub(r"^!torch\.vtensor<(\[.*\]),(.*)>$", r"\2\1", type)
