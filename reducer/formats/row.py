"""The interface of a row in the table of formats: what can be done with a format's files without opening a `Source`.

A *bundle* is the folder that `attach` writes for a bug report.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from oracles.environment import Environment
from oracles.formats import table as tool_formats
from oracles.oracle import Oracle
from oracles.spec import Tool
from reducer.formats import pasted
from reducer.formats.pasted import Reading
from reducer.formats.source import Opening, Source


class Scrubber(Protocol):
    """Takes the user's folders and name out of text."""

    def text(self, text: str) -> str: ...

    def ir(self, text: str) -> str: ...


@dataclass(frozen=True)
class Bundled:
    """A repro as it stands in a bundle."""

    files: tuple[str, ...]  # all that the tool reads, the repro first
    text: str | None = None  # the repro as an issue can quote it
    text_file: str = ""  # the name under which to save the text; empty if the text does not keep the bug
    language: str = ""  # for the Markdown fence around the text
    from_text: str = ""  # Python that makes the repro from the saved text
    runs_itself: bool = False  # the text is a script, which needs no command and no other file


@dataclass(frozen=True)
class OwnCommand:
    """A command that a file gives for itself, such as the `// RUN:` line of a lit test."""

    line: str  # as it is written in the file
    argv: tuple[str, ...] = ()  # with `{}` for the file; empty if we can't run the command at all
    doubt: str = ""  # why we can't run it, or why the user has to agree first


class FileFormat:
    """A row of the table of formats. Its methods import what they need when called, since that may be slow."""

    name: str
    suffixes: tuple[str, ...]  # the repro gets the first in place of the others
    text_suffixes: tuple[str, ...] = ()  # of a text form that no tool takes; the repro gets a copy in that form
    reader: str  # the built-in tool under which we open a file to make its inputs
    strategy_table: str  # the name of the module that lists the format's strategies
    has_opt_tool = False  # an `*-opt` tool reads the format, and prints its older form
    has_script = False  # the repro gets a copy in Python, which runs the tool too
    can_run_code = False  # loading a file may run code in it, so tools are given its `safe_copy`
    can_be_rewritten = False  # `fix` has rewrites for single ops of the format
    has_quick_cures = False  # they are cheap enough for `--all` and `triage` to try on each repro
    older_form = ""  # in words, the way to write a file so that older versions of a tool can read it

    @property
    def packages(self) -> tuple[str, ...]:
        return tool_formats.of(self.name).packages

    @property
    def library(self) -> str:
        return tool_formats.of(self.name).library

    def open(self, file: Path, opening: Opening) -> Source:
        raise NotImplementedError

    def bundle(
        self, file: Path, stage: Path, oracle: Oracle, scrub: Scrubber, shows_bug: Callable[[Path], bool]
    ) -> Bundled:
        """Copies the file into the folder `stage`, without what is private."""
        raise NotImplementedError

    def takes_packed(self, file: Path, head: bytes) -> bool:
        """Whether the file is an archive of this format. Raises for a near miss, such as a checkpoint with no graph."""
        return False

    def readings(self, file: Path, work: Path) -> Iterator[Reading]:
        """The parts of a file that may be the program, where it holds more than that. The likeliest comes first."""
        return pasted.readings(file, work) if self.is_text_form(file) else iter(())

    def commands(self, file: Path, env: Environment) -> Iterator[OwnCommand]:
        """The commands that the file gives for itself."""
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
        """Text that names the file's ops as MLIR does, made without any tool."""
        raise NotImplementedError

    def op_as_written(self, op: str) -> str:
        """How the text of a repro spells an op that a report's `origins` name."""
        return op

    def program_in_script(self, script: str) -> str:
        """The part of a repro's Python script that defines the program, without the call of the tool."""
        return ""

    def advice_on_origins(self, origins: Sequence[str]) -> str:
        """A sentence on how to get more telling places in the user's file than these. Empty if there is no way."""
        return ""

    def companions(self, file: Path) -> list[Path]:
        """The other files that this one refers to, such as external weights, by paths relative to it."""
        return []

    def write_trivial(self, out: Path, like: Path | None = None) -> None:
        """Writes a program that does nothing. It states the versions that `like` does, or some that all tools read."""
        raise NotImplementedError

    def write_older_form(self, file: Path, out: Path) -> None:
        """Writes the file in the format's `older_form`, if it has one and no tool is needed for that."""

    def is_ready_for_tools(self, file: Path) -> bool:
        """Whether a tool can be given a copy of the file alone, as it is, before we have read it."""
        return False

    def is_text_form(self, file: Path) -> bool:
        return file.suffix.lower() in self.text_suffixes
