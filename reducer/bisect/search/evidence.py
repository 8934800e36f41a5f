"""What the runs so far say of each version, and how many more it takes to be sure."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cache, partial

from oracles.outcome import Verdict
from reducer.bisect.search.stages import RunStage
from reducer.errors import NotReproduced
from reducer.runs import flaky

END_RUNS, MIXED_END_RUNS = 5, 16
SURE_HITS, FLAKY_HITS = 3, 10
UNINFORMATIVE_RUNS = 20  # runs in a row that say nothing, before a version that might speak is given up
MOST_RUNS = 400
clean_runs_needed = cache(partial(flaky.clean_runs_needed, most=MOST_RUNS + 1))
# Of calling one bad version good. A search does so about ten times, and must err less than once in 1,000.
SURE_RISK = 1e-4
# A bug may be rarer where it begins than where it was seen, so the good version beside the culprit gets at least these.
STEADY_RUNS, FLAKY_RUNS = 11, 44
QUICK_RISK = 0.2  # enough for a step, since a wrong turn shows when the answer is confirmed
PASSED = ""
# Raise it when the same output comes to give another signature or stage. Stored failures are then run again.
COMPARISON = 2


@dataclass(frozen=True)
class VersionRun:
    """One run of one version."""

    verdict: Verdict
    signature: str = PASSED  # of the failure: its kind, op and normalised message
    text: str = ""  # the failure as it was printed, or why there was no test
    names: tuple[str, ...] = ()  # the ops and functions that the failure blames
    stage: RunStage = RunStage.COMPILE  # where it ended
    needs_older_form: bool = False  # the version could not read the file, so this is a run on its older form
    older_form_shows_bug: bool = False
    comparison: int = COMPARISON  # the rules that gave its signature and stage

    @property
    def tested(self) -> bool:
        return self.verdict is not Verdict.COULD_NOT_TEST


@dataclass(frozen=True)
class Goal:
    """Which of the runs that match the user's BUG are hits. By default, all of them."""

    signature: str | None = None
    from_ends: bool = False  # nothing names the bug, so it is the failure that tells the ends apart
    stage: RunStage = RunStage.COMPILE  # how far a run must get to speak for a version, until the bug has been seen

    def is_met_by(self, run: VersionRun) -> bool:
        matches = run.verdict is Verdict.SAME_BUG and not self.from_ends
        return matches and self.signature in (None, run.signature)

    def can_judge(self, run: VersionRun) -> bool:
        """Signatures and stages from other rules can't be compared with ours. A match of the user's BUG still holds."""
        is_named_bug = self.signature is None and self.is_met_by(run)
        return run.comparison == COMPARISON or run.signature == PASSED or is_named_bug


class Mark(Enum):
    """What a version's runs make it."""

    BAD = "bad"
    GOOD = "good"
    SKIP = "skip"


class Certainty(Enum):
    """How many runs a version gets: to steer by, to learn an end's ways, or to rest the answer on."""

    QUICK = "quick"
    END = "end"
    SURE = "sure"


