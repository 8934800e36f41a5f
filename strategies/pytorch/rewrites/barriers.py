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
