"""Takes up an unfinished reduction from OUT and its report."""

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
from reducer.diagnose.reducing.task import Task
from reducer.formats import subject
from reducer.formats.base import Source
from reducer.runs.flaky import MEASURING_RUNS
from reducer.search.output import Output
from reducer.search.reproduced import Reproduced
from reducer.search.trials import Trials
from reducer.stored import fingerprint, report, trust
from reducer.stored.report import Report


def unfinished(output: Output) -> Report | None:
    stored = _stored(output)
    return stored if stored and stored.resume and stored.failure else None


def with_more_bugs(output: Output) -> Report | None:
    """A finished one, from which `--all` can go on."""
    stored = _stored(output)
    if not (stored and stored.bugs and stored.remainder):
        return None
    is_whole = all((output.report.parent / bug.repro).is_file() for bug in stored.bugs)
    return None if stored.remainder.finished and is_whole else stored


def _stored(output: Output) -> Report | None:
    """OUT's report. It may come from a stranger, and parts of it outlast this run, so it chooses no file or command."""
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
    """A further bug of `--all` has a BUG of its own, but it runs no command that the user's does not."""
    if not trust.active_options(stored).items() <= trust.active_options(typed).items():
        raise InputError("BUG has changed since the run that was stopped. Drop --resume to start afresh.")


@contextlib.contextmanager
def taken_up(original: Source, earlier: Report, task: Task) -> Iterator[Reproduced]:
    """In place of `reproduce`. It starts from a copy of the earlier OUT."""
    assert earlier.resume
    saved, oracle = earlier.resume, original.oracle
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
                trials.flakiness.record(n < MEASURING_RUNS * earlier.rate for n in range(MEASURING_RUNS))
            held = tuple(earlier.evidence.controls)
            yield Reproduced(source, trials, saved.pin, next(source.data.input_sets()), earlier, held, original)


def require_unchanged(oracle: Oracle, earlier: Report, task: Task, origin: str, stored: dict[str, Any] | None) -> None:
    """`origin` and `stored` are the fingerprints that FILE and the tool's programs had."""
    for what, is_same in (
        ("FILE or its inputs have", origin == task.fingerprint),
        ("BUG has", earlier.bug == oracle.bug),
        ("The command has", replace(earlier.tool, trust_run_line=oracle.tool.trust_run_line) == oracle.tool),
        ("The tool's version has", earlier.versions == oracle.versions()),
        ("The tool has", stored is None or all(_is_unchanged(p, stored.get(p.name)) for p in programs(oracle))),
    ):
        if not is_same:
            raise InputError(f"{what} changed since the run that was stopped. Drop --resume to start afresh.")


def programs(oracle: Oracle) -> list[Path]:
    """A rebuilt compiler or an edited script keeps its version."""
    return list(filter(None, (oracle.env.find(words[0]) for words in oracle.runner.programs())))


def _is_unchanged(program: Path, stored: object) -> bool:
    """Some reports hold a size and a time for a script too."""
    return stored in (fingerprint.of_program(program), [program.stat().st_size, program.stat().st_mtime_ns])
