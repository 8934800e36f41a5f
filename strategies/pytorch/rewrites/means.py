"""A scatter that takes means, as a scatter of sums divided by one of counts."""

from typing import Any


def replace(call: Any) -> Any:
    import torch

    x, dim, index, source = (call.named[name] for name in ("self", "dim", "index", "src"))
    if call.named["reduce"] != "mean" or not x.is_floating_point():
        return NotImplemented
    if call.named.get("include_self", True):
        counts = torch.ones_like(x).scatter_add(dim, index, torch.ones_like(source))
        return x.scatter_add(dim, index, source) / counts
    counts = torch.zeros_like(x).scatter_add(dim, index, torch.ones_like(source))
    sums = torch.zeros_like(x).scatter_add(dim, index, source)
    return torch.where(counts > 0, sums / counts, x)
