"""An op that cuts a tensor into a list of pieces, as one slice for each."""

from typing import Any

OPS = ("split", "split_with_sizes", "unsafe_split", "chunk", "unsafe_chunk", "unbind")


def replace(call: Any) -> Any:
    x = call.named["self"]
    dim = call.named.get("dim", 0)
    if not isinstance(x.shape[dim], int):
        return NotImplemented
    if call.name == "unbind":
        return [x.select(dim, n) for n in range(x.shape[dim])]
    pieces = []
    start = 0
    for piece in call.again():
        end = start + piece.shape[dim]
        pieces.append(x[(slice(None),) * (dim % x.dim()) + (slice(start, end),)])
        start = end
    return pieces
