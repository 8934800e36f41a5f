"""Laws of the search, on simulated histories."""

import itertools
import json
import math
import random
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from oracles.outcome import Verdict
from reducer.bisect.commits.descent import into_merges
from reducer.bisect.history.repository import History
from reducer.bisect.search.algorithm import Bisector, Boundary, SearchEnd, StepBudget
from reducer.bisect.search.evidence import Goal, VersionRun, clean_runs_needed
from reducer.bisect.search.stages import RunStage
from reducer.bisect.search.verdicts import Verdicts
from reducer.errors import NotReproduced

BUG = VersionRun(Verdict.SAME_BUG, "bug", "bug")
PASS = VersionRun(Verdict.NO_BUG)
BROKEN = VersionRun(Verdict.COULD_NOT_TEST, text="does not build")
laws = settings(derandomize=True, deadline=None, max_examples=200, database=None, phases=[Phase.generate])


def other(name: str, verdict: Verdict = Verdict.OTHER_FAILURE) -> VersionRun:
    return VersionRun(verdict, name, name)


@dataclass
class Simulated:
    behave: Callable[[int], VersionRun]
    earlier: dict[str, list[VersionRun]] = field(default_factory=dict)
    runs: list[int] = field(default_factory=list)
    number: Callable[[str], int] = int

    @property
    def builds(self) -> list[int]:
        return [version for n, version in enumerate(self.runs) if not n or self.runs[n - 1] != version]

    def run(self, version: str) -> VersionRun:
        self.runs.append(self.number(version))
        return self.behave(self.number(version))

    def stored(self, version: str) -> Sequence[VersionRun]:
        return self.earlier.get(version, ())

    def begin(self, step):
        pass

    def end(self, step, evidence):
        pass


def find(n: int, bench: Simulated, goal: Goal = Goal(), probes: int = 99, **plan) -> SearchEnd:  # noqa: B008
    return Bisector([str(i) for i in range(n + 1)], bench, goal, StepBudget(probes, **plan)).find()


def at(position: int) -> Boundary:
    return Boundary(str(position - 1), (str(position),))


@laws
@given(st.integers(1, 3000), st.data(), st.booleans(), st.sampled_from([PASS, other("unsupported")]))
def test_a_clean_range_takes_few_builds(n, data, regression, good):
    culprit = data.draw(st.integers(1, n))
    bench = Simulated(lambda v: BUG if (v >= culprit) == regression else good)
    found = find(n, bench, builds=True)
    assert found == (SearchEnd(appears=at(culprit)) if regression else SearchEnd(goes=at(culprit)))
    assert len(bench.builds) <= math.log2(n) + 3
    assert min(bench.runs.count(culprit), bench.runs.count(culprit - 1)) >= 3


@laws
@given(st.integers(2, 40), st.data(), st.sampled_from([1, 0.7, 0.3]), st.sampled_from([0, 0.4]), st.booleans())
@pytest.mark.slow
def test_no_history_gives_a_wrong_culprit(n, data, rate, noise, builds):
    """The bug lives in [start, stop): a regression, a fix or a window, among skips and flaky runs."""
    start = data.draw(st.integers(0, n))
    stop = data.draw(st.integers(start + 1, n + 1))
    skips = data.draw(st.dictionaries(st.integers(1, n - 1), st.sampled_from([BROKEN, other("foreign")])))
    good = data.draw(st.sampled_from([PASS, other("unsupported")]))
    chance = random.Random(data.draw(st.integers()))

    def behave(version: int) -> VersionRun:
        if version in skips:
            return skips[version]
        if chance.random() < noise:
            return other("noise")
        return BUG if start <= version < stop and chance.random() < rate else good

    found = find(n, Simulated(behave), builds=builds)
    for boundary, truth in ((found.appears, start), (found.goes, stop)):
        assert boundary is None or str(truth) in boundary.candidates
    assert not found.at_both_ends or (start, stop) == (0, n + 1)
    if rate == 1 and start > 0 and not {start - 1, start} & set(skips):
        assert found.appears == at(start)
    if rate == 1 and stop <= n and not {stop - 1, stop} & set(skips):
        assert found.goes == at(stop)


