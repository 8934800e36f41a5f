"""Finds a commit's revert and reland, from messages and from patches."""

import re
from collections.abc import Sequence

from reducer.bisect.history import patches
from reducer.bisect.history.patches import Change
from reducer.bisect.history.repository import Commit, History

MOST_PATCHES = 400  # later commits to the same files that are compared
_TAG = r"(?:\[[^\]]*\]:? *|[\w/-]+: )*"
_REVERT = re.compile(rf"(?i){_TAG}(?:revert(?:s|ed|ing)?|back ?out|roll ?back)\b")
_RELAND = re.compile(rf"""(?i){_TAG}(?:re-?(?:land|apply|commit|submit)|roll ?forward|revert ["']?revert)""")
_PARTLY = re.compile(r"(?i)\bpart(?:ial(?:ly)?|s? of)\b")
_REVERTED_HASH = re.compile(r"(?i)\bThis reverts (?:commit\s+)?([0-9a-f]{7,64})\b")
_NUMBER = re.compile(r" *\(#(\d+)\)$")


def find_revert(history: History, culprit: str, new: str) -> tuple[str | None, str | None]:
    """A commit's revert and reland, up to `new` and on the main branches beyond it."""
    tips = [new, *history.trunks(culprit), *history.trunks(new)]
    commit, changes = history.commit(culprit), _changes(history, culprit)
    later, patched = _after(history, culprit, tips, changes)
    undone = patches.Patch(culprit, changes).inverse
    for revert in later:
        share = 0.3 if may_revert(revert) and _quotes(revert, commit) and not _names_another(history, revert) else 0.8
        if says_reverts(revert, commit) or _overlap(undone, patched.get(revert.hash), share, share):
            later, patched = _after(history, revert.hash, tips, changes)
            relands = (c for c in later if _relands(c, commit, revert, changes, patched.get(c.hash)))
            return revert.hash, next((reland.hash for reland in relands), None)
    return None, None


def first_landing(history: History, culprit: str, line: Sequence[str]) -> str | None:
    """The earlier commit of `line` that `culprit` relands, if there is one."""
    changes = _changes(history, culprit)
    if not changes:
        return None
    selection = ("--first-parent", f"-{MOST_PATCHES}", f"{line[0]}..{culprit}^", "--", *_files(changes))
    alike = [p.commit for p in patches.read(history, *selection) if _overlap(p.changes, changes, 0.3, 0.3)]
    return next((c for c in alike if c in line and find_revert(history, c, culprit)[1] == culprit), None)


def may_revert(commit: Commit) -> bool:
    return bool(_REVERT.match(commit.subject)) or "this reverts" in commit.body.lower()


def reverted_by(history: History, revert: str) -> str | None:
    """The earlier commit that `revert` undoes, if it undoes one."""
    later, changes = history.commit(revert), _changes(history, revert)
    if named := next(filter(None, map(history.find, _REVERTED_HASH.findall(later.body))), None):
        return named
    undone = patches.Patch(revert, changes).inverse
    earlier = patches.read(history, f"-{MOST_PATCHES}", f"{revert}^", "--", *_files(changes)) if changes else ()
    return next((patch.commit for patch in earlier if _overlap(patch.changes, undone, 0.8, 0.8)), None)


def says_reverts(later: Commit, commit: Commit) -> bool:
    """By its hash or the number of its pull request. Projects reuse subjects, so a subject alone says nothing."""
    return any(commit.hash.startswith(name) or name == pull_request(commit) for name in claims(later))


def claims(later: Commit) -> list[str]:
    """The hashes, and the pull requests as `#12`, that a message says it reverts."""
    if not may_revert(later) or _PARTLY.search(re.sub(r'".*"', "", later.subject)):
        return []
    hashes = _REVERTED_HASH.findall(later.body)
    if _RELAND.match(later.subject) or not _REVERT.match(later.subject):
        return hashes
    # A hash may be that of the same change on another branch, but its pull request is the same.
    lines = [_title(later), *([] if hashes else re.findall(r"(?im)^(?:This )?reverts .*", later.body))]
    numbers = re.findall(r"(?:#|/pull/)(\d+)\b", "\n".join(lines if '"' in later.subject else [later.subject, *lines]))
    return [*(hashes or re.findall(r"\b[0-9a-f]{7,64}\b", "\n".join(lines))), *(f"#{number}" for number in numbers)]


def pull_request(commit: Commit) -> str:
    number = _NUMBER.search(commit.subject)
    return f"#{number[1]}" if number else ""


def _relands(later: Commit, commit: Commit, revert: Commit, changes: set[Change], its: set[Change] | None) -> bool:
    if says_reverts(later, revert) or _overlap(changes, its, 0.7, 0.5):
        return True
    if _RELAND.match(later.subject):
        cited = any(_cites(f"{later.subject}\n{later.body}", each) for each in (commit, revert))
        return cited or _title(commit) in later.subject or _overlap(changes, its, 0.3, 0.1)
    return _title(later) == _title(commit) and _overlap(changes, its, 0.3, 0.1)


def _after(
    history: History, start: str, tips: list[str], changes: set[Change]
) -> tuple[list[Commit], dict[str, set[Change]]]:
    """The descendants of a commit, oldest first, and the patches of the first that touch the same files."""
    selection = ("--ancestry-path", "--no-merges", "--reverse", "--topo-order", *tips, f"^{start}", "--")
    touching = history.git.rev_list("--full-history", *selection, *_files(changes)).split() if changes else []
    read = patches.read(history, "--no-walk", *touching[:MOST_PATCHES], "--") if touching else ()
    return history.commits(*selection), {patch.commit: patch.changes for patch in read}


def _changes(history: History, commit: str) -> set[Change]:
    return next(iter(patches.read(history, "-1", commit, "--"))).changes


def _files(changes: set[Change]) -> list[str]:
    return patches.Patch("", changes).files[:200]


def _overlap(wanted: set[Change], found: set[Change] | None, of_wanted: float, of_found: float) -> bool:
    shared = len(wanted & found) if found else 0
    return shared > 0 and shared >= max(of_wanted * len(wanted), of_found * len(found or ()))


def _names_another(history: History, revert: Commit) -> bool:
    named = filter(None, map(history.find, _REVERTED_HASH.findall(revert.body)))
    return any(history.is_ancestor(commit, revert.hash) for commit in named)


def _title(commit: Commit) -> str:
    return _NUMBER.sub("", commit.subject)


def _quotes(later: Commit, commit: Commit) -> bool:
    quoted = re.search(r'"(.*)"', later.subject)
    return bool(quoted and quoted[1] in (commit.subject, _title(commit)))


def _cites(text: str, commit: Commit) -> bool:
    number = _NUMBER.search(commit.subject)
    if number and re.search(rf"(?:#|/pull/){number[1]}\b", text):
        return True
    return any(map(commit.hash.startswith, re.findall(r"\b[0-9a-f]{7,64}\b", text)))
