"""The user's own command, shell line or test script as the tool."""

import itertools
import os
import re
import shlex
import shutil
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from oracles import placeholders, process, profile
from oracles.environment import Environment, unwrapped
from oracles.errors import InputError
from oracles.job import Attempt, Job
from oracles.process import Limits, Run
from oracles.profile import ProfileRow
from oracles.programs import is_compiler, runs_passes
from oracles.spec import Tool
from oracles.standalone.wrappers import is_script
from oracles.tools import iree_phases
from oracles.tools.base import Placement, Replay, Runner, Setup
from oracles.tools.forked_python import ForkedPython

_HAS_VERSION = re.compile(r"iree-|mlir-|python[\d.]*$")


class Command(Runner):
    """An argument list, or a shell line that is run by bash with `pipefail`."""

    gives_arrays = False

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._words = setup.tool.command
        self._line = setup.tool.shell
        self._forks = ForkedPython(self.env)
        test = setup.bug.test
        if test is not None:
            self._words = (f"./{test}" if os.sep not in test and (self.env.cwd / test).exists() else test, "{}")
        self.needs_inputs, self.gives_arrays = self.runs_on_data(setup.tool, True), self.gives_arrays_as(setup.tool)
        if placeholders.holds(placeholders.INPUTS, setup.bug.reference) and not self.needs_inputs:
            raise InputError("--reference reads {inputs}, so the tool has to read {inputs} too.")
        if self._line is None:
            self._program = executable(self.env, self._words[0])
            if self._program.name == "iree-compile" and not any("compile-to" in word for word in self._words):
                self.phases = iree_phases.MAIN

    @classmethod
    def runs_on_data(cls, tool: Tool, wants_results: bool) -> bool:
        """One that only writes `{outputs}` runs a program that takes nothing, and a built-in reference needs that."""
        return cls.gives_arrays_as(tool) or placeholders.holds(placeholders.INPUTS, tool.shell, *tool.command)

    @classmethod
    def gives_arrays_as(cls, tool: Tool) -> bool:
        return placeholders.holds(placeholders.OUTPUTS, tool.shell, *tool.command)

    def run(self, job: Job) -> Attempt:
        data = _data(job, self.needs_inputs)
        (results := data[placeholders.OUTPUTS]).unlink(missing_ok=True)
        if self._line is not None:
            run = self.run_line(self._line, job)
        else:
            arguments = placeholders.fill_command(self._words, job.file, job.outputs, data)[1:]
            arguments += iree_phases.flags(job) if self.phases else []
            forked = self._forks.run([str(self._program), *arguments], job)
            run = forked or run_program(self._program, arguments, job, self.env)
        if not (self.gives_arrays and run.ok and job.wants_results):
            return Attempt(run, results=run.stdout)
        from oracles.standalone import arrays

        try:
            return Attempt(run, results=arrays.load(results))
        except InputError as error:
            why = str(error).replace(str(results), "it") if results.exists() else "Write it with numpy.savez."
            return Attempt(
                replace(run, status=1), reason=f"the command left no arrays in {{outputs}}. {why}".rstrip(".")
            )

    def profile(self, job: Job) -> list[ProfileRow]:
        if self._line is not None or self.setup.bug.metric is not None or not runs_passes(self._words[:1]):
            return []
        arguments = placeholders.fill_command(self._words, job.file, job.outputs, _data(job, self.needs_inputs))[1:]
        run = run_program(self._program, [*arguments, *profile.PASS_TIMING_FLAGS], job, self.env)
        return profile.of_passes(run.stderr) if run.ok else []

    def run_line(self, line: str, job: Job) -> Run:
        """Runs our shell line, or a form of it in which the caller has filled in some placeholders."""
        return run_shell(line, job, self.env, self._forks)

    def close(self) -> None:
        self._forks.close()

    def failed_phase(self, job: Job) -> str | None:
        return iree_phases.failed(job)

    def replay(self, at: Placement) -> Replay:
        outputs = (at.outputs, Path("out") if self.setup.bug.is_in_output else None)
        results = str(at.outputs / at.results) if at.outputs else at.results
        data = {placeholders.INPUTS: at.inputs or "inputs.npz", placeholders.OUTPUTS: results}
        if self._line is None:
            template = at.command(self._words)
            shown, scripted = (shlex.join(placeholders.fill_command(template, at.file, to, data)) for to in outputs)
        else:
            template = placeholders.shell_as_command(line := at.shell(self._line))
            shown, scripted = (placeholders.fill_shell(line, at.file, to, data) for to in outputs)
        return Replay(shown, scripted, () if self.needs_inputs else tuple(template))

    @classmethod
    def stages(cls, tool: Tool) -> list[list[str]]:
        if tool.shell is None:
            return [list(tool.command)] if tool.command else []
        return [[placeholders.unquoted(word[0]) for word in stage] for stage in _compiler_stages(tool.shell)]

    @classmethod
    def with_stages(cls, tool: Tool, stages: Sequence[Sequence[str]]) -> Tool:
        if (line := tool.shell) is None:
            return replace(tool, command=tuple(stages[0]))
        for old, new in reversed(list(zip(_compiler_stages(line), stages, strict=True))):
            as_typed = {placeholders.unquoted(word[0]): word[0] for word in old}
            words = " ".join(as_typed.get(word) or shlex.quote(word) for word in new)
            line = line[: old[0].start()] + words + line[old[-1].end() :]
        return replace(tool, shell=line)

    def as_command(self) -> Tool | None:
        if self.setup.bug.test is not None:
            return None
        return found[1] if (found := _importer_and_compiler(self.setup.tool)) else self.setup.tool

    def import_to_mlir(self, job: Job, mlir: Path) -> Run | None:
        if not (found := _importer_and_compiler(self.setup.tool)):
            return None
        importer, *flags = found[0]
        return run_program(self.env.program(importer), [str(job.file), *flags, "-o", str(mlir)], job, self.env)

    def template(self) -> list[str]:
        return list(self._words) if self._line is None else placeholders.shell_as_command(self._line)

    def programs(self) -> list[list[str]]:
        return [list(self._words)] if self._line is None else placeholders.shell_commands(self._line)

    def versions(self) -> dict[str, str]:
        return versions_of(filter(None, (self.env.find(words[0]) for words in self.programs())))