@laws
@given(st.integers(2, 60), st.data(), st.booleans())
@pytest.mark.slow
def test_stored_verdicts_that_no_longer_hold_do_not_mislead(n, data, builds):
    culprit, stale = data.draw(st.integers(1, n)), st.sampled_from([[BUG] * 5, [PASS] * 11, [BROKEN], [PASS]])
    earlier = data.draw(st.dictionaries(st.integers(0, n).map(str), stale))
    found = find(n, Simulated(lambda v: BUG if v >= culprit else PASS, earlier), builds=builds)
    assert found == SearchEnd(appears=at(culprit))


def graph(folder: str, parents: list[list[int]]) -> list[str]:
    """A real repository in which commit n has the parents `parents[n]`."""
    script = ""
    for n, (first, *others) in enumerate([[None], *parents[1:]]):
        script += f"commit refs/heads/b{n}\nmark :{n + 1}\ncommitter T <t@example.invalid> {n} +0000\ndata 0\n"
        script += "".join(
            f"{word} :{p + 1}\n" for word, p in [("from", first), *(("merge", o) for o in others)] if p is not None
        )
    subprocess.run(["git", "init", "-q", "--bare", "--template=", folder], check=True)
    subprocess.run(
        ["git", "-C", folder, "fast-import", "--quiet", "--export-marks=marks"], input=script.encode(), check=True
    )
    return Path(folder, "marks").read_text().split()[1::2]


@settings(laws, max_examples=40)
@given(st.integers(0, 2**32), st.booleans(), st.sampled_from([1, 0.5]), st.sampled_from([0, 0.2]))
@pytest.mark.slow
def test_no_graph_of_merges_gives_a_wrong_culprit(seed, appears, rate, broken):
    """The change is in every descendant of the culprit, which may lie anywhere, or be a merge itself."""
    chance, parents, ancestors = random.Random(seed), [[]], [{0}]
    for n in range(1, 25):
        parents.append(chance.sample(range(max(0, n - 6), n), min(n, chance.choice([1, 1, 2, 2, 3]))))
        ancestors.append({n}.union(*(ancestors[parent] for parent in parents[n])))
    old = chance.choice(sorted(ancestors[-1])[:3])
    culprit = chance.choice(sorted(ancestors[-1] - ancestors[old]))
    skips = {n for n in range(24) if n != old and chance.random() < broken}

    def behave(n: int) -> VersionRun:
        return (
            BROKEN if n in skips else BUG if (culprit in ancestors[n]) == appears and chance.random() < rate else PASS
        )

    with tempfile.TemporaryDirectory() as folder:
        hashes, history = graph(folder, parents), History(Path(folder))
        bench = Simulated(behave, number=hashes.index)
        search = Bisector(history.line(hashes[old], hashes[-1]), bench, Goal(), StepBudget(99, builds=True))
        found = search.find()
        boundary = into_merges(search, history, found.appears if appears else found.goes, appears)
    named = [hashes.index(each) for each in boundary.candidates]
    if boundary.culprit or not skips:
        assert named == [culprit]
    else:
        assert any(n == culprit or (len(parents[n]) > 1 and culprit in ancestors[n]) for n in named)


@pytest.mark.slow
def test_a_flaky_bug_is_misplaced_less_than_once_in_a_thousand():
    chance, wrong, rate = random.Random(0), 0, 0.6
    for trial in range(1001):
        culprit = 1 + trial % 8
        bench = Simulated(lambda v: BUG if v >= culprit and chance.random() < rate else PASS)  # noqa: B023
        wrong += find(8, bench).appears not in (None, at(culprit))
    assert wrong <= 1


def test_the_runs_needed_grow_as_the_bug_gets_rarer():
    assert clean_runs_needed(5, 0, 1e-4) == 11
    assert clean_runs_needed(10, 90, 1e-4) > math.log(1e-4) / math.log(0.9)


def test_skips_that_hide_the_culprit_give_candidates():
    bench = Simulated(lambda v: BROKEN if v in (4, 5) else BUG if v >= 5 else PASS)
    assert find(10, bench).appears == Boundary("3", ("4", "5", "6"))


def test_a_long_broken_stretch_is_not_built_commit_by_commit():
    bench = Simulated(lambda v: BROKEN if 100 < v < 900 else BUG if v >= 500 else PASS)
    boundary = find(1000, bench, probes=16, builds=True).appears
    assert (boundary.before, boundary.after, boundary.culprit) == ("100", "900", None)
    assert len(bench.builds) < 30


