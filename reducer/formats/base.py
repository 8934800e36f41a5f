"""What a kind of file provides: its row, a source that opens it, and the formats that the engine drives."""

import hashlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from oracles.environment import Environment
from oracles.oracle import Oracle
from oracles.process import Limits
from oracles.spec import Tool
from oracles.standalone.failure import Failure
from reducer import files
from reducer.formats import pasted
from reducer.formats.causes import Causes, Ids
from reducer.formats.pasted import Reading
from strategies.base import Strategy
from strategies.outline import Node

if TYPE_CHECKING:
    from strategies.data import Array
    from strategies.remains import Remains


@dataclass(frozen=True, eq=False)
class Candidate:
    """A program, measured and ready to be written."""

    program: Any
    ops: int
    bytes: int
    size: tuple[int, ...]  # lower is smaller
    skeleton: tuple[int, ...]  # an edit that failed is not tried again until this changes
    key: str  # equal for equal files
    write: Callable[[Path], None]
    inputs: "dict[str, Array] | None" = None
    op_at_line: dict[int, int] = field(default_factory=dict)

    def save(self, file: Path) -> Path | None:
        """Write the file, and the inputs beside it. Returns the path of the inputs, if it has any."""
        self.write(file)
        if self.inputs is None:
            return None
        from oracles.standalone import arrays

        arrays.save(files.inputs_of(file), self.inputs)
        return files.inputs_of(file)


def key_of(content: bytes, inputs: "dict[str, Array] | None" = None) -> str:
    digest = hashlib.blake2b(content, digest_size=16)
    for array in (inputs or {}).values():
        digest.update(repr(array.shape).encode() + array.tobytes())
    return digest.hexdigest()


@contextmanager
def scratch(suffix: str) -> Iterator[Path]:
    """The path of a file in a private folder, which goes with all that is in it."""
    with files.work_folder() as folder:
        yield folder / f"candidate{suffix}"


class Format:
    """One way to hold a program. Only `candidate` has to be written; the rest may do nothing."""

    suffix: str
    strategies: Sequence[Strategy[Any, Any]]
    caveat = ""  # what the user should know about a reduction in this form

    def candidate(self, program: Any) -> Candidate | None:
        raise NotImplementedError

    def names(self, candidate: Candidate) -> frozenset[str]:
        """Those that it defines, which a message may hold."""
        return frozenset()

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

    def widened(self, best: Candidate, out: Path) -> bool:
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

    def text(self, file: Path) -> str | None:
        """A small file as it is shown to the user."""
        return file.read_text("utf-8", "replace")


class Source:
    """An input file, opened."""

    file: Path  # what the tool is given for the first run
    oracle: Oracle
    ops = 0  # known once `starts` has begun
    bytes: int
    is_ours = False  # we wrote it, as OUT of an earlier run
    checks_dims = True  # that each `--dim` names one of its own. A file of our making may have lost some
    reading: str | None = None  # which part of the user's file it is, if not all of it
    origins: Any = None  # of its ops, where we wrote it
    _made_from: "Source | None" = None

    @property
    def user_file(self) -> "Source":
        """Itself, or the one that we made it from."""
        return self._made_from or self

    def stands_for(self, original: "Source", origins: Any) -> None:
        self._made_from, self.reading, self.origins = original.user_file, original.reading, origins
        self.checks_dims = False

    def names(self) -> frozenset[str]:
        """Those that it defines, which a message may hold."""
        return frozenset()

    def made_up_parameters(self, failure: Failure) -> list[str]:
        """The inputs whose values are ours, and tell the op that failed its sizes, axes or positions."""
        return []

    def whole(self) -> tuple[Format, Any] | None:
        """The program with all its weights, if it is one that can be taken apart."""
        return None

    def describe(self, ids: Ids) -> list[str]:
        """Where these ops stand in the file, a phrase for each."""
        return []

    @property
    def companions(self) -> list[Path]:
        """The files that `file` refers to, by paths relative to it."""
        return []

    @property
    def is_truncated(self) -> bool:
        return False

    def other_ways(self, first_too: bool = False) -> Iterator[None]:
        """Each step has `input_sets` take branches that it did not take before. After the last, it is as at first.

        With `first_too`, one step holds all sets to the branches of the first.
        """
        yield from ()

    def input_sets(self) -> Iterator[Path | None]:
        """Inputs for the first run, to be tried in turn. `starts` goes on with the last one taken."""
        yield None

    def starts(self, failure: Failure, reduce_text: Callable[[Format, Any], Any]) -> Iterator[tuple[Format, Any]]:
        """The program in each form that we could reduce, the best form first."""
        raise NotImplementedError

    def outline(self) -> list[Node]:
        """Empty if the file can't be parsed."""
        raise NotImplementedError

    def empty(self) -> Path:
        """A file with no ops."""
        raise NotImplementedError

    def fault(self) -> str:
        """Why the file is no program at all, or nothing."""
        return ""

    def is_rejected(self, failure: Failure, as_invalid: bool) -> bool:
        """Whether the failure only says that the file does not parse or, with `as_invalid`, does not verify."""
        return False

    def remains(self, format: Format, best: Candidate) -> "Remains | None":
        """What a candidate still holds of the file, by comparing the two. None if that can't be told."""
        return None

    def close(self) -> None:
        self.oracle.close()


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
    strategy_table: str  # the module
    has_opt_tool = False  # an `*-opt` reads it, and prints its older form
    older_form = ""  # in words, the way to write a file so that older versions of a tool can read it

    def open(self, file: Path, oracle: Oracle, work: Path, inputs: Path | None) -> Source:
        raise NotImplementedError

    def bundle(
        self, file: Path, stage: Path, oracle: Oracle, scrub: Scrubber, shows_bug: Callable[[Path], bool]
    ) -> Bundled:
        """Copies the file into `stage` without what is private."""
        raise NotImplementedError

    def readings(self, file: Path, work: Path) -> Iterator[Reading]:
        """The parts of a file that may be the program, where it holds more than that. The likeliest comes first."""
        return pasted.readings(file, work) if self.is_text_form(file) else iter(())

    def commands(self, file: Path, env: Environment) -> Iterator[OwnCommand]:
        return iter(())

    def require_trust(self, file: Path, tool: Tool, commands: Sequence[Sequence[str]], env: Environment) -> None:
        """Raises `Untrusted` where the file holds something to run that the user has to agree to."""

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

    def is_text_form(self, file: Path) -> bool:
        return file.suffix.lower() in self.text_suffixes
