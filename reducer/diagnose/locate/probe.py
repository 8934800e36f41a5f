"""Runs the user's command with MLIR's own probes, and keeps all that it logs."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from oracles import placeholders
from oracles.environment import Environment, unwrapped
from oracles.kinds import table as kinds
from oracles.process import Run
from oracles.programs import runs_passes
from oracles.spec import Tool
from oracles.tools.base import Job
from oracles.tools.command import run_program
from reducer.diagnose.locate import stages
from reducer.diagnose.locate.finished import CannotLocate, FailingFile, FinishedReduction

SERIAL = "--mlir-disable-threading"
DUMPS: tuple[str, ...] = (
    "--mlir-print-ir-before-all",
    "--mlir-print-ir-after-all",
    "--mlir-print-ir-module-scope",
    SERIAL,
)
_LARGEST_LOG_KB = 1 << 19


def run(
    repro: FailingFile,
    flags: tuple[str, ...],
    reduction: FinishedReduction,
    work: Path,
    wait: float | None = None,
    only: Callable[[list[str]], bool] = runs_passes,
) -> tuple[Run, bytes]:
    """Each stage that runs passes gets `flags`. Gives the run, and its standard error. `wait` is that for a hang."""
    env, log = reduction.oracle.env, work / "log"
    probed = [[*words, *(f for f in flags if f not in words and only(words))] for words in stages.of(repro.tool)]

    def logged(job: Job) -> Run:
        argv = _argv(stages.replaced(repro.tool, probed), job.file, job.inputs, job.outputs, env)
        limits = kinds.of(repro.failure).within(repro.bug, replace(job, shortcuts=replace(job.shortcuts, wait=wait)))
        reduction.oracle.runs.add()
        script = f'ulimit -f {_LARGEST_LOG_KB}; exec "$@" 2>"$0"'
        return run_program(env.bash, ["-c", script, str(log), *argv], replace(job, limits=limits), env)

    done = reduction.probe("dumps", repro, logged)
    if log.stat().st_size >= _LARGEST_LOG_KB << 10:
        raise CannotLocate("the IR dumps of the run are over 512 MB")
    return done, log.read_bytes()


def _argv(tool: Tool, file: Path, inputs: Path | None, outputs: Path, env: Environment) -> list[str]:
    data = placeholders.data(inputs, outputs)
    if tool.shell is not None:
        return [str(env.bash), "-o", "pipefail", "-c", placeholders.fill_shell(tool.shell, file, outputs, data)]
    program, *arguments = placeholders.fill_command(tool.command, file, outputs, data)
    return [str(unwrapped(env.program(program))), *arguments]
