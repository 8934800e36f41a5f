"""Where the bug is looked for: in each reading of the file, under each tool, until it shows."""

import contextlib
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from oracles.environment import Environment
from oracles.errors import InputError
from oracles.oracle import Oracle
from oracles.spec import Bug, Tool
from oracles.standalone.failure import Failure
from reducer.diagnose.reproduce import HiddenByOtherFailure
from reducer.errors import CannotTell, NotReproduced, ToolPasses
from reducer.formats import subject
from reducer.formats import table as formats
from reducer.formats.base import Source
from reducer.formats.pasted import Reading
from reducer.terminal.progress import Progress
from reducer.wording import shortened


def tools(file: Path, bug: Bug, tool: Tool, progress: Progress) -> list[Tool]:
    """With no tool named, the commands that the file gives for itself come before the built-in ones."""
    format = formats.of(file)
    usual = subject.tools_to_try(bug, tool, format.name)
    plain = Tool(python=tool.python, opt_tool=tool.opt_tool, trust_run_line=tool.trust_run_line)
    if tool != plain or bug.test is not None or bug.mismatch or bug.is_measured:
        return usual
    found = list(format.commands(file, Environment(tool.python)))
    own: list[Tool] = []
    for command in found:
        says = f"The file says `RUN: {shortened(command.line, 500)}`"
        line = shlex.join(command.argv)
        question = f"{says}, but {command.doubt}.\nRun {ascii(line)[1:-1]} all the same?"
        if command.argv and (not command.doubt or tool.trust_run_line or progress.agrees(question)):
            progress.note(f"{says}, so we try: {line}")
            # A line that the user has read and agreed to is as good as typed.
            is_unasked = not (command.doubt or tool.trust_run_line)
            own.append(replace(plain, command=command.argv, is_confined=is_unasked))
        else:
            progress.note(f"{says}, which we don't run: {command.doubt}.")
    if found and not own and bug.is_unnamed:
        how = "give --trust" if any(command.argv for command in found) else "give it after --"
        raise InputError(f"{file} is a test with a command of its own. If you trust it, {how}.")
    # Another tool's first error would not be the bug that the test is about.
    return own if own and bug.is_unnamed else [*own, *usual]


def require_program(reading: Reading, source: Source, failure: Failure) -> None:
    """A file that the tool can't parse is reduced only if BUG asks for that error."""
    is_asked = not (source.oracle.bug.is_unnamed or reading.must_parse)
    has_parts = reading.must_verify and not reading.note  # they were tried, and did not show the bug
    if not is_asked and (
        source.validity.fault() if has_parts else source.validity.is_rejected(failure, reading.must_verify)
    ):
        raise InputError(f"{source.validity.fault()} To reduce that very error, name it with --oracle.")


@contextlib.contextmanager
def naming_the_tool(oracle: Oracle) -> Iterator[None]:
    """A bug that does not show is most often looked for in another build than the one that has it."""
    try:
        yield
    except NotReproduced as miss:
        found = (oracle.env.find(words[0]) for words in oracle.runner.programs() if words[0] != "[")
        programs = [str(program) for program in found if program]
        versions = [f"{name}: {version}" for name, version in oracle.versions().items() if version]
        ran = "; ".join([*dict.fromkeys(programs), *versions])
        raise type(miss)(f"{miss}\nIt ran: {ran}" if ran else str(miss)) from None


def label(tool: Tool) -> str:
    if tool.command:
        return shlex.join(tool.command)
    threads = [f"--threads={tool.threads}"] if tool.threads else []
    return " ".join([f"--with {tool.builtin}", *(f"--compile-flag={flag}" for flag in tool.compile_flags), *threads])


@dataclass
class Misses:
    """Why the bug did not show, by reading and tool."""

    file: Path
    found: dict[Reading, list[tuple[Tool, Exception]]] = field(default_factory=dict)

    def add(self, reading: Reading, tool: Tool, error: Exception) -> None:
        self.found.setdefault(reading, []).append((tool, error))

    @property
    def blocked(self) -> list[Tool]:
        """Those under which the file as it is has another failure."""
        misses = (miss for reading, each in self.found.items() if not reading.note for miss in each)
        return [tool for tool, error in misses if isinstance(error, HiddenByOtherFailure)]

    def as_error(self) -> Exception:
        """That of the first reading that is a program at all."""
        tested = (r for r, misses in self.found.items() if any(isinstance(e, NotReproduced) for _, e in misses))
        reading = next(tested, None)
        kind, reading = NotReproduced if reading else InputError, reading or next(iter(self.found))
        (_, first), *others = misses = self.found[reading]
        if not (others or reading.note):
            return first
        if kind is NotReproduced:
            kind = ToolPasses if all(isinstance(error, ToolPasses) for _, error in misses) else CannotTell
        which = "built-in tool" if all(tool.builtin for tool, _ in misses) else "tool"
        lines = [f"No {which} shows the bug.", *(f"{label(t)}: {e}" for t, e in misses)] if others else [str(first)]
        if reading.note:
            lines.insert(0, f"{self.file} {reading.why}, and no part of it shows the bug. With {reading.note}:")
        return kind("\n".join(lines).replace(str(reading.file), str(self.file)))