def versions_of(programs: Iterable[Path]) -> dict[str, str]:
    """Only programs known to be compilers are asked: a script may take `--version` for a file."""
    known = (p for p in programs if (is_compiler(p.name) or _HAS_VERSION.match(p.name)) and not is_script(p))
    return {program.name: version for program in known if (version := program_version(program))}


def executable(env: Environment, name: str) -> Path:
    """A program by name or path, with the usual faults of a script explained."""
    program = env.program(name)
    with program.open("rb") as file:
        line = file.readline(256)
    if line.startswith(b"#!") and line.endswith(b"\r\n"):
        raise InputError(f"{name} has Windows line ends, which break its #! line. Save it with LF.")
    if not line.startswith(b"#!") and b"\0" not in line:
        raise InputError(f"{name} has no #! line. Start it with, say, #!/bin/sh")
    return program


def run_program(program: Path, arguments: list[str], job: Job, env: Environment) -> Run:
    argv: list[str | Path] = [unwrapped(program) if job.shortcuts.direct else program, *arguments]
    variables = env.variables(TMPDIR=str(job.work), **job.shortcuts.variables)
    confinement = env.confinement(argv, job.work)
    return process.run(argv, job.limits, cwd=env.cwd, env=variables, watch=job.watch, confinement=confinement)


def run_shell(line: str, job: Job, env: Environment, forks: ForkedPython | None = None) -> Run:
    data = _data(job, placeholders.holds(placeholders.INPUTS, line))
    filled = placeholders.fill_shell(line, job.file, job.outputs, data)
    forked = forks.run_line(filled, job) if forks else None
    if forked:
        return forked
    binaries = _binaries_behind(line, env, job.work / "bin") if job.shortcuts.direct else None
    if binaries:
        env = replace(env, first=(binaries, *env.first))
    return run_program(env.bash, ["-o", "pipefail", "-c", filled], job, env)


def _binaries_behind(line: str, env: Environment, folder: Path) -> Path | None:
    """A folder for PATH, in which the names of the line's pip wrappers lead to the binaries that they wrap."""
    for name in {words[0] for words in placeholders.shell_commands(line) if is_compiler(words[0])}:
        if (
            os.sep not in name
            and (found := env.find(name))
            and unwrapped(found) != found
            and not (folder / name).exists()
        ):
            folder.mkdir(exist_ok=True)
            (folder / name).symlink_to(unwrapped(found))
    return folder if folder.exists() else None


def _data(job: Job, is_read: bool) -> dict[str, Path]:
    """A command gets a copy of the inputs, since it may write to them. With none, it gets an empty `.npz`."""
    data = placeholders.data(None, job.work)
    if is_read and job.inputs:
        shutil.copyfile(job.inputs, data[placeholders.INPUTS])
    elif is_read:
        zipfile.ZipFile(data[placeholders.INPUTS], "w").close()
    return data


def program_version(program: Path) -> str:
    """The line of `--version` that holds the version, with the commit where the tool prints one."""
    run = process.run([unwrapped(program), "--version"], Limits(20))
    lines = [line.strip() for line in run.output.splitlines() if re.search(r"\d\.\d|version", line)]
    return lines[0] if run.ok and lines else ""


def _compiler_stages(line: str) -> list[list[re.Match[str]]]:
    """The words of each simple command that runs a compiler, up to its first redirection."""
    stages: list[list[re.Match[str]]] = [[]]
    end = 0
    for word in placeholders.SHELL_WORD.finditer(line):
        is_descriptor = word[0].isdecimal() and line[word.end() : word.end() + 1] in ("<", ">")
        if "\n" in line[end : word.start()]:
            stages.append([])
        if word[0][0] in "|&;<>()" or is_descriptor:
            stages.append([])
        elif word[0] != "\\\n":
            stages[-1].append(word)
        end = word.end()
    return [stage for stage in stages if any(is_compiler(placeholders.unquoted(word[0])) for word in stage)]


def _importer_and_compiler(tool: Tool) -> tuple[list[str], Tool] | None:
    """A shell line's importer with its flags, and its compiler as a tool of its own."""
    found = Command.stages(tool)
    if [Path(words[0]).name for words in found] != ["iree-import-onnx", "iree-compile"]:
        return None
    importing, compiler = ([word for word in words if word != "{}"] for words in found)
    between = "-"
    if "-o" in importing[:-1]:
        at = importing.index("-o")
        between, importing = importing[at + 1], importing[:at] + importing[at + 2 :]
    pairs = itertools.pairwise(compiler)
    command = (compiler[0], "{}", *(word for before, word in pairs if word != between or before == "-o"))
    return importing, Tool(command=command, python=tool.python, opt_tool=tool.opt_tool)
