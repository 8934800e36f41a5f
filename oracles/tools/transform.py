"""`--transform`: a tool that writes a model from a model. Another tool checks, or runs, what it wrote."""

import copy
import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from oracles import opt, placeholders
from oracles.environment import Environment
from oracles.errors import MissingTool
from oracles.job import Attempt, Job
from oracles.programs import without_launchers
from oracles.spec import Bug, Tool
from oracles.tools import lookup as tools
from oracles.tools.base import Placement, Replay, Runner, Setup
from oracles.tools.command import Command

STAGE = "transform"
_NOTHING_WRITTEN = "error: the transform succeeds, but writes no model"


class Transform(Runner):
    """As its own reference, it runs the model as it is."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._line = placeholders.with_named(setup.tool.transform or "", {placeholders.EXCLUDE: os.devnull})
        self._writer = Command(replace(setup, tool=setup.tool.under_test, bug=Bug()))
        self._reader = reader = self._open_reader()
        if reader:
            self.needs_inputs, self.gives_arrays = reader.needs_inputs, reader.gives_arrays
            self.signless, self.module = reader.signless, reader.module
        self.needs_inputs |= self._writer.needs_inputs
        self.as_reference = reader.title if reader else ""

    @classmethod
    def reference(cls, bug: Bug, tool: Tool, format: str) -> Tool:
        return tool if bug.reference is None and bug.reference_with is None else super().reference(bug, tool, format)

    @classmethod
    def gives_arrays_as(cls, tool: Tool) -> bool:
        return not tool.names_runner or tools.row(tool.builtin).gives_arrays_as(tool)

    @classmethod
    def runs_on_data(cls, tool: Tool, wants_results: bool) -> bool:
        if Command.runs_on_data(tool.under_test, wants_results):
            return True
        return tools.row(tool.builtin).runs_on_data(tool, wants_results) if tool.names_runner else wants_results

    @classmethod
    def stages(cls, tool: Tool) -> list[list[str]]:
        return Command.stages(tool.under_test)

    @classmethod
    def with_stages(cls, tool: Tool, stages: Sequence[Sequence[str]]) -> Tool:
        return replace(tool, transform=Command.with_stages(tool.under_test, stages).shell)

    def run(self, job: Job) -> Attempt:
        if self.setup.is_reference:
            return self._read(job, job.file, "before")
        (written := written_by(job)).unlink(missing_ok=True)
        made = self._writer.run_line(placeholders.with_named(self._line, {placeholders.OUT: written}), job)
        if not made.ok:
            return Attempt(made, STAGE)
        if not (written.is_file() and written.stat().st_size):
            return Attempt(replace(made, status=1, stdout="", stderr=_NOTHING_WRITTEN), STAGE)
        if not self._reader:
            return Attempt(made, STAGE)
        after = self._read(job, written, "after")
        if after.run.ok and not job.wants_results:
            return Attempt(made, STAGE)
        after = replace(after, run=replace(after.run, seconds=after.run.seconds + made.seconds))
        if after.run.ok or self.setup.wants_results:  # the reference has run the model as it was
            return after
        if (before := self._read(job, job.file, "before").run).ok:
            return after
        said = before.stderr.strip().partition("\n")[0][:300] or f"it {before.end.value}"
        return replace(after, reason=f"the model fails before the transform too ({said})")

    def run_each(self, job: Job, input_sets: Iterable[Path | None]) -> Iterator[Attempt]:
        is_once = self._reader and not self._writer.needs_inputs
        for each in (replace(job, inputs=inputs) for inputs in input_sets):
            yield self._read(each, written_by(job), "after") if is_once and written_by(job).exists() else self.run(each)

    def replay(self, at: Placement) -> Replay:
        if self.setup.is_reference and self._reader:
            return self._reader.replay(at)
        beside = Path(at.file).with_suffix(f".transformed{Path(at.file).suffix}")
        written = str(at.outputs / beside.name if at.outputs else beside)
        named = {placeholders.OUT: written, placeholders.INPUTS: at.inputs or "inputs.npz"}
        line = _grouped(placeholders.fill_shell(at.shell(self._line), at.file, at.outputs, named))
        checked = f"{line} &&\n  {{ [ -s {shlex.quote(written)} ] || {{ echo '{_NOTHING_WRITTEN}' >&2; exit 1; }}; }}"
        if not self._reader:
            return Replay(line, checked)
        then = self._reader.replay(replace(at, file=written, made_from=at.file))
        return Replay(
            f"{line} && {_grouped(then.shown)}", f"{checked} &&\n  {_grouped(then.scripted)}", (), then.script
        )

    def as_command(self) -> Tool:
        line = placeholders.with_named(self._line, {placeholders.OUT: os.devnull})
        return Tool(shell=line, python=self.setup.tool.python, opt_tool=self.setup.tool.opt_tool)

    def template(self) -> list[str]:
        return self._writer.template()

    def programs(self) -> list[list[str]]:
        return self._writer.programs() + (self._reader.programs() if self._reader else [])

    def own_programs(self) -> list[list[str]]:
        return self._writer.programs()

    def keeping_float64(self) -> Runner:
        other = copy.copy(self)
        other._reader = self._reader and self._reader.keeping_float64()
        return other

    def versions(self) -> dict[str, str]:
        return self._writer.versions() | (self._reader.versions() if self._reader else {})

    def close(self) -> None:
        self._writer.close()
        if self._reader:
            self._reader.close()

    def _read(self, job: Job, file: Path, folder: str) -> Attempt:
        assert self._reader
        (work := job.work / folder).mkdir(exist_ok=True)
        return self._reader.run(replace(job, file=file, work=work))

    def _open_reader(self) -> Runner | None:
        setup = replace(self.setup, tool=replace(self.setup.tool, transform=None), is_reference=False)
        tool, rows = setup.tool, tools.rows()
        if name := tool.implied_builtin:
            setup = replace(setup, tool=replace(tool, builtin=name))
        checkers = (name for name, row in rows.items() if setup.format in row.reads and not row.computes)
        usual = Command.reference_for(setup.format) if setup.wants_results else next(checkers, None)
        if usual and not setup.tool.names_runner:
            setup = replace(setup, tool=replace(tool, builtin=usual), is_reference=rows[usual].optimises)
        if setup.tool.names_runner:
            try:
                return tools.opened(setup)
            except MissingTool:  # it is not under test, so ours will do
                return tools.opened(replace(setup, env=Environment(cwd=self.env.cwd)))
        commands = [without_launchers(words) for words in self._writer.programs()]
        for found in opt.find(commands, self.env, tool.opt_tool)[:1]:
            found.close()
            if not isinstance(found, opt.Bindings):
                command = (self.env.spelled(found.program), "{}", *found.flags, "-o", os.devnull)
                return tools.opened(replace(setup, tool=replace(tool, command=command, is_confined=True)))
        return None


def written_by(job: Job) -> Path:
    return job.outputs / f"transformed{job.file.suffix}"


def _grouped(line: str) -> str:
    """A shell line as one link of an `&&` chain."""
    words = placeholders.SHELL_WORD.findall(line)
    is_plain = "\n" not in line.replace("&&\n", "") and not any(
        word in ("||", ";", "&") or word[0] == "#" for word in words
    )
    return line if is_plain else f"({line}\n)"
