"""Ranks the commits of a range by how much they have to do with a repro. It runs nothing."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from reducer.bisect.history import patches, reverts
from reducer.bisect.history.clues import Clue
from reducer.bisect.history.patches import Patch
from reducer.bisect.history.repository import Commit, History

# Where a commit names a clue, and how much that says.
_PLACES = {"subject": 3.0, "message": 1.5, "diff": 1.0, "tests": 0.3}
_IN_PATCH = ("diff", "tests")
Mentions = dict[Clue, tuple[str, str]]  # the place, and the spelling
_NOT_CODE = re.compile(r"(?i)(?:^|/)(?:\w*tests?\w*|docs?|samples|benchmarks?)/|_test\.|\.(?:md|rst|json|ya?ml|mlir)$")
_WORD = re.compile(r"\w+(?:[.-]\w+)*")
MOST_PATCHES = 2000
_USUAL_LINES = 150
_REVERTED = 2.0  # of the score: a bug that shows at neither end was most often reverted


@dataclass(frozen=True)
class Ranked:
    """A commit that has to do with the repro, and how much."""

    commit: str
    score: float
    reasons: tuple[str, ...]
    reverted_by: str | None = None  # within the range


def rank(history: History, line: Sequence[str], clues: Sequence[Clue], sought: str) -> list[Ranked]:
    """The likeliest first. `sought` is "regression", "fix" or "window". Commits with no clue are left out."""
    selection = ("--first-parent", f"{line[0]}..{line[-1]}", "--")
    members = set(line[1:])
    commits = {commit.hash: commit for commit in reversed(history.commits(*selection)) if commit.hash in members}
    found: dict[str, Mentions] = {}
    sizes: dict[str, int] = {}
    undoes: dict[int, str] = {}
    reverted = _reverted_in_words(list(commits.values()))
    chosen = _worth_reading(history, line, commits, clues)
    # A revert may say what the commit itself does not.
    read = [name for name in commits if name in chosen or reverted.get(name) in chosen]
    for patch in patches.read(history, "--no-walk=unsorted", *read, "--"):
        if patch.commit in commits and patch.changes:
            found[patch.commit] = _mentions(commits[patch.commit], patch, clues)
            sizes[patch.commit] = sum(not _NOT_CODE.search(file) for file, _, _ in patch.changes)
            if undone := undoes.get(hash(frozenset(patch.changes))):
                reverted.setdefault(undone, patch.commit)
            undoes[hash(frozenset(patch.inverse))] = patch.commit
    # A clue that few commits name says more.
    counts = Counter(clue for mentions in found.values() for clue in mentions)
    worth = {clue: clue.weight * math.log(1 + len(commits) / count) for clue, count in counts.items()}
    suspects = []
    for commit, mentions in found.items():
        # A large change names much by chance.
        dilution = math.sqrt(max(1, sizes[commit] / _USUAL_LINES))
        points = {
            _reason(clue, place, word): worth[clue] * _PLACES[place] / (dilution if place in _IN_PATCH else 1)
            for clue, (place, word) in mentions.items()
        }
        revert = reverted.get(commit)
        for clue, (place, _) in found.get(revert or "", {}).items():
            if clue.phrase and place not in _IN_PATCH and sought != "fix":
                points[f"its revert quotes {clue.label}"] = worth[clue] * _PLACES[place]
        reasons = sorted(points, key=lambda reason: -points[reason])
        score = sum(points[reason] / n for n, reason in enumerate(reasons, 1))
        if revert and sought == "window":
            score, reasons = score * _REVERTED + 1, [*reasons[:2], "it was reverted within the range"]
        elif commit in reverted.values() and sought != "fix":
            score /= 2
        if score:
            suspects.append(Ranked(commit, score, tuple(reasons[:3]), revert))
    return sorted(suspects, key=lambda suspect: -suspect.score)


def _reverted_in_words(commits: Sequence[Commit]) -> dict[str, str]:
    found: dict[str, str] = {}
    earlier: dict[str, Commit] = {}  # by the start of its hash, and by its pull request
    for later in commits:
        for name in reverts.claims(later):
            if (commit := earlier.get(name if name.startswith("#") else name[:7])) and reverts.says_reverts(
                later, commit
            ):
                found.setdefault(commit.hash, later.hash)
        earlier |= {later.hash[:7]: later, reverts.pull_request(later): later}
    return found


def _worth_reading(
    history: History, line: Sequence[str], commits: dict[str, Commit], clues: Sequence[Clue]
) -> set[str]:
    """In a range as long as one between LLVM's releases, those whose messages and file names say the most."""
    if len(commits) <= MOST_PATCHES:
        return set(commits)
    files = history.changed_files(line[0], line[-1])
    stems = {re.split(r"\W", word)[0].lower() for clue in clues if clue.weight > 1 for word in clue.words}
    found: dict[str, dict[object, float]] = {}
    for name, commit in commits.items():
        paths = Patch(name, {(file, True, "") for file in files.get(name, ())})
        found[name] = {
            clue: clue.weight * _PLACES[place] for clue, (place, _) in _mentions(commit, paths, clues).items()
        }
        # A dialect's name is also that of its folder.
        found[name] |= dict.fromkeys(stems & set(re.split(r"\W", " ".join(paths.files).lower())), 1.0)
    counts = Counter(clue for each in found.values() for clue in each)
    score = {
        name: sum(points * math.log(1 + len(commits) / counts[clue]) for clue, points in each.items())
        for name, each in found.items()
    }
    return set(sorted(commits, key=lambda name: -score[name])[:MOST_PATCHES])


def _mentions(commit: Commit, patch: Patch, clues: Sequence[Clue]) -> Mentions:
    """The weightiest place where a commit names each clue."""
    lines: dict[bool, list[str]] = {False: list(patch.scopes), True: []}
    aside = {file: bool(_NOT_CODE.search(file)) for file in patch.files}
    for file, _, text in patch.changes:
        lines[aside[file]].append(text)
    for file in aside:
        lines[aside[file]].append(file)
    texts = (commit.subject, commit.body, "\n".join(lines[False]), "\n".join(lines[True]))
    mentions: Mentions = {}
    for place, text in zip(_PLACES, texts, strict=True):
        words = set(_WORD.findall(text))
        words |= {part for word in words if "." in word for part in word.split(".")}
        # People write "fix clip" for Clip. In code, the case tells an op from a variable.
        loose = {word.lower() for word in words if len(word) > 3} if place == "subject" else set()
        for clue in clues:
            spelled = next((word for word in clue.words if word in words or word.lower() in loose), None)
            if spelled or (clue.phrase and clue.phrase in text):
                mentions.setdefault(clue, (place, spelled or clue.phrase))
    return mentions


def _reason(clue: Clue, place: str, spelled: str) -> str:
    alias = "" if spelled in clue.label else f" (as {spelled})"
    return f"its {place} name{'' if place == 'tests' else 's'} {clue.label}{alias}"
