"""Picks the recorded programs that may have the bug, and says what a replay must show for each to count.

A replay must not find a failure that the command did not have. It could, for example, on inputs that we made up for a
model that the command only loaded. So an error counts only where a call failed, and only if it is that call's error.
"""

import filecmp
import re
from collections.abc import Iterator
from dataclasses import dataclass

from oracles.kinds import table as kinds
from oracles.spec import Bug
from oracles.standalone.failure import Failure
from reducer.capture.record import Ending, Record, Recording
from reducer.wording import shortened

# A process may crash after a compiler's call has returned, as where a kernel runs later. Its last programs are tried.
_MOST_BEFORE_A_CRASH = 5
_LEAST_SHARE_OF_WORDS = 0.8


@dataclass(frozen=True)
class Suspect:
    """A record, with one of its sets of inputs."""

    record: Record
    inputs: str  # "first" or "latest"
    # The program is the graph's backward pass, as ops of its own, on the gradients that the script gave it.
    is_backward_alone: bool = False


def may_show_in_a_passing_call(bug: Bug) -> bool:
    """Wrong results, for example, do. An error or a hang does not."""
    return not (bug.is_unnamed or kinds.asked_by(bug).stops_tool or kinds.asked_by(bug).wait(bug))


def of(recording: Recording, bug: Bug) -> list[Suspect]:
    """The likeliest first."""
    records = sorted(filter(_has_file, recording.records.values()), key=lambda record: -record.turn)
    if may_show_in_a_passing_call(bug):
        # The largest programs come first, since a framework also compiles many that have a single op.
        records.sort(key=lambda record: -record.file.stat().st_size)
        latest = [Suspect(record, "latest") for record in records if _has_other_inputs(recording, record)]
        forward = [*(Suspect(record, "first") for record in records), *latest]
    else:
        failed = [record for record in records if record.ending is not Ending.PASSED]
        if bug.is_unnamed:
            failed = [record for record in failed if not was_expected(recording, record)]
        fatal = {name for _, name in recording.uncaught.values()}
        failed.sort(key=lambda record: (record.name not in fatal, record.ending is Ending.FAILED))
        records = [*failed, *_before_a_crash(recording, records)]
        forward = [Suspect(record, "latest" if recording.inputs(record, "latest") else "first") for record in records]
    with_gradients = [record for record in records if recording.inputs(record, "gradients")]
    return [*forward, *(Suspect(record, "first", is_backward_alone=True) for record in with_gradients)]


def was_expected(recording: Recording, record: Record) -> bool:
    """Whether the command got past this failure, and then failed for another reason."""
    if record.tests and (recording.failed_tests or recording.passed_tests):
        # A test that we stopped, or whose process crashed, has no result.
        has_ended = record.ending is Ending.FAILED
        return has_ended and recording.failed_tests.keys().isdisjoint(record.tests)
    if recording.status == 0 or record.ending is not Ending.FAILED:
        return False
    if record.is_command:
        return any(recording.statuses.get(pid) == 0 for pid in record.ancestors)
    return record.pid in recording.uncaught and recording.uncaught[record.pid][1] != record.name


def objection(record: Record, failure: Failure, bug: Bug) -> str:
    """Why the failure of a replay is not the one that the command had. Empty if it is, as far as can be told."""
    if may_show_in_a_passing_call(bug) or record.is_command or not kinds.of(failure).stops_tool:
        return ""
    if record.error:
        if _shares_words(failure, record.error):
            return ""
        had = shortened(record.error.partition("\n")[0], 300)
    elif record.stage:
        if failure.stage == record.stage:
            return ""
        had = f"a failure in the {record.stage} stage"
    elif failure.signal or record.is_in_backward:
        return ""
    else:
        had = "a crash"
    return f"It fails with {failure.summary}, but in the command it had {had}."


def _shares_words(failure: Failure, error: str) -> bool:
    """A replay has other names and paths, and either side may say more, such as which file it was loading."""
    message = re.sub(r" \[(?:op|raised in) [^]]*\]", "", failure.message)

    def is_mostly_in(part: str, whole: str) -> bool:
        words = set(re.findall(r"[A-Za-z]{3,}", re.sub(r"\S*/\S*", "", part))) - set(failure.names)
        return sum(word in whole for word in words) >= _LEAST_SHARE_OF_WORDS * len(words)

    return is_mostly_in(message, error) or is_mostly_in(error, message)


def _has_file(record: Record) -> bool:
    """A compiler that only printed its version has read nothing."""
    return record.file.is_file() and record.file.stat().st_size > 0


def _has_other_inputs(recording: Recording, record: Record) -> bool:
    first, latest = (recording.inputs(record, which) for which in ("first", "latest"))
    return bool(first and latest and not filecmp.cmp(first, latest, shallow=False))


def _before_a_crash(recording: Recording, records: list[Record]) -> Iterator[Record]:
    explained = {record.pid for record in records if record.ending is Ending.UNFINISHED}
    for pid, status in recording.statuses.items():
        if status < 0 and pid not in explained:
            passed = [record for record in records if record.pid == pid and record.ending is Ending.PASSED]
            yield from passed[:_MOST_BEFORE_A_CRASH]
