"""For a bug that depends on size, such as a slow compile or a lack of memory: lowers sizes and trip counts.

A repro right at the threshold would not fail on a faster or larger machine. So each number is lowered only while
the program still shows a worse form of the bug, such as a hang of twice the time.
"""

from dataclasses import replace
from functools import partial

from oracles.oracle import Oracle
from oracles.outcome import Outcome, Verdict, untested
from reducer.formats.base import Format
from reducer.formats.candidate import Candidate
from reducer.runs.service import INVALID, Question
from reducer.search.trials import Trials
from reducer.stored.findings import Threshold
from strategies import halving

_RATIO_BETWEEN_VALUES = 1.25
_MOST_NUMBERS_LOWERED = 4
_MOST_UNTESTABLE_VALUES = 3
_SHORTEST_TIME_LIMIT = 5.0


def lowered(format: Format, best: Candidate, seconds: float, trials: Trials) -> tuple[Candidate, tuple[Threshold, ...]]:
    """The candidate with lower numbers, and a record of each change. `seconds` is the time of a failing run."""
    oracle = trials.oracle
    worse_bug = oracle.kind.with_margin(oracle.bug)
    if worse_bug is None:
        return best, ()
    # A size that fits in memory may take far longer than one that does not, and is not waited for.
    # A run that is cut short does not show the bug, so its value is not taken.
    time_limit = max(_SHORTEST_TIME_LIMIT, 4 * seconds)
    thresholds = []
    for number in format.large_numbers(best)[:_MOST_NUMBERS_LOWERED]:
        ladder = _Ladder(format, best, number, trials, time_limit)
        shows_worse_bug = partial(ladder.shows_bug, replace(oracle, bug=worse_bug))
        # The top rung is the number itself, which is known to show the bug. Rung -1 stands for "none".
        below, lowest = halving.boundary(-1, len(ladder.values) - 1, shows_worse_bug)
        candidate = ladder.candidate(lowest) if ladder.values[lowest] != number else None
        if candidate:
            thresholds.append(Threshold(number, ladder.values[lowest], ladder.passing_value(oracle, below)))
            best = candidate
    return best, tuple(thresholds)


class _Ladder:
    """The values to try in place of one number of a repro, in rising order. A rung is an index into them."""

    def __init__(self, format: Format, best: Candidate, number: int, trials: Trials, time_limit: float) -> None:
        self._format = format
        self._best = best
        self._number = number
        self._trials = trials
        self._time_limit = time_limit
        self._untestable_values = 0
        exact = (number / _RATIO_BETWEEN_VALUES**n for n in range(1, 200))
        with_two_digits = (int(float(f"{value:.2g}")) for value in exact if value >= 2)
        self.values = sorted({number, *with_two_digits})

    def candidate(self, rung: int) -> Candidate | None:
        program = self._format.with_number(self._best, self._number, self.values[rung])
        candidate = self._format.candidate(program) if program else None
        if candidate is None or candidate.key == self._best.key:
            return None
        return candidate if self._format.admits(candidate) else None

    def shows_bug(self, oracle: Oracle, rung: int) -> bool | None:
        """None where the program is not valid with that value, or fails in another way."""
        if self._untestable_values >= _MOST_UNTESTABLE_VALUES:
            return None
        outcome = self._run(oracle, rung)
        if outcome.reason == INVALID or outcome.verdict is Verdict.OTHER_FAILURE:
            self._untestable_values += 1
            return None
        return outcome.shows_bug

    def passing_value(self, oracle: Oracle, rung: int) -> int | None:
        """A value some way below this rung with which the tool was seen to succeed, for the report."""
        # The rungs just below lack only the worse form of the bug, and may well have the bug itself.
        for lower in (rung - 2, rung - 5):
            if lower >= 0 and self._run(oracle, lower).passes:
                return self.values[lower]
        return None

    def _run(self, oracle: Oracle, rung: int) -> Outcome:
        candidate = self.candidate(rung)
        if candidate is None:
            return untested(INVALID)
        question = Question(
            "size",
            oracle,
            candidate,
            self._trials.shortcuts.to_the_end,
            self._time_limit,
            is_valid=partial(self._format.is_valid, candidate),
        )
        return self._trials.runs.ask(question)
