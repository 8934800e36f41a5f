"""The interface through which the engine reduces a program without knowing its file format.

A *program* is a format's own data structure, such as an MLIR module. A *candidate* is a program that has been
measured and can be written to a file. `start` is the candidate that a search begins with, and `best` is the smallest
one so far that shows the bug.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oracles.oracle import Oracle
from oracles.process import Limits, Run
from oracles.profile import ProfileRow
from oracles.standalone.failure import Failure
from reducer.formats.candidate import Candidate
from reducer.formats.causes import Causes
from strategies.base import Strategy

SCRIPT_HEAD = "# Reduced with ir-reducer."


@dataclass(frozen=True)
class PythonScript:
    """A repro that is written as a Python script."""

    text: str  # starts with SCRIPT_HEAD
    shows: Callable[[Run], bool] | None  # whether a run of the script has the bug; None if the script checks nothing
    stands_alone: bool = True  # False if the script loads the repro's file
    modules: tuple[str, ...] = ()  # what the Python that runs the script must have
    why_no_check: str = "it holds no check, since the test is a function"  # said where `shows` is None


class Format:
    """One way to hold a program during a search. A subclass must write `candidate`; the other methods are optional."""

    suffix: str
    strategies: Sequence[Strategy[Any, Any]]
    reader = ""  # the tool that parses the program, if we had to search for one
    caveat = ""  # what the user should know about a reduction in this form
    slowest: tuple[Any, ...] = ()  # for a slowdown, the ops that lose the most time. `context` blames them

    def candidate(self, program: Any) -> Candidate | None:
        """Measures a program. Returns None if it needs inputs that we can't make."""
        raise NotImplementedError

    def pin(self, start: Candidate, failure: Failure) -> list[str]:
        """Learns from the failure of `start` what a candidate must keep to have the same bug.

        `admits` and `confirms` enforce that afterwards. Returns a noun phrase for each thing that must be kept, such
        as "the attributes of Resize", which users see in the summary.
        """
        return []

    def causes(self, start: Candidate) -> Causes | None:
        """What relates candidates to the ops of `start`. None if this form has no ops that could be cut out."""
        return None

    def origins(self, candidate: Candidate) -> Any:
        """Which op of the user's file each op of the candidate came from, as JSON for `Opening.origins`."""
        return None

    def admits(self, candidate: Candidate) -> bool:
        """Whether the candidate keeps what `pin` requires, as far as can be told without a run."""
        return True

    def is_valid(self, candidate: Candidate, file: Path, limits: Limits) -> bool:
        """Whether the format's verifier accepts the candidate, which has been written to `file`."""
        return True

    def tool_verifies(self, candidate: Candidate) -> bool:
        """Whether the tool under test begins with the very check that `is_valid` makes, and stops if that fails."""
        return False

    def may_be_verifier(self, candidate: Candidate, failure: Failure) -> bool:
        """Where `tool_verifies` holds: whether this failure may come from that first check."""
        return True

    def confirms(self, candidate: Candidate, failure: Failure) -> bool:
        """Whether the candidate's failure blames the same op as the failure that `pin` was given."""
        return True

    def prepare(self, best: Candidate, strategy: Strategy[Any, Any]) -> Candidate:
        """The same candidate, with what the strategy needs to have computed: types, or the values of a run."""
        return best

    def context(self, best: Candidate, failure: Failure) -> Any:
        """What this format's strategies are told about the bug, such as the ops that the failure blames."""
        return None

    def ops_in_profile(self, start: Candidate, row: ProfileRow) -> Sequence[Any]:
        """The ops that a row of the tool's profile of `start` stands for, the likeliest first."""
        return ()

    def surroundings(self, best: Candidate, site: Hashable) -> Hashable:
        """A key that changes when the op at a strategy's site or its neighbours do. None if the site is no op."""
        return None

    def write_in_float64(self, best: Candidate, out: Path) -> bool:
        """Writes the program with float64 in place of narrower floats. Returns whether it could."""
        return False

    def large_numbers(self, best: Candidate) -> list[int]:
        """The program's large sizes and trip counts, the largest first."""
        return []

    def with_number(self, best: Candidate, old: int, new: int) -> Any:
        """The program with another value for one of `large_numbers`."""
        raise NotImplementedError

    def prettier(self, best: Candidate, file: Path, out: Path) -> bool:
        """Writes a more readable form of `file` to `out`. Returns whether there is one."""
        return False

    def scripts(self, best: Candidate, failure: Failure, oracle: Oracle, out: Path) -> Iterator[PythonScript]:
        """The repro `out` as Python scripts, the most readable first. Only asked where the row sets `has_script`."""
        return iter(())

    def text(self, file: Path) -> str | None:
        """A small file as it is shown to the user. None if it has no text form."""
        return file.read_text("utf-8", "replace")
