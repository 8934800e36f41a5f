"""Follows an edge into the merge, or the submodule, that it ends on."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from reducer.bisect.bench import say
from reducer.bisect.commit_bench import CommitBench, Variant
from reducer.bisect.evidence import Unavailable
from reducer.bisect.history import History, Move
from reducer.bisect.search import Edge, Search


@dataclass(frozen=True)
class Inside:
    """What is known of a submodule that the culprit moves."""

    move: Move
    history: History | None = None
    candidates: tuple[str, ...] = ()
    note: str = ""


def into_merges(search: Search, history: History, edge: Edge, appears: bool, name: Callable[[str], str] = str) -> Edge:
    """The edge within a guilty merge's branch. It stays at the merge if the branch is innocent by itself.

    `edge` holds commits of `history`, and `name` gives the version that tests one.
    """
    if (merge := edge.culprit) is None:
        return edge
    for parent in history.commit(merge).parents:
        if parent == edge.before or not (branch := history.branch(parent, edge.before)):
            continue
        say(f"{merge[:10]} is a merge. Going on among the commits that it brings.")
        # A branch may have had the bug for a while and lost it, so its tip decides whether to go in.
        search.look_at(name(parent))
        if search.inside([name(parent), name(merge)], appears):
            continue
        commits = {name(commit): commit for commit in (edge.before, *branch, merge)}
        found = search.inside(list(commits), appears)
        if found is None:
            continue
        inner = Edge(commits[found.before], tuple(commits[each] for each in found.candidates))
        # The branch starts from a commit that both parents have, so that commit is not the cause.
        if branch[0] in inner.candidates and history.is_ancestor(branch[0], edge.before):
            inner = replace(inner, candidates=tuple(dict.fromkeys([*inner.candidates[1:], merge])))
        if inner.culprit != merge:
            return into_merges(search, history, inner, appears, name)
    return edge


def into_submodules(search: Search, bench: CommitBench, edge: Edge, appears: bool) -> list[Inside]:
    found: list[Inside] = []
    for move in bench.history.moves(edge.before, edge.after):
        if any(len(each.candidates) == 1 for each in found):
            found.append(Inside(move, note="not searched, since another submodule holds the culprit"))
        else:
            found.append(_into_submodule(search, bench, edge, appears, move))
    return found


def _into_submodule(search: Search, bench: CommitBench, edge: Edge, appears: bool, move: Move) -> Inside:
    if (worktree := bench.worktree.submodule(edge.after, move.path)) is None:
        return Inside(move, note="not searched, since .gitmodules does not list it")
    try:
        worktree.fetch(move.old)
        worktree.fetch(move.new)
    except Unavailable as error:
        return Inside(move, note=f"not searched, since {error}")
    history = worktree.history
    if not (branch := history.branch(move.new, move.old)):
        return Inside(move, history, note="not searched, since it moves backwards")
    say(f"{edge.after[:10]} moves {move.path}. Going on among its {len(branch) - 1} new commits.")
    left = branch
    # An integrate adapts the project to the submodule's new interface. So the old tree builds with the
    # early commits of the range, and the new tree with the late ones.
    for commit, pinned in ((edge.before, move.old), (edge.after, move.new)):

        def name(pin: str, commit: str = commit, pinned: str = pinned) -> str:
            return commit if pin == pinned else str(Variant(commit, move.path, pin))

        start = branch[max(0, branch.index(left[0]) - 1) : branch.index(left[-1]) + 1]
        pins = {name(pin): pin for pin in start}
        found = search.inside(list(dict.fromkeys([edge.before, *pins, edge.after])), appears)
        if found is None:
            continue
        named = [pins[each] for each in found.candidates if pins.get(each, branch[0]) != branch[0]]
        if found.culprit and named and found.before in pins:
            inner = into_merges(search, history, Edge(pins[found.before], tuple(named)), appears, name)
            return Inside(move, history, inner.candidates)
        if found.culprit and commit == edge.after:
            return Inside(move, history, note="its new commits are not the cause")
        left = named or branch
    if left is branch:
        return Inside(move, history, note="it can't be narrowed")
    note = "the commits that would tell can't be tested, so the cause may also lie outside it"
    return Inside(move, history, tuple(left) if len(left) > 1 else (), note)
