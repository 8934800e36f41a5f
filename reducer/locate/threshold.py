"""Lowers sizes and trip counts until a bug that comes of size nearly goes, but leaves it a margin."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from oracles.oracle import Oracle
from oracles.outcome import Verdict
from reducer.findings import Threshold
from reducer.formats.base import Candidate, scratch
from reducer.locate import halving
from reducer.locate.budget import Budget, Fields
from reducer.reduce import verify

_RATIO = 1.25  # between one value that is tried and the next
_MOST_NUMBERS = 4
_MOST_INVALID = 3
_SHORTEST_WAIT = 5.0


def applies(budget: Budget) -> bool:
    return budget.oracle.kind.with_margin(budget.oracle.bug) is not None


def find(budget: Budget, _: Path) -> Iterator[Fields]:
    oracle, journal, found = budget.oracle, budget.journal, list[Threshold]()
    strict = replace(oracle, bug=oracle.kind.with_margin(oracle.bug) or oracle.bug)
    for old in budget.best.format.large_numbers(budget.best.candidate)[:_MOST_NUMBERS]:
        ladder = _Ladder(old, budget)
        low, high = halving.boundary(-1, len(ladder.values) - 1, lambda n: ladder.shows(strict, n))  # noqa: B023
        if ladder.values[high] == old or not (candidate := ladder.candidate(high)):
            continue
        if not (saved := verify.and_save(budget.best.format, candidate, budget.start.trials, journal)):
            continue
        journal.best = replace(budget.best, candidate=saved.candidate, outcome=saved.outcome)
        budget = replace(budget, best=journal.best)
        yield {"thresholds": [*found, Threshold(old, ladder.values[high])]}
        ladder.invalid = 0  # spoiled samples of the stack count as other failures, and must not bar these runs
        below = (n for n in (low - 2, low - 5) if n >= 0 and ladder.verdict(oracle, n) is Verdict.NO_BUG)
        found.append(Threshold(old, ladder.values[high], next((ladder.values[n] for n in below), None)))
        yield {"thresholds": list(found)}


class _Ladder:
    """The repro with ever lower values for one number."""

    def __init__(self, old: int, budget: Budget) -> None:
        self._old, self._budget, self.invalid = old, budget, 0
        steps = (old / _RATIO**n for n in range(1, 200))
        self.values = sorted({old, *(int(float(f"{value:.2g}")) for value in steps if value >= 2)})

    def candidate(self, n: int) -> Candidate | None:
        format = self._budget.best.format
        program = format.with_number(self._budget.best.candidate, self._old, self.values[n])
        made = format.candidate(program) if program else None
        return made if made and made.key != self._budget.best.candidate.key and format.admits(made) else None

    def shows(self, oracle: Oracle, n: int) -> bool | None:
        verdict = self.verdict(oracle, n)
        return None if verdict in (None, Verdict.OTHER_FAILURE) else verdict is Verdict.SAME_BUG

    def verdict(self, oracle: Oracle, n: int) -> Verdict | None:
        """None where the program is not valid. One that fits may take far longer to end, and is not waited for."""
        budget = self._budget
        budget.require_time()
        if self.invalid < _MOST_INVALID and (candidate := self.candidate(n)):
            with scratch(budget.best.format.suffix) as file:
                inputs, limits = candidate.save(file), budget.limits()
                if budget.best.format.is_valid(candidate, file, limits):
                    seconds = min(limits.seconds, max(_SHORTEST_WAIT, 4 * budget.best.outcome.run.seconds))
                    verdict = oracle.check(file, inputs, replace(limits, seconds=seconds), budget.shortcuts).verdict
                    self.invalid += verdict is Verdict.OTHER_FAILURE
                    return verdict
        self.invalid += 1
        return None
