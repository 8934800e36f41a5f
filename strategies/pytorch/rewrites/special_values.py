"""Functions with their zeros, signs and infinities spelled out as C defines them, so that the tool meets none."""

from typing import Any


def atan2(call: Any) -> Any:
    import math

    import torch

    y, x = call.named["self"], call.named["other"]
    if not (y.is_floating_point() and x.dtype == y.dtype):
        return NotImplemented
    both, either = torch.logical_and, torch.logical_or
    one = torch.ones_like(x)
    are_zero = both(x == 0, y == 0)
    are_infinite = both(x.abs() == math.inf, y.abs() == math.inf)
    ratio = torch.where(are_infinite, one, y.abs() / torch.where(are_zero, one, x.abs()))
    angle = ratio.atan()
    # Dividing by a zero shows its sign.
    angle = torch.where(either(x < 0, one / x < 0), math.pi - angle, angle)
    return torch.where(either(y < 0, one / y < 0), -angle, angle)


def power(call: Any) -> Any:
    import math

    import torch

    x, y = call.named["self"], call.named["exponent"]
    if not (torch.is_tensor(x) and torch.is_tensor(y) and x.is_floating_point() and x.dtype == y.dtype):
        return NotImplemented
    both, either = torch.logical_and, torch.logical_or
    one = torch.ones_like(x)
    magnitude = x.abs().pow(y)
    # For an infinite exponent these remainders are NaN, so it counts as even.
    is_odd = y - (y / 2).floor() * 2 == 1
    has_fraction = either(y - y.floor() > 0, y != y)
    result = torch.where(both(is_odd, either(x < 0, one / x < 0)), -magnitude, magnitude)
    result = torch.where(both(both(x < 0, x > -math.inf), has_fraction), one * math.nan, result)
    is_one = either(either(y == 0, x == 1), both(x == -1, y.abs() == math.inf))
    return torch.where(is_one, one, result)
