"""Runs the user's command with MLIR's own probes, and keeps all that it logs."""

from collections.abc import Callable
from pathlib import Path

from oracles import placeholders, process
from oracles.environment import Environment, unwrapped
from oracles.process import Limits, Run
from oracles.programs import runs_passes
from oracles.spec import Tool
from reducer import copies
from reducer.locate import stages
from reducer.locate.budget import Budget, Repro, Unavailable

SERIAL = "--mlir-disable-threading"
DUMPS = ("--mlir-print-ir-before-all", "--mlir-print-ir-after-all", "--mlir-print-ir-module-scope", SERIAL)
_LARGEST_LOG_KB = 1 << 19


def run(
    repro: Repro, flags: tuple[str, ...], budget: Budget, work: Path,
    limits: Limits | None = None, only: Callable[[list[str]], bool] = runs_passes,
) -> tuple[Run, bytes]:  # fmt: skip
    """Each stage that runs passes gets `flags`. Gives the run, and its standard error."""
    budget.require_time()
    env, log, outputs = budget.oracle.env, work / "log", work / "out"
    outputs.mkdir(exist_ok=True)
    probed = [[*words, *(f for f in flags if f not in words and only(words))] for words in stages.of(repro.tool)]
    with copies.private(repro.file) as file:
        argv = _argv(stages.replaced(repro.tool, probed), file, repro.inputs, outputs, env)
        budget.oracle.runs.add()
        done = process.run(
            [env.bash, "-c", f'ulimit -f {_LARGEST_LOG_KB}; exec "$@" 2>"$0"', log, *argv],
            limits or budget.limits_for(repro),
            cwd=env.cwd,
            env=env.variables(TMPDIR=str(work), LLVM_DISABLE_SYMBOLIZATION="1"),
        )
    if log.stat().st_size >= _LARGEST_LOG_KB << 10:
        raise Unavailable("the IR dumps of the run are over 512 MB")
    return done, log.read_bytes()


def _argv(tool: Tool, file: Path, inputs: Path | None, outputs: Path, env: Environment) -> list[str]:
    data = placeholders.data(inputs, outputs)
    if tool.shell is not None:
        return [str(env.bash), "-o", "pipefail", "-c", placeholders.fill_shell(tool.shell, file, outputs, data)]
    program, *arguments = placeholders.fill_command(tool.command, file, outputs, data)
    return [str(unwrapped(env.program(program))), *arguments]
