"""The walk over a model's bugs: find the first failure, find the ops at fault, get past them, and go on.

A compiler stops at its first error, so each bug hides the ones behind it. `reduce --all`, `triage --all` and `fix` all
need those too. Each supplies a `WalkPolicy`: the first two get past a failure by removing its ops, and `fix` by
rewriting them.
"""

import contextlib
import enum
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from oracles.deadline import OutOfTime
from reducer.diagnose.remaining import NoTimeLeft, RemainingModel, Stuck
from reducer.formats.base import Source
from reducer.runs.service import Runs

FailureT = TypeVar("FailureT")
OpsT = TypeVar("OpsT")


class WalkPolicy(Protocol[FailureT, OpsT]):
    """What one verb does at each step of the walk. It keeps the results itself. Any step may raise `Stuck`."""

    def has_enough(self) -> bool:
        """Whether to stop before looking for another failure."""

    def first_failure(self) -> FailureT | None:
        """The first failure of the model as it now is, or None if the model passes."""

    def find_ops(self, failure: FailureT, /) -> OpsT:
        """The ops at fault for that failure."""

    def get_past(self, failure: FailureT, ops: OpsT, /) -> None:
        """Records the failure, and changes the model so that the tool gets further."""


class Ending(enum.Enum):
    """Why a walk ended."""

    PASSES = enum.auto()  # No failure is left.
    HAS_ENOUGH = enum.auto()  # The policy wanted no more, so the rest of the model is untested.
    OUT_OF_TIME = enum.auto()  # With more time, the walk could go on.
    STUCK = enum.auto()  # There is a failure that we can't get past.


@dataclass(frozen=True)
class WalkEnd:
    """How a walk ended."""

    ending: Ending
    reason: str = ""  # why it is stuck, as a clause


def walk(policy: WalkPolicy[FailureT, OpsT], runs: Runs) -> WalkEnd:
    """Goes from failure to failure, until the model passes or the walk has to stop. `runs` knows the deadline."""
    try:
        while not policy.has_enough():
            failure = policy.first_failure()
            if failure is None:
                return WalkEnd(Ending.PASSES)
            ops = policy.find_ops(failure)
            policy.get_past(failure, ops)
    except (Stuck, OutOfTime) as error:
        return _end_at(error, runs)
    return WalkEnd(Ending.HAS_ENOUGH)


def walk_by_cutting(
    original: Source,
    make_policy: Callable[[RemainingModel], WalkPolicy[FailureT, OpsT]],
    already_cut: Iterable[Any] = (),
) -> WalkEnd:
    """The walk for a policy that removes ops. `already_cut` holds the ops that an earlier walk removed."""
    try:
        remaining = RemainingModel(original, already_cut)
    except (Stuck, OutOfTime) as error:
        return _end_at(error, original.runs)
    with contextlib.closing(remaining):
        return walk(make_policy(remaining), original.runs)


def _end_at(error: Stuck | OutOfTime, runs: Runs) -> WalkEnd:
    # A step that fails after the deadline may have failed because of it, so it is not held against the model.
    if isinstance(error, NoTimeLeft | OutOfTime) or runs.seconds_left <= 0:
        return WalkEnd(Ending.OUT_OF_TIME)
    return WalkEnd(Ending.STUCK, str(error))
