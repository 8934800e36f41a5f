"""Runs the file that the repro was reduced from, on both sides of the culprit. The repro may tell another story."""

from dataclasses import replace
from pathlib import Path

from oracles.deadline import OutOfTime
from oracles.standalone import wording
from reducer import files
from reducer.bisect.question import ReproRunner, sample_of
from reducer.bisect.search import drift
from reducer.bisect.search.algorithm import Bisector
from reducer.bisect.search.evidence import SURE_HITS, VersionRun
from reducer.bisect.search.tester import Tester
from reducer.errors import InputError
from reducer.formats import subject
from reducer.stored.bisection import Transition
from reducer.wording import escaped

FLAKY_RUNS = 5 * SURE_HITS


def check(search: Bisector, tester: Tester, appears: Transition | None, goes: Transition | None) -> None:
    result, change = tester.job.result, appears or goes
    file = tester.job.scope.original or tester.question.original
    if file is None or change is None or change.culprit is None or result.holds_for_original is not None:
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
    bad, good = (change.culprit.id, change.before.id)[:: 1 if appears else -1]
    evidence, seen, has_generated_data = search.evidence, dict[str, VersionRun](), False
    try:
        for version in sorted((bad, good), key=lambda version: version != tester.current_version):
            tester.progress(f"Testing {tester.describe(version)} on {file.name}")
            for _ in range(FLAKY_RUNS if evidence.all_misses else 1):
                if (oracle := tester.oracle(version)) is None:
                    return
                has_generated_data = oracle.kind.compares and not files.inputs_of(file).exists()
                seen[version] = sample_of(tester.checked(runner.run(oracle)))
                if _differs_only_in_names(seen[version], hit := evidence.typical(bad), file, tester.question.file):
                    seen[version] = hit
                if evidence.is_hit(seen[version]):
                    break
    except OutOfTime:
        result.notes.append(f"The original, {file.name}, was not checked.")
        raise
    except InputError as error:
        result.notes.append(f"The original, {file.name}, could not be run: {error}")
        return
    at_bad, at_good = (f"at {tester.short(version)}" for version in (bad, good))
    holds: bool | None
    if evidence.is_hit(seen[good]):
        holds, text = False, f"shows the bug {at_good} too, so it has a cause that the repro lacks"
    elif not evidence.is_hit(seen[bad]) and (seen[bad].signature or not seen[bad].tested):
        holds, text = None, f"can't be judged {at_bad}, where it fails in another way: {seen[bad].text}"
    elif not evidence.is_hit(seen[bad]):
        holds = None if has_generated_data else False
        data = f", on generated data (yours can go in {files.inputs_of(file).name})" if has_generated_data else ""
        text = f"does not show the bug {at_bad}{data}: it passes"
    elif not seen[good].tested or seen[good].signature not in ("", evidence.typical(good).signature):
        holds, text = None, f"shows the bug {at_bad}, but fails in another way {at_good}: {seen[good].text}"
    else:
        holds, text = True, f"agrees: it shows the bug {at_bad}, and not {at_good}"
    result.holds_for_original = holds
    result.notes.append(f"The original, {file.name}, {text.rstrip('.')}.")


def _differs_only_in_names(seen: VersionRun, hit: VersionRun, original: Path, repro: Path) -> bool:
    """A reduction renames values and functions, and a message may quote them."""
    if not seen.signature or seen.signature == hit.signature:
        return False
    said = [drift.without_cpp_places(each.text) for each in (seen, hit)]
    pairs = zip(said, (original, repro), strict=True)
    names = {name for text, file in pairs for name in wording.names_in(text, subject.names_of(file))}
    return wording.key(said[0], names) == wording.key(said[1], names)
