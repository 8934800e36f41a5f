"""What a kind of file provides: its row, a source that opens it, and the formats that the engine drives."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from oracles.environment import Environment
from oracles.oracle import Oracle
from oracles.process import Limits, Run
from oracles.spec import Tool
from oracles.standalone.failure import Failure
from reducer.formats import pasted
from reducer.formats.candidate import Candidate
from reducer.formats.causes import Causes, Ids
from reducer.formats.pasted import Reading
from reducer.runs.copies import OnDisk, SharedWeights
from reducer.runs.service import Question, Runs
from strategies.base import Strategy
from strategies.outline import Node

if TYPE_CHECKING:
    from strategies.remains import Remains


SCRIPT_HEAD = "# Reduced with ir-reducer."


@dataclass(frozen=True)
class PythonScript:
    """A repro as Python."""

    text: str  # it starts with SCRIPT_HEAD
    shows: Callable[[Run], bool] | None  # whether a run of it has the bug. None if it holds no check
    stands_alone: bool = True  # or else it reads OUT


class Format:
    """One way to hold a program. Only `candidate` has to be written; the rest may do nothing."""

    suffix: str
    strategies: Sequence[Strategy[Any, Any]]
    reader = ""  # what reads it, where we had to look for that
    caveat = ""  # what the user should know about a reduction in this form

    def candidate(self, program: Any) -> Candidate | None:
        raise NotImplementedError

    def pin(self, start: Candidate, failure: Failure) -> list[str]:
        """Learn, from the first run of our own text, what a program must keep to have the same bug, and say it."""
        return []

    def causes(self, start: Candidate) -> Causes | None:
        """None where it has no ops that could be cut."""
        return None

    def origins(self, candidate: Candidate) -> Any:
        """Where in the user's file its ops came from, as JSON for `Source.origins`."""
        return None

    def admits(self, candidate: Candidate) -> bool:
        """Whether the candidate keeps it, as far as can be told without a run."""
        return True

    def is_valid(self, candidate: Candidate, file: Path, limits: Limits) -> bool:
        return True

    def tool_verifies(self, candidate: Candidate) -> bool:
        """Whether the tool under test begins with the very check that `is_valid` makes, and stops if that fails."""
        return False

    def may_be_verifier(self, candidate: Candidate, failure: Failure) -> bool:
        """Whether a failure of such a tool may be that of its first check."""
        return True

    def confirms(self, candidate: Candidate, failure: Failure) -> bool:
        """Whether a run that failed blames the pinned op."""
        return True

    def prepare(self, best: Candidate, strategy: Strategy[Any, Any]) -> Candidate:
        """The same file, with whatever the strategy needs to have computed."""
        return best

    def context(self, best: Candidate, failure: Failure) -> Any:
        return None

    def surroundings(self, best: Candidate, site: Hashable) -> Hashable:
        """The op at a site with its neighbours, or None if the site is no op."""
        return None

    def write_in_float64(self, best: Candidate, out: Path) -> bool:
        """Write it with float64 in place of narrower floats, if it has any."""
        return False

    def with_number(self, best: Candidate, old: int, new: int) -> Any:
        """The program with another value for one of `large_numbers`."""
        raise NotImplementedError

    def large_numbers(self, best: Candidate) -> list[int]:
        """Sizes and trip counts, the largest first."""
        return []

    def prettier(self, best: Candidate, file: Path, out: Path) -> bool:
        """Write a form of the result that is better to read, if there is one."""
        return False

    def scripts(self, best: Candidate, failure: Failure, oracle: Oracle, out: Path) -> Iterator[PythonScript]:
        """Where its row `has_script`: forms of that, the best first."""
        return iter(())

    def text(self, file: Path) -> str | None:
        """A small file as it is shown to the user."""
        return file.read_text("utf-8", "replace")


@dataclass(frozen=True)
class Opening:
    """What a file is opened with."""

    oracle: Oracle
    runs: Runs
    work: Path  # a private folder that lasts until the source is closed
    inputs: Path | None = None
    reading: str | None = None  # which part of the user's file it is, if not all of it
    made_from: "Source | None" = None  # the user's file, where this one is of our making ...
    origins: Any = None  # ... and where in that its ops came from
    is_resumed: bool = False  # it is OUT of an earlier run
    checks_dims: bool = False  # that each `--dim` names one of its own. A file of our making may have lost some
    checks_reference: bool = False  # that the reference can run it
    is_only_read: bool = False  # for its names or its outline. No tool is given it


