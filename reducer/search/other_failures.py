"""A search meets candidates that fail in another way. This decides which of them are worth showing to the user."""

from oracles.kinds import table as kinds
from oracles.standalone import sameness
from oracles.standalone.failure import Failure
from reducer.formats.candidate import Candidate
from reducer.formats.causes import Causes

_MOST_OPS = 500


def is_bug_of_its_own(candidate: Candidate, failure: Failure, original: Failure, causes: Causes) -> bool:
    """False wherever our own edit may have caused the failure. `original` is the failure that is being reduced."""
    if not 0 < candidate.ops <= _MOST_OPS:
        return False
    kind = kinds.of(failure)
    # A failure at run time may come from the data that we made up.
    if not kind.stops_tool or kind.is_vague(failure) or failure.stage == "run":
        return False
    has_same_words = not failure.frames and sameness.same_message(original, failure)
    if has_same_words or kinds.is_same_elsewhere(original, failure):
        return False
    is_crash_or_blames_users_op = bool(failure.signal or causes.blamed(candidate, failure))
    # A faithful program's ops still have the attributes and types that they had in the user's file.
    return is_crash_or_blames_users_op and causes.is_faithful(candidate.program)
