"""Turns the inputs of a compiled PyTorch graph into entries for `arrays.write`, with their strides and devices."""

from __future__ import annotations

import itertools
import os
import weakref
from collections.abc import Sequence
from typing import Any

from . import arrays, journal

_LARGE_WEIGHT = 1 << 18  # bytes
_numbers = itertools.count()
# The file of each large parameter that has been written, by its `id`. All graphs and steps share it.
_weights: dict[int, tuple[dict[str, Any], str]] = {}


def entries(values: Sequence[Any]) -> list[arrays.Entry]:
    import torch
    from torch.utils._python_dispatch import _disable_current_modes

    # The user's own modes, such as a counter of operations, must not see our copies.
    with torch._C.DisableTorchFunction(), _disable_current_modes():
        return [_entry(torch, value) for value in values]


def _entry(torch: Any, value: Any) -> arrays.Entry:
    if isinstance(value, torch.SymInt):
        return {"value": int(value.node.hint)}, None
    if not isinstance(value, torch.Tensor):
        return {"value": value}, None
    if type(value) not in (torch.Tensor, torch.nn.Parameter) or value.layout != torch.strided or value.is_nested:
        raise journal.CannotRecord(f"one is a {type(value).__name__} of layout {value.layout}, and no plain tensor")
    is_parameter = isinstance(value, torch.nn.Parameter)
    if not is_parameter or value.numel() * value.element_size() < _LARGE_WEIGHT:
        about, data = _with_bytes(torch, value)
        return {**about, "is_parameter": is_parameter}, data

    about, file = _weights.get(id(value), ({}, ""))
    if any(about.get(name) != fact for name, fact in _facts(value).items()):
        about, data = _with_bytes(torch, value)
        file = journal.stored((os.getpid(), next(_numbers)), "weight", data.tofile, len(data))
        _weights[id(value)] = about, file
        weakref.finalize(value, _weights.pop, id(value), None)
    return {**about, "is_parameter": True, "file": file}, None


def _facts(tensor: Any) -> dict[str, Any]:
    return {
        "dtype": str(tensor.dtype).removeprefix("torch."),
        "shape": tuple(tensor.shape),
        "device": str(tensor.device),
        "requires_grad": tensor.requires_grad,
    }


def _with_bytes(torch: Any, tensor: Any) -> arrays.Entry:
    about = _facts(tensor)
    tensor = tensor.detach().resolve_conj().resolve_neg()
    if _span(tensor) > 4 * tensor.numel():  # It is a thin slice of something large, such as a data set.
        tensor = tensor.clone()
    about["strides"] = tensor.stride()
    return about, tensor.as_strided((_span(tensor),), (1,)).cpu().view(torch.uint8).numpy()


def _span(tensor: Any) -> int:
    """The number of elements from its first one in memory to its last."""
    if tensor.is_contiguous():
        return int(tensor.numel())
    return int(1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride())))
