"""Runs the user's command with MLIR's debugging flags added, such as those that dump the IR, and keeps its log."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from oracles import placeholders
from oracles.environment import Environment, unwrapped
from oracles.job import Job
from oracles.kinds import table as kinds
from oracles.process import Run
from oracles.programs import runs_passes
from oracles.spec import Tool
from oracles.tools.command import run_program
from reducer.diagnose import stages
from reducer.diagnose.locate.finished import CannotLocate, FailingFile, FinishedReduction

NO_THREADS = "--mlir-disable-threading"
DUMP_ALL: tuple[str, ...] = (
    "--mlir-print-ir-before-all",
    "--mlir-print-ir-after-all",
    "--mlir-print-ir-module-scope",
    NO_THREADS,
)
_LARGEST_LOG_KB = 512 * 1024


def run(
    repro: FailingFile,
    flags: tuple[str, ...],
    reduction: FinishedReduction,
    work: Path,
    *,
    hang_seconds: float | None = None,
    gets_flags: Callable[[list[str]], bool] = runs_passes,
) -> tuple[Run, bytes]:
    """Adds `flags` to each stage of the command for which `gets_flags` holds. Gives the run and its standard error."""
    env = reduction.oracle.env
    log = work / "log"
    commands = []
    for words in stages.of(repro.tool):
        added = [flag for flag in flags if flag not in words] if gets_flags(words) else []
        commands.append([*words, *added])
    tool = stages.replaced(repro.tool, commands)

    def run_with_log(job: Job) -> Run:
        shortcuts = replace(job.shortcuts, wait=hang_seconds)
        limits = kinds.of(repro.failure).within(repro.bug, replace(job, shortcuts=shortcuts))
        reduction.oracle.runs.add()
        # Dumps can be huge, so they go to a file of limited size and not through a pipe into our memory.
        script = f'ulimit -f {_LARGEST_LOG_KB}; exec "$@" 2>"$0"'
        return run_program(env.bash, ["-c", script, str(log), *_argv(tool, job, env)], replace(job, limits=limits), env)

    done = reduction.probe("dumps", repro, run_with_log)
    if log.stat().st_size >= _LARGEST_LOG_KB * 1024:
        raise CannotLocate("the IR dumps of the run are over 512 MB")
    return done, log.read_bytes()


def _argv(tool: Tool, job: Job, env: Environment) -> list[str]:
    data = placeholders.data(job.inputs, job.outputs)
    if tool.shell is not None:
        line = placeholders.fill_shell(tool.shell, job.file, job.outputs, data)
        return [str(env.bash), "-o", "pipefail", "-c", line]
    program, *arguments = placeholders.fill_command(tool.command, job.file, job.outputs, data)
    return [str(unwrapped(env.program(program))), *arguments]