def test_a_failure_seen_on_both_sides_is_no_evidence():
    """Version 4 always dies of the failure that strikes everywhere, so it may or may not have the bug."""
    turn = iter(range(10**6))
    bench = Simulated(lambda v: other("noise") if v == 4 or next(turn) % 2 else BUG if v >= 4 else other("old"))
    assert find(8, bench).appears == Boundary("3", ("4", "5"))


def test_with_no_bug_named_it_is_the_failure_that_tells_the_ends_apart():
    chance = random.Random(1)

    def behave(version: int) -> VersionRun:
        return other("noise" if chance.random() < 0.6 else "new" if version >= 3 else "old", Verdict.SAME_BUG)

    for _ in range(30):
        assert find(9, Simulated(behave), Goal(from_ends=True), builds=True) == SearchEnd(appears=at(3))


def test_with_no_bug_named_a_shy_end_is_not_passed_over_for_a_stray_failure():
    turn = iter(range(10**6))

    def behave(version: int) -> VersionRun:
        if version == 4:
            return other("stray", Verdict.SAME_BUG)
        return BUG if version >= 7 and (n := next(turn)) > 5 and n % 2 else PASS

    assert find(8, Simulated(behave), Goal(from_ends=True)) == SearchEnd(appears=at(7))


def test_a_window_is_sought_at_the_hints_first_and_within_the_budget():
    def window() -> Simulated:
        return Simulated(lambda v: BUG if v == 77 else PASS)

    hinted, blind = window(), window()
    assert find(200, hinted, probes=4, hints=lambda: ["5", "77"]) == SearchEnd(at(77), at(78))
    assert hinted.builds[2:4] == [5, 77]
    assert find(200, blind, probes=3, builds=True) == SearchEnd()
    assert blind.builds == [200, 0, 100, 50, 150]


def test_a_right_suspect_takes_two_builds():
    bench = Simulated(lambda v: BUG if v >= 77 else PASS)
    assert find(500, bench, builds=True, suspects=["77"]).appears == at(77)
    assert bench.builds == [500, 0, 77, 76]


@pytest.mark.parametrize("builds", [True, False])
def test_a_fix_is_found_though_the_old_end_does_not_start(builds):
    early = VersionRun(Verdict.COULD_NOT_TEST, text="no such pass", stage=RunStage.START)
    assert find(9, Simulated(lambda v: early if v < 2 else BUG if v < 4 else PASS), builds=builds) == SearchEnd(
        goes=at(4)
    )
    assert find(9, Simulated(lambda v: early if v < 2 else PASS), builds=builds) == SearchEnd(untestable_end="0")


def test_ends_that_decide_nothing():
    assert find(5, Simulated(lambda v: BUG)) == SearchEnd(at_both_ends=True)
    assert find(5, Simulated(lambda v: BUG if v else BROKEN)) == SearchEnd(untestable_end="0")


def test_a_bug_too_rare_to_bisect_is_said_to_be():
    turn = iter(range(10**6))
    with pytest.raises(NotReproduced, match="too seldom"):
        find(5, Simulated(lambda v: BUG if next(turn) % 300 == 0 else PASS))


def test_a_bug_that_is_rarer_where_it_begins_is_followed_there():
    turns = {version: itertools.count(1) for version in range(9)}
    bench = Simulated(
        lambda v: BUG if v >= 3 and (next(turns[v]) % 15 == 0 if v < 6 else next(turns[v]) != 2) else PASS
    )
    assert find(8, bench).appears == at(3)


@pytest.mark.parametrize("goal", [Goal(), Goal("now"), Goal(from_ends=True)])
def test_failures_that_were_stored_under_an_older_comparison_are_run_again(tmp_path, goal):
    """That comparison blanked the word which tells the bug from the failure before it."""
    runs = {
        str(v): [{"verdict": "same bug" if goal != Goal() or v >= 3 else "other failure", "signature": "_"}] * 16
        for v in range(9)
    }
    (tmp_path / "verdicts.json").write_text(json.dumps({"format": 1, "runs": runs}))
    earlier = Verdicts(tmp_path).earlier
    assert len(earlier) == 9
    before = other("before", Verdict.OTHER_FAILURE if goal == Goal() else Verdict.SAME_BUG)
    bench = Simulated(lambda v: other("now", Verdict.SAME_BUG) if v >= 3 else before, earlier)
    assert find(8, bench, goal) == SearchEnd(appears=at(3))
