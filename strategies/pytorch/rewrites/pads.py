"""A pad with negative amounts, as a pad with none and then a slice."""

from typing import Any

OPS = ("pad", "constant_pad_nd", *(f"{mode}_pad{n}d" for mode in ("replication", "reflection") for n in (1, 2, 3)))


def replace(call: Any) -> Any:
    name = "pad" if "pad" in call.named else "padding"
    amounts = call.named[name]
    # A circular pad wraps around what is left after the cut.
    if min(amounts, default=0) >= 0 or call.named.get("mode") == "circular":
        return NotImplemented
    result = call.again(**{name: [max(amount, 0) for amount in amounts]})
    for n in range(len(amounts) // 2):
        axis = result.ndim - 1 - n
        front, back = (max(-amount, 0) for amount in amounts[2 * n : 2 * n + 2])
        if front or back:
            result = result[(slice(None),) * axis + (slice(front, -back or None),)]
    return result.contiguous()
