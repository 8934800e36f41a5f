"""What `--all` adds to the summary: each model's blockers, and the order in which to fix them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from reducer.triage import fix_order
from reducer.triage.grouping import Group, Member
from reducer.triage.tasks import Blockers
from reducer.wording import counted

_WORTH_NAMING = 0.8  # of the models that fixes can free


@dataclass(frozen=True)
class Blocking:
    """One group in one model."""

    signature: str
    places: int  # 0 where its ops were not found
    origins: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class BlockedModel:
    """A model, with its blockers in the order in which they show."""

    model: str
    bugs: list[Blocking]
    complete: bool  # it passes without them
    rest: str
    stepped_over: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class FixOrderStep:
    """A step of the order."""

    signature: str
    blocks: int  # models
    frees: list[str]  # those that have no blocker after it
    passing: int  # all that have none by then


def blocked(groups: Sequence[Group], surveys: Mapping[Path, Blockers]) -> list[BlockedModel]:
    by_model: defaultdict[Path, list[tuple[Member, str]]] = defaultdict(list)
    for group in groups:
        for member in group.members:
            by_model[member.model.path].append((member, group.signature))
    found = []
    for path, pairs in sorted(by_model.items()):
        bugs: dict[str, Blocking] = {}
        for member, signature in sorted(pairs, key=lambda pair: pair[0].turn):
            known = bugs.get(signature, Blocking(signature, 0))
            bugs[signature] = Blocking(signature, known.places + member.places, [*known.origins, *member.origins])
        survey = surveys.get(path, Blockers(rest="Its list is not made yet."))
        found.append(
            BlockedModel(str(path), list(bugs.values()), survey.is_complete, survey.rest, [*survey.stepped_over])
        )
    return found


def fixes(groups: Sequence[Group], models: Sequence[BlockedModel], passing: int) -> list[FixOrderStep]:
    """A model whose list is not complete is never counted as free. Bugs that only such models have come last."""
    numbers = {group.signature: n for n, group in enumerate(groups)}
    waiting = {each.model: frozenset(numbers[bug.signature] for bug in each.bugs) for each in models if each.complete}
    order = list(dict.fromkeys([*fix_order.best(waiting.values()), *numbers.values()]))
    turns, freed = {n: turn for turn, n in enumerate(order)}, defaultdict[int, list[str]](list)
    for model, needs in waiting.items():
        freed[max(needs, key=turns.__getitem__)].append(model)
    found = []
    for n in order:
        passing += len(freed[n])
        found.append(FixOrderStep(groups[n].signature, len(groups[n].models), freed[n], passing))
    return found


def advice(order: Sequence[FixOrderStep], models: Sequence[BlockedModel], total: int) -> str:
    """The fewest first fixes that do most of the good."""
    unknown = sum(not each.complete for each in models)
    caveat = f" Not counted: {counted(unknown, 'model')} that may have more blockers." if unknown else ""
    if not (gain := sum(len(fix.frees) for fix in order)):
        return f"No model is known to pass after these fixes.{caveat}" if order else ""
    now = order[-1].passing - gain
    enough, every = (1 + sum(fix.passing - now < share * gain for fix in order) for share in (_WORTH_NAMING, 1))
    which = "the first" if enough == 1 else f"the first {enough}"
    text = f"Fix {which}, and {order[enough - 1].passing:,} of {counted(total, 'model')} should pass (now: {now:,})."
    return text + (f" With {every} fixes, {order[-1].passing:,} should." if every > enough else "") + caveat
