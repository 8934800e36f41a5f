"""Whether a group's repro explains another member: without the repro's kinds of op, its failure must go."""

from collections import defaultdict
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
            by_kind: defaultdict[str, set[Any]] = defaultdict(set)
            for node in original.contents.outline():
                if node.role == "op" and node.id not in task.cut:
                    by_kind[node.kind].add(node.id)
            if not by_kind:
                return Explanation(None, "it can't be taken apart op by op")
            found = _judged(task, source, {kind: frozenset(ids) for kind, ids in by_kind.items()}, memory, announce)
    except (InputError, NotReproduced) as error:
        return Explanation(None, str(error).partition("\n")[0].rstrip("."), isinstance(error, NotReproduced))
    if found.holds is False and _is_tools_own_op(task.failure, frozenset(by_kind)):
        return Explanation(None, f"the tool can't handle {task.failure.op}, which it makes from other ops here")
    return found


def _judged(task: Explain, source: Source, by_kind: dict[str, Ids], memory: int, announce: Announce) -> Explanation:
    failure = task.failure
    shared = sorted((kind for kind in task.kinds if kind in by_kind), key=lambda kind: (len(by_kind[kind]), kind))
    # A failure that tells where it is may come with other ops around it. Any other has only its ops to go by.
    is_placed = grouping.is_placed(failure)
    if not shared or (len(shared) < len(task.kinds) and not is_placed):
        return Explanation(False, f"it has no {listed([k for k in task.kinds if k not in shared], _MOST_NAMED)}")
    if not (opened := _checker(source, Settings(timeout=task.timeout, memory=memory))):
        return Explanation(None, "no copy of it that we can cut shows the failure")
    checker, working = opened
    shared = [kind for kind in shared if by_kind[kind] & working]
    found = Explanation(None, "it shares only constants and terminators with the repro")
    cuts = [shared] if is_placed and shared else [[kind] for kind in shared[:_MOST_CUTS]]
    for cut in cuts:
        announce(TaskPhase.of(task, "Running it without the repro's ops"))
        check = checker.without(working.intersection(id for kind in cut for id in by_kind[kind]))
        text = check.text.replace("the original without the repro's ops", f"without {listed(cut, _MOST_NAMED)}, it")
        if check.holds is False:
            return Explanation(False, text)
        if not found.holds:
            found = Explanation(check.holds, text)
    return found


def _checker(source: Source, settings: Settings) -> tuple[Checker, Ids] | None:
    """With the ops that can be cut."""
    start = reproduce(source, settings)
    trials = start.trials
    for form, (format, program) in enumerate(source.forms.starts(start.failure, lambda _, text: text)):
        if (candidate := format.candidate(program)) and (causes := format.causes(candidate)):
            outcome = source.runs.recall(trials.question("reprint", candidate, trials.shortcuts))
            if outcome.shows_bug and outcome.failure:
                place = sorted(causes.blamed(candidate, outcome.failure) or ())
                baseline = CauseBaseline(form, place, max(outcome.run.seconds, outcome.waited))
                trials.find_phase(candidate)
                return Checker(format, causes, baseline, trials), causes.essential(program)
    return None


def _is_tools_own_op(failure: Failure, kinds: frozenset[str]) -> bool:
    """An op that has no lowering is one bug, whichever op of the model it comes from."""
    is_in_model = not kinds.isdisjoint((failure.op, f"onnx.{failure.op}"))
    return failure.is_unhandled_op and bool(failure.op) and not (is_in_model or grouping.blames_bystander(failure))
