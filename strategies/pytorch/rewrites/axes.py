"""An op whose axes count from the front."""

from typing import Any


def replace(call: Any) -> Any:
    first = call.args[0]
    first = first[0] if isinstance(first, (list, tuple)) and first else first
    if not hasattr(first, "ndim") or not first.ndim:
        return NotImplemented
    # These ops count the axes of their result.
    rank = first.ndim + (call.name in ("unsqueeze", "stack", "diag_embed"))
    changes: dict[str, Any] = {}
    for name in call.named.keys() & {"dim", "dims", "dim0", "dim1", "dim2", "start_dim", "end_dim", "dimension"}:
        axes = call.named[name]
        # The `dims` of a tile are its repeats.
        if axes is not None and call.name != "tile":
            changes[name] = axes % rank if isinstance(axes, int) else [axis % rank for axis in axes]
    return call.again(**changes)
