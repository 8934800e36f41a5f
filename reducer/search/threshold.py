"""Lowers sizes and trip counts until a bug that comes of size nearly goes, but leaves it a margin."""

from dataclasses import replace
from functools import partial

from oracles.oracle import Oracle
from oracles.outcome import Answer, Outcome, Verdict, untested
from reducer.formats.base import Format
from reducer.formats.candidate import Candidate
from reducer.runs.service import INVALID, Question
from reducer.search.trials import Trials
from reducer.stored.findings import Threshold
from strategies import halving

_RATIO = 1.25  # between one value that is tried and the next
_MOST_NUMBERS = 4
_MOST_UNTESTABLE = 3
_SHORTEST_WAIT = 5.0


def lowered(format: Format, best: Candidate, seconds: float, trials: Trials) -> tuple[Candidate, tuple[Threshold, ...]]:
    """`seconds` is the time of a run that showed the bug. One that fits may take far longer, and is not waited for."""
    oracle, found, limit = trials.oracle, list[Threshold](), max(_SHORTEST_WAIT, 4 * seconds)
    if not (with_margin := oracle.kind.with_margin(oracle.bug)):
        return best, ()
    for old in format.large_numbers(best)[:_MOST_NUMBERS]:
        ladder = _Ladder(format, best, old, trials, limit)
        low, high = halving.boundary(
            -1, len(ladder.values) - 1, partial(ladder.shows, replace(oracle, bug=with_margin))
        )
        if ladder.values[high] != old and (candidate := ladder.candidate(high)):
            below = (n for n in (low - 2, low - 5) if n >= 0 and ladder.outcome(oracle, n).answer is Answer.PASSES)
            found.append(Threshold(old, ladder.values[high], next((ladder.values[n] for n in below), None)))
            best = candidate
    return best, tuple(found)


class _Ladder:
    """The repro with ever lower values for one number."""

    def __init__(self, format: Format, best: Candidate, old: int, trials: Trials, seconds: float) -> None:
        self._format, self._best, self._old, self._trials, self._seconds = format, best, old, trials, seconds
        steps = (old / _RATIO**n for n in range(1, 200))
        self.values = sorted({old, *(int(float(f"{value:.2g}")) for value in steps if value >= 2)})
        self._untestable = 0

    def candidate(self, n: int) -> Candidate | None:
        program = self._format.with_number(self._best, self._old, self.values[n])
        made = self._format.candidate(program) if program else None
        return made if made and made.key != self._best.key and self._format.admits(made) else None

    def shows(self, oracle: Oracle, n: int) -> bool | None:
        """None where the program is not valid, or fails in another way."""
        outcome = self.outcome(oracle, n) if self._untestable < _MOST_UNTESTABLE else untested(INVALID)
        is_untestable = outcome.reason == INVALID or outcome.verdict is Verdict.OTHER_FAILURE
        self._untestable += is_untestable
        return None if is_untestable else outcome.shows_bug

    def outcome(self, oracle: Oracle, n: int) -> Outcome:
        if not (candidate := self.candidate(n)):
            return untested(INVALID)
        shortcuts, is_valid = self._trials.shortcuts.to_the_end, partial(self._format.is_valid, candidate)
        return self._trials.runs.ask(Question("size", oracle, candidate, shortcuts, self._seconds, is_valid=is_valid))
