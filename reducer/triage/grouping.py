"""Sorts failures into groups that each have one cause, as far as can be told. It runs nothing."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from oracles import stack
from oracles.failure import Failure
from oracles.spec import Tool
from reducer.triage.models import Model
from reducer.triage.tasks import Finding, Repro
from strategies.outline import OPSET

_BYTES_OF_AN_OP = 1 << 20  # weights that cost a reduction about as much as one more op


@dataclass(frozen=True)
class Member:
    model: Model
    finding: Finding
    tool: Tool

    @property
    def failure(self) -> Failure:
        assert self.finding.failure
        return self.finding.failure

    @property
    def cost(self) -> tuple[float, Path]:
        return self.finding.ops + self.model.bytes / _BYTES_OF_AN_OP, self.model.path


@dataclass
class Group:
    signature: str
    members: list[Member]  # the cheapest first
    trait: str = ""  # what sets these uses of an op apart from those that compile
    repro: Repro | None = None
    reduced: Member | None = None
    folder: Path | None = None
    merged: list[str] = field(default_factory=list)  # the signatures of groups that had the same repro


def is_vague(failure: Failure) -> bool:
    """Whether the failure says nothing about its cause, so that only a repro can."""
    if failure.kind == "crash":
        return not failure.frames and bool(re.fullmatch(r"SIG\w+|crash", failure.message))
    return failure.kind != "error" or failure.message.startswith("exit status ")


def signature(failure: Failure) -> str:
    """The one that `reduce` uses, and the ONNX op behind an op that could not be handled."""
    is_derived = failure.is_unhandled_op and failure.source not in ("", failure.op)
    return failure.signature + f" from {failure.source}" * is_derived


def groups(failed: Iterable[Member], passed: Iterable[Finding]) -> list[Group]:
    works: defaultdict[str, set[str]] = defaultdict(set)
    for finding in passed:
        for kind, traits in finding.traits.items():
            works[kind].update(traits)
    alike: defaultdict[Hashable, list[Member]] = defaultdict(list)
    for member in sorted(failed, key=lambda member: member.cost):
        failure = member.failure
        # The top of a stack can vary from run to run, so crashes are told apart below.
        wording = (failure.wording, failure.signal) if failure.kind == "crash" else signature(failure)
        alike[member.tool.builtin, wording, member.model.key if is_vague(failure) else ""].append(member)
    found = []
    for members in alike.values():
        first = members[0].failure
        if first.kind == "crash":
            found += _by_stack(members)
        elif first.is_unhandled_op and (kind := _kind_blamed(first)) in works:
            found += _by_trait(members, kind, works[kind])
        else:
            found.append(Group(signature(first), members))
    return ranked(found)


def ranked(found: Iterable[Group]) -> list[Group]:
    return sorted(found, key=lambda group: (-len(group.members), group.signature, group.members[0].cost))


def merged(found: Sequence[Group]) -> list[Group]:
    """The groups as they are shown: those whose repros came out the same are one, and all signatures differ."""
    by_likeness: dict[Hashable, Group] = {}
    result = []
    for group in found:
        marks = list(_likenesses(group))
        if into := next((by_likeness[mark] for mark in marks if mark in by_likeness), None):
            into.members += group.members
            if _named(group) not in (into.signature, *into.merged):
                into.merged.append(_named(group))
        else:
            into = Group(_named(group), [*group.members], group.trait, group.repro, group.reduced, group.folder)
            result.append(into)
        by_likeness |= dict.fromkeys(marks, into)
    seen: Counter[str] = Counter()
    for group in (result := ranked(result)):
        seen[group.signature] += 1
        group.signature += f" ({seen[group.signature]})" * (seen[group.signature] > 1)
    return result


def _by_stack(members: list[Member]) -> list[Group]:
    found: list[Group] = []
    for member in members:
        for group in found:
            ours, theirs = group.members[0].failure.frames, member.failure.frames
            if stack.same_place(ours, theirs) or stack.same_place(theirs, ours):
                group.members.append(member)
                break
        else:
            found.append(Group(signature(member.failure), [member]))
    return found


def _kind_blamed(failure: Failure) -> str:
    return failure.op if "." in failure.op else f"onnx.{failure.op}"


def _by_trait(members: list[Member], kind: str, works: set[str]) -> Iterator[Group]:
    """Some models do get this op through the tool, so the others may fail for several reasons.

    Each reason is taken to be a trait that none of those has. The trait that most members have goes first.
    """
    base = signature(members[0].failure)
    left = [(member, _unproven(member.finding.traits.get(kind, ()), works)) for member in members]
    while counts := Counter(trait for _, traits in left for trait in traits):
        trait = min(counts, key=lambda trait: (-counts[trait], "opset" not in trait, trait))
        yield Group(f"{base} with {trait}", [member for member, traits in left if trait in traits], trait)
        left = [(member, traits) for member, traits in left if trait not in traits]
    if left:
        yield Group(base, [member for member, _ in left])


def _unproven(traits: Iterable[str], works: set[str]) -> set[str]:
    opsets = [int(trait.removeprefix(OPSET)) for trait in works if trait.startswith(OPSET)]
    found = set()
    for trait in set(traits) - works:
        if not trait.startswith(OPSET):
            name = trait.partition("=")[0]
            found.add(trait if name in works else name)
        elif opsets and not min(opsets) < (opset := int(trait.removeprefix(OPSET))) < max(opsets):
            found.add("an older opset" if opset < min(opsets) else "a newer opset")
    return found


def _named(group: Group) -> str:
    """A failure that names nothing goes by the ops of its repro."""
    failure, ops = group.members[0].failure, _ops(group)
    is_nameless = is_vague(failure) or (failure.kind == "crash" and not any(frame.name for frame in failure.frames))
    kinds = sorted({kind for kind, _ in ops})
    listed = ", ".join(kinds[:6]) + ", ..." * (len(kinds) > 6)
    return f"{group.signature} [{listed}]" if is_nameless and kinds else group.signature


def _ops(group: Group) -> tuple[tuple[str, tuple[str, ...]], ...]:
    nodes = [node for node in (group.repro.outline if group.repro else ()) if node.role == "op"]
    return tuple(sorted((n.kind, tuple(t for t in n.traits if not t.startswith(OPSET))) for n in nodes))


def _likenesses(group: Group) -> Iterator[Hashable]:
    """The very same file; or, for one message, the same ops with the same attributes and element types."""
    if group.repro and group.repro.file:
        member = group.members[0]
        yield member.tool.builtin, member.failure.kind, group.repro.report["sha256"]
        if (ops := _ops(group)) and not group.trait:
            yield member.tool.builtin, member.failure.kind, member.failure.wording, ops
