"""Writes the repro as a Python script, if its format has one.

A format offers several scripts, the simplest first. Each is run, until one fails as the repro does.
"""

import os
import shlex
import shutil
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from oracles import process
from oracles.job import Job
from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.process import Run
from oracles.programs import is_interpreter
from reducer import files
from reducer.formats import table as formats
from reducer.formats.base import PythonScript
from reducer.runs import flaky
from reducer.runs.copies import OnDisk
from reducer.runs.service import Question, Runs
from reducer.search.journal import Best
from reducer.search.output import Output
from reducer.stored.findings import PythonRepro, RunLine

# A script starts with nothing imported, so it takes far longer than a run in a warm worker.
_LEAST_SECONDS = 300.0


@dataclass(frozen=True)
class TriedScript:
    """A script, and what it did if that was not to show the bug."""

    script: PythonScript
    problem: str = ""


def chosen(runs: Runs, oracle: Oracle, best: Best, output: Output) -> TriedScript:
    """The first script that shows the bug, or else the first of all."""
    # A script takes long to start, so one that misses a steady bug is not tried again.
    is_steady = best.rate is None and not best.failure.signal
    tries = 1 if is_steady else max(flaky.tries_of_replay(best.rate), kinds.of(best.failure).least_tries)
    seconds = _LEAST_SECONDS + 20 * best.outcome.run.seconds
    misses = []
    for script in best.format.scripts(best.candidate, best.failure, oracle, output.out):
        if not script.shows:
            return TriedScript(script, script.why_no_check)
        question = Question("script", oracle, OnDisk(output.out), seconds=seconds, is_essential=True)
        for folder in _folders_to_try(oracle):
            for _ in range(tries):
                run = runs.perform(question, partial(_run, script, oracle, output.out.name, folder))
                if script.shows(run):
                    return TriedScript(replace(script, stands_alone=script.stands_alone and folder is None))
        misses.append(TriedScript(replace(script, stands_alone=False), _what_it_did(run)))
    return misses[0]


def _folders_to_try(oracle: Oracle) -> list[Path | None]:
    """Where to run a script. None is an empty folder, and only a script that shows the bug there stands alone."""
    if oracle.tool.builtin:
        return [None]
    cwd = oracle.env.cwd
    commands = oracle.runner.programs()
    arguments = [word for words in commands for word in words[1:] if word != os.devnull]
    names_a_file = any(os.path.isfile(cwd / word) for word in arguments)
    runs_own_program = any(os.sep in words[0] and not is_interpreter(words[0]) for words in commands)
    return [cwd] if names_a_file or runs_own_program else [None, cwd]


def _what_it_did(run: Run) -> str:
    if not run.status:
        return "it passes"
    last_line = run.stderr.strip().rpartition("\n")[2]
    return last_line[:300] or "it fails in another way"


def line(oracle: Oracle, path: Path) -> RunLine:
    return RunLine(shlex.join([oracle.env.spelled(_python(oracle)), str(path)]))


def _python(oracle: Oracle) -> Path:
    """The interpreter that has the library which the format's scripts import."""
    return oracle.env.interpreter(formats.FORMATS[oracle.format].library)


def saved(tried: TriedScript, output: Output) -> PythonRepro:
    path = output.python
    assert path
    output.owned.write_text(path, tried.script.text)
    repro = PythonRepro(path.name, files.digest(path), tried.script.stands_alone)
    return replace(repro, problem=tried.problem) if tried.problem else repro


def _run(script: PythonScript, oracle: Oracle, name: str, folder: Path | None, job: Job) -> Run:
    path = job.outputs / "repro.py"
    path.write_text(script.text, "utf-8")
    if not script.stands_alone:
        shutil.copyfile(job.file, job.outputs / name)
    oracle.runs.add()
    env = oracle.env
    cwd = folder or job.outputs
    argv = [_python(oracle), path]
    variables = env.variables(TMPDIR=str(job.work))
    return process.run(argv, job.limits, cwd=cwd, env=variables, confinement=env.confinement(argv, job.work))
