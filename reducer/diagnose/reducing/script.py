"""Writes the repro as a script, if its format has one. Each form is run in a new folder, until one fails alike."""

import shlex
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

from oracles import process
from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.process import Run
from oracles.tools.base import Job
from reducer import files
from reducer.formats.base import PythonScript
from reducer.runs import flaky
from reducer.runs.copies import OnDisk
from reducer.runs.service import Question, Runs
from reducer.search.journal import Best
from reducer.search.output import Output
from reducer.stored.findings import PythonRepro, RunLine

_LEAST_SECONDS = 300.0  # it starts with nothing imported


def written(runs: Runs, oracle: Oracle, best: Best, output: Output) -> PythonRepro | None:
    if not output.python:
        return None
    tries, misses = max(flaky.tries_of_replay(best.rate), kinds.of(best.failure).least_tries), []
    seconds = _LEAST_SECONDS + 20 * best.outcome.run.seconds
    for script in best.format.scripts(best.candidate, best.failure, oracle, output.out):
        if not script.shows:
            return replace(_saved(script, output), problem="it holds no check, since the test is a function")
        question = Question("script", oracle, OnDisk(output.out), seconds=seconds, is_essential=True)
        for _ in range(tries):
            if script.shows(run := runs.perform(question, partial(_run, script, oracle, output.out.name))):
                return _saved(script, output)
        misses.append((script, run.stderr.strip().rpartition("\n")[2][:300] if run.status else "it passes"))
    return replace(_saved(misses[0][0], output), problem=misses[0][1] or "it fails in another way")


def line(oracle: Oracle, path: Path) -> RunLine:
    return RunLine(shlex.join([oracle.env.spelled(oracle.env.interpreter("torch")), str(path)]))


def _saved(script: PythonScript, output: Output) -> PythonRepro:
    path = output.python
    assert path
    output.owned.write_text(path, script.text)
    return PythonRepro(path.name, files.digest(path), script.stands_alone)


def _run(script: PythonScript, oracle: Oracle, name: str, job: Job) -> Run:
    """A command of the user's runs from their own folder."""
    (path := job.outputs / "repro.py").write_text(script.text, "utf-8")
    if not script.stands_alone:
        shutil.copyfile(job.file, job.outputs / name)
    oracle.runs.add()
    env, cwd = oracle.env, job.outputs if oracle.tool.builtin else oracle.env.cwd
    argv = [env.interpreter("torch"), path]
    variables = env.variables(TMPDIR=str(job.work))
    return process.run(argv, job.limits, cwd=cwd, env=variables, confinement=env.confinement(argv, job.work))
