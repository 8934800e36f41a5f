"""The line that the user is told to paste. It is run once first, as their own shell would run it."""

import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from oracles import process
from oracles.environment import Environment
from oracles.job import Attempt, Job, Shortcuts
from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.outcome import Outcome, Verdict
from oracles.standalone.failure import Failure
from oracles.tools.base import Placement, Runner
from oracles.tools.command import Command
from reducer.runs.copies import OnDisk
from reducer.runs.service import Question, Runs
from reducer.stored.findings import RunLine

Spelling = Callable[[str], str]


def untried(oracle: Oracle, at: Placement) -> RunLine:
    """If the line runs a script, the caller has written that to `at.script`."""
    replay = oracle.runner.replay(at)
    return RunLine(next(_spellings(oracle))(replay.shown) if replay.shown else "")


def in_place_of_command(oracle: Oracle, at: Placement) -> Oracle | None:
    """For the user's own command, the line is that very command. One run then verifies both the repro and the line."""
    is_same = isinstance(oracle.runner, Command) and not (oracle.runner.gives_arrays or oracle.kind.measures)
    return replace(oracle, runner=_AsPasted(oracle.runner, at, next(_spellings(oracle)))) if is_same else None


def tried(
    runs: Runs, oracle: Oracle, failure: Failure, at: Placement, tries: int = 1, wait: float | None = None
) -> RunLine:
    """The first spelling of the line that shows the bug. `wait` shortens that for a hang."""
    first = untried(oracle, at)
    if not first.text:
        return first
    misses = []
    for spell in _spellings(oracle):
        for _ in range(tries):
            line = replace(oracle, runner=_AsPasted(oracle.runner, at, spell), needs_working_reference=False)
            outcome = _run(runs, line, failure, at, wait)
            if outcome.shows_bug:
                return RunLine(spell(oracle.runner.replay(at).shown))
        misses.append(outcome)
    miss = misses[0]
    said = miss.reason or (miss.failure.summary if miss.failure else miss.run.stderr.strip().rpartition("\n")[2])
    return replace(first, problem=said[:300] or f"it ended with status {miss.run.status}")


def tried_to_pass(runs: Runs, oracle: Oracle, at: Placement) -> RunLine:
    """The first spelling of the line that succeeds, for a file that is free of the bug."""
    first = untried(oracle, at)
    file = OnDisk(Path(at.file), Path(at.inputs) if at.inputs else None)
    for spell in _spellings(oracle) if first.text else ():
        line = replace(oracle, runner=_AsPasted(oracle.runner, at, spell))
        run = runs.perform(Question("pasted line", line, file, Shortcuts()), line.run).run
        if run.ok:
            return RunLine(spell(oracle.runner.replay(at).shown))
        said = run.stderr.strip().rpartition("\n")[2][:300]
        first = replace(first, problem=first.problem or said or f"it {run.end.value} with status {run.status}")
    return first


def _spellings(oracle: Oracle) -> Iterator[Spelling]:
    """The ways to write the line, the simplest first: as it is, or with further folders on PATH.

    We find programs in the --python environment and in our own, where the user's shell may not look. The line of a
    built-in tool has full paths, and needs neither.
    """
    env = oracle.env
    searched = os.get_exec_path()
    ours = Path(sys.executable).parent
    is_builtin = bool(oracle.tool.under_test.builtin)
    named = None if is_builtin else env.named_python
    first = f"{shlex.quote(str(named.parent))}:" if named and searched[:1] != [str(named.parent)] else ""
    may_need_ours = not is_builtin and str(ours) not in searched
    found = (env.find(words[0]) for words in oracle.runner.programs() if os.sep not in words[0])
    surely_needs_ours = may_need_ours and not first and any(each and each.parent == ours for each in found)
    if not surely_needs_ours:
        yield _with_path(f'{first}"$PATH"') if first else str
    if may_need_ours:
        yield _with_path(f'{first}"$PATH":{shlex.quote(str(ours))}')


def _with_path(path: str) -> Spelling:
    def spell(line: str) -> str:
        # A comment at the end of the line would swallow the closing bracket.
        end = "\n" if "#" in line else ""
        return f"(PATH={path}; {line}{end})"

    return spell


def _run(runs: Runs, line: Oracle, failure: Failure, at: Placement, wait: float | None) -> Outcome:
    kind = kinds.of(failure)
    file = OnDisk(Path(at.file), Path(at.inputs) if at.inputs else None)
    # A shell stands between us and the tool, which hides its stage and may change how a crash ends.
    pin = replace(failure, stage="") if kind.stops_tool and not failure.has_addresses else None
    line = replace(line, bug=replace(line.bug, control=None), pin=pin)
    question = Question("pasted line", line, file, Shortcuts(wait=wait), is_essential=True)
    if kind.has_reference:  # the line prints one side's results or time
        run = runs.perform(question, line.run).run
        return Outcome(Verdict.SAME_BUG if run.ok else Verdict.OTHER_FAILURE, run=run)
    outcome = runs.ask(question)
    if outcome.shows_bug and outcome.failure and kind.stops_tool and not line.bug.any_match:
        is_same = kinds.is_same_elsewhere(failure, outcome.failure)
        return outcome if is_same else replace(outcome, verdict=Verdict.OTHER_FAILURE)
    return outcome


class _AsPasted(Runner):
    """The line, with what it writes moved to a private folder."""

    def __init__(self, tool: Runner, at: Placement, spell: Spelling) -> None:
        super().__init__(tool.setup)
        self.gives_arrays = tool.gives_arrays
        self._tool = tool
        self._at = at
        self._spell = spell

    def run(self, job: Job) -> Attempt:
        inputs = str(shutil.copyfile(job.inputs, job.work / "inputs.npz")) if job.inputs else None
        at = replace(self._at, file=str(job.file), inputs=inputs, outputs=job.outputs)
        line = self._spell(self._tool.replay(at).shown)
        variables = {**os.environ, "TMPDIR": str(job.work), **dict(self.env.fixed)}
        argv: list[str | Path] = [Environment().bash, "-o", "pipefail", "-c", line]
        rules = self.env.confinement(argv, job.work)
        run = process.run(argv, job.limits, cwd=self.env.cwd, env=variables, watch=job.watch, confinement=rules)
        return Attempt(run, results=run.stdout)

    def programs(self) -> list[list[str]]:
        return self._tool.programs()
