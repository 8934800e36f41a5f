"""The workaround of turning off some of a runtime's graph optimisers, or all of them.

The tool's row supplies the optimisers' names and levels (see `Optimisers`). At the lowest level all are off.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from oracles.job import Job
from oracles.outcome import Answer
from oracles.tools.base import Optimisers
from reducer.diagnose.workarounds.case import WorkaroundCase, WorkaroundResult
from reducer.runs.service import Question
from strategies import halving

_MOST_TRIED_ALONE = 6
_MOST_LOGS = 8

# Each optimiser that ran, in order, with whether it changed the model.
OptimiserLog = dict[str, bool]
# Runs an action of the tool on the case's file, through the run service.
LogRun = Callable[[Callable[[Job], OptimiserLog]], OptimiserLog]


def search(case: WorkaroundCase) -> Iterator[WorkaroundResult]:
    """Yields the mildest setting that works. If turning all optimisers off does not, it yields that result."""
    question = Question("optimisers", case.oracle, case.source.on_disk(case.inputs))
    finder = OptimiserSearch(case, partial(case.source.runs.perform, question))
    all_off = finder.attempt(finder.levels[0])
    guilty = finder.fewest(finder.levels[-1]) if all_off.works else []
    yield finder.attempt(finder.levels[-1], guilty) if guilty else all_off


class OptimiserSearch:
    """Finds the fewest optimisers that have to be off for one file to work. No setting is run twice."""

    def __init__(self, case: WorkaroundCase, run_for_log: LogRun) -> None:
        optimisers = case.oracle.runner.optimisers()
        assert optimisers
        self.optimisers: Optimisers = optimisers
        self.levels = optimisers.levels
        self._case = case
        self._run_for_log = run_for_log

    def attempt(self, level: str, off: Sequence[str] = ()) -> WorkaroundResult:
        """Runs the file at this level, with the named optimisers off."""

        def run() -> WorkaroundResult:
            oracle = replace(self._case.oracle, runner=self.optimisers.runner(level, off))
            return self._case.attempt("", "", oracle)

        result = self._case.source.runs.once((self, level, frozenset(off)), run)
        name = f"turning off {', '.join(off)}" if off else f"the optimisation level {level}"
        return replace(result, name=name, line=self.line(level, off))

    def line(self, level: str, off: Sequence[str] = ()) -> str:
        """The code that loads the file with this setting. The highest level is the default, so it goes unsaid."""
        named_level = None if level == self.levels[-1] else level
        return self.optimisers.line(str(self._case.file), named_level, off)

    def answer(self, level: str, off: Sequence[str] = ()) -> Answer:
        return self.attempt(level, off).answer

    def works(self, level: str, off: Sequence[str] = ()) -> bool:
        return self.attempt(level, off).works

    def fewest(self, level: str, already_off: Sequence[str] = ()) -> list[str]:
        """The optimisers that have to be off besides `already_off`. Empty if no set of names was seen to work."""

        def works_without(others: Sequence[str], names: Sequence[str]) -> bool:
            return self.works(level, [*already_off, *others, *names])

        found = self._fewest_logged(level, already_off)
        # An optimiser may be a bundle of rules, and turning off one rule is the milder workaround.
        for name in list(found):
            others = [each for each in found if each != name]
            for rules in self.optimisers.within(name):
                if works_without(others, rules):
                    found = others + halving.fewest(rules, partial(works_without, others))
                    break
        return found if found and works_without((), found) else []

    def _fewest_logged(self, level: str, already_off: Sequence[str]) -> list[str]:
        """Searches among the optimisers that the runtime logs.

        Those that changed the model are tried first, latest first, since an earlier one may only prepare the way.
        """

        def works_without(names: Sequence[str]) -> bool:
            return self.works(level, [*already_off, *names])

        off: list[str] = []
        # With some optimisers off, others may act in their place, so the log is read anew in each round.
        for _ in range(_MOST_LOGS):
            log = self._log(level, [*already_off, *off])
            still_on = [name for name in reversed(log) if name not in off]
            acted = [name for name in still_on if log[name]]
            if not off:
                for name in acted[:_MOST_TRIED_ALONE]:
                    if works_without([name]):
                        return [name]
            off += acted or still_on
            if off and works_without(off):
                return halving.fewest(off, works_without)
            if not acted:
                break
        return []

    def _log(self, level: str, off: Sequence[str]) -> OptimiserLog:
        empty_model = self._case.source.empty_program
        return self._run_for_log(lambda job: self.optimisers.that_ran(job, level, off, empty_model))
