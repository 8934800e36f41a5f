"""Opens the file that a command is about, and fits the user's BUG and TOOL to it."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from oracles import placeholders
from oracles.environment import Environment
from oracles.errors import InputError
from oracles.oracle import Oracle
from oracles.spec import Bug, Tool
from oracles.tools import table as tools
from oracles.tools.base import Runner
from reducer import files
from reducer.formats import table as formats
from reducer.formats.base import Source
from strategies.outline import Node


def with_placeholders(bug: Bug, tool: Tool, file: Path) -> tuple[Bug, Tool]:
    """Pasted commands, with `{}` where they named the file."""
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


def tools_to_try(bug: Bug, tool: Tool, format: str) -> list[Tool]:
    """The tool that was named, or the built-in ones in the order in which they are asked for the bug."""
    if tool.is_named or bug.test is not None:
        return tools.of(tool).variants(bug, tool)
    rows = {name: row for name, row in tools.rows().items() if row.is_default}
    implied = [name for name, row in rows.items() if any(getattr(tool, option) for option in row.options)]
    able = [
        name for name, row in rows.items() if format in (row.reads or [format]) and (row.computes or not bug.mismatch)
    ]
    names = implied[-1:] or able[: 1 if bug.emits else None]  # only a compiler emits IR
    return [each for name in names for each in rows[name].variants(bug, replace(tool, builtin=name))]


def open_source(file: Path, oracle: Oracle, work: Path, inputs: Path | None = None) -> Source:
    """`work` is a private folder that lasts until the source is closed, which closes the oracle too."""
    try:
        files.require_readable(file)
        return formats.of(file).open(file, oracle, work, inputs)
    except BaseException:
        oracle.close()
        raise


@contextlib.contextmanager
def opened(file: Path, bug: Bug, tool: Tool, inputs: Path | None = None, own: Runner | None = None) -> Iterator[Source]:
    format = formats.of(file).name
    oracle = Oracle(bug, tool, Environment(tool.python), format, own) if own else Oracle.open(bug, tool, format)
    with contextlib.ExitStack() as on_error:
        on_error.callback(oracle.close)
        files.require_readable(file)
        formats.of(file).require_trust(file, tool, oracle.runner.programs(), oracle.env)
        on_error.pop_all()
    with files.work_folder() as work, contextlib.closing(open_source(file, oracle, work, inputs)) as source:
        _choose_reference(source)
        yield source


def _choose_reference(source: Source) -> None:
    """Where the usual reference lacks the file's types, another one becomes part of BUG, and so of the report."""
    oracle = source.oracle
    if not (oracle.trusted and oracle.kind.compares) or oracle.bug.reference_with or oracle.runner.optimises:
        return
    with oracle.job(source.file, None, None) as job:
        other = oracle.trusted.stand_in(job)
    if other and other != oracle.tool.builtin:
        source.oracle = oracle.under(oracle.tool, replace(oracle.bug, reference_with=other))
        oracle.close()


def runnable(
    file: Path, tool: Tool, inputs: Path | None, work: Path, is_repro: bool = False
) -> tuple[Path, Path | None]:
    """The file as tools take it, and data to run it on: `inputs`, or what lies beside it, or seeded data."""
    if inputs is None and files.inputs_of(file).exists():
        inputs = files.inputs_of(file)
    # Our own environment reads it, since the one under test may not be there yet.
    format = formats.of(file)
    reader = Tool(builtin=format.reader, entry=tool.entry, dims={} if inputs else tool.dims)
    with contextlib.closing(
        open_source(file, Oracle.open(Bug(mismatch=True), reader, format.name), work, inputs)
    ) as source:
        source.checks_dims = not is_repro
        return source.file, next(source.input_sets())


def names_of(file: Path) -> frozenset[str]:
    """Those that a file defines, as our own environment reads it."""
    with opened(file, Bug(), Tool(builtin=formats.of(file).reader, trust_run_line=True)) as source:
        return source.names()


def outline_of(file: Path, tool: Tool) -> list[Node]:
    """The graph of a file, as `tool` reads it."""
    with opened(file, Bug(), replace(tool, dims={}, device=None)) as source:
        return source.outline()