class RunEvidence:
    """A view of all runs. It is made anew after each run, so no earlier opinion outlives its evidence."""

    def __init__(self, runs: Mapping[str, Sequence[VersionRun]], ends: tuple[str, str], goal: Goal) -> None:
        self._ends, self._from_ends = ends, goal.from_ends
        self.goal = _goal_from_ends(runs, ends) if goal.from_ends else goal
        hits = {version: list(filter(self.goal.is_met_by, each)) for version, each in runs.items()}
        self._hits = {version: len(each) for version, each in hits.items()}
        all_hits = [run for each in hits.values() for run in each]
        seen_at = min((run.stage for run in all_hits), default=goal.stage)
        self._stage = goal.stage if goal.stage is RunStage.RESULTS else seen_at
        self._trusts_older_form = not all_hits or any(run.older_form_shows_bug for run in all_hits)
        self.runs = runs = {
            version: [self._discounted(run) if self._is_early(run) else run for run in each]
            for version, each in runs.items()
        }
        at_bad = [run for version in runs if self.hits(version) for run in runs[version] if run.tested]
        self.all_hits = len(all_hits)
        self.all_misses = len(at_bad) - self.all_hits
        noise = {run.signature for run in at_bad} - {PASSED}
        good_ends = [self._outcomes(end) for end in ends if not self.hits(end)]
        self._good = {PASSED}.union(noise, *good_ends)
        # A failure that strikes bad versions too may hide the bug, unless a good end has no other.
        self._informative = {PASSED}.union(*(outcomes - noise or outcomes for outcomes in good_ends))

    def is_hit(self, run: VersionRun) -> bool:
        return self.goal.is_met_by(run)

    def hits(self, version: str) -> int:
        return self._hits.get(version, 0)

    def stops_early(self, version: str) -> bool:
        """Whether a version can't be tested because it never gets as far as the bug."""
        return self.mark(version) is Mark.SKIP and any(map(self._is_early, self.runs[version]))

    def mark(self, version: str) -> Mark | None:
        if not (runs := self.runs.get(version)):
            return None
        if self.hits(version):
            return Mark.BAD
        return Mark.GOOD if any(map(self._informs, runs)) and not self._is_untestable(runs) else Mark.SKIP

    def typical(self, version: str) -> VersionRun:
        """The run that best stands for a version."""
        runs = self.runs[version]
        counts = Counter(run.signature for run in runs)
        return max(runs, key=lambda r: (self.is_hit(r), self._informs(r), r.tested, counts[r.signature]))

    @property
    def knows_rate(self) -> bool:
        return self.all_hits >= (FLAKY_HITS if self.all_misses else END_RUNS)

    def rate_not_ruled_out(self, good: str) -> float | None:
        """Where runs differ, the highest rate at which the bug could hide from a version's runs 1 time in 100."""
        if not (self.all_misses or self.has_flaky_end):
            return None
        return float(1 - 0.01 ** (1 / max(1, sum(run.tested for run in self.runs[good]))))

    @property
    def has_flaky_end(self) -> bool:
        return any(len(self._outcomes(end)) > 1 for end in self._ends)

    def settled(self, version: str, certainty: Certainty, bad_neighbor: str | None = None) -> bool:
        """Whether a version has had enough runs. `bad_neighbor` is the bad version next to it, if there is one."""
        if not (runs := self.runs.get(version)):
            return False
        if self._is_untestable(runs):
            return True
        if certainty is Certainty.END:
            mixed = self.has_flaky_end if self._from_ends else len(self._outcomes(version)) > 1
            # Ends that fail alike may both have met noise. More runs of the one that is built would show that.
            mixed |= self._from_ends and version == self._ends[0] and all(map(self.hits, self._ends))
            if sum(run.tested for run in runs) < (MIXED_END_RUNS if mixed else END_RUNS):
                return False
        if hits := self.hits(version):
            if certainty is Certainty.QUICK or hits >= (FLAKY_HITS if self._misses(version) else SURE_HITS):
                return True
        elif certainty is Certainty.END:
            return True
        elif any(map(self._informs, runs)):
            clean = sum(run.tested and run.signature in self._good for run in runs)
            if clean >= self._needed(SURE_RISK if certainty is Certainty.SURE else QUICK_RISK, bad_neighbor):
                return True
        if len(runs) >= MOST_RUNS:
            raise NotReproduced(
                f"The bug shows in only {self.all_hits} of {self.all_hits + self.all_misses} runs, too "
                "seldom to bisect. Make it likelier, say with a --test script that runs the tool many times."
            )
        return False

    def _is_early(self, run: VersionRun) -> bool:
        if run.signature and run.stage < self._stage:
            return True
        return (
            not self._trusts_older_form if run.needs_older_form else run.stage is RunStage.START and not run.signature
        )

    def _discounted(self, run: VersionRun) -> VersionRun:
        """A run that ended before the bug could show is no test."""
        if not run.tested or self.is_hit(run):
            return run
        why = {RunStage.START: "it fails on an empty program too", RunStage.READ: "it can't read the file"}
        text = f"{why.get(run.stage, 'it fails before the bug could show')}: {run.text}"
        if run.needs_older_form and not self._trusts_older_form:
            text = "it can't read the file, and the file's older form does not show the bug"
        return replace(run, verdict=Verdict.COULD_NOT_TEST, text=text)

    def _needed(self, risk: float, bad_neighbor: str | None) -> int:
        if not self.all_hits:
            return clean_runs_needed(END_RUNS, 0, risk)
        pooled = clean_runs_needed(self.all_hits, self.all_misses, risk)
        if risk == QUICK_RISK:
            return pooled
        least = FLAKY_RUNS if self.all_misses and bad_neighbor else STEADY_RUNS
        if bad_neighbor and self.hits(bad_neighbor) >= FLAKY_HITS:
            least = max(least, clean_runs_needed(self.hits(bad_neighbor), self._misses(bad_neighbor), risk))
        return max(pooled, least)

    def _is_untestable(self, runs: Sequence[VersionRun]) -> bool:
        if not any(run.tested for run in runs):
            return True
        if any(map(self.is_hit, runs)):
            return len(runs) > SURE_HITS and not any(run.tested for run in runs[-SURE_HITS:])
        may_inform = self.all_misses or any(run.tested and run.signature in self._good for run in runs)
        limit = UNINFORMATIVE_RUNS if may_inform and runs[-1].tested else SURE_HITS
        return len(runs) >= limit and not any(map(self._informs, runs[-limit:]))

    def _informs(self, run: VersionRun) -> bool:
        return run.tested and run.signature in self._informative

    def _misses(self, version: str) -> int:
        return sum(run.tested for run in self.runs[version]) - self.hits(version)

    def _outcomes(self, version: str) -> set[str]:
        return {run.signature for run in self.runs.get(version, ()) if run.tested}


def _goal_from_ends(runs: Mapping[str, Sequence[VersionRun]], ends: tuple[str, str]) -> Goal:
    def failures(version: str) -> list[str]:
        counts = Counter(run.signature for run in runs.get(version, ()) if run.verdict is Verdict.SAME_BUG)
        return [signature for signature, _ in counts.most_common()]

    old, new = map(failures, ends)
    at_one_end = [each for each in new + old if (each in new) != (each in old)]
    found = at_one_end or new or [each for version in runs for each in failures(version)]
    return Goal(found[0]) if found else Goal(from_ends=True)
