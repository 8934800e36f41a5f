"""The interface of a kind of bug, such as a crash, a hang or wrong results.

A new kind is one subclass of `Kind` in a file of its own, and one row in `table.py`. It then works in every verb. It
must give `name`, `options`, `see` and `replay`; all else has a default.

The *pin* is the failure that the user's own file showed. A smaller file must fail in the same way.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from oracles.job import Attempt, Job
from oracles.outcome import Outcome
from oracles.process import Limits, Run
from oracles.spec import Bug
from oracles.standalone.failure import Failure
from oracles.tools.base import Runner

LitLine = Callable[[Sequence[str]], str]  # Spells a command that has `{}` as a RUN line of a lit test.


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
    def reference_runner(self) -> Runner | None: ...
    def run(self, job: Job) -> Attempt: ...
    def run_reference(self, job: Job) -> Attempt: ...
    def measure(self, job: Job) -> Attempt: ...
    def judge(self, matching: list[Failure], first: Failure | None, run: Run) -> Outcome: ...


@dataclass(frozen=True)
class KindOption:
    """An option of the command line that belongs to one kind. Its value is `bug.kind_options[flag]`, if it is given."""

    flag: str
    help: str
    value_type: type[bool | str | int | float] = bool  # With `bool`, it is a switch.
    metavar: str | None = None  # The word that stands for the value in the help.


class Kind:
    """A row of the table of kinds."""

    name: str  # The `Failure.kind` of its failures.
    # The first option asks for this kind, and any others adjust it. The kinds whose options are keywords of `Bug` have
    # none here, and override `is_asked`.
    options: tuple[KindOption, ...] = ()
    verb = "fails"  # It follows the tool's name in the title of an issue.
    role_of_pass = "is where it fails"  # It follows the name of the guilty pass.
    stops_tool = False  # The tool exits at the bug, so a smaller file need not go through the later phases.
    compares = False  # It needs the program's results, and those of a reference.
    measures = False  # It compares a time or a metric with a reference's, so nothing else may run beside it.
    runs_program = False  # A compiler has to run the program too, though its results are not compared.
    has_symbols = False  # A slower run, with a symbolised stack trace, tells more about it.
    needs_no_input = False  # It is a real bug even if an empty program shows it.
    varies = False  # It shows only as a difference between runs.
    needs_own_process = False  # A fork of a warm interpreter would not show it as a new process does.
    least_tries = 1  # How often a replay must try, at least, before it says that the bug is gone.

    @property
    def has_reference(self) -> bool:
        return self.compares or self.measures

    @property
    def needs_a_run(self) -> bool:
        """Whether a compiler has to run the program."""
        return self.compares or self.runs_program

    def is_asked(self, bug: Bug) -> bool:
        """Whether the user's options name this kind."""
        return self.options[0].flag in bug.kind_options

    def see(self, oracle: OracleView, job: Job) -> Outcome:
        """Runs the tool on the job's file, and says whether that showed the bug."""
        raise NotImplementedError

    def seen_under_pin(self, oracle: OracleView, outcome: Outcome) -> list[Failure]:
        """Takes a run that was made before there was a pin, and lists its failures to compare with the pin."""
        return [outcome.failure, *outcome.also] if outcome.failure and outcome.shows_bug else []

    def wait(self, bug: Bug) -> float:
        """The seconds that a run has to last before it can show the bug."""
        return 0.0

    def is_same(self, pin: Failure, other: Failure) -> bool:
        """Whether two failures of this kind, from one build of one tool, are the same bug."""
        return True

    def is_same_elsewhere(self, pin: Failure, other: Failure) -> bool:
        """Whether they are the same bug, where `other` is from another build, another program or another model."""
        return self.is_same(pin, other)

    def loosened(self, pin: Failure, seen: Failure) -> Failure | None:
        """A pin that also covers another run of the same file, where the kind varies from run to run."""
        return None

    def without_place(self, pin: Failure, seen: Failure) -> Failure | None:
        """A pin that also covers `seen`, the failure of the same program after it was only renamed or reprinted."""
        return None

    def keeps_symptom(self, before: Failure, after: Failure) -> bool:
        """Whether a failure on data that we made up is still the one that the user saw on theirs."""
        return True

    def signature(self, failure: Failure) -> str:
        """The part of a failure that stays the same from version to version, and from file to file."""
        return ""

    def is_vague(self, failure: Failure) -> bool:
        """Whether the failure says nothing of its cause, so that only a repro can tell two such bugs apart."""
        return True

    def pinned_by(self, failure: Failure) -> list[str]:
        """What a candidate's failure must share with this one, in words."""
        return [failure.message]

    def weakness(self, failure: Failure, is_cause: bool) -> str:
        """Why another bug could be mistaken for this one, or "".

        `is_cause` says that the original, without the ops of the repro, was seen not to fail in that place.
        """
        return "" if is_cause else "the failure does not say what caused it, so another cause would look the same"

    def may_be_own_loop(self, failure: Failure) -> bool:
        """Whether a program that loops for ever would be mistaken for this bug."""
        return False

    def within(self, bug: Bug, job: Job) -> Limits:
        """The limits of time and memory for a run that is to show the bug."""
        return job.limits

    def with_margin(self, bug: Bug) -> Bug | None:
        """For a kind with a threshold: the same bug with a higher one. A repro that meets it shows `bug` reliably."""
        return None

    def miss(self, bug: Bug, run: Run) -> str:
        """Tells the user what happened in a run that had no failure at all."""
        return f"the tool succeeds, in {run.seconds:.1f} s"

    def place_in_dumps(self, log: bytes, run: Run, bug: Bug, failure: Failure) -> int | None:
        """The offset at which the bug shows in the log of a run that dumps the IR around each pass."""
        return None

    def replay(self, oracle: OracleView, failure: Failure) -> str:
        """Bash that calls `run`, leaves its output in `log`, and returns 0 (same bug), 1 (no bug) or 2."""
        raise NotImplementedError

    def lit(self, line: LitLine, template: Sequence[str], bug: Bug, failure: Failure) -> list[str]:
        """A lit test's directives, where the command can say by itself whether the bug is gone."""
        return []


# The usual start of a `replay`.
RUN = "run >stdout 2>log </dev/null\nstatus=$?\n"
