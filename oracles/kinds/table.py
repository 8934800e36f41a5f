"""The kinds of bug, and through them the one definition of the same bug."""

from dataclasses import replace

from oracles.errors import InputError
from oracles.kinds.base import Kind
from oracles.kinds.crash import Crash
from oracles.kinds.emits import Emits
from oracles.kinds.error import Error
from oracles.kinds.hang import Hang
from oracles.kinds.mismatch import Mismatch
from oracles.kinds.nondeterministic import Nondeterministic
from oracles.kinds.out_of_memory import OutOfMemory
from oracles.kinds.script import ScriptTest
from oracles.spec import Bug
from oracles.standalone import stack
from oracles.standalone.failure import Failure

KINDS: dict[str, Kind] = {
    kind.name: kind
    for kind in (Crash(), Hang(), OutOfMemory(), Nondeterministic(), Emits(), Mismatch(), ScriptTest(), Error())
}


def asked_by(bug: Bug) -> Kind:
    return next(kind for kind in KINDS.values() if kind.is_asked(bug))


def of(failure: Failure) -> Kind:
    if failure.kind not in KINDS:
        raise InputError(f"This release knows no bug of the kind '{failure.kind}'. Upgrade ir-reducer.")
    return KINDS[failure.kind]


def is_same(pin: Failure, other: Failure) -> bool:
    """The tight pin, which holds within one build of a tool."""
    return (pin.kind, pin.stage) == (other.kind, other.stage) and of(pin).is_same(pin, other)


def is_same_elsewhere(pin: Failure, other: Failure) -> bool:
    """In another build, or in another program such as `iree-opt` for `iree-compile`."""
    return pin.kind == other.kind and of(pin).is_same_elsewhere(pin, replace(other, stage=pin.stage))


def across_versions(failure: Failure) -> str:
    """One line that is the same for one bug in any version. A crash's stack is not."""
    return f"{failure.kind}: {of(failure).signature(failure)}".strip()


def signature(failure: Failure) -> str:
    """The same, with the place of a crash."""
    place = stack.place(failure.frames)
    return f"{across_versions(failure)} in {place}" if place else across_versions(failure)
