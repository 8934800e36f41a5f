"""Sorts failures into groups that each have one cause, as far as can be told. It runs nothing."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from oracles.kinds import table as kinds
from oracles.spec import Tool
from oracles.standalone import stack
from oracles.standalone.failure import Failure
from reducer.triage.models import ModelFile
from reducer.triage.tasks import Cut, Explanation, GroupRepro, ModelVerdict
from reducer.triage.traits import split as by_trait
from reducer.wording import listed
from strategies.outline import OPSET, kind_of

_BYTES_OF_AN_OP = 1 << 20  # weights that cost a reduction about as much as one more op
_BYSTANDER = re.compile(r"[.](?:constant|literal|ListConstruct)\b")
_INNER_TYPE = re.compile(r"(?:\[N?\],|(?<=<))(?:[su]?i|b?f)\d+\w*(?=>)")


@dataclass(frozen=True)
class Member:
    """A failure of a model. With `--all`, a model has one for each blocker."""

    model: ModelFile
    finding: ModelVerdict
    tool: Tool
    cut: Cut = ()
    is_asked: bool = True  # by BUG
    places: int = 0  # in the model, where its ops were found. The traits of `finding` are then theirs
    origins: tuple[str, ...] = ()
    turn: int = 0  # among the model's failures. 0 is the one that it shows as it is

    @property
    def key(self) -> tuple[str, Cut]:
        return self.model.key, self.cut

    @property
    def failure(self) -> Failure:
        assert self.finding.failure
        return self.finding.failure

    @property
    def cost(self) -> tuple[bool, float, Path, int]:
        """A model's first failure is preferred, since its repro needs no cut to be believed."""
        return bool(self.cut), self.finding.ops + self.model.bytes / _BYTES_OF_AN_OP, self.model.path, self.turn


@dataclass
class Group:
    """The models that have one bug."""

    signature: str
    members: list[Member]  # the cheapest first
    trait: str = ""  # what sets these uses of an op apart from those that compile
    repro: GroupRepro | None = None
    reduced: Member | None = None
    folder: Path | None = None
    merged: list[str] = field(default_factory=list)  # the signatures of groups that had the same repro
    second: tuple[Member, Explanation] | None = None  # the check of the repro against another member
    is_split: bool = False  # another group has its message
    split_off: str = ""  # why it is no part of that one

    @property
    def models(self) -> list[Path]:
        return sorted({member.model.path for member in self.members})


def is_vague(failure: Failure) -> bool:
    return kinds.of(failure).is_vague(failure)


def is_placed(failure: Failure) -> bool:
    """Whether it tells where it is: at an op, a line or a stack."""
    return bool(failure.op or failure.source or failure.lines or failure.frames)


def gist(failure: Failure, worded: Callable[[Failure], str] = kinds.across_versions) -> str:
    """The signature that `reduce` uses, without what differs among the victims of one fault."""
    if blames_bystander(failure):
        return "error: a constant or list is left without a lowering"
    return re.sub(r"\b[su](i\d+)\b", r"\1", _INNER_TYPE.sub("T", worded(failure)))


def groups(failed: Iterable[Member], passed: Iterable[ModelVerdict]) -> list[Group]:
    works: defaultdict[str, set[str]] = defaultdict(set)
    for finding in passed:
        for kind, traits in finding.traits.items():
            works[kind].update(traits)
    alike: defaultdict[Hashable, list[Member]] = defaultdict(list)
    for member in sorted(failed, key=lambda member: member.cost):
        alike[member.tool.builtin, member.failure.signal, _signature(member), _apart(member)].append(member)
    found = []
    for members in alike.values():
        first, signature = members[0].failure, _signature(members[0])
        kind = kind_of(first.op)
        if first.frames or first.signal:
            found += _by_stack(members)
        elif first.is_unhandled_op and kind in works:
            for trait, places in by_trait([member.finding.traits.get(kind, ()) for member in members], works[kind]):
                found.append(Group(_with(signature, "with", trait), [members[n] for n in places], trait))
        else:
            found.append(Group(signature, members))
    return ranked(found)


