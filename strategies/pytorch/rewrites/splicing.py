"""Cuts ops out of a program as a program of their own, and puts another program in the place of an op.

An op's *key* is the name of its first result. What replaces it gives its results under the same names.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from strategies.pytorch import tensors
from strategies.pytorch.ir import Body, Input, Op, Program, Ref, substituted


def key(op: Op) -> str:
    return next(filter(None, op.results), "")


def used_results(program: Program, op: Op) -> list[str]:
    """An op that writes in place may be there for that alone, and then has its first."""
    used = [name for name in op.results if name in program.users or name in program.returned]
    return used or [key(op)]


def inputs_for(program: Program, ops: Sequence[Op]) -> list[Input] | None:
    """The tensors that these ops read from others, with their values in a run. None if one has no known value."""
    produced = {name for op in ops for name in op.results}
    held = {each.name: each for each in program.inputs}
    found = []
    for name in dict.fromkeys(name for op in ops for name in op.reads):
        if name in produced or not program.is_tensor(name):
            continue
        if name not in held and name not in program.flows:
            return None
        type = program.types[name]
        order = tensors.order(type.shape, type.strides)
        found.append(held.get(name) or Input(name, "input", program.flows[name], order, type.requires_grad))
    return found


def between(program: Program, inputs: Sequence[Input], outputs: Sequence[str]) -> Program | None:
    """The ops that compute `outputs` from `inputs` and constants. None if they need another input."""
    given = {each.name for each in inputs}
    held = {each.name: each for each in program.inputs if each.role != "input"}
    ops: dict[int, Op] = {}
    constants: dict[str, Input] = {}
    numbers: dict[str, Any] = {}
    wanted = list(outputs)
    while wanted:
        name = wanted.pop()
        producer = program.producer.get(name)
        if name in given or (producer and producer.id in ops):
            continue
        if name in held:
            constants[name] = held[name]
        elif producer and (program.is_tensor(name) or _is_computed_from(producer, program, given)):
            ops[producer.id] = producer
            wanted += producer.reads
        elif name in program.types and not program.is_tensor(name) and program.flows.get(name) is not None:
            numbers[name] = program.flows[name]
        else:
            return None
    ordered = tuple(op for op in program.ops.values() if op.id in ops)
    body = substituted(Body((), ordered, tuple(map(Ref, outputs))), numbers)
    return Program((*inputs, *constants.values()), body, program.types, program.flows)


def _is_computed_from(op: Op, program: Program, given: Collection[str]) -> bool:
    """Whether a size is taken from these tensors alone."""
    producers = (program.producer.get(name) for name in op.reads if name not in given)
    return all(each and program.is_helper(each) and _is_computed_from(each, program, given) for each in producers)


def renamed(program: Program, new_name: Callable[[str], str]) -> Program:
    def argument(value: Any) -> Any:
        if isinstance(value, Ref):
            return Ref(new_name(value.name))
        if isinstance(value, Body):
            ops = tuple(renamed_op(op) for op in value.ops)
            return replace(value, inputs=tuple(map(new_name, value.inputs)), ops=ops, outputs=argument(value.outputs))
        return tuple(map(argument, value)) if isinstance(value, tuple) else value

    def renamed_op(op: Op) -> Op:
        results = tuple(name and new_name(name) for name in op.results)
        return replace(op.with_args(lambda _, value: argument(value)), results=results)

    return replace(
        program,
        inputs=tuple(replace(each, name=new_name(each.name)) for each in program.inputs),
        body=argument(program.body),
        types={new_name(name): type for name, type in program.types.items()},
        flows={new_name(name): flow for name, flow in program.flows.items()},
    )


def spliced(program: Program, op: Op, operands: Sequence[str], replacement: Program) -> Program:
    """`replacement` takes `operands`, and returns the op's used results. Its ops get the op's place in the source."""
    first_id = max(program.ops) + 1
    given = (each.name for each in replacement.inputs if each.role == "input")
    outer = dict(zip(given, operands, strict=True))
    outer |= zip(replacement.returned, used_results(program, op), strict=True)
    inner = renamed(replacement, lambda name: outer.get(name) or f"{key(op)}/{first_id}/{name}")
    ops = [replace(each, id=first_id + n, origin=op.origin, where=op.where) for n, each in enumerate(inner.body.ops)]
    return replace(
        program.with_ops(lambda each: ops if each.id == op.id else [each]),
        inputs=(*program.inputs, *(each for each in inner.inputs if each.role != "input")),
        types={**inner.types, **program.types},
        flows={**inner.flows, **program.flows},
    )
