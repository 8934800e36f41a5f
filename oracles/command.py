"""The user's own command, shell line or test script as the tool."""

import re
import shlex
from pathlib import Path

from oracles import placeholders, process
from oracles.environment import Environment, unwrapped
from oracles.errors import InputError
from oracles.process import Limits, Run
from oracles.runner import Attempt, Job

IREE_PHASES = ("input", "flow", "stream", "executable-targets")
_COMPILER = re.compile(r"iree-|mlir-|onnx-mlir|python[\d.]*$|.*-(opt|translate)(-\d+)?$")


class Command:
    """An argument list, or a shell line that is run by bash with `pipefail`."""

    needs_inputs = False

    def __init__(self, template: tuple[str, ...] | str, env: Environment, reference: str | None) -> None:
        self._template, self._env, self._reference = template, env, reference
        if not isinstance(template, str):
            self._program = executable(env, template[0])

    @property
    def phases(self) -> tuple[str, ...]:
        if isinstance(self._template, str) or self._program.name != "iree-compile":
            return ()
        return () if any("compile-to" in word for word in self._template) else IREE_PHASES

    def run(self, job: Job) -> Attempt:
        if isinstance(self._template, str):
            run = run_shell(self._template, job, self._env)
        else:
            arguments = placeholders.fill_command(self._template, job.file, job.outputs)[1:]
            if job.shortcuts.stop_after:
                arguments.append(f"--compile-to={job.shortcuts.stop_after}")
            run = run_program(self._program, arguments, job, self._env)
        return Attempt(run, results=run.stdout)

    def reference(self, job: Job) -> Attempt | None:
        if self._reference is None:
            return None
        run = run_shell(self._reference, job, self._env)
        return Attempt(run, results=run.stdout)

    def command(self, file: str, inputs: str | None = None) -> str:
        if isinstance(self._template, str):
            return placeholders.fill_shell(self._template, file)
        return shlex.join(placeholders.fill_command(self._template, file))

    def template(self) -> list[str]:
        if isinstance(self._template, str):
            return placeholders.shell_as_command(self._template)
        return list(self._template)

    def programs(self) -> list[list[str]]:
        if isinstance(self._template, str):
            return placeholders.shell_commands(self._template)
        return [list(self._template)]

    def versions(self) -> dict[str, str]:
        # Only programs known to be compilers are asked: a script may take `--version` for a file.
        found = filter(None, (self._env.find(words[0]) for words in self.programs()))
        asked = {p.name: program_version(p) for p in found if _COMPILER.match(p.name) and not _is_script(p)}
        return {name: version for name, version in asked.items() if version}

    def close(self) -> None:
        pass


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
    return process.run(argv, job.limits, cwd=env.cwd, env=variables, watch=job.watch)


def run_shell(line: str, job: Job, env: Environment) -> Run:
    filled = placeholders.fill_shell(line, job.file, job.outputs)
    return run_program(env.bash, ["-o", "pipefail", "-c", filled], job, env)


def program_version(program: Path) -> str:
    """The line of `--version` that holds the version, with the commit where the tool prints one."""
    run = process.run([unwrapped(program), "--version"], Limits(20))
    lines = [line.strip() for line in run.output.splitlines() if re.search(r"\d\.\d|version", line)]
    return lines[0] if run.ok and lines else ""


def _is_script(program: Path) -> bool:
    with unwrapped(program).open("rb") as file:
        return file.read(2) == b"#!"
