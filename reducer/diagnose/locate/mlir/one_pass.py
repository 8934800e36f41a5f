"""Makes the one-pass repro: the IR just before the failing pass, and a `*-opt` command that runs that pass alone."""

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
from reducer.diagnose import stages
from reducer.diagnose.locate import minimal_command, reduce_derived
from reducer.diagnose.locate.finished import CannotLocate, FailingFile, FinishedReduction
from reducer.diagnose.locate.mlir import failing_pass
from reducer.diagnose.locate.mlir.failing_pass import PassSuspect
from strategies.command.parts import PartKind


class OnePassSearch:
    """Creating the search already makes a first `guess` at the pass, which the shrinking of the command needs."""

    def __init__(self, repro: FailingFile, reduction: FinishedReduction, work: Path) -> None:
        self._repro = repro
        self._reduction = reduction
        self._file = work / "one-pass.mlir"
        commands = [words for words in stages.of(repro.tool) if programs.runs_passes(words)]
        if not commands:
            raise CannotLocate("the command is neither iree-compile nor a *-opt tool, so its passes can't be seen")
        if repro.holds_text:
            raise CannotLocate("the file itself holds the text, so no pass makes it appear")
        self._opts = opt_tools(commands, reduction.oracle.env, repro.tool.opt_tool)
        # Each further suspect costs runs, so only the first is computed here.
        suspects = failing_pass.suspects(repro, self._opts[0], reduction, work)
        first = next(suspects, None)
        self.guess = first.name if first else ""
        self._suspects = itertools.chain([first] if first else [], suspects)

    def results(self, minimal_tool: Tool) -> Iterator[tuple[str, FailingFile | None]]:
        """Yields the failing pass's name as soon as it is certain, and again with each better one-pass repro."""
        repro = self._repro
        reduction = self._reduction
        if self._runs_only_the_guess(minimal_tool):
            shutil.copyfile(repro.file, self._file)
            yield self.guess, replace(repro, file=self._file, tool=minimal_tool)
            return

        certain_name = ""
        for suspect in self._suspects:
            if suspect.is_certain:
                certain_name = suspect.name
                yield suspect.name, None
            found = self._reduce_alone(suspect)
            if found:
                yield suspect.name, found
                yield suspect.name, replace(found, tool=minimal_command.shrink(found, reduction, suspect.name))
                return
        reduction.require_time()
        if certain_name:
            raise CannotLocate(f"{certain_name} does not show the bug when it runs alone")
        raise CannotLocate("the bug was not seen inside any pass")

    def _reduce_alone(self, suspect: PassSuspect) -> FailingFile | None:
        """Reduces the suspect's IR under the first command that shows the bug with that pass alone."""
        for opt in self._opts:
            for tool in _commands_for(suspect, self._repro, opt, self._reduction.oracle.env):
                self._file.write_bytes(suspect.ir)
                alone = replace(self._repro, file=self._file, tool=tool)
                found = reduce_derived.reduce(alone, self._reduction, "one-pass")
                if found:
                    return found
        return None

    def _runs_only_the_guess(self, tool: Tool) -> bool:
        """Whether the repro under this tool is a one-pass repro already. It has to be text for that."""
        is_opt_tool = bool(tool.command) and programs.is_opt(tool.command[0])
        if not is_opt_tool or self._repro.file.suffix.lower() == ".mlirbc":
            return False
        passes = stages.parsed(stages.of(tool)).left(PartKind.PASS, PartKind.FLAG)
        return [each.name for each in passes] == [self.guess]


def opt_tools(commands: list[list[str]], env: Environment, named_by_user: str | None) -> list[Opt]:
    """The `*-opt` program that goes with each command. `named_by_user` is the value of --opt-tool."""
    found: dict[Path, Opt] = {}
    for words in commands:
        start = next(position for position, word in enumerate(words) if programs.is_compiler(word))
        named = None if programs.is_opt(words[start]) else named_by_user
        for opt in opt_tool.find([words[start:]], env, named)[:1]:
            opt.close()
            # Python bindings can print IR, but they are no command that a maintainer could run.
            if not isinstance(opt, opt_tool.Bindings):
                found.setdefault(opt.program, opt)
    if not found:
        raise CannotLocate("there is no *-opt tool beside the compiler (--opt-tool names one)")
    return list(found.values())


def _commands_for(suspect: PassSuspect, repro: FailingFile, opt: Opt, env: Environment) -> Iterator[Tool]:
    """Commands that run the pass alone: first with no flags, then with those of the user's that the opt tool has."""
    is_on_path = env.find(opt.program.name) == opt.program
    program = opt.program.name if is_on_path else str(opt.program)
    discard_output = [] if repro.bug.is_in_output else ["-o", "/dev/null"]

    def with_flags(flags: list[str]) -> Iterator[Tool]:
        all_flags = dict.fromkeys([*opt.flags, *flags])
        for pipeline in suspect.pipelines:
            command = (program, "{}", *all_flags, f"--pass-pipeline={pipeline}", *discard_output)
            yield Tool(command=command, python=repro.tool.python)

    yield from with_flags([])
    users_flags = stages.parsed(stages.of(repro.tool)).left(PartKind.FLAG)
    if not users_flags:
        return
    known = opt_help.of(opt.program, hidden=True).flags
    shared = ["=".join(flag.words) for flag in users_flags if flag.name in known]
    if shared:
        yield from with_flags(shared)
