"""A roll by less than the length of its axis."""

from typing import Any


def replace(call: Any) -> Any:
    x = call.named["self"]
    lengths = [x.size(dim) for dim in call.named.get("dims", ())] or [x.numel()]
    if not all(isinstance(length, int) and length for length in lengths):
        return NotImplemented
    return call.again(shifts=[shift % lengths[n] for n, shift in enumerate(call.named["shifts"])])
