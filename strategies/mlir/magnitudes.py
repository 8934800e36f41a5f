"""Sizes and trip counts, for bugs that come of size. A number changes wherever it stands, so that ops still agree."""

import re

from strategies.mlir import shapes, types
from strategies.mlir.context import Context
from strategies.mlir.ir import Module

SMALLEST = 16
_NUMBER = re.compile(r"(?<![\w.#@-])\d+(?![\w.])")
_COUNTS = re.compile(r"\d+ : (?:index|[su]?i\d+)|affine_(?:map|set)<.*|array<i\d+: .*|dense<[\d, \[\]]*> : .*[xi<]\w+>")


def large(module: Module) -> list[int]:
    ops = module.index.ops.values()
    values = (value for op in ops for value in (*op.results, *(arg for block in op.blocks for arg in block.args)))
    found = {size or 0 for value in values for dims in types.all_dims(value.type) for size in dims}
    texts = [text for _, text in (*module.aliases, *(attr for op in ops for attr in op.attrs)) if _holds_counts(text)]
    found |= {int(number) for text in texts for number in _NUMBER.findall(text.partition(" : ")[0])}
    return sorted((number for number in found if number >= SMALLEST), reverse=True)


def lowered(module: Module, old: int, new: int) -> Module:
    def attribute(_: str, text: str) -> str:
        if not _holds_counts(text):
            return text
        return _NUMBER.sub(lambda number: str(new) if int(number[0]) == old else number[0], text)

    return shapes.shrink(module, [(((old, new),), True)], Context()).map_texts(lambda type: type, attribute)


def _holds_counts(text: str) -> bool:
    return len(text) < 400 and bool(_COUNTS.fullmatch(text))
