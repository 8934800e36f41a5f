"""Takes up an unfinished reduction from OUT and its report."""

from dataclasses import replace
from pathlib import Path

from oracles.errors import InputError
from oracles.oracle import Oracle
from reducer import fingerprint, report
from reducer.flaky import MEASURING_RUNS
from reducer.formats.base import Source
from reducer.reduce.output import Output
from reducer.reduce.reproduce import Reproduced
from reducer.reduce.settings import Settings
from reducer.reduce.trials import Trials
from reducer.report import Report


def unfinished(output: Output) -> Report | None:
    stored = report.read(output.report) if output.report.is_file() and output.out.is_file() else None
    return stored if stored and stored.resume and stored.failure else None


def resumed(source: Source, earlier: Report, origin: str, settings: Settings) -> Reproduced:
    """In place of `reproduce`. `source` is the earlier OUT, and `origin` the fingerprint of FILE."""
    assert earlier.resume
    oracle, saved = source.oracle, earlier.resume
    for what, is_same in (
        ("FILE or its inputs have", saved.input == origin),
        ("BUG has", earlier.bug == oracle.bug),
        ("The command has", earlier.tool == oracle.tool),
        ("The tool's version has", earlier.versions == oracle.versions()),
        ("The tool has", all(_is_unchanged(path, saved.programs.get(path.name)) for path in programs(oracle))),
    ):
        if not is_same:
            raise InputError(f"{what} changed since the run that was stopped. Drop --resume to start afresh.")
    source.is_ours = True
    oracle.runs.add(earlier.runs)
    trials = Trials(replace(oracle, pin=saved.pin, needs_working_reference=saved.needs_working_reference), settings)
    if earlier.rate:
        trials.flakiness.record(n < MEASURING_RUNS * earlier.rate for n in range(MEASURING_RUNS))
    return Reproduced(source, trials, saved.pin, next(source.input_sets()), earlier)


def programs(oracle: Oracle) -> list[Path]:
    """A rebuilt compiler or an edited script keeps its version."""
    return list(filter(None, (oracle.env.find(words[0]) for words in oracle.runner.programs())))


def _is_unchanged(program: Path, stored: object) -> bool:
    """Some reports hold a size and a time for a script too."""
    return stored in (fingerprint.of_program(program), [program.stat().st_size, program.stat().st_mtime_ns])
