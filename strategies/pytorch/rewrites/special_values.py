"""Functions with their zeros, signs and infinities spelled out as C defines them, so that the tool meets none."""

from typing import Any


def atan2(call: Any) -> Any:
    import math

    import torch

    y, x = call.named["self"], call.named["other"]
    if not (y.is_floating_point() and x.dtype == y.dtype):
        return NotImplemented
    one = torch.ones_like(x)
    are_zero = (x == 0) & (y == 0)
    are_infinite = (x.abs() == math.inf) & (y.abs() == math.inf)
    ratio = torch.where(are_infinite, one, y.abs() / torch.where(are_zero, one, x.abs()))
    angle = ratio.atan()
    # Dividing by a zero shows its sign.
    angle = torch.where((x < 0) | (one / x < 0), math.pi - angle, angle)
    return torch.where((y < 0) | (one / y < 0), -angle, angle)


def power(call: Any) -> Any:
    import math

    import torch

    x, y = call.named["self"], call.named["exponent"]
    if not (torch.is_tensor(x) and torch.is_tensor(y) and x.is_floating_point() and x.dtype == y.dtype):
        return NotImplemented
    one = torch.ones_like(x)
    magnitude = x.abs().pow(y)
    is_whole = y == y.floor()
    is_odd = is_whole & ((y / 2).floor() * 2 != y)
    result = torch.where(is_odd & ((x < 0) | (one / x < 0)), -magnitude, magnitude)
    result = torch.where((x < 0) & (x > -math.inf) & ~is_whole, one * math.nan, result)
    return torch.where((y == 0) | (x == 1) | ((x == -1) & (y.abs() == math.inf)), one, result)
