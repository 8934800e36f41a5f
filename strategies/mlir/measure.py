"""How large a program is. Every gain lowers this, which is why a reduction ends."""

import re

from strategies.mlir import literals, types
from strategies.mlir.ir import Module, count_ops
from strategies.mlir.printer import BLOB, Printed

_SMALL = 20_000  # characters; the finer measures matter only at the end


def size(module: Module, printed: Printed) -> tuple[int, ...]:
    ops = module.index.ops.values()
    computing = sum(not literals.is_constant(op) for op in ops)
    parts = sum(len(op.operands) + len(op.results) + sum(1 + len(b.args) for b in op.blocks) for op in ops)
    text = BLOB.sub("", printed.text)
    magnitude = 0
    if len(text) < _SMALL:
        magnitude = sum(dim or 0 for dims in types.all_dims(text) for dim in dims)
        magnitude += sum(int(number) for number in re.findall(r"value = -?(\d{1,18}) :", text))
    return printed.blob_bytes, count_ops(module.ops), computing, parts, len(text), magnitude
