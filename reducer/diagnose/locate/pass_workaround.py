"""The user's command without the guilty pattern, or else without its pass."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from oracles import dumps, placeholders
from oracles.spec import Tool
from reducer.diagnose.locate import bad_rewrite, stages
from reducer.diagnose.locate.finished import FinishedReduction
from reducer.stored.findings import FailingRewrite, Workaround
from strategies.command import parts
from strategies.command.parts import PartKind


def find(step: dumps.PassRun, rewrite: FailingRewrite | None, reduction: FinishedReduction) -> Workaround | None:
    first = None
    for tool in _milder_tools(step, rewrite, reduction.oracle.tool):
        with reduction.oracle.under(tool) as oracle:
            if not reduction.ask("workaround", oracle, reduction.repro).passes:
                continue
            found = Workaround(_line(tool, reduction), reduction.works_on_original(oracle))
        if found.works_on_original is not False:
            return found
        first = first or found
    return first


def _milder_tools(step: dumps.PassRun, rewrite: FailingRewrite | None, tool: Tool) -> Iterator[Tool]:
    """A pass such as `inline` may run the guilty one within itself, and then has to go too."""
    given = stages.parsed(stages.of(tool))
    steps = given.left(PartKind.PASS, PartKind.FLAG)
    own = frozenset(part for part in steps if part.name == step.name)
    outer = frozenset(part for part in steps if part.name in step.within)
    seen = [given.words]
    tried = [replace(given, gone=gone) for gone in (own, own | outer)]
    if rewrite and rewrite.pattern and rewrite.is_confirmed:
        option = bad_rewrite.disabling(rewrite.pattern)
        milder = replace(given, trees=tuple(parts.with_option(tree, own, option) for tree in given.trees))
        around = frozenset(part for part in milder.left(PartKind.PASS, PartKind.FLAG) if part.name in step.within)
        tried[:0] = [milder, replace(milder, gone=around)]
    for commands in tried:
        if commands.words not in seen:
            seen.append(commands.words)
            yield stages.replaced(tool, commands.words)


def _line(tool: Tool, reduction: FinishedReduction) -> str:
    if line := tool.under_test.shell:
        out = (file := reduction.file).with_suffix(f".transformed{file.suffix}")
        return placeholders.fill_shell(line, file, None, {placeholders.OUT: out})
    return shlex.join(placeholders.fill_command(tool.command, reduction.file))
