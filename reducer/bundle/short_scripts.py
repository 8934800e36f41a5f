"""Finds the shortest Python that an issue can show in place of a tool's whole script.

The whole script feeds and reads every type that the tool has. Most bugs need only a few lines. Those are shown only
after a run in which they did on the repro what the whole script does.
"""

from dataclasses import replace
from functools import partial

from oracles.job import Attempt, Job
from oracles.kinds import mismatch
from oracles.kinds import table as kinds
from oracles.standalone import reading
from oracles.standalone.failure import Failure
from oracles.tools.base import Runner
from oracles.tools.python_runner import PythonRunner
from reducer.bundle.case import CheckedRepro
from reducer.runs.copies import OnDisk
from reducer.runs.service import Question


def of(case: CheckedRepro, whole_scripts: dict[str, str]) -> dict[str, str]:
    """The scripts by name, as `whole_scripts` has them, with a short one wherever that will do."""
    sides = {"run.py": case.oracle.runner, "reference.py": case.oracle.reference_runner}
    return {name: _short_script(case, sides[name]) or text for name, text in whole_scripts.items()}


def _short_script(case: CheckedRepro, runner: Runner | None) -> str:
    kind = kinds.of(case.failure)
    if not isinstance(runner, PythonRunner) or not (kind.compares or kind.stops_tool):
        return ""
    script = runner.short_script(runs=bool(case.inputs) and not case.failure.is_before_data)
    if not script:
        return ""
    question = Question("short script", case.oracle, OnDisk(case.file, case.inputs))
    check = _gives_same_results if kind.compares else partial(_fails_alike, case.failure)
    return script if case.runs.perform(question, partial(check, runner, script)) else ""


def _gives_same_results(runner: PythonRunner, script: str, job: Job) -> bool:
    short: Attempt = runner.run_short_script(script, job)
    whole = runner.run(job)
    return short.results is not None and whole.run.ok and mismatch.repeats(short, whole)


def _fails_alike(failure: Failure, runner: PythonRunner, script: str, job: Job) -> bool:
    run = runner.run_short_script(script, job).run
    seen, _ = reading.failures(run, job.file, [], framing=failure.framing)
    return any(kinds.is_same_elsewhere(_without_module(failure), _without_module(each)) for each in seen)


def _without_module(failure: Failure) -> Failure:
    """A traceback names an exception with its module, and our own script does not."""
    name, colon, text = failure.message.partition(": ")
    return replace(failure, message=name.rpartition(".")[2] + colon + text, context=())
