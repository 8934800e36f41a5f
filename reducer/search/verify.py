"""The last check of a result: the user's own command, on the very bytes that become OUT."""

from dataclasses import replace

from oracles.outcome import Outcome
from oracles.tools.base import Shortcuts
from reducer import files
from reducer.formats.base import Format
from reducer.formats.candidate import Candidate
from reducer.runs import pasted_line
from reducer.runs.copies import OnDisk
from reducer.search.journal import Best, Journal
from reducer.search.trials import Trials


def and_save(format: Format, candidate: Candidate, trials: Trials, journal: Journal, is_derived: bool) -> Best | None:
    """OUT is the form that is better to read, if that shows the bug too."""
    oracle, flakiness = trials.oracle, trials.flakiness
    # The unchanged command is for the user's own file. A built-in tool's is the line that is pasted later.
    shortcuts = Shortcuts(direct=trials.shortcuts.direct and (is_derived or bool(oracle.tool.under_test.builtin)))
    at = journal.output.placement(candidate, oracle.env)
    pasted = None if is_derived or flakiness.is_flaky else pasted_line.in_place_of_command(oracle, at)
    with files.work_folder() as work:
        inputs = candidate.save(plain := work / f"plain{format.suffix}")
        nicer = work / f"nicer{journal.output.out.suffix or format.suffix}"
        is_nicer = format.prettier(candidate, plain, nicer) and not files.holds(nicer, bytes(work))
        for path in [nicer, plain] if is_nicer else [plain]:
            file = OnDisk(path, inputs, names=candidate.names)

            def check(file: OnDisk = file) -> Outcome:
                return trials.ask_once("verify", file, shortcuts)

            outcome = trials.runs.ask(replace(trials.question("verify", file), oracle=pasted)) if pasted else None
            is_pasted = outcome is not None and outcome.shows_bug
            if outcome is None or not is_pasted:
                outcome = flakiness.retry_until_shown(check)
            if outcome.shows_bug:
                rate = round(flakiness.measure(check) or flakiness.rate, 2) if flakiness.is_flaky else None
                journal.keep(best := Best(format, candidate, outcome, rate=rate, is_line_tried=is_pasted))
                if path == nicer:
                    journal.output.save_file(nicer)
                return best
    return None
