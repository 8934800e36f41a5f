"""Runs the file that the repro was reduced from, on both sides of the culprit. The repro may tell another story."""

from dataclasses import replace

from reducer.bisect.question import ReproRunner, sample_of
from reducer.bisect.result import Change
from reducer.bisect.search.algorithm import Search
from reducer.bisect.search.evidence import SURE_HITS, Sample
from reducer.bisect.search.tester import Tester
from reducer.errors import InputError

FLAKY_RUNS = 5 * SURE_HITS


def check(search: Search, tester: Tester, appears: Change | None, goes: Change | None) -> None:
    result, file, change = tester.job.result, tester.job.scope.original, appears or goes
    if file is None or change is None or change.culprit is None or result.holds_for_original is not None:
        return
    (work := tester.work / "original").mkdir(exist_ok=True)
    runner = ReproRunner(replace(tester.question, file=file.absolute(), inputs=None), work)
    bad, good = (change.culprit.id, change.before.id)[:: 1 if appears else -1]
    evidence, seen = search.evidence, dict[str, Sample]()
    try:
        for version in sorted((bad, good), key=lambda version: version != tester.current_version):
            tester.progress(f"Testing {tester.describe(version)} on {file.name}")
            for _ in range(FLAKY_RUNS if evidence.all_misses else 1):
                if (oracle := tester.oracle(version)) is None:
                    return
                seen[version] = sample_of(tester.checked(runner.run(oracle)))
                if evidence.is_hit(seen[version]):
                    break
    except InputError as error:
        result.notes.append(f"The original, {file.name}, could not be run: {error}")
        return
    at_bad, at_good = (f"at {tester.short(version)}" for version in (bad, good))
    holds: bool | None
    if evidence.is_hit(seen[good]):
        holds, text = False, f"shows the bug {at_good} too, so it has a cause that the repro lacks"
    elif not evidence.is_hit(seen[bad]):
        holds, text = (
            False if seen[bad].tested else None,
            f"does not show the bug {at_bad}: {seen[bad].text or 'it passes'}",
        )
    elif not seen[good].tested or seen[good].signature not in ("", evidence.typical(good).signature):
        holds, text = None, f"shows the bug {at_bad}, but fails in another way {at_good}: {seen[good].text}"
    else:
        holds, text = True, f"agrees: it shows the bug {at_bad}, and not {at_good}"
    result.holds_for_original = holds
    result.notes.append(f"The original, {file.name}, {text.rstrip('.')}.")
