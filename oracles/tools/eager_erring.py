"""Eager PyTorch with the errors that a correct backend may make in sums and in approximated functions."""

from typing import Any

from oracles.tools.torch_runner import TorchRunner


def load(program: Any, sign: int = 1, grad_enabled: bool = False) -> Any:
    import itertools

    import torch

    sums = {"add", "sub", "rsub"}
    # A backend may add these up one by one in their own type, and then loses a rounding of the sum of all magnitudes.
    long_sums = {"sum", "mean", "cumsum"}
    # Backends compute these by a polynomial, or from `exp` and a sum, so their error does not shrink with the result.
    approximated = {"sigmoid", "expit", "tanh", "erf", "erfc", "ndtr", "glu", "hardsigmoid", "elu", "selu", "celu"}
    approximated |= {"expm1", "log", "log1p", "log2", "log10", "log_softmax", "logsumexp", "logaddexp"}
    approximated |= {"sinh", "asinh", "acosh", "atanh", "acos", "lstm", "gru", "rnn_tanh"}
    # So are these, and the operand itself enters a sum or a product, so their error also grows with it.
    growing = {"gelu", "silu", "mish", "hardswish", "softplus", "log_sigmoid", "sin", "cos", "tan"}
    # The errors of successive sums neither cancel each other nor pile up.
    multiples = itertools.cycle((sign, -2 * sign))
    long_multiples = itertools.cycle((sign, -2 * sign))

    def is_float(value: Any) -> bool:
        return isinstance(value, torch.Tensor) and value.is_floating_point() and value.element_size() > 1

    def epsilon(value: Any) -> float:
        return float(max(torch.finfo(value.dtype).eps, torch.finfo(torch.float32).eps))

    def approximate(result: Any, factor: Any = 1) -> Any:
        add = result.add if result.requires_grad else result.add_  # The backward pass may need the result as it was.
        return add(factor * sign * epsilon(result) * (4 if result.element_size() > 2 else 0.25))

    class Erring(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            spelled = getattr(function, "__name__", "").partition(".")[0].removeprefix("special_")
            name = spelled.strip("_")
            if name in sums and is_float(args[0]):
                factor = 1 + next(multiples) * epsilon(args[0])
                is_in_place = spelled == f"{name}_"
                args = (args[0].mul_(factor) if is_in_place else args[0] * factor, *args[1:])
            if spelled in long_sums and is_float(args[0]):
                args = (args[0] + args[0].abs() * (next(long_multiples) * epsilon(args[0])), *args[1:])
            if name in growing and is_float(args[0]):
                factor = 1 + args[0].abs() / 4  # before an op in place overwrites its operand
                return approximate(function(*args, **kwargs or {}), factor)
            result = function(*args, **kwargs or {})
            if name in approximated:
                return torch.utils._pytree.tree_map_only(is_float, approximate, result)
            return result

    module = program.module()

    def run(*args: Any, **kwargs: Any) -> Any:
        with torch.set_grad_enabled(grad_enabled), Erring():
            return module(*args, **kwargs)

    return run


class EagerErring(TorchRunner):
    """Only its script is used, in eager's own workers."""

    load = load
