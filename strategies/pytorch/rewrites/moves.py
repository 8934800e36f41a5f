"""An op that only moves data, as an index into its flattened operand. The op itself says where each element goes."""

from typing import Any

_REARRANGING = "roll flip rot90 repeat tile repeat_interleave diagonal unfold slice pixel_shuffle pixel_unshuffle"
_RANKS = (1, 2, 3)
OPS = (
    *_REARRANGING.split(),
    "channel_shuffle",
    "pad",
    *(f"{mode}_pad{n}d" for mode in ("replication", "reflection") for n in _RANKS),
    *(f"{start}{n}d" for start in ("upsample_nearest", "_upsample_nearest_exact") for n in _RANKS),
)


def replace(call: Any) -> Any:
    import torch

    name, x = next(iter(call.named.items()))
    has_other_tensor = sum(map(torch.is_tensor, call.named.values())) != 1
    fills = call.name == "pad" and call.named.get("mode", "constant") == "constant"
    if has_other_tensor or fills or not all(isinstance(size, int) for size in x.shape):
        return NotImplemented
    # Some of these ops take only floats, and float64 holds any position exactly.
    positions = torch.arange(x.numel(), dtype=torch.float64, device=x.device).reshape(x.shape)
    moved = call.again(**{name: positions})
    return x.reshape(-1).index_select(0, moved.reshape(-1).long()).reshape(moved.shape)
