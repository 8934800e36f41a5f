"""The one definition of the same bug, for errors and crashes. `pin` is the failure first seen."""

from __future__ import annotations

from dataclasses import replace

from . import places, stack, wording
from .failure import Failure


def same_message(pin: Failure, other: Failure) -> bool:
    if (pin.kind, pin.op, pin.signal, pin.status == 0) != (other.kind, other.op, other.signal, other.status == 0):
        return False
    if (pin.message, pin.context) == (other.message, other.context):
        return True
    # A name may also be a plain word of the message, so both sides lose the names of both.
    names = {*pin.names, *other.names}
    ours, theirs = ([wording.key(line, names) for line in (each.message, *each.context)] for each in (pin, other))
    has_same_reason = ours[0] == theirs[0] or bool(pin.template and places.fits(pin.template, theirs[0]))
    return has_same_reason and set(ours[1:]) <= set(theirs)


def without_place(pin: Failure, other: Failure) -> Failure | None:
    """A pin that also covers `other`, which is the failure of the same program in another spelling."""
    names = {*pin.names, *other.names}
    template = places.template(pin.template or wording.key(pin.message, names), wording.key(other.message, names))
    looser = replace(pin, template=template or "")
    return looser if template and in_one_build(looser, other) else None


def in_one_build(pin: Failure, other: Failure) -> bool:
    same_status = pin.kind == "crash" or pin.status == other.status  # a wrapper changes that of a signal
    same_form = not (pin.form and pin.pins_form) or pin.form == other.form
    return same_status and same_form and stack.same_place(pin.frames, other.frames) and same_message(pin, other)


def in_any_build(pin: Failure, other: Failure) -> bool:
    """Also in another program, such as `iree-opt` for `iree-compile`, where only functions' names can be compared."""
    numbers: dict[str, int] = {}
    ours, theirs = (
        tuple(stack.Frame(numbers.setdefault(f.name, len(numbers)), f.name) for f in failure.frames if f.name)
        for failure in (pin, other)
    )
    same_place = (len(ours) >= 3 and stack.same_place(ours, theirs)) or stack.same_place(pin.frames, other.frames)
    same_form = not pin.is_unhandled_op or pin.form == other.form  # there, the form is all that is said of the bug
    return same_place and same_form and same_message(pin, other)
