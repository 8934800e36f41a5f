"""Makes any edit a valid program again."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from strategies.pytorch import tensors
from strategies.pytorch.ir import Body, Input, Op, Program, Ref, refs, substituted


@dataclass(frozen=True)
class Context:
    """What is known of the bug, and the help to be had from torch."""

    blamed: tuple[int, ...] = ()  # ops that the failure points to
    defaults: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # of each target's arguments, as Python
    evaluate: Callable[[Program], Program | None] = lambda program: program  # with the types and flows of a run


def without(program: Program, ids: Collection[int]) -> Program | None:
    """The results of these ops become inputs with their real values, and what only they used is returned."""
    doomed = set(ids)
    return repair(program, program.with_ops(lambda op: [] if op.id in doomed else [op]))


def repair(before: Program, after: Program, sweep: bool = False) -> Program | None:
    """With `sweep`, what has lost its users goes too."""
    defined = {*after.producer, *(each.name for each in after.inputs)}
    defined |= {name for op in after.ops.values() for body in op.bodies for name in body.inputs}
    outputs = [each for each in after.body.outputs if isinstance(each, Ref) and each.name in after.producer]
    lost = [name for name in after.users if name not in defined]
    numbers = {name: before.flows.get(name) for name in lost if not before.is_tensor(name)}
    if None in numbers.values():
        return None
    if not sweep:
        used, was_used = {*after.users, *after.returned}, {*before.users, *before.returned}
        given = (name for op in after.body.ops for name in op.results if after.is_tensor(name))
        outputs += [Ref(name) for name in given if name in was_used and name not in used]
        writers = (op for op in reversed(after.body.ops) if op.has_effect and any(map(after.is_tensor, op.results)))
        outputs = outputs or [Ref(op.results[0]) for op in writers][:1]
    body = _swept(substituted(replace(after.body, outputs=tuple(dict.fromkeys(outputs))), numbers))
    read = {name for op in body.ops for name in op.reads}
    types, inputs = dict(after.types), [each for each in after.inputs if each.name in read]
    for name in (name for name in lost if name in read):
        type = types[name]
        data = before.flows.get(name) or tensors.seeded(name, type.dtype, type.shape)
        inputs.append(Input(name, "input", data, tensors.order(type.shape, type.strides), type.requires_grad))
        types[name] = replace(type, shape=data.shape if isinstance(data, tensors.Stored) else type.shape)
    return replace(after, inputs=tuple(inputs), body=body, types=types)


def replaced(program: Program, new: Mapping[str, Any], gone: Collection[int] = ()) -> Program | None:
    """With other arguments in place of some values, and without what only those needed."""
    after = replace(program, body=substituted(program.body, new)).with_ops(lambda op: [] if op.id in gone else [op])
    return repair(program, after, sweep=True)


def _swept(body: Body) -> Body:
    live, kept = set(refs(body.outputs)), list[Op]()
    for op in reversed(body.ops):
        if op.has_effect or live.intersection(op.results):
            kept.append(op.with_args(lambda _, a: _swept(a) if isinstance(a, Body) else a) if op.bodies else op)
            live.update(kept[-1].reads)
    return replace(body, ops=tuple(reversed(kept)))
