"""Which of the failures that turn up on the way are worth showing to the user."""

from oracles.kinds import table as kinds
from oracles.standalone import sameness
from oracles.standalone.failure import Failure
from reducer.formats.candidate import Candidate
from reducer.formats.causes import Causes

_LARGEST = 500  # ops


def is_bug_of_its_own(candidate: Candidate, failure: Failure, pin: Failure, causes: Causes) -> bool:
    """Not where our edit may be the cause: of an op's form, of a value, or of the data that it runs on."""
    kind = kinds.of(failure)
    if not 0 < candidate.ops <= _LARGEST or not kind.stops_tool or kind.is_vague(failure) or failure.stage == "run":
        return False
    if kinds.is_same_elsewhere(pin, failure) or (not failure.frames and sameness.same_message(pin, failure)):
        return False
    return bool(failure.signal or causes.blamed(candidate, failure)) and causes.is_faithful(candidate.program)