def ranked(found: Iterable[Group]) -> list[Group]:
    return sorted(found, key=lambda group: (-len(group.models), group.signature, group.members[0].cost))


def merged(found: Sequence[Group]) -> list[Group]:
    """The groups as they are shown: those whose repros came out the same are one, and all signatures differ."""
    by_likeness: dict[Hashable, Group] = {}
    result = []
    for group in found:
        marks = list(_likenesses(group))
        if into := next((by_likeness[mark] for mark in marks if mark in by_likeness), None):
            into.members += group.members
            into.split_off = group.split_off and into.split_off
            if _named(group) not in (into.signature, *into.merged):
                into.merged.append(_named(group))
        else:
            into = replace(group, signature=_named(group), members=[*group.members], merged=[])
            result.append(into)
        by_likeness |= dict.fromkeys(marks, into)
    seen: Counter[str] = Counter()
    for group in (result := ranked(result)):
        seen[group.signature] += 1
        if seen[group.signature] > 1:
            group.signature += f" ({seen[group.signature]})"
    return result


def _with(text: str, word: str, detail: str) -> str:
    return f"{text} {word} {detail}" if detail else text


def blames_bystander(failure: Failure) -> bool:
    """A constant or a list is left over when the op that uses it is not lowered, and MLIR meets it first."""
    return failure.is_unhandled_op and bool(_BYSTANDER.search(failure.op))


def _signature(member: Member) -> str:
    """With the ONNX op that the failure comes from, unless it names the very op that has no lowering."""
    failure, source, ops = member.failure, member.failure.source, list(member.finding.traits)
    if blames_bystander(failure):
        source = source or (ops[0] if len(ops) == 1 else "")
    elif failure.is_unhandled_op or source == failure.op:
        source = ""
    return _with(gist(failure), "from", source)


def _apart(member: Member) -> Hashable:
    """Keeps members apart until their repros can speak for them."""
    if is_vague(member.failure):
        return frozenset(member.finding.traits) if member.places else member.key
    is_unplaced = blames_bystander(member.failure) and _signature(member) == gist(member.failure)
    return (frozenset(member.finding.traits) or member.key) if is_unplaced else None


def _by_stack(members: list[Member]) -> list[Group]:
    found: list[Group] = []
    for member in members:
        for group in found:
            ours, theirs = group.members[0].failure.frames, member.failure.frames
            if stack.same_place(ours, theirs) or stack.same_place(theirs, ours):
                group.members.append(member)
                break
        else:
            place = stack.place(member.failure.frames)
            found.append(Group(_with(gist(member.failure), "in", place), [member]))
    return found


def _named(group: Group) -> str:
    """A failure that names no op, or that has several causes, goes by the ops of its repro."""
    member, ops = group.members[0], sorted({kind for kind, _ in _ops(group)})
    if not ops or not (member.failure.signal or group.is_split or _apart(member) is not None):
        return group.signature
    return f"{group.signature} [{listed(ops, 6)}]"


def _ops(group: Group) -> tuple[tuple[str, tuple[str, ...]], ...]:
    nodes = [node for node in (group.repro.outline if group.repro else ()) if node.role == "op"]
    return tuple(sorted((n.kind, tuple(t for t in n.traits if not t.startswith(OPSET))) for n in nodes))


def _likenesses(group: Group) -> Iterator[Hashable]:
    """The very same file; or, for one message, the same ops with the same attributes and element types."""
    if group.repro and group.repro.file and group.repro.report:
        member = group.members[0]
        yield member.tool.builtin, member.failure.kind, group.repro.report.sha256
        if (ops := _ops(group)) and not group.trait:
            yield member.tool.builtin, gist(member.failure), ops
