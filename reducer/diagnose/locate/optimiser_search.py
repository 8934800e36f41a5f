"""Finds the fewest of a runtime's optimisers whose loss ends a bug."""

from collections.abc import Callable, Sequence

from oracles.outcome import Answer
from oracles.tools.base import Optimisers, Runner
from reducer.runs.service import Runs
from strategies import halving

_MOST_TRIED_ALONE = 6
_MOST_LOGS = 8


class OptimiserSearch:
    """On one file. `ask` runs it under a runner, and `that_ran` gives `Optimisers.that_ran` for it."""

    def __init__(
        self,
        optimisers: Optimisers,
        runs: Runs,
        ask: Callable[[Runner], Answer],
        that_ran: Callable[[str, Sequence[str]], dict[str, bool]],
    ) -> None:
        self._optimisers, self._runs, self._ask, self._that_ran = optimisers, runs, ask, that_ran

    def cures(self, level: str, off: Sequence[str] = ()) -> bool:
        return self.answer(level, off) is Answer.PASSES

    def answer(self, level: str, off: Sequence[str] = ()) -> Answer:
        return self._runs.once((self, level, frozenset(off)), lambda: self._ask(self._optimisers.runner(level, off)))

    def fewest(self, level: str, given: Sequence[str] = ()) -> list[str]:
        """What has to be off beside `given`. Nothing, if no names will do."""

        def suffice(names: list[str]) -> bool:
            return self.cures(level, [*given, *names])

        found = self._transformers(level, given)
        for name in list(found):
            others = [each for each in found if each != name]
            for parts in self._optimisers.within(name):
                if suffice([*others, *parts]):
                    found = others + halving.fewest(parts, lambda some: suffice([*others, *some]))  # noqa: B023
                    break
        return found if found and suffice(found) else []

    def _transformers(self, level: str, given: Sequence[str]) -> list[str]:
        """Those that changed the model are tried first, and the last of them before those that prepare its way."""
        off, ran = list[str](), dict[str, bool]()
        for _ in range(_MOST_LOGS):
            ran = self._that_ran(level, [*given, *off])
            acted = [name for name, did in reversed(ran.items()) if did and name not in off]
            for name in () if off else acted[:_MOST_TRIED_ALONE]:
                if self.cures(level, [*given, name]):
                    return [name]
            # With these off, others may take their place.
            off += acted or [name for name in reversed(ran) if name not in off]
            if off and self.cures(level, [*given, *off]):
                return halving.fewest(off, lambda some: self.cures(level, [*given, *some]))
            if not acted:
                break
        return []
