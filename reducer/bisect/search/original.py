"""Checks the result of a bisection on the *original*, the file that the repro was reduced from.

A repro is much smaller than its original, and may have started to fail at another version. So the original is run on
the culprit and on the version before it.
"""

from dataclasses import replace
from pathlib import Path

from oracles.deadline import OutOfTime
from oracles.standalone import wording
from reducer import files
from reducer.bisect.question import BisectQuestion
from reducer.bisect.runner import ReproRunner, sample_of
from reducer.bisect.search import drift
from reducer.bisect.search.algorithm import Bisector
from reducer.bisect.search.evidence import SURE_HITS, RunEvidence, VersionRun
from reducer.bisect.search.tester import Tester
from reducer.errors import InputError
from reducer.formats import subject
from reducer.stored.bisection import Transition
from reducer.wording import escaped

FLAKY_RUNS = 5 * SURE_HITS


def check(search: Bisector, tester: Tester, appears: Transition | None, goes: Transition | None) -> None:
    """Add a note to the result. `appears` and `goes` are where the bug came and went, as far as they were found."""
    result = tester.job.result
    change = appears or goes
    file = tester.job.scope.original or tester.question.original
    if file is None or result.holds_for_original is not None:
        return
    if change is None or change.culprit is None:
        return
    if not (tester.job.scope.original or tester.question.is_original_trusted):
        result.notes.append(
            f"The report names {escaped(file.name)} as the original. It was not run, since you did not reduce "
            "that file here. To run it, name it with --original."
        )
        return
    work = tester.work / "original"
    work.mkdir(exist_ok=True)
    runner = ReproRunner(replace(tester.question, file=file.absolute(), inputs=None), work)
    bad = change.culprit.id if appears else change.before.id
    good = change.before.id if appears else change.culprit.id
    evidence = search.evidence
    seen: dict[str, VersionRun] = {}
    has_generated_data = False
    try:
        # Start with the version that is ready to run, which saves a build.
        for version in sorted((bad, good), key=lambda version: version != tester.current_version):
            tester.progress(f"Testing {tester.describe(version)} on {file.name}")
            for _ in range(FLAKY_RUNS if evidence.all_misses else 1):
                oracle = tester.oracle(version)
                if oracle is None:
                    return
                has_generated_data = oracle.kind.compares and not files.inputs_of(file).exists()
                seen[version] = sample_of(tester.checked(runner.run(oracle)))
                hit = evidence.typical(bad)
                if _differs_only_in_names(seen[version], hit, file, tester.question):
                    seen[version] = hit
                if evidence.is_hit(seen[version]):
                    break
    except OutOfTime:
        result.notes.append(f"The original, {file.name}, was not checked.")
        raise
    except InputError as error:
        result.notes.append(f"The original, {file.name}, could not be run: {error}")
        return
    holds, text = _conclusion(evidence, tester, seen, bad=bad, good=good)
    if holds is False and has_generated_data and not evidence.is_hit(seen[good]):
        # The original may need the user's own data to show the bug, so passing on ours proves nothing.
        holds = None
        text = (
            f"does not show the bug at {tester.short(bad)}, on generated data "
            f"(yours can go in {files.inputs_of(file).name}): it passes"
        )
    result.holds_for_original = holds
    result.notes.append(f"The original, {file.name}, {text.rstrip('.')}.")


def _conclusion(
    evidence: RunEvidence, tester: Tester, seen: dict[str, VersionRun], *, bad: str, good: str
) -> tuple[bool | None, str]:
    """Whether the original agrees with the repro (None if that can't be told), and the same in words."""
    at_bad = f"at {tester.short(bad)}"
    at_good = f"at {tester.short(good)}"
    if evidence.is_hit(seen[good]):
        return False, f"shows the bug {at_good} too, so it has a cause that the repro lacks"
    if not evidence.is_hit(seen[bad]):
        if seen[bad].signature or not seen[bad].tested:
            return None, f"can't be judged {at_bad}, where it fails in another way: {seen[bad].text}"
        return False, f"does not show the bug {at_bad}: it passes"
    if not seen[good].tested or seen[good].signature not in ("", evidence.typical(good).signature):
        return None, f"shows the bug {at_bad}, but fails in another way {at_good}: {seen[good].text}"
    return True, f"agrees: it shows the bug {at_bad}, and not {at_good}"


def _differs_only_in_names(seen: VersionRun, hit: VersionRun, original: Path, question: BisectQuestion) -> bool:
    """A reduction renames values and functions, and a message may quote them."""
    if not seen.signature or seen.signature == hit.signature:
        return False
    said = [drift.without_cpp_places(each.text) for each in (seen, hit)]
    pairs = zip(said, (original, question.file), strict=True)
    names = {name for text, file in pairs for name in wording.names_in(text, subject.names_of(file, question.runs()))}
    return wording.key(said[0], names) == wording.key(said[1], names)
