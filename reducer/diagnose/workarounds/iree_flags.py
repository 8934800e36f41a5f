"""The workaround of adding one flag to `iree-compile`, be it the built-in tool or a stage of the user's command.

The flags that are worth a try are listed in `oracles/tools/iree_switches.py`.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from oracles import opt_help
from oracles.oracle import Oracle
from oracles.outcome import Answer
from oracles.standalone.failure import Failure
from oracles.tools import iree_switches
from oracles.tools.iree import Iree
from reducer.diagnose import stages
from reducer.diagnose.workarounds.case import WorkaroundCase, WorkaroundResult
from reducer.wording import listed

_COMPILER = "iree-compile"


def search(case: WorkaroundCase, *, side_by_side: bool = False) -> Iterator[WorkaroundResult]:
    """With `side_by_side`, the flags are tried on all cores, so `case.run` has to be safe to call from threads."""
    if _compiler_stage(case.oracle) is None or (case.failure and _fails_before_optimisation(case.failure)):
        return
    flags = _worth_trying(case.oracle)
    # Flags seldom help. So those that turn something off are tried together first, and alone only if that may help.
    turning_off = [flag for flag in flags if iree_switches.turns_off(flag)]
    if turning_off:
        together = _attempt(case, turning_off)
        if together.answer is Answer.SHOWS:
            yield together
            flags = [flag for flag in flags if flag not in turning_off]
    if side_by_side:
        started = [case.source.runs.start(partial(_attempt, case, [flag])) for flag in flags]
        yield from (each.result() for each in started)
    else:
        yield from (_attempt(case, [flag]) for flag in flags)


@contextlib.contextmanager
def with_flags(oracle: Oracle, flags: Sequence[str]) -> Iterator[Oracle]:
    """The oracle with these flags added. Each replaces any flag of the same name."""
    if isinstance(oracle.runner, Iree):
        # A copy of the runner shares its importer, which is slow to start.
        all_flags = iree_switches.with_switches(oracle.runner.flags, flags)
        yield replace(oracle, runner=oracle.runner.with_flags(all_flags))
        return
    position = _compiler_stage(oracle)
    assert position is not None
    commands = stages.of(oracle.tool)
    program, *given = commands[position]
    commands[position] = [program, *iree_switches.with_switches(given, flags)]
    with oracle.under(stages.replaced(oracle.tool, commands)) as changed:
        yield changed


def _attempt(case: WorkaroundCase, flags: Sequence[str]) -> WorkaroundResult:
    name = flags[0] if len(flags) == 1 else f"{len(flags)} flags together ({listed(flags, 2)})"
    with with_flags(case.oracle, flags) as oracle:
        return case.attempt(name, " ".join(flags), oracle)


def _compiler_stage(oracle: Oracle) -> int | None:
    """The position of `iree-compile` among the tool's stages."""
    for position, words in enumerate(stages.of(oracle.tool)):
        if Path(words[0]).name == _COMPILER:
            return position
    return None


def _worth_trying(oracle: Oracle) -> list[str]:
    """The flags that this build knows, that concern its backend and that are not given already."""
    if isinstance(oracle.runner, Iree):
        compiler = oracle.env.installed(_COMPILER)
        given = oracle.runner.flags
    else:
        position = _compiler_stage(oracle)
        assert position is not None
        program, *given = stages.of(oracle.tool)[position]
        compiler = oracle.env.program(program)
    found = list(iree_switches.to_try(given, opt_help.of(compiler, hidden=True).flags))
    may_gain_from_host = oracle.bug.slower and iree_switches.GENERIC_CPU in given
    return [*found, iree_switches.HOST_CPU] if may_gain_from_host else found


def _fails_before_optimisation(failure: Failure) -> bool:
    """No flag acts on an op that IREE can't import, or can't lower from its input dialect."""
    return failure.stage == "import" or failure.op.startswith(("onnx.", "torch."))
