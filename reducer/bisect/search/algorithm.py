"""The one search, for commits and releases alike. It knows nothing of git, indexes or processes.

Each step is chosen afresh from all runs so far. So a version that turns out to be flaky, or a stored
verdict that no longer holds, only moves the search: nothing has to be undone.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol, TypeVar

from oracles.outcome import Verdict
from reducer.bisect.search import halving
from reducer.bisect.search.evidence import Certainty, Goal, Mark, RunEvidence, VersionRun

T = TypeVar("T")


@dataclass(frozen=True)
class NextVersion:
    """A version to run, and why."""

    version: str
    purpose: str  # "end", "window", "edge", "narrow" or "confirm"
    certainty: Certainty = Certainty.QUICK
    fresh: bool = False  # stored runs won't do
    bad_neighbor: str | None = None
    left: Sequence[str] = ()  # the versions that may still be the culprit
    upcoming: Sequence[str] = ()  # the likely next steps


@dataclass(frozen=True)
class Boundary:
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
class SearchEnd:
    """How a search ended."""

    appears: Boundary | None = None
    goes: Boundary | None = None
    untestable_end: str | None = None
    at_both_ends: bool = False
    edge: tuple[str, str] | None = None  # the furthest version that has the bug, and the untestable one beyond it


class VersionRunner(Protocol):
    """Where versions are run."""

    def run(self, version: str) -> VersionRun: ...

    def stored(self, version: str) -> Sequence[VersionRun]:
        """The runs of an earlier search."""

    def begin(self, step: NextVersion) -> None: ...

    def end(self, step: NextVersion, evidence: RunEvidence) -> None: ...


@dataclass(frozen=True)
class StepBudget:
    """How a search spends its steps."""

    probes: int  # the most versions to try in search of a window, or of a way through skips
    builds: bool = False  # going back to a version takes a build, so each is confirmed while it is there
    hints: Callable[[], Sequence[str]] = tuple  # where a window is likeliest
    suspects: Sequence[str] = ()  # tried before the middle of a range
    progress: Callable[[str], None] = lambda _: None
    matters: Callable[[str], bool] = lambda _: True  # false where a version changes nothing that is built


class Bisector:
    """Finds where a bug comes and goes along a line of versions."""

    def __init__(
        self,
        line: Sequence[str],
        tester: VersionRunner,
        goal: Goal,
        plan: StepBudget,
        skips: Mapping[str, str] | None = None,
    ) -> None:
        """`line` runs from OLD to NEW. `skips` holds the versions known to be untestable, with the reason."""
        self.line, self._tester, self.goal, self._plan = line, tester, goal, plan
        self._untestable = dict(skips or {})
        self._runs = {v: [VersionRun(Verdict.COULD_NOT_TEST, text=why)] for v, why in self._untestable.items()}
        self._fresh = set(self._untestable)
        self._last, self.progress = "", plan.progress
        self._evidence: RunEvidence | None = None
        self._load_stored_runs(line)

    @property
    def evidence(self) -> RunEvidence:
        self._evidence = self._evidence or RunEvidence(self._runs, (self.line[0], self.line[-1]), self.goal)
        return self._evidence

    @property
    def steps(self) -> int:
        return len(self._fresh) - len(self._untestable)

    def find(self) -> SearchEnd:
        return self._run_steps(self._next)

    def test(self, version: str) -> None:
        """Test a version that the search would have passed over."""
        self._run_step(NextVersion(version, "narrow"))

    def confirm(self, version: str) -> None:
        """Test such a version afresh, and as surely as those that the answer rests on."""
        self._run_step(NextVersion(version, "confirm", Certainty.SURE))

    def drop_end(self, end: str) -> None:
        """Go on with the version next to an end in its place."""
        self.line, self._evidence = [version for version in self.line if version != end], None

    def narrow_along(self, line: Sequence[str], appears: bool) -> Boundary | None:
        """Narrow a boundary along a finer line with the same two ends. None if those ends don't hold."""
        self._load_stored_runs(line)
        return self._run_steps(lambda evidence: self._narrow(line, appears, evidence))

    def _load_stored_runs(self, line: Sequence[str]) -> None:
        for version in line:
            stored = () if version in self._runs else self._tester.stored(version)
            if stored and all(map(self.goal.can_judge, stored)):
                self._runs[version], self._evidence = list(stored), None

    def _run_steps(self, decide: Callable[[RunEvidence], NextVersion | T]) -> T:
        while isinstance(answer := decide(self.evidence), NextVersion):
            self._run_step(answer)
        return answer

    def _run_step(self, step: NextVersion) -> None:
        version = self._last = step.version
        self._tester.begin(step)
        if version not in self._fresh:
            self._fresh.add(version)
            self._runs[version], self._evidence = [], None
        for certainty in (step.certainty, *([Certainty.SURE] if self._plan.builds else [])):
            while not self.evidence.settled(version, certainty, step.bad_neighbor):
                self._runs[version].append(self._tester.run(version))
                self._evidence = None
        self._tester.end(step, self.evidence)

    def _pending(self, evidence: RunEvidence, *steps: NextVersion) -> NextVersion | None:
        """The first of `steps` that is still to be done, though the current version comes before it."""
        todo = [
            step
            for step in steps
            if (step.fresh and step.version not in self._fresh)
            or not evidence.settled(step.version, step.certainty, step.bad_neighbor)
        ]
        return min(todo, key=lambda step: step.version != self._last, default=None)

    def _next(self, evidence: RunEvidence) -> NextVersion | SearchEnd:
        line = self.line
        old, new = ends = line[0], line[-1]
        for end, upcoming in ((new, old), (old, line[len(line) // 2])):
            lost = bool(runs := evidence.runs.get(end)) and not any(run.tested for run in runs or ())
            if step := self._pending(evidence, NextVersion(end, "end", Certainty.END, lost, upcoming=[upcoming])):
                return step
            if evidence.mark(end) is Mark.SKIP and not evidence.stops_early(end):
                return self._pending(evidence, NextVersion(end, "end", Certainty.END, True)) or SearchEnd(
                    untestable_end=end
                )
        # Beside an end that can be tested, one that stops early only shortens the range.
        early = list(filter(evidence.stops_early, ends))
        bad = [n for n, version in enumerate(line) if version in evidence.runs and evidence.hits(version)]
        if len(early) == 2 or (early and not bad):
            probe = None if len(early) == 2 or self.goal.from_ends else self._probe(evidence)
            repeated = (NextVersion(end, "end", Certainty.END, True) for end in early)
            return self._pending(evidence, *repeated) or probe or SearchEnd(untestable_end=early[0])
        if not bad:
            sure = self._pending(evidence, *(NextVersion(end, "confirm", Certainty.SURE, True) for end in ends))
            # With no bug named, any failure between the ends would be taken for it. So they go first.
            return (self.goal.from_ends and sure) or self._probe(evidence) or sure or SearchEnd()
        if evidence.hits(old) and evidence.hits(new):
            again = (NextVersion(end, "confirm", Certainty.END, True) for end in ends)
            return self._pending(evidence, *again) or SearchEnd(at_both_ends=True)
        rate = NextVersion(line[bad[0]], "confirm", Certainty.END)
        if not evidence.knows_rate and (step := self._pending(evidence, rate)):
            return step
        if early and (toward := self._toward_early_end(line if early == [new] else line[::-1], evidence)):
            return toward
        appears = None if evidence.hits(old) else self._narrow(line, True, evidence)
        if isinstance(appears, NextVersion):
            return appears
        goes = None if evidence.hits(new) else self._narrow(line[bad[0] :], False, evidence)
        return goes if isinstance(goes, NextVersion) else SearchEnd(appears, goes)

    def _toward_early_end(self, line: Sequence[str], evidence: RunEvidence) -> NextVersion | SearchEnd | None:
        """`line` runs from the bad end. None once a good version is known, which then serves as the other end."""
        marks = {n: evidence.mark(version) for n, version in enumerate(line) if version in evidence.runs}
        if Mark.GOOD in marks.values():
            return None
        bad = max(n for n, mark in marks.items() if mark is Mark.BAD)
        wall = min(n for n in marks if n > bad and evidence.stops_early(line[n]))
        tried = sorted(n for n in marks if bad <= n <= wall)
        if (places := _middles(list(pairwise(tried)))) and len(tried) - 2 <= self._plan.probes:
            return NextVersion(line[places[0]], "edge")
        confirm = (NextVersion(line[n], "confirm", Certainty.SURE, True) for n in (bad, wall))
        return self._pending(evidence, *confirm) or SearchEnd(edge=(line[bad], line[wall]))

    def _probe(self, evidence: RunEvidence) -> NextVersion | None:
        """The next place to look for a window: a hint, or the middle of the widest gap."""
        line = [version for version in self.line if version not in self._untestable]
        tried = [n for n, version in enumerate(line) if version in evidence.runs]
        spent = len(tried) - 2
        if spent >= self._plan.probes or len(tried) == len(line):
            return None
        # Hints may be wrong, so they get only half of the budget.
        hints = self._plan.hints() if spent < (self._plan.probes + 1) // 2 else ()
        order = [v for v in hints if v not in evidence.runs and v in line][:3]
        order += [line[n] for n in _middles(list(pairwise(tried)))]
        # Nothing goes back to a probe that seems good, so one run won't do where runs are known to differ.
        certainty = Certainty.SURE if evidence.has_flaky_end else Certainty.QUICK
        return NextVersion(order[0], "window", certainty, upcoming=order[1:3])

    def _narrow(self, line: Sequence[str], appears: bool, evidence: RunEvidence) -> NextVersion | Boundary | None:
        before, after = (Mark.GOOD, Mark.BAD) if appears else (Mark.BAD, Mark.GOOD)
        marks = {n: evidence.mark(version) for n, version in enumerate(line) if version in evidence.runs}
        high = next((n for n, mark in marks.items() if mark is after), 0)
        low = max((n for n, mark in marks.items() if mark is before and n < high), default=None)
        if low is None:
            return None
        left = line[low + 1 : high + 1]
        skips = [n for n in marks if low < n < high]
        if order := self._choices(line, [low, *skips, high]):
            return NextVersion(order[0], "narrow", left=left, upcoming=order[1:3])
        bad, good = (line[high], line[low]) if appears else (line[low], line[high])
        confirm = (
            NextVersion(v, "confirm", Certainty.SURE, True, bad, left) for v in (bad, good, *(line[n] for n in skips))
        )
        return self._pending(evidence, *confirm) or Boundary(line[low], tuple(left))

    def _choices(self, line: Sequence[str], tried: list[int]) -> list[str]:
        """What to test between the first and the last of `tried`, best first. The others are skips."""
        low, high = tried[0], tried[-1]
        for suspect in self._plan.suspects:
            if suspect in line[low + 1 : high + 1]:
                at = min(line.index(suspect), high - 1)
                if at not in tried:
                    return [line[at]]
        spent = [n for n in tried if line[n] not in self._untestable]
        if len(spent) == 2:
            open_ = [version for version in line[low + 1 : high] if version not in self._untestable]
            return halving.choices([*open_, line[high]], self._plan.matters)
        # Versions that don't build come in stretches, so the stretch's two borders are sought first.
        gaps = list(pairwise(tried))
        places_ = _middles([gaps[0], gaps[-1]]) or (_middles(gaps) if len(spent) - 2 < self._plan.probes else [])
        return [line[n] for n in places_]


def _middles(gaps: list[tuple[int, int]]) -> list[int]:
    """The middle of each gap that has one, the widest first."""
    return [(a + b) // 2 for a, b in sorted(gaps, key=lambda gap: gap[0] - gap[1]) if b - a > 1]
