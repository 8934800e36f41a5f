"""What every kind of workaround is tried on, and what it answers.

A try has three answers. PASSES: the file works with the workaround. SHOWS: the bug is still there. CANT_TELL: the
run timed out, could not start or failed in another way, so it says nothing about the bug.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.outcome import Answer, Outcome
from oracles.standalone.failure import Failure
from reducer.formats.base import Source
from reducer.runs.service import Question
from reducer.wording import shortened

_LONGEST_QUOTE = 160  # characters


@dataclass(frozen=True)
class WorkaroundResult:
    """One workaround, and what the run with it showed."""

    name: str  # a few words that identify it, such as "leaving out cse"
    line: str  # what the user has to type or do
    answer: Answer
    reason: str = ""  # why the answer is CANT_TELL

    @property
    def works(self) -> bool:
        return self.answer is Answer.PASSES


@dataclass(frozen=True)
class WorkaroundCase:
    """A file that shows a bug, and the way to run it again with other settings of the tool."""

    file: Path  # as the lines for the user name it
    source: Source  # the user's input, opened. Its `runs` hold the user's limits
    oracle: Oracle  # the tool as the user set it
    # The failure to avoid. Without one, the verdict of the oracle alone says whether a failure is the bug.
    failure: Failure | None = None
    inputs: Path | None = None  # on which the file fails
    # Runs the file under a changed oracle. By default, that is one run of `source` on `inputs`.
    run: Callable[[Oracle], Outcome] | None = None
    op_kinds: Sequence[str] = ()  # of the ops at fault, in their order, where those are known

    def attempt(self, name: str, line: str, oracle: Oracle) -> WorkaroundResult:
        """Runs the file under `oracle`, which is the tool with the workaround."""
        if self.run:
            outcome = self.run(oracle)
        else:
            outcome = self.source.runs.ask(Question("workaround", oracle, self.source.on_disk(self.inputs)))
        return self.result_of(name, line, outcome)

    def result_of(self, name: str, line: str, outcome: Outcome) -> WorkaroundResult:
        if outcome.passes:
            return WorkaroundResult(name, line, Answer.PASSES)
        if outcome.failure is None:
            return WorkaroundResult(name, line, Answer.CANT_TELL, outcome.reason or "the run gave no result")
        is_the_bug = _is_same_bug(self.failure, outcome.failure) if self.failure else outcome.shows_bug
        if is_the_bug:
            return WorkaroundResult(name, line, Answer.SHOWS)
        reason = f"the tool fails in another way: {shortened(outcome.failure.summary, _LONGEST_QUOTE)}"
        return WorkaroundResult(name, line, Answer.CANT_TELL, reason)


def _is_same_bug(wanted: Failure, seen: Failure) -> bool:
    """Results that are still wrong count as the bug, even if the workaround has changed by how much."""
    if kinds.of(wanted).has_reference:
        return seen.kind == wanted.kind
    return kinds.is_same_elsewhere(wanted, seen)
