"""`--oracle`, or no BUG at all: a message of the tool's."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from oracles import dumps
from oracles.formats import table as formats
from oracles.formats.base import ToolFormat
from oracles.job import Attempt, Job
from oracles.kinds.base import RUN, Kind, LitLine, OracleView
from oracles.outcome import Outcome, Verdict, outside_fault
from oracles.process import End, Run
from oracles.spec import Bug
from oracles.standalone import reading, sameness, wording
from oracles.standalone.failure import Failure

_MOST_AT_ONCE = 16


class Error(Kind):
    """Pinned by its wording, its exit status, and the op that it blames."""

    name = "error"
    stops_tool = True
    least_tries = 2  # A short reduction may have missed that the bug is flaky.

    def is_asked(self, bug: Bug) -> bool:
        return True

    def see(self, oracle: OracleView, job: Job) -> Outcome:
        return read_errors(oracle, oracle.run(job), job, self)

    def counts(self, failure: Failure) -> bool:
        return True

    def is_same(self, pin: Failure, other: Failure) -> bool:
        return sameness.in_one_build(pin, other)

    def is_same_elsewhere(self, pin: Failure, other: Failure) -> bool:
        return sameness.in_any_build(pin, other)

    def without_place(self, pin: Failure, seen: Failure) -> Failure | None:
        return sameness.without_place(pin, seen) if pin.stage == seen.stage else None

    def signature(self, failure: Failure) -> str:
        return failure.wording if failure.op in failure.wording else f"{failure.wording} [{failure.op}]"

    def is_vague(self, failure: Failure) -> bool:
        return failure.message.startswith("exit status ")

    def pinned_by(self, failure: Failure) -> list[str]:
        message = [] if self.is_vague(failure) else ["the error message"]
        return [*message, *([f"exit status {failure.status}"] if not failure.stage else [])]

    def weakness(self, failure: Failure, is_cause: bool) -> str:
        if self.is_vague(failure):
            return "the tool does not say why it fails"
        return (
            "" if is_cause or failure.op or failure.lines or failure.source else "the error message does not name an op"
        )

    def place_in_dumps(self, log: bytes, run: Run, bug: Bug, failure: Failure) -> int | None:
        return dumps.place_of_error(log, failure)

    def replay(self, oracle: OracleView, failure: Failure) -> str:
        return f'{RUN}check same_failure "$pin" "$file" $status stdout log\nstatus=$?\ncat stdout >>log\nreturn $status'

    def lit(self, line: LitLine, template: Sequence[str], bug: Bug, failure: Failure) -> list[str]:
        return [f"RUN: {line(template)}"] if failure.status else []


def read_errors(oracle: OracleView, attempt: Attempt, job: Job, wanted: Error | None = None) -> Outcome:
    """The verdict on a run, going by its errors. Without `wanted`, any of them is another failure."""
    run = attempt.run
    if run.end is not End.EXITED:
        return Outcome(Verdict.COULD_NOT_TEST, run=run, reason=f"the tool {run.end.value}")
    if reason := attempt.reason or outside_fault(run):
        return Outcome(Verdict.COULD_NOT_TEST, run=run, reason=reason)
    framing = oracle.pin.framing if oracle.pin else oracle.framing
    matching, first = reading.failures(run, attempt.imported or job.file, oracle.bug.patterns, oracle.noise, framing)
    defined = job.names() if first or matching else ()

    def placed(failure: Failure) -> Failure:
        names = wording.names_in("\n".join((*failure.context, failure.message)), defined)
        message = re.sub(rf"{re.escape(str(job.work))}[\w/.-]*\w", wording.OWN_FILE, failure.message)
        return replace(failure, message=message, stage=attempt.stage, names=names)

    matching = [placed(failure) for failure in matching if wanted and wanted.counts(failure)]
    outcome = oracle.judge(matching, first and placed(first), run)
    if (failure := outcome.failure) and first:
        others = {(each.wording, each.op, each.form): each for each in reversed(matching[1:]) if not oracle.pin}
        follows = (first.message, first.lines) != (failure.message, failure.lines)
        outcome = replace(outcome, also=tuple(reversed(others.values()))[:_MOST_AT_ONCE], follows=follows)
    if outcome.failure and attempt.imported:
        format = formats.of(oracle.format)
        failure, *also = (_in_model(each, attempt.imported, format) for each in (outcome.failure, *outcome.also))
        return replace(outcome, failure=failure, also=tuple(also))
    return outcome


def _in_model(failure: Failure, imported: Path, format: ToolFormat) -> Failure:
    """Turn a line of the imported MLIR into the model's op there, and its rank among ops of its kind."""
    if not failure.lines:
        return failure
    source, ordinal = format.op_at(imported, failure.lines[0])
    return replace(failure, lines=(), source=source, ordinal=ordinal)
