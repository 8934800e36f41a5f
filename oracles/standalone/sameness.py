"""The one definition of the same bug, for errors and crashes. `pin` is the failure first seen."""

from __future__ import annotations

from dataclasses import replace

from . import stack
from .failure import Failure


def same_message(pin: Failure, other: Failure) -> bool:
    mine = (pin.kind, pin.wording, pin.op, pin.form, pin.signal, pin.status == 0)
    return mine == (other.kind, other.wording, other.op, other.form, other.signal, other.status == 0)


def in_one_build(pin: Failure, other: Failure) -> bool:
    return same_message(pin, other) and stack.same_place(pin.frames, other.frames)


def in_any_build(pin: Failure, other: Failure) -> bool:
    """Also in another program, such as `iree-opt` for `iree-compile`, where only functions' names can be compared."""
    numbers: dict[str, int] = {}
    ours, theirs = (
        tuple(stack.Frame(numbers.setdefault(f.name, len(numbers)), f.name) for f in failure.frames if f.name)
        for failure in (pin, other)
    )
    by_name = len(ours) >= 3 and in_one_build(replace(pin, frames=ours), replace(other, frames=theirs))
    return by_name or in_one_build(pin, other)
