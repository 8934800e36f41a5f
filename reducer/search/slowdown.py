"""What a search does for a slowdown: it starts from the profiles, and accepts only candidates that keep it convincing.

A slowdown's *ratio* is the tool's amount over the reference's, and what it *adds* is the difference.
"""

import threading
from collections.abc import Sequence
from dataclasses import replace

from oracles import profile
from oracles.job import Job
from oracles.oracle import Oracle
from oracles.outcome import Outcome, Verdict
from oracles.profile import Loss
from oracles.standalone.measurement import METRIC, Measurement
from reducer.formats.base import Format
from reducer.formats.candidate import Candidate
from reducer.runs.service import Question, Runs, Testable
from reducer.search.journal import Journal
from reducer.search.trials import Trials
from reducer.stored.findings import ProfileDifference

_CONVINCING_SECONDS = 0.001
# Ops may go as long as what is left adds this share of the original's added time, or a convincing time.
_LEAST_SHARE = 0.02
# A time below this is mostly the cost of a call, whatever the ops.
_LEAST_SECONDS = 0.0002
# These are shares of a ratio's excess over 1. Noise must not cost a gain, so the first is a little below all of it.
_KEPT_OF_ORIGINAL = 0.9
_KEPT_BY_SMALLER_SIZES = 0.7
_MOST_SUSPECTS = 3
_MOST_ROWS = 8
# A row of a profile that differs by less than this share of the largest difference is not reported.
_LEAST_SHARE_OF_A_ROW = 0.01


def compare_profiles(runs: Runs, oracle: Oracle, file: Testable) -> list[Loss]:
    """Empty if either side has no profile."""

    def of_both(job: Job) -> list[Loss]:
        sides = []
        for number, runner in enumerate((oracle.runner, oracle.reference_runner)):
            work = job.work / str(number)
            work.mkdir()
            rows = runner.profile(replace(job, work=work)) if runner else []
            if not rows:
                return []
            sides.append(rows)
        return profile.losses(*sides)

    return runs.perform(Question("profile", oracle, file), of_both)


def largest_differences(losses: Sequence[Loss]) -> list[ProfileDifference]:
    """Gains are listed too, since an optimiser may only have moved time from one row to another."""
    largest = sorted(losses, key=lambda loss: -abs(loss.added))[:_MOST_ROWS]
    notable = [loss for loss in largest if abs(loss.added) > _LEAST_SHARE_OF_A_ROW * abs(largest[0].added)]
    notable.sort(key=lambda loss: -loss.added)
    return [ProfileDifference(loss.label, loss.seconds, loss.reference_seconds) for loss in notable]


def start_from_profiles(format: Format, start: Candidate, trials: Trials, journal: Journal) -> None:
    """Tells the format which ops lose the most time, so that they are tried first."""
    journal.show("profile", start)
    journal.ops_at_start = start.ops
    journal.profile = compare_profiles(trials.runs, trials.oracle, start)
    slower = [loss.slowest for loss in journal.profile[: 2 * _MOST_SUSPECTS] if loss.slowest and loss.added > 0]
    ops = (op for row in slower for op in format.ops_in_profile(start, row)[:1])
    format.slowest = tuple(dict.fromkeys(ops))[:_MOST_SUSPECTS]


class ConvincingTrial:
    """Tests a candidate against the least ratio and the least added amount that it has to have."""

    def __init__(self, trials: Trials, journal: Journal, original: Measurement) -> None:
        self._trials = trials
        self._journal = journal
        self._original = original
        # The first measurement with as many ops as the best candidate has. Small losses must not add up from there.
        self._anchor = original
        self._ops: int | None = None

    def __call__(self, format: Format, candidate: Candidate, cancel: threading.Event) -> Outcome:
        self._follow_best()
        has_fewer_ops = self._ops is not None and candidate.ops < self._ops
        least_ratio, least_added = self._for_fewer_ops() if has_fewer_ops else self._for_same_ops()
        outcome = self._trials.run(format, candidate, cancel, least_ratio)
        if outcome.shows_bug and outcome.measurement and outcome.measurement.added < least_added:
            reason = "it is slower, but by too little to convince"
            return replace(outcome, verdict=Verdict.COULD_NOT_TEST, failure=None, reason=reason)
        return outcome

    def _follow_best(self) -> None:
        best = self._journal.best
        if best is None:
            self._ops = self._journal.ops_at_start
        elif best.candidate.ops != self._ops and best.failure.measurement:
            self._ops = best.candidate.ops
            self._anchor = best.failure.measurement

    def _for_fewer_ops(self) -> tuple[float, float]:
        original = self._original
        least_added = _LEAST_SHARE * original.added
        if original.quantity != METRIC:
            least_added = max(min(least_added, _CONVINCING_SECONDS), min(_LEAST_SECONDS, original.added / 4))
        return _part_of(original.ratio, _KEPT_OF_ORIGINAL), max(least_added, 2 * original.added_without_ops)

    def _for_same_ops(self) -> tuple[float, float]:
        original = self._original
        anchor = self._anchor
        least_ratio = max(
            _part_of(min(original.ratio, anchor.ratio), _KEPT_OF_ORIGINAL),
            _part_of(anchor.ratio, _KEPT_BY_SMALLER_SIZES),
        )
        convincing = anchor.added / 10 if anchor.quantity == METRIC else _CONVINCING_SECONDS
        convincing = max(convincing, 2 * original.added_without_ops)
        return least_ratio, min(convincing, 0.8 * anchor.added)


def _part_of(ratio: float, share: float) -> float:
    return 1 + share * (ratio - 1)
