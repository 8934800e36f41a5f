"""`--resume`: takes up a stopped reduction from its output file, OUT, and the report beside that."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from oracles.errors import InputError
from oracles.oracle import Oracle
from oracles.spec import Bug
from oracles.tools.predicate import Predicate
from reducer import files
from reducer.diagnose.reducing.task import ReductionTask
from reducer.formats import subject
from reducer.formats.base import Source
from reducer.runs.flaky import MEASURING_RUNS
from reducer.search.output import Output
from reducer.search.reproduced import Reproduced
from reducer.search.trials import Trials
from reducer.stored import report, trust
from reducer.stored.migrations import saved_runs
from reducer.stored.report import Report


def unfinished(output: Output) -> Report | None:
    """The report of a reduction that was stopped, if there is one."""
    stored = _stored(output)
    if stored is None:
        return None
    return stored if stored.resume and stored.failure else None


def with_more_bugs(output: Output) -> Report | None:
    """The report of an `--all` that has more to do: it was stopped, or one of its repros has been deleted."""
    stored = _stored(output)
    if stored is None or stored.remainder is None:
        return None
    if not stored.bugs:
        return None
    has_all_repros = all((output.report.parent / bug.repro).is_file() for bug in stored.bugs)
    return None if stored.remainder.finished and has_all_repros else stored


def _stored(output: Output) -> Report | None:
    """OUT's report. It may come from a stranger, so it must not choose a file to write or a command to run."""
    if not (output.report.is_file() and output.out.is_file()):
        return None
    stored = report.read(output.report)
    folder = output.report.parent
    for number, bug in enumerate(stored.bugs, 1):
        repro = output.out if number == 1 else trust.usual_place(bug.repro, output.out)
        own_report = output.report if number == 1 else files.report_of(repro)
        for name, usual in ((bug.repro, repro), (bug.report, own_report)):
            is_named_by_user = number == 1 and (folder / name).resolve() == usual.resolve()
            if not (is_named_by_user or trust.is_at(folder / name, usual)):
                raise InputError(f"{output.report} lists {name}, which is not {usual}. Drop --resume to start afresh.")
    tool = trust.believed(stored.tool, output.out)
    return replace(stored, input=str(output.file), output=str(output.out), tool=tool)


def require_typed(stored: Bug, typed: Bug) -> None:
    """Each further bug of `--all` is stored with options of its own. They may run only commands that the user typed."""
    if not trust.active_options(stored).items() <= trust.active_options(typed).items():
        raise InputError("BUG has changed since the run that was stopped. Drop --resume to start afresh.")


@contextlib.contextmanager
def taken_up(original: Source, earlier: Report, task: ReductionTask) -> Iterator[Reproduced]:
    """The start of a resumed reduction: a copy of the earlier OUT, with what the earlier run knew of its failure."""
    assert earlier.resume
    saved = earlier.resume
    oracle = original.oracle
    require_unchanged(oracle, earlier, task, saved.input, saved.programs)
    with files.work_folder() as work:
        file, inputs = task.output.copied_to(work / "earlier", bool(earlier.inputs))
        own = oracle if isinstance(oracle.runner, Predicate) else oracle.under(oracle.tool)
        with subject.opened_under(
            own, task.runs, file, inputs, made_from=original, origins=saved.origins, is_resumed=True
        ) as source:
            source.oracle.runs.add(earlier.effort.runs)
            pinned = replace(source.oracle, pin=saved.pin, needs_working_reference=saved.needs_working_reference)
            trials = Trials(replace(pinned, noise=frozenset(saved.noise)), task.runs, task.settings.timeout)
            if earlier.rate:
                # The bug is flaky. Its rate is replayed as so many runs, to save measuring it again.
                trials.flakiness.record(n < MEASURING_RUNS * earlier.rate for n in range(MEASURING_RUNS))
            controls = tuple(earlier.evidence.controls)
            yield Reproduced(source, trials, saved.pin, next(source.data.input_sets()), earlier, controls, original)


def require_unchanged(
    oracle: Oracle, earlier: Report, task: ReductionTask, earlier_input: str, earlier_programs: dict[str, Any] | None
) -> None:
    """Refuses to resume with another file, bug or tool. The last two arguments are the earlier run's fingerprints."""
    earlier_tool = replace(earlier.tool, trust_run_line=oracle.tool.trust_run_line)
    has_same_programs = earlier_programs is None or all(
        saved_runs.is_same_program(path, earlier_programs.get(path.name)) for path in programs(oracle)
    )
    for what, is_same in (
        ("FILE or its inputs have", earlier_input == task.fingerprint),
        ("BUG has", earlier.bug == oracle.bug),
        ("The command has", earlier_tool == oracle.tool),
        ("The tool's version has", earlier.versions == oracle.versions()),
        ("The tool has", has_same_programs),
    ):
        if not is_same:
            raise InputError(f"{what} changed since the run that was stopped. Drop --resume to start afresh.")


def programs(oracle: Oracle) -> list[Path]:
    """The programs that the tool runs. They are fingerprinted, since a rebuilt compiler keeps its version."""
    found = (oracle.env.find(words[0]) for words in oracle.runner.programs())
    return [path for path in found if path]
