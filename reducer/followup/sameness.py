"""The same bug in another program, such as `iree-opt` for `iree-compile`, or in another build of it."""

from dataclasses import replace

from oracles import stack
from oracles.failure import Failure


def is_same(pin: Failure, other: Failure) -> bool:
    pin = replace(pin, stage=other.stage)
    if pin.same_as(other):
        return True
    # Addresses hold within one binary. Between two, only the functions' names can be compared.
    if pin.kind != "crash" or not (pin.frames and other.frames):
        return False
    numbers: dict[str, int] = {}
    ours, theirs = (
        tuple(stack.Frame(numbers.setdefault(f.name, len(numbers)), f.name) for f in failure.frames if f.name)
        for failure in (pin, other)
    )
    return len(ours) >= 3 and replace(pin, frames=ours).same_as(replace(other, frames=theirs))
