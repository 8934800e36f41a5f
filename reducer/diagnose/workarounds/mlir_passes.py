"""The workaround of leaving a pass out of a `*-opt` command, or of turning off one rewrite pattern in it."""

import shlex
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from oracles import placeholders
from oracles.spec import Tool
from reducer.diagnose import stages
from reducer.diagnose.workarounds.case import WorkaroundCase, WorkaroundResult
from strategies.command import parts
from strategies.command.parts import CommandPart, PartKind
from strategies.command.table import Commands

_MOST_PASSES = 60


def search(case: WorkaroundCase) -> Iterator[WorkaroundResult]:
    """Leaves out each pass in turn, wherever it stands in the command."""
    tool = case.oracle.tool
    commands = stages.parsed(stages.of(tool))
    passes = commands.left(PartKind.PASS, PartKind.FLAG)
    if len(passes) < 2:
        return  # A command without its only pass does nothing, which is no workaround.
    names = list(dict.fromkeys(each.name for each in passes))
    for name in names[:_MOST_PASSES]:
        milder = stages.replaced(tool, replace(commands, gone=_named(commands, [name])).words)
        line = f"leave out {name}, whose work is then not done: {command_line(milder, case.file)}"
        with case.oracle.under(milder) as oracle:
            result = case.attempt(f"leaving out {name}", line, oracle)
        yield result


def without_culprit(tool: Tool, name: str, enclosing: Collection[str], pattern: str | None) -> Iterator[Tool]:
    """Commands that avoid a pass which is known to be at fault, the mildest first.

    `pattern` is the rewrite pattern at fault within the pass, if that is known. `enclosing` names the passes that
    run it within themselves, as `inline` runs `canonicalize`. Such a pass may have to go too.
    """
    given = stages.parsed(stages.of(tool))
    culprit = _named(given, [name])
    candidates = []
    if pattern:
        trees = tuple(parts.with_option(tree, culprit, option_disabling(pattern)) for tree in given.trees)
        pattern_off = replace(given, trees=trees)
        candidates += [pattern_off, replace(pattern_off, gone=_named(pattern_off, enclosing))]
    candidates += [replace(given, gone=culprit), replace(given, gone=culprit | _named(given, enclosing))]

    seen = [given.words]
    for commands in candidates:
        if commands.words not in seen:
            seen.append(commands.words)
            yield stages.replaced(tool, commands.words)


def option_disabling(pattern: str) -> str:
    """The option of `canonicalize` that turns a pattern off. It needs the pattern's whole name, with its namespace."""
    return f'disable-patterns="{pattern}"'


def command_line(tool: Tool, file: Path) -> str:
    """The tool's command on this file, for the user to paste."""
    shell_line = tool.under_test.shell
    if not shell_line:
        return shlex.join(placeholders.fill_command(tool.command, file))
    transformed = file.with_suffix(f".transformed{file.suffix}")
    return placeholders.fill_shell(shell_line, file, None, {placeholders.OUT: transformed})


def _named(commands: Commands, names: Collection[str]) -> frozenset[CommandPart]:
    return frozenset(part for part in commands.left(PartKind.PASS, PartKind.FLAG) if part.name in names)
