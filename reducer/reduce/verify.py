"""The last check of a result: the user's own command, on the very bytes that become OUT."""

from functools import partial

from oracles.outcome import Outcome
from reducer import copies, files
from reducer.formats.base import Candidate, Format
from reducer.reduce.journal import Best, Journal
from reducer.reduce.trials import Trials


def and_save(format: Format, candidate: Candidate, trials: Trials, journal: Journal) -> Best | None:
    """OUT is the form that is better to read, if that shows the bug too."""
    with files.work_folder() as work:
        inputs = candidate.save(plain := work / f"plain{format.suffix}")
        nicer, flakiness = work / f"nicer{journal.output.out.suffix or format.suffix}", trials.flakiness

        def check_nicer() -> Outcome:
            with copies.private(nicer) as copy:
                names = partial(format.names, candidate)
                return trials.widen_pin(trials.oracle.check(copy, inputs, trials.unhurried, None, names))

        def check_plain() -> Outcome:
            return trials.widen_pin(trials.run_once(format, candidate))

        for check in [check_nicer, check_plain] if format.prettier(candidate, plain, nicer) else [check_plain]:
            if (outcome := flakiness.retry_until_shown(check)).shows_bug:
                rate = round(flakiness.measure(check) or flakiness.rate, 2) if flakiness.is_flaky else None
                journal.keep(best := Best(format, candidate, outcome, rate=rate))
                if check is check_nicer:
                    journal.output.save_file(nicer)
                return best
    return None
