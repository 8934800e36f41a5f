"""Follows a boundary into the merge, or the submodule, that it ends on."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace

from oracles.errors import VersionUnavailable
from reducer.bisect.commits.tester import CommitTester, CommitVariant
from reducer.bisect.history import reverts
from reducer.bisect.history.repository import History, Move
from reducer.bisect.search import findings
from reducer.bisect.search.algorithm import Bisector, Boundary
from reducer.stored.bisection import MovedSubmodule, Transition


def change_at(search: Bisector, tester: CommitTester, outer: Boundary, appears: bool) -> Transition:
    """The change at a boundary among first parents, followed as far in as it goes."""
    boundary = into_merges(search, tester.history, outer, appears)
    submodules: list[MovedSubmodule] = []
    for move in tester.history.moves(boundary.before, boundary.after) if boundary.culprit else ():
        if any(each.culprit for each in submodules):
            submodules.append(_found(move, note="not searched, since another submodule holds the culprit"))
        else:
            submodules.append(_into_submodule(search, tester, boundary, appears, move))
    merge = tester.details(outer.after) if boundary != outer else None
    return replace(findings.change_at(search, tester, boundary, appears), merge=merge, submodules=tuple(submodules))


def into_merges(
    search: Bisector, history: History, boundary: Boundary, appears: bool, name: Callable[[str], str] = str
) -> Boundary:
    """The boundary within a guilty merge's branch. It stays at the merge if the branch is innocent by itself.

    `boundary` holds commits of `history`, and `name` gives the version that tests one.
    """
    if (merge := boundary.culprit) is None:
        return boundary
    for parent in history.commit(merge).parents:
        if parent == boundary.before or not (branch := history.branch(parent, boundary.before)):
            continue
        search.progress(f"{merge[:10]} is a merge. Going on among the commits that it brings.")
        # A branch may have had the bug for a while and lost it, so its tip decides whether to go in.
        search.test(name(parent))
        if search.narrow_along([name(parent), name(merge)], appears):
            continue
        commits = {name(commit): commit for commit in (boundary.before, *branch, merge)}
        found = search.narrow_along(list(commits), appears)
        if found is None:
            continue
        inner = Boundary(commits[found.before], tuple(commits[each] for each in found.candidates))
        # The branch starts from a commit that both parents have, so that commit is not the cause.
        if branch[0] in inner.candidates and history.is_ancestor(branch[0], boundary.before):
            inner = replace(inner, candidates=tuple(dict.fromkeys([*inner.candidates[1:], merge])))
        if inner.culprit != merge:
            return into_merges(search, history, inner, appears, name)
    return boundary


def _found(move: Move, history: History | None = None, commits: Sequence[str] = (), note: str = "") -> MovedSubmodule:
    found = tuple(map(history.details, commits)) if history else ()
    link = f"{history.home}/compare/{move.old}...{move.new}" if history and history.home else None
    culprit, candidates = (found[0], ()) if len(found) == 1 else (None, found)
    return MovedSubmodule(move.path, move.old, move.new, link, culprit, candidates, note)


def _into_submodule(
    search: Bisector, tester: CommitTester, boundary: Boundary, appears: bool, move: Move
) -> MovedSubmodule:
    if (worktree := tester.worktree.submodule(boundary.after, move.path)) is None:
        return _found(move, note="not searched, since .gitmodules does not list it")
    try:
        worktree.fetch(move.old)
        worktree.fetch(move.new)
    except VersionUnavailable as error:
        return _found(move, note=f"not searched, since {error}")
    history = worktree.history
    if not worktree.deepen(move.old, move.new):
        fetch = f"git -C {shlex.quote(move.path)} fetch --unshallow"
        return _found(move, history, note=f"not searched, since your clone of it is shallow. To go on, run: {fetch}")
    if not history.try_git("merge_base", move.old, move.new):
        return _found(move, history, note="not searched, since its two commits share no history")
    # The way from the old pin to the new leads down the commits that only the old one has, such as local reverts.
    dropped = history.branch(move.old, move.new)[::-1]
    way = list(dict.fromkeys([*dropped, *history.branch(move.new, move.old)]))
    undone = dict(zip(dropped[1:], dropped, strict=False))  # by the pin that is the first without it
    search.progress(f"{boundary.after[:10]} moves {move.path}. Going on among the {len(way) - 1} commits that differ.")
    left = way
    # An integrate adapts the project to the submodule's new interface. So the old tree builds with the
    # early commits of the range, and the new tree with the late ones.
    for commit, pinned in ((boundary.before, move.old), (boundary.after, move.new)):

        def name(pin: str, commit: str = commit, pinned: str = pinned) -> str:
            return commit if pin == pinned else str(CommitVariant(commit, move.path, pin))

        start = way[max(0, way.index(left[0]) - 1) : way.index(left[-1]) + 1]
        pins = {name(pin): pin for pin in start}
        found = search.narrow_along(list(dict.fromkeys([boundary.before, *pins, boundary.after])), appears)
        if found is None:
            continue
        named = [pins[each] for each in found.candidates if pins.get(each, way[0]) != way[0]]
        if found.culprit and named and found.before in pins:
            if named[0] in undone:
                return _dropped(move, history, undone[named[0]])
            inner = into_merges(search, history, Boundary(pins[found.before], tuple(named)), appears, name)
            return _found(move, history, inner.candidates)
        if found.culprit and commit == boundary.after:
            return _found(move, history, note="its new commits are not the cause")
        left = named or way
    if left is way:
        carried = [each[:10] for each in undone.values() if reverts.may_revert(history.commit(each))]
        note = f". The old pin carried reverts that the new one may lack: {', '.join(carried)}" if carried else ""
        return _found(move, history, note=f"it can't be narrowed{note}")
    note = "the commits that would tell can't be tested, so the cause may also lie outside it"
    return _found(move, history, [undone.get(pin, pin) for pin in left] if len(left) > 1 else (), note)


def _dropped(move: Move, history: History, commit: str) -> MovedSubmodule:
    """Where the change comes with the loss of a commit. If that is a revert, the culprit is what it kept out."""
    if reverted := reverts.reverted_by(history, commit):
        return _found(
            move, history, [reverted], f"the old pin carried its revert, {commit[:10]}, which the new one drops"
        )
    return _found(move, history, [commit], "the old pin has this commit, and the new one drops it")
