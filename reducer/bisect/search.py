"""The one search, for commits and releases alike. It knows nothing of git, indexes or processes.

Each step is chosen afresh from all runs so far. So a version that turns out to be flaky, or a stored
verdict that no longer holds, only moves the search: nothing has to be undone.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol, TypeVar

from oracles.oracle import Verdict
from reducer.bisect.evidence import Depth, Goal, Mark, Reading, Sample

T = TypeVar("T")


@dataclass(frozen=True)
class Step:
    version: str
    purpose: str  # "end", "window", "narrow" or "confirm"
    depth: Depth = Depth.QUICK
    fresh: bool = False  # stored runs won't do
    beside: str | None = None
    left: Sequence[str] = ()  # the versions that may still be the culprit
    upcoming: Sequence[str] = ()  # the likely next steps


@dataclass(frozen=True)
class Edge:
    """Where the bug comes or goes: after `before`, at one of `candidates`."""

    before: str
    candidates: tuple[str, ...]

    @property
    def after(self) -> str:
        return self.candidates[-1]

    @property
    def culprit(self) -> str | None:
        return self.after if len(self.candidates) == 1 else None


@dataclass(frozen=True)
class Finding:
    appears: Edge | None = None
    goes: Edge | None = None
    untestable_end: str | None = None
    at_both_ends: bool = False


class Bench(Protocol):
    """Where versions are run."""

    def run(self, version: str) -> Sample: ...

    def stored(self, version: str) -> Sequence[Sample]:
        """The runs of an earlier search."""

    def begin(self, step: Step) -> None: ...

    def end(self, step: Step, reading: Reading) -> None: ...


@dataclass(frozen=True)
class Plan:
    probes: int  # the most versions to try in search of a window, or of a way through skips
    costly: bool = False  # going back to a version takes a build, so each is confirmed while it is there
    hints: Callable[[], Sequence[str]] = tuple  # where a window is likeliest
    suspects: Sequence[str] = ()  # tried before the middle of a range


class Search:
    def __init__(
        self,
        line: Sequence[str],
        bench: Bench,
        goal: Goal,
        plan: Plan,
        untestable: Mapping[str, str] | None = None,
    ) -> None:
        """`line` runs from OLD to NEW. `untestable` holds the versions known to be skips, with the reason."""
        self.line, self._bench, self.goal, self._plan = line, bench, goal, plan
        self._free = dict(untestable or {})
        self._runs = {v: [Sample(Verdict.COULD_NOT_TEST, text=why)] for v, why in self._free.items()}
        self._fresh = set(self._free)
        self._last = ""
        self._recall(line)

    @property
    def reading(self) -> Reading:
        return Reading(self._runs, (self.line[0], self.line[-1]), self.goal)

    @property
    def steps(self) -> int:
        return len(self._fresh) - len(self._free)

    def find(self) -> Finding:
        return self._drive(self._next)

    def look_at(self, version: str) -> None:
        """Test a version that the search would have passed over."""
        self._take(Step(version, "narrow"))

    def inside(self, line: Sequence[str], appears: bool) -> Edge | None:
        """Narrow an edge along a finer line with the same two ends. None if those ends don't hold."""
        self._recall(line)
        return self._drive(lambda reading: self._narrow(line, appears, reading))

    def _recall(self, line: Sequence[str]) -> None:
        for version in line:
            if version not in self._runs and (stored := self._bench.stored(version)):
                self._runs[version] = list(stored)

    def _drive(self, decide: Callable[[Reading], Step | T]) -> T:
        while isinstance(answer := decide(self.reading), Step):
            self._take(answer)
        return answer

    def _take(self, step: Step) -> None:
        version = self._last = step.version
        self._bench.begin(step)
        if version not in self._fresh:
            self._fresh.add(version)
            self._runs[version] = []
        for depth in (step.depth, *([Depth.SURE] if self._plan.costly else [])):
            while not self.reading.settled(version, depth, step.beside):
                self._runs[version].append(self._bench.run(version))
        self._bench.end(step, self.reading)

    def _pending(self, reading: Reading, *steps: Step) -> Step | None:
        """The first of `steps` that is still to be done, though the version at hand comes before it."""
        todo = [
            step
            for step in steps
            if (step.fresh and step.version not in self._fresh)
            or not reading.settled(step.version, step.depth, step.beside)
        ]
        return min(todo, key=lambda step: step.version != self._last, default=None)

    def _next(self, reading: Reading) -> Step | Finding:
        line = self.line
        old, new = ends = line[0], line[-1]
        for end, upcoming in ((new, old), (old, line[len(line) // 2])):
            lost = bool(runs := reading.runs.get(end)) and not any(run.tested for run in runs or ())
            if step := self._pending(reading, Step(end, "end", Depth.END, lost, upcoming=[upcoming])):
                return step
            if reading.mark(end) is Mark.SKIP:
                return self._pending(reading, Step(end, "end", Depth.END, True)) or Finding(untestable_end=end)
        bad = [n for n, version in enumerate(line) if version in reading.runs and reading.hits(version)]
        if not bad:
            sure = self._pending(reading, *(Step(end, "confirm", Depth.SURE, True) for end in ends))
            # With no bug named, any failure between the ends would be taken for it. So they go first.
            return (self.goal.from_ends and sure) or self._probe(reading) or sure or Finding()
        if reading.hits(old) and reading.hits(new):
            again = (Step(end, "confirm", Depth.END, True) for end in ends)
            return self._pending(reading, *again) or Finding(at_both_ends=True)
        rate = Step(line[bad[0]], "confirm", Depth.END)
        if not reading.knows_rate and (step := self._pending(reading, rate)):
            return step
        appears = None if reading.hits(old) else self._narrow(line, True, reading)
        if isinstance(appears, Step):
            return appears
        goes = None if reading.hits(new) else self._narrow(line[bad[0] :], False, reading)
        return goes if isinstance(goes, Step) else Finding(appears, goes)

    def _probe(self, reading: Reading) -> Step | None:
        """The next place to look for a window: a hint, or the middle of the widest gap."""
        line = [version for version in self.line if version not in self._free]
        tried = [n for n, version in enumerate(line) if version in reading.runs]
        spent = len(tried) - 2
        if spent >= self._plan.probes or len(tried) == len(line):
            return None
        # Hints may be wrong, so they get only half of the budget.
        hints = self._plan.hints() if spent < (self._plan.probes + 1) // 2 else ()
        order = [v for v in hints if v not in reading.runs and v in line][:3]
        order += [line[n] for n in _middles(list(pairwise(tried)))]
        # Nothing goes back to a probe that seems good, so one run won't do where runs are known to differ.
        depth = Depth.SURE if reading.has_flaky_end else Depth.QUICK
        return Step(order[0], "window", depth, upcoming=order[1:3])

    def _narrow(self, line: Sequence[str], appears: bool, reading: Reading) -> Step | Edge | None:
        before, after = (Mark.GOOD, Mark.BAD) if appears else (Mark.BAD, Mark.GOOD)
        marks = {n: reading.mark(version) for n, version in enumerate(line) if version in reading.runs}
        high = next((n for n, mark in marks.items() if mark is after), 0)
        low = max((n for n, mark in marks.items() if mark is before and n < high), default=None)
        if low is None:
            return None
        left = line[low + 1 : high + 1]
        skips = [n for n in marks if low < n < high]
        if order := self._choices(line, [low, *skips, high]):
            return Step(order[0], "narrow", left=left, upcoming=order[1:3])
        bad, good = (line[high], line[low]) if appears else (line[low], line[high])
        confirm = (Step(v, "confirm", Depth.SURE, True, bad, left) for v in (bad, good, *(line[n] for n in skips)))
        return self._pending(reading, *confirm) or Edge(line[low], tuple(left))

    def _choices(self, line: Sequence[str], tried: list[int]) -> list[str]:
        """What to test between the first and the last of `tried`, best first. The others are skips."""
        low, high = tried[0], tried[-1]
        for suspect in self._plan.suspects:
            if suspect in line[low + 1 : high + 1]:
                at = min(line.index(suspect), high - 1)
                if at not in tried:
                    return [line[at]]
        spent = [n for n in tried if line[n] not in self._free]
        if len(spent) == 2:
            open_ = [version for version in line[low + 1 : high] if version not in self._free]
            middle = (len(open_) - 1) // 2
            places = (middle, (middle - 1) // 2, (middle + len(open_)) // 2)
            return [open_[n] for n in dict.fromkeys(places) if 0 <= n < len(open_)]
        # Versions that don't build come in stretches, so the stretch's two borders are sought first.
        gaps = list(pairwise(tried))
        places_ = _middles([gaps[0], gaps[-1]]) or (_middles(gaps) if len(spent) - 2 < self._plan.probes else [])
        return [line[n] for n in places_]


def _middles(gaps: list[tuple[int, int]]) -> list[int]:
    """The middle of each gap that has one, the widest first."""
    return [(a + b) // 2 for a, b in sorted(gaps, key=lambda gap: gap[0] - gap[1]) if b - a > 1]
