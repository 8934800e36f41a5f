"""PyTorch's own definition of an op by other ops."""

from typing import Any


def replace(call: Any) -> Any:
    import torch._decomp

    # A composite op has no kernel but this definition.
    result = call.op.decompose(*call.args, **call.kwargs)
    if result is not NotImplemented:
        return result
    decomposition = torch._decomp.decomposition_table.get(call.op)
    return decomposition(*call.args, **call.kwargs) if decomposition else NotImplemented


def unchanged(call: Any) -> Any:
    """For a row whose work is done after the call, such as a decomposition as far as the core set."""
    return call.again()