class InputData:
    """The values on which a file's program is run."""

    def made_up_parameters(self, failure: Failure) -> list[str]:
        """The inputs whose values are ours, and tell the op that failed its sizes, axes or positions."""
        return []

    def other_ways(self, first_too: bool = False) -> Iterator[None]:
        """Each step has `input_sets` take branches that it did not take before. After the last, it is as at first.

        With `first_too`, one step holds all sets to the branches of the first.
        """
        yield from ()

    def input_sets(self) -> Iterator[Path | None]:
        """Inputs for the first run, to be tried in turn. `starts` goes on with the last one taken."""
        yield None


class Forms:
    """The ways in which a file's program can be held for a search."""

    unlike_copies = "on the file's name, or lie in the reading of its bytecode"  # what a bug may then depend on

    def whole(self) -> tuple[Format, Any] | None:
        """The program with all its weights, if it is one that can be taken apart."""
        return None

    def likely_start(self) -> Candidate | None:
        """The first of `starts` on the first inputs, where that can be told before the failure is known."""
        return None

    def as_on(self, start: Candidate, failure: Failure) -> Failure | None:
        """The failure of this file as the first of `starts` would give it, where that can be told without a run."""
        return None if failure.lines else failure

    def starts(self, failure: Failure, reduce_text: Callable[[Format, Any], Any]) -> Iterator[tuple[Format, Any]]:
        """The program in each form that we could reduce, the best form first."""
        raise NotImplementedError


class Contents:
    """What a file holds, for telling the user about it."""

    def describe(self, ids: Ids) -> list[str]:
        """Where these ops stand in the file, a phrase for each."""
        return []

    def outline(self) -> list[Node]:
        """Empty if the file can't be parsed."""
        raise NotImplementedError

    def remains(self, format: Format, best: Candidate) -> "Remains | None":
        """What a candidate still holds of the file, by comparing the two. None if that can't be told."""
        return None


class Validity:
    """Whether a file is a well-formed program."""

    @property
    def is_truncated(self) -> bool:
        return False

    def fault(self) -> str:
        """Why the file is no program at all, or nothing."""
        return ""

    def new_complaint(self, repro: Path) -> str:
        """What the format's checker has against an op that we changed in the repro, if it takes this file."""
        return ""

    def is_rejected(self, failure: Failure, as_invalid: bool) -> bool:
        """Whether the failure only says that the file does not parse or, with `as_invalid`, does not verify."""
        return False


class Source(InputData, Forms, Contents, Validity):
    """An input file, opened. Closing it closes its oracle."""

    file: Path  # what the tool is given for the first run
    oracle: Oracle
    weights: SharedWeights | None = None  # its external data
    ops = 0  # known once `starts` has begun
    bytes: int

    def __init__(self, opening: Opening) -> None:
        self.opening, self.runs = opening, opening.runs
        self.data: InputData = self
        self.forms: Forms = self
        self.contents: Contents = self
        self.validity: Validity = self
        self.user_file: Source = opening.made_from.user_file if opening.made_from else self
        self.reading: str | None = opening.made_from.reading if opening.made_from else opening.reading

    def on_disk(self, inputs: Path | None) -> OnDisk:
        return OnDisk(self.file, inputs, self.weights, self.names)

    def names(self) -> frozenset[str]:
        """Those that it defines, which a message may hold."""
        return frozenset()

    @cached_property
    def empty_program(self) -> Path:
        """A file with no ops."""
        raise NotImplementedError

    def close(self) -> None:
        self.oracle.close()

    def _with_usable_reference(self, oracle: Oracle) -> Oracle:
        """Where the usual reference lacks the file's types, another one becomes part of BUG, and so of the report."""
        is_usual = oracle.kind.compares and not (oracle.bug.reference_with or oracle.runner.optimises)
        if not (self.opening.checks_reference and is_usual and oracle.trusted):
            return oracle
        question = Question("reference", oracle, OnDisk(self.file, None, self.weights), is_essential=True)
        if (other := self.runs.perform(question, oracle.trusted.stand_in)) in (None, oracle.tool.builtin):
            return oracle
        with oracle:
            return oracle.under(oracle.tool, replace(oracle.bug, reference_with=other))


