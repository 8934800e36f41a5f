"""Eager PyTorch with the latitude that any backend has: it rounds otherwise, and breaks ties otherwise."""

from typing import Any

from oracles.tools.torch_runner import TorchRunner


def load(program: Any, last_first: bool = False, widens_halves: bool = False, grad_enabled: bool = False) -> Any:
    import torch
    from torch.utils._pytree import tree_map

    narrow = (torch.float32, torch.float16, torch.bfloat16) if widens_halves else (torch.float32,)

    def wide(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return value.double() if value.dtype in narrow else value
        return torch.float64 if isinstance(value, torch.dtype) and value in narrow else value

    def sort(x: Any, dim: int = -1, descending: bool = False) -> Any:
        values, places = torch.sort(x.flip(dim) if last_first else x, dim=dim, descending=descending, stable=True)
        return values, x.size(dim) - 1 - places if last_first else places

    def topk(x: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
        return tuple(each.narrow(dim, 0, k) for each in sort(x, dim, largest))

    aten = torch.ops.aten  # the order of equal elements is not specified for these
    with_ties: dict[Any, Any] = {
        aten.topk.default: topk,
        aten.sort.default: sort,
        aten.argsort.default: lambda *a, **k: sort(*a, **k)[1],
    }

    class Widened(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            if function is aten.view.dtype:
                raise TypeError("a cast of bits needs its own types")
            return with_ties.get(function, function)(*tree_map(wide, args), **tree_map(wide, kwargs or {}))

    module = program.module()._apply(wide)  # up front, so that what is written in place lasts

    def run(*args: Any, **kwargs: Any) -> Any:
        torch.set_default_dtype(torch.float64)
        with torch.set_grad_enabled(grad_enabled), Widened():
            return module(*tree_map(wide, args), **tree_map(wide, kwargs))

    return run


class EagerLatitude(TorchRunner):
    """Only its script is used, in eager's own workers."""

    load = load
