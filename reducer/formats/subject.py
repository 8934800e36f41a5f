"""Opens the file that a command is about, and fits the user's options to it.

A `Bug` holds the options that say what counts as the bug, and a `Tool` those that say what to run. An `Oracle` joins
the two, and judges runs.
"""

import contextlib
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any

from oracles import placeholders, references
from oracles.environment import Environment
from oracles.errors import InputError
from oracles.kinds import slowdown
from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.spec import Bug, Tool
from oracles.tools import lookup as tools
from oracles.tools.base import Runner
from reducer import files
from reducer.formats import table as formats
from reducer.formats.pasted import Reading
from reducer.formats.source import Opening, Source
from reducer.runs.copies import OnDisk
from reducer.runs.service import Question, Runs
from strategies.outline import Node


def with_placeholders(bug: Bug, tool: Tool, file: Path) -> tuple[Bug, Tool]:
    """Puts `{}` in the user's commands where they name the file, so that they can be run on candidates."""
    if bug.test is not None and tool.is_named:
        raise InputError("A --test script runs the tool itself. Drop the command, --shell or --with.")
    cwd = Path.cwd()

    def shell(line: str | None, flag: str) -> str | None:
        return None if line is None else placeholders.shell_template(line, file, cwd, flag)

    bug = replace(bug, control=shell(bug.control, "--control"), reference=shell(bug.reference, "--reference"))
    command = placeholders.command_template(tool.command, file, cwd) if tool.command else ()
    return bug, replace(
        tool, command=command, shell=shell(tool.shell, "--shell"), transform=shell(tool.transform, "--transform")
    )


@contextlib.contextmanager
def readings(file: Path, bug: Bug) -> Iterator[Iterator[Reading]]:
    """The parts of the file that may be the program, such as fenced blocks or IR dumps, and last the whole file.

    A file with such parts is unlikely to be a valid program itself. So its own errors count as the bug only if the
    user has named them.
    """

    def each(work: Path) -> Iterator[Reading]:
        is_clean = True
        for reading in formats.of(file).readings(file, work):
            is_clean = False
            yield reading
        yield Reading(file, must_verify=bug.is_unnamed and not is_clean)

    with files.work_folder() as work:
        yield each(work)


def tools_to_try(bug: Bug, tool: Tool, format: str) -> list[Tool]:
    """The tool that was named, or the built-in ones in the order in which they are asked for the bug."""
    found = _tools_for(bug, tool, format)
    if bug.is_measured:
        found = [each for each in found if references.reference_of(bug, each, format)]
        if not found:
            raise InputError(f"For this slowdown {slowdown.NEEDS_REFERENCE}.")
    return found


def _tools_for(bug: Bug, tool: Tool, format: str) -> list[Tool]:
    if tool.is_named or bug.test is not None:
        return tools.of(tool).variants(bug, tool)
    rows = {name: row for name, row in tools.rows().items() if row.is_default}
    names = []
    for name, row in rows.items():
        reads_format = not row.reads or format in row.reads
        can_show_bug = row.computes or not kinds.asked_by(bug).needs_a_run
        if reads_format and can_show_bug:
            names.append(name)
    if tool.implied_builtin:
        names = [tool.implied_builtin]
    elif tool.settings:
        raise InputError("--setting needs --with NAME, to say whose option it is.")
    elif bug.emits:
        # Only a compiler emits IR, and the compiler comes first.
        names = names[:1]
    return [each for name in names for each in rows[name].variants(bug, replace(tool, builtin=name))]


@contextlib.contextmanager
def opened_under(oracle: Oracle, runs: Runs, file: Path, inputs: Path | None = None, **how: Any) -> Iterator[Source]:
    """Opens a file under an oracle, and closes both at the end. `how` gives further fields of `Opening`."""
    with oracle, files.work_folder() as work:
        formats.require_model(file)
        source = formats.of(file).open(file, Opening(oracle, runs, work, inputs, **how))
        with contextlib.closing(source), runs.scope():
            yield source


@contextlib.contextmanager
def opened(
    file: Path,
    bug: Bug,
    tool: Tool,
    runs: Runs,
    inputs: Path | None = None,
    own: Runner | None = None,
    reading: str | None = None,
    is_run_next: bool = False,
    is_only_read: bool = False,
) -> Iterator[Source]:
    """Opens a file of the user's, with the checks that such a file needs.

    `own` is a runner to use in place of the one that `tool` names. With `is_run_next`, the first run of the file may
    start while it is being read. `inputs`, `reading` and `is_only_read` are fields of `Opening`.
    """
    format = formats.of(file)
    if own:
        oracle = Oracle(bug, tool, Environment(tool.python), format.name, own)
    else:
        oracle = Oracle.open(bug, tool, format.name)
    with oracle:
        formats.require_model(file)
        format.require_trust(file, tool, oracle.runner.programs(), oracle.env)
        source_to_come = Future[Source]()
        with runs.scope(), contextlib.ExitStack() as stack:
            stack.callback(source_to_come.cancel)
            may_start_early = is_run_next and not (oracle.runner.needs_inputs or bug.is_measured)
            if may_start_early and format.is_ready_for_tools(file):
                # The tool can start while we import what reads the file.
                unread = OnDisk(file, names=lambda: source_to_come.result().names())
                runs.ask_ahead(Question("original", oracle, unread, oracle.first_shortcuts, is_essential=True))
            opening = opened_under(
                oracle,
                runs,
                file,
                inputs,
                reading=reading,
                checks_dims=True,
                checks_reference=True,
                is_only_read=is_only_read,
            )
            source = stack.enter_context(opening)
            source_to_come.set_result(source)
            yield source


def names_of(file: Path, runs: Runs) -> frozenset[str]:
    """The names that a file defines, as our own environment reads it."""
    format = formats.of(file)
    oracle = Oracle.open(Bug(), Tool(builtin=format.reader), format.name)
    with opened_under(oracle, runs, file, is_only_read=True) as source:
        return source.names()


def outline_of(file: Path, tool: Tool, runs: Runs) -> list[Node]:
    """The graph of a file, as `tool` reads it."""
    with opened(file, Bug(), replace(tool, dims={}, device=None), runs, is_only_read=True) as source:
        return source.contents.outline()
