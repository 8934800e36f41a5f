"""The table of the kinds of bug, and the one definition of when two failures are the same bug.

The *pin* is the failure that the user's own file showed. Later failures are compared with it.
"""

from dataclasses import replace

from oracles.errors import InputError
from oracles.kinds.base import Kind, KindOption
from oracles.kinds.crash import Crash
from oracles.kinds.emits import Emits
from oracles.kinds.error import Error
from oracles.kinds.hang import Hang
from oracles.kinds.mismatch import Mismatch
from oracles.kinds.nondeterministic import Nondeterministic
from oracles.kinds.out_of_memory import OutOfMemory
from oracles.kinds.script import ScriptTest
from oracles.kinds.slowdown import Metric, Slower, SlowerCompile
from oracles.spec import Bug
from oracles.standalone import stack
from oracles.standalone.failure import Failure

_ROWS: list[Kind] = [
    Crash(),
    Hang(),
    OutOfMemory(),
    Nondeterministic(),
    Emits(),
    Mismatch(),
    Slower(),
    SlowerCompile(),
    Metric(),
    ScriptTest(),
]
# An error is the kind that holds where the user asks for no other, so it comes last.
KINDS: dict[str, Kind] = {kind.name: kind for kind in (*_ROWS, Error())}


def options() -> list[KindOption]:
    """The options of the command line that the kinds declare."""
    return [option for kind in KINDS.values() for option in kind.options]


def asked_by(bug: Bug) -> Kind:
    """The kind that the user's options name."""
    asked = next(kind for kind in KINDS.values() if kind.is_asked(bug))
    for flag in bug.kind_options:
        owners = [kind for kind in KINDS.values() if any(option.flag == flag for option in kind.options)]
        if not owners:
            raise InputError(f"This release has no option {flag}. Upgrade ir-reducer.")
        if asked in owners:
            continue
        if flag == owners[0].options[0].flag:
            raise InputError(f"{asked.options[0].flag} and {flag} name different bugs. Give one of them.")
        raise InputError(f"{flag} needs {owners[0].options[0].flag}.")
    return asked


def of(failure: Failure) -> Kind:
    if failure.kind not in KINDS:
        raise InputError(f"This release knows no bug of the kind '{failure.kind}'. Upgrade ir-reducer.")
    return KINDS[failure.kind]


def is_same(pin: Failure, other: Failure) -> bool:
    """The strict comparison, for two failures from one build of a tool."""
    return (pin.kind, pin.stage) == (other.kind, other.stage) and of(pin).is_same(pin, other)


def is_same_elsewhere(pin: Failure, other: Failure) -> bool:
    """The looser comparison, for a failure from another build, or another program (`iree-opt` for `iree-compile`)."""
    return pin.kind == other.kind and of(pin).is_same_elsewhere(pin, replace(other, stage=pin.stage))


def is_same_after_rewrite(before: Failure, after: Failure) -> bool:
    """The loosest comparison, for failures of two forms of one model. Types, lines and stacks may all have changed."""
    if of(before).is_vague(before):
        return before.kind == after.kind
    return (before.wording, before.op, before.source) == (after.wording, after.op, after.source)


def across_versions(failure: Failure) -> str:
    """One line that is the same for one bug in any version. A crash's stack is not."""
    return f"{failure.kind}: {of(failure).signature(failure)}".strip()


def signature(failure: Failure) -> str:
    """As `across_versions`, but with the function in which a crash happened."""
    place = stack.place(failure.frames)
    return f"{across_versions(failure)} in {place}" if place else across_versions(failure)
