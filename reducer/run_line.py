"""The line that the user is told to paste. It is run once first, as their own shell would run it."""

import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from oracles import process
from oracles.environment import Environment
from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.outcome import Outcome, Verdict
from oracles.process import Limits
from oracles.standalone.failure import Failure
from oracles.tools.base import Attempt, Job, Placement, Runner
from reducer import copies, files


@dataclass(frozen=True)
class RunLine:
    """A shell line, and what is wrong with it, if anything."""

    text: str
    problem: str | None = None


def untried(oracle: Oracle, at: Placement) -> RunLine:
    """Writes the script that it runs, if it needs one."""
    replay = oracle.runner.replay(at)
    if replay.script:
        files.write_text(Path(at.script), replay.script)
    return RunLine(next(_spellings(oracle))(replay.shown) if replay.shown else "")


def tried(oracle: Oracle, failure: Failure, at: Placement, limits: Limits, tries: int = 1) -> RunLine:
    """The first spelling of the line that shows the bug."""
    if not (first := untried(oracle, at)).text:
        return first
    misses = []
    for spell in _spellings(oracle):
        for _ in range(tries):
            if (outcome := _run(oracle, _AsPasted(oracle.runner, at, spell), failure, at, limits)).shows_bug:
                return RunLine(spell(oracle.runner.replay(at).shown))
        misses.append(outcome)
    miss = misses[0]
    said = miss.reason or (miss.failure.summary if miss.failure else miss.run.stderr.strip().rpartition("\n")[2])
    return replace(first, problem=said[:300] or f"it ended with status {miss.run.status}")


def _spellings(oracle: Oracle) -> Iterator[Callable[[str], str]]:
    """We look for programs in more places than the user's shell does. Built-in tools spell theirs out."""
    env, searched = oracle.env, os.get_exec_path()
    named = None if oracle.tool.under_test.builtin else env.named_python
    first = f"{shlex.quote(str(named.parent))}:" if named and searched[:1] != [str(named.parent)] else ""
    yield _with_path(f'{first}"$PATH"') if first else str
    if not oracle.tool.under_test.builtin and (ours := str(Path(sys.executable).parent)) not in searched:
        yield _with_path(f'{first}"$PATH":{shlex.quote(ours)}')


def _with_path(path: str) -> Callable[[str], str]:
    return lambda line: f"(PATH={path}; {line}{chr(10) if '#' in line else ''})"


def _run(oracle: Oracle, line: Runner, failure: Failure, at: Placement, limits: Limits) -> Outcome:
    kind, inputs = kinds.of(failure), Path(at.inputs) if at.inputs else None
    with copies.private(Path(at.file)) as copy:
        if kind.compares:  # the line prints one side's results
            with oracle.job(copy, inputs, limits) as job:
                run = replace(oracle, runner=line).run(job).run
            return Outcome(Verdict.SAME_BUG if run.ok else Verdict.OTHER_FAILURE, run=run)
        plain = replace(oracle, runner=line, bug=replace(oracle.bug, control=None), needs_working_reference=False)
        # A shell stands between us and the tool, which hides its stage and may change how a crash ends.
        pin = replace(failure, stage="") if kind.stops_tool and not failure.has_addresses else None
        outcome = plain.pinned(pin).check(copy, inputs, limits)
    if outcome.shows_bug and outcome.failure and kind.stops_tool and not oracle.bug.any_match:
        is_same = kinds.is_same_elsewhere(failure, outcome.failure)
        return outcome if is_same else replace(outcome, verdict=Verdict.OTHER_FAILURE)
    return outcome


class _AsPasted(Runner):
    """The line, on a copy of the file, with what it writes moved to a private folder."""

    def __init__(self, tool: Runner, at: Placement, spell: Callable[[str], str]) -> None:
        super().__init__(tool.setup)
        self._tool, self._at, self._spell = tool, at, spell

    def run(self, job: Job) -> Attempt:
        inputs = str(shutil.copyfile(job.inputs, job.work / "inputs.npz")) if job.inputs else None
        at = replace(self._at, file=str(job.file), inputs=inputs, outputs=job.outputs)
        line, variables = self._spell(self._tool.replay(at).shown), {**os.environ, "TMPDIR": str(job.work)}
        argv: list[str | Path] = [Environment().bash, "-o", "pipefail", "-c", line]
        return Attempt(process.run(argv, job.limits, cwd=self.env.cwd, env=variables, watch=job.watch))
