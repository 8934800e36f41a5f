"""Verifies a repro: runs the user's own command on the very bytes that become OUT, the output file."""

from dataclasses import replace
from pathlib import Path

from oracles.job import Shortcuts
from oracles.oracle import Oracle
from oracles.outcome import Outcome
from reducer import files
from reducer.formats.base import Format
from reducer.formats.candidate import Candidate
from reducer.runs import pasted_line
from reducer.runs.copies import OnDisk
from reducer.search.journal import Best, Journal
from reducer.search.trials import Trials


def verify_and_save(
    format: Format, candidate: Candidate, trials: Trials, journal: Journal, *, is_derived: bool
) -> Best | None:
    """Writes the candidate to OUT if it shows the bug. Its more readable print is used if that shows the bug too.

    `is_derived` says that the file is of our making, so that no command of the user's belongs to it.
    """
    oracle = trials.oracle
    # The user's command runs with no shortcut at all. A built-in tool may go on skipping pip's wrapper, since the
    # line that the user pastes for it is tried later.
    may_skip_wrapper = is_derived or bool(oracle.tool.under_test.builtin)
    shortcuts = Shortcuts(direct=trials.shortcuts.direct and may_skip_wrapper)
    as_pasted = None
    if not is_derived and not trials.flakiness.is_flaky:
        as_pasted = pasted_line.in_place_of_command(oracle, journal.output.placement(candidate, oracle.env))

    with files.work_folder() as work:
        plain = work / f"plain{format.suffix}"
        inputs = candidate.save(plain)
        readable = work / f"nicer{journal.output.out.suffix or format.suffix}"
        for path in _prints(format, candidate, plain, readable):
            best = _verify(format, candidate, OnDisk(path, inputs, names=candidate.names), trials, shortcuts, as_pasted)
            if best:
                journal.keep(best)
                if path == readable:
                    journal.output.save_file(readable)
                return best
    return None


def _prints(format: Format, candidate: Candidate, plain: Path, readable: Path) -> list[Path]:
    """The files to try, the better first. A print that names our work folder, as in a location, is of no use."""
    if format.prettier(candidate, plain, readable) and not files.holds(readable, bytes(plain.parent)):
        return [readable, plain]
    return [plain]


def _verify(
    format: Format, candidate: Candidate, file: OnDisk, trials: Trials, shortcuts: Shortcuts, as_pasted: Oracle | None
) -> Best | None:
    """`as_pasted` runs the line that the user will be told to paste. One run of it verifies the line too."""
    if as_pasted:
        outcome = trials.runs.ask(replace(trials.question("verify", file), oracle=as_pasted))
        if outcome.shows_bug:
            return Best(format, candidate, outcome, is_line_tried=True)

    def run_once() -> Outcome:
        return trials.ask_once("verify", file, shortcuts)

    flakiness = trials.flakiness
    outcome = flakiness.retry_until_shown(run_once)
    if not outcome.shows_bug:
        return None
    rate = round(flakiness.measure(run_once) or flakiness.rate, 2) if flakiness.is_flaky else None
    return Best(format, candidate, outcome, rate=rate)