class Scrubber(Protocol):
    """Takes the user's folders and name out of text."""

    def text(self, text: str) -> str: ...

    def ir(self, text: str) -> str: ...


@dataclass(frozen=True)
class Bundled:
    """A repro as it stands in a bundle."""

    files: tuple[str, ...]  # all that the tool reads, the repro first
    text: str | None = None
    text_file: str = ""  # where a reader saves the text, if that keeps the bug
    language: str = ""  # of the text, in Markdown
    from_text: str = ""  # Python that makes the repro from it
    runs_itself: bool = False  # the text is a script, which needs no command and no other file


@dataclass(frozen=True)
class OwnCommand:
    """A command that a file gives for itself."""

    line: str  # as it is written
    argv: tuple[str, ...] = ()  # with `{}`, if we can run it at all
    doubt: str = ""  # why it is not run, or not unasked


class FileFormat:
    """A row of the table of formats. Its methods import what they need, which may be slow."""

    name: str
    suffixes: tuple[str, ...]  # OUT gets the first in place of the others
    text_suffixes: tuple[str, ...] = ()  # of a form that no tool takes. OUT gets a copy in it
    reader: str  # the built-in tool that makes its inputs
    packages: tuple[str, ...] = ()  # that a script needs to read it
    writer = ""  # a module that reads only what its own release wrote, so that `bisect` borrows the user's copy of it
    strategy_table: str  # the module
    has_opt_tool = False  # an `*-opt` reads it, and prints its older form
    has_script = False  # OUT gets a copy in Python, which runs the tool too
    can_run_code = False  # when a tool loads it, so that tools are given its `safe_copy`
    can_be_rewritten = False  # by `fix`
    older_form = ""  # in words, the way to write a file so that older versions of a tool can read it

    def open(self, file: Path, opening: Opening) -> Source:
        raise NotImplementedError

    def bundle(
        self, file: Path, stage: Path, oracle: Oracle, scrub: Scrubber, shows_bug: Callable[[Path], bool]
    ) -> Bundled:
        """Copies the file into `stage` without what is private."""
        raise NotImplementedError

    def takes_packed(self, file: Path, head: bytes) -> bool:
        """Whether the file is an archive of this format. Raises for a near miss, such as a checkpoint with no graph."""
        return False

    def readings(self, file: Path, work: Path) -> Iterator[Reading]:
        """The parts of a file that may be the program, where it holds more than that. The likeliest comes first."""
        return pasted.readings(file, work) if self.is_text_form(file) else iter(())

    def commands(self, file: Path, env: Environment) -> Iterator[OwnCommand]:
        return iter(())

    def require_trust(self, file: Path, tool: Tool, commands: Sequence[Sequence[str]], env: Environment) -> None:
        """Raises `Untrusted` where the file holds something to run that the user has to agree to."""

    def safe_copy(self, file: Path, oracle: Oracle, work: Path) -> Path:
        """What a tool may be given for a file that no `Source` has opened. Raises `Untrusted` if there is nothing."""
        return file

    def suffix_for(self, head: bytes) -> str:
        """The suffix for a file that starts with these bytes, if they tell that it is of this format."""
        return ""

    def as_ir(self, file: Path) -> str:
        """Text that names its ops as MLIR does, made without any tool."""
        raise NotImplementedError

    def companions(self, file: Path) -> list[Path]:
        """The files that it refers to, by paths relative to it."""
        return []

    def write_trivial(self, out: Path, like: Path | None = None) -> None:
        """A program that does nothing. It states the versions that `like` does, or else some that all tools read."""
        raise NotImplementedError

    def write_older_form(self, file: Path, out: Path) -> None:
        """Where the file has one, and that takes no tool."""

    def is_ready_for_tools(self, file: Path) -> bool:
        """Whether a tool can be given a copy of the file alone, as it is, before we have read it."""
        return False

    def is_text_form(self, file: Path) -> bool:
        return file.suffix.lower() in self.text_suffixes
