"""Checks whether the repro of a group of models also explains the failure of another model in that group.

It does if the failure goes away when the kinds of op that the repro has are removed from that model.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from oracles.standalone.failure import Failure
from reducer.diagnose.reproduce import reproduce
from reducer.errors import InputError, NotReproduced
from reducer.formats.base import Source
from reducer.formats.causes import Ids
from reducer.runs.service import Runs
from reducer.search.cause import Checker
from reducer.search.settings import Settings
from reducer.stored.report import CauseBaseline
from reducer.triage import grouping, reducing
from reducer.triage.tasks import Announce, Explain, Explanation, TaskPhase
from reducer.wording import listed

_MOST_CUTS = 3
_MOST_NAMED = 6


def explain(task: Explain, memory: int, announce: Announce = lambda _: None) -> Explanation:
    announce(TaskPhase.of(task, "Checking the repro against it"))
    try:
        with reducing.opened(task, Runs(1, task.timeout, memory)) as (original, source):
            ops_by_kind = _ops_by_kind(original, task)
            if not ops_by_kind:
                return Explanation(None, "it can't be taken apart op by op")
            found = _check(task, source, ops_by_kind, memory, announce)
    except (InputError, NotReproduced) as error:
        first_line = str(error).partition("\n")[0]
        return Explanation(None, first_line.rstrip("."), is_lasting=isinstance(error, NotReproduced))
    if found.holds is False and _is_made_by_tool(task.failure, ops_by_kind):
        return Explanation(None, f"the tool can't handle {task.failure.op}, which it makes from other ops here")
    return found


def _ops_by_kind(original: Source, task: Explain) -> dict[str, Ids]:
    """The model's ops, apart from those that are removed to reach this failure."""
    by_kind: defaultdict[str, set[Any]] = defaultdict(set)
    for node in original.contents.outline():
        if node.role == "op" and node.id not in task.cut:
            by_kind[node.kind].add(node.id)
    return {kind: frozenset(ids) for kind, ids in by_kind.items()}


def _check(task: Explain, source: Source, ops_by_kind: dict[str, Ids], memory: int, announce: Announce) -> Explanation:
    missing = [kind for kind in task.kinds if kind not in ops_by_kind]
    shared = [kind for kind in task.kinds if kind in ops_by_kind]
    # The rarest kinds come first, since they are the likeliest to matter.
    shared.sort(key=lambda kind: (len(ops_by_kind[kind]), kind))
    # A failure that says where it is may come with other ops around it. Any other has only its ops to go by.
    says_where = grouping.is_placed(task.failure)
    if not shared or (missing and not says_where):
        return Explanation(False, f"it has no {listed(missing, _MOST_NAMED)}")

    prepared = _checker(source, Settings(timeout=task.timeout, memory=memory))
    if prepared is None:
        return Explanation(None, "the failure does not show in the copy from which we would remove ops")
    checker, removable = prepared
    shared = [kind for kind in shared if ops_by_kind[kind] & removable]
    kinds_to_remove = [shared] if says_where and shared else [[kind] for kind in shared[:_MOST_CUTS]]
    found = Explanation(None, "it shares only constants and terminators with the repro")
    for kinds in kinds_to_remove:
        announce(TaskPhase.of(task, "Running it without the repro's ops"))
        check = checker.without(removable.intersection(op for kind in kinds for op in ops_by_kind[kind]))
        text = check.text.replace("the original without the repro's ops", f"without {listed(kinds, _MOST_NAMED)}, it")
        if check.holds is False:
            return Explanation(False, text)
        if not found.holds:
            found = Explanation(check.holds, text)
    return found


def _checker(source: Source, settings: Settings) -> tuple[Checker, Ids] | None:
    """What runs the model without some ops, and the ops that it can remove.

    It uses the first form of the model, as we read and print it, that still shows the failure.
    """
    start = reproduce(source, settings)
    trials = start.trials
    for form, (format, program) in enumerate(source.forms.starts(start.failure, lambda _, text: text)):
        candidate = format.candidate(program)
        causes = format.causes(candidate) if candidate else None
        if candidate is None or causes is None:
            continue
        outcome = source.runs.recall(trials.question("reprint", candidate, trials.shortcuts))
        if outcome.shows_bug and outcome.failure:
            named_ops = sorted(causes.blamed(candidate, outcome.failure) or ())
            baseline = CauseBaseline(form, named_ops, max(outcome.run.seconds, outcome.waited))
            trials.find_phase(candidate)
            return Checker(format, causes, baseline, trials), causes.essential(program)
    return None


def _is_made_by_tool(failure: Failure, model_kinds: Iterable[str]) -> bool:
    """Whether the tool fails on an op of its own making. That is one bug, whichever op of the model it comes from."""
    if not (failure.is_unhandled_op and failure.op) or grouping.blames_bystander(failure):
        return False
    # Some tools name an op without its dialect.
    return not any(failure.op in (kind, kind.partition(".")[2]) for kind in model_kinds)
