"""Ops that change no value, and stand between two ops that a compiler would fuse."""

from typing import Any


def before(call: Any) -> Any:
    import torch

    tensors = {name: each for name, each in call.named.items() if torch.is_tensor(each)}
    return call.again(**{name: each.flatten().clone().view(each.shape) for name, each in tensors.items()})


def after(call: Any) -> Any:
    import torch

    result = call.again()
    return result.flatten().clone().view(result.shape) if torch.is_tensor(result) else NotImplemented


def stored(call: Any) -> Any:
    """A compiler may see through a copy, but `as_strided` needs its operand to lie in memory."""
    import torch

    result = call.again()
    if not torch.is_tensor(result):
        return NotImplemented
    copy = result.clone(memory_format=torch.contiguous_format)
    return copy.as_strided(copy.shape, copy.stride())
