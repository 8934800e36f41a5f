"""What every kind of bug says of itself."""

from collections.abc import Callable, Sequence
from typing import Protocol

from oracles.outcome import Outcome
from oracles.process import Limits, Run
from oracles.spec import Bug
from oracles.standalone.failure import Failure
from oracles.tools.base import Attempt, Job, Runner

LitLine = Callable[[Sequence[str]], str]  # spells a command with `{}` as lit wants it


class OracleView(Protocol):
    """What a kind needs of the oracle, which has the same members."""

    @property
    def format(self) -> str: ...
    @property
    def bug(self) -> Bug: ...
    @property
    def pin(self) -> Failure | None: ...
    @property
    def noise(self) -> frozenset[str]: ...
    @property
    def framing(self) -> tuple[str, ...]: ...
    @property
    def runner(self) -> Runner: ...
    @property
    def trusted(self) -> Runner | None: ...
    def run(self, job: Job) -> Attempt: ...
    def run_reference(self, job: Job) -> Attempt: ...
    def judge(self, matching: list[Failure], first: Failure | None, run: Run) -> Outcome: ...


class Kind:
    """A row of the table of kinds. In each method that compares, `pin` is the failure first seen."""

    name: str  # as in `Failure.kind`
    verb = "fails"  # in an issue's title
    role_of_pass = "is where it shows"
    stops_tool = False  # the tool ends at it, so candidates need not go through later phases
    compares = False  # it needs results, and a reference's
    has_symbols = False  # a run without shortcuts tells more of it
    needs_no_input = False  # it is a bug even on an empty program
    varies = False  # it shows only between runs
    least_tries = 1  # of a replay

    def is_asked(self, bug: Bug) -> bool:
        raise NotImplementedError

    def see(self, oracle: OracleView, job: Job) -> Outcome:
        """Run the tool, and have the oracle judge what it showed."""
        raise NotImplementedError

    def seen_under_pin(self, oracle: OracleView, outcome: Outcome) -> list[Failure]:
        """The failures that a run made without a pin would have had under the oracle's."""
        return [outcome.failure, *outcome.also] if outcome.failure and outcome.shows_bug else []

    def wait(self, bug: Bug) -> float:
        """The seconds that a run has to last before it can show the bug."""
        return 0.0

    def is_same(self, pin: Failure, other: Failure) -> bool:
        """Within one build of one tool."""
        return True

    def is_same_elsewhere(self, pin: Failure, other: Failure) -> bool:
        """In another build or program, or on another file that may have the same cause."""
        return self.is_same(pin, other)

    def loosened(self, pin: Failure, seen: Failure) -> Failure | None:
        """A pin that also covers another run of the same file, where the kind varies from run to run."""
        return None

    def keeps_symptom(self, before: Failure, after: Failure) -> bool:
        """Whether a failure on data that we made up is still the one that the user saw on theirs."""
        return True

    def signature(self, failure: Failure) -> str:
        """What stays the same from version to version, and from file to file."""
        return ""

    def is_vague(self, failure: Failure) -> bool:
        """Whether it says nothing of its cause, so that only a repro can."""
        return True

    def pinned_by(self, failure: Failure) -> list[str]:
        """What a candidate's failure must share with this one, in words."""
        return [failure.message]

    def weakness(self, failure: Failure, is_cause: bool) -> str:
        """Why another bug could pass for this one, or nothing. `is_cause`: the cause check held."""
        return "" if is_cause else "any other cause of it would pass too"

    def may_be_own_loop(self, failure: Failure) -> bool:
        """Whether a program that loops for ever would pass for it."""
        return False

    def within(self, bug: Bug, job: Job) -> Limits:
        """The limits of a run that is to show it."""
        return job.limits

    def with_margin(self, bug: Bug) -> Bug | None:
        """For a kind that may come of size: a worse bug, which a repro that is sure to show this one has."""
        return None

    def miss(self, bug: Bug, run: Run) -> str:
        """What happened in a run without any failure."""
        return f"the tool succeeds, in {run.seconds:.1f} s"

    def place_in_dumps(self, log: bytes, run: Run, bug: Bug, failure: Failure) -> int | None:
        """Where it shows in the log of a run with IR dumps."""
        return None

    def replay(self, oracle: OracleView, failure: Failure) -> str:
        """Bash that calls `run`, leaves its output in `log`, and returns 0 (same bug), 1 (no bug) or 2."""
        raise NotImplementedError

    def lit(self, line: LitLine, template: Sequence[str], bug: Bug, failure: Failure) -> list[str]:
        """A lit test's directives, where the command can say by itself whether the bug is gone."""
        return []


RUN = "run >stdout 2>log </dev/null\nstatus=$?\n"
