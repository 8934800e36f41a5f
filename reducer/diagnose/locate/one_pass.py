"""The one-pass repro: the IR just before the failing pass, and the `*-opt` command that runs that pass alone."""

import itertools
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from oracles import opt as opt_tool
from oracles import opt_help, programs
from oracles.environment import Environment
from oracles.opt import Opt
from oracles.spec import Tool
from reducer.diagnose.locate import failing_pass, minimal_command, reduce_derived, stages
from reducer.diagnose.locate.failing_pass import PassSuspect
from reducer.diagnose.locate.finished import CannotLocate, FailingFile, FinishedReduction
from strategies.command.parts import PartKind


class OnePassSearch:
    """Its first guess comes early, since that also tells the command's shrinking what to try first."""

    def __init__(self, repro: FailingFile, reduction: FinishedReduction, work: Path) -> None:
        self._repro, self._reduction, self._file = repro, reduction, work / "one-pass.mlir"
        commands = list(filter(programs.runs_passes, stages.of(repro.tool)))
        if not commands:
            raise CannotLocate("the command is neither iree-compile nor a *-opt tool, so its passes can't be seen")
        if repro.holds_text:
            raise CannotLocate("the file itself holds the text, so no pass makes it appear")
        self._opts = opts(commands, reduction.oracle.env, repro.tool.opt_tool)
        leads = failing_pass.leads(repro, self._opts[0], reduction, work)
        first = list(itertools.islice(leads, 1))
        self._leads, self.guess = itertools.chain(first, leads), first[0].name if first else ""

    def results(self, smallest: Tool) -> Iterator[tuple[str, FailingFile | None]]:
        """Yields the failing pass's name as soon as it is certain, and at last with its repro."""
        repro, reduction, file, named = self._repro, self._reduction, self._file, ""
        if self._is_one_pass(smallest):
            shutil.copyfile(repro.file, file)
            yield self.guess, replace(repro, file=file, tool=smallest)
            return
        for lead in self._leads:
            if lead.is_certain:
                yield (named := lead.name), None
            for tool in (tool for opt in self._opts for tool in _tools(repro, lead, opt, reduction.oracle.env)):
                file.write_bytes(lead.ir)
                if found := reduce_derived.reduce(replace(repro, file=file, tool=tool), reduction, "one-pass"):
                    yield lead.name, found
                    yield lead.name, replace(found, tool=minimal_command.shrink(found, reduction, lead.name))
                    return
        reduction.require_time()
        raise CannotLocate(
            f"{named} does not show the bug when it runs alone" if named else "the bug was not seen inside any pass"
        )

    def _is_one_pass(self, tool: Tool) -> bool:
        steps = [step.name for step in stages.parsed(stages.of(tool)).left(PartKind.PASS, PartKind.FLAG)]
        is_opt = bool(tool.command) and programs.is_opt(tool.command[0])
        return is_opt and steps == [self.guess] and self._repro.file.suffix.lower() != ".mlirbc"


def opts(commands: list[list[str]], env: Environment, named: str | None) -> list[Opt]:
    found: dict[Path, Opt] = {}
    for words in commands:
        compiler = next(n for n, word in enumerate(words) if programs.is_compiler(word))
        for opt in opt_tool.find([words[compiler:]], env, None if programs.is_opt(words[compiler]) else named)[:1]:
            opt.close()
            if not isinstance(opt, opt_tool.Bindings):
                found.setdefault(opt.program, opt)
    if not found:
        raise CannotLocate("there is no *-opt tool beside the compiler (--opt-tool names one)")
    return list(found.values())


def _tools(repro: FailingFile, lead: PassSuspect, opt: Opt, env: Environment) -> Iterator[Tool]:
    """The pass with no flags, and then with those of the user's that the opt tool has too."""
    name = opt.program.name if env.find(opt.program.name) == opt.program else str(opt.program)
    quiet = [] if repro.bug.is_in_output else ["-o", "/dev/null"]

    def with_flags(flags: list[str]) -> Iterator[Tool]:
        for pipeline in lead.pipelines:
            command = (name, "{}", *dict.fromkeys([*opt.flags, *flags]), f"--pass-pipeline={pipeline}", *quiet)
            yield Tool(command=command, python=repro.tool.python)

    yield from with_flags([])
    if flags := stages.parsed(stages.of(repro.tool)).left(PartKind.FLAG):
        general = opt_help.of(opt.program, hidden=True).flags
        if shared := ["=".join(flag.words) for flag in flags if flag.name in general]:
            yield from with_flags(shared)
