"""The strategies that take ops away."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from strategies import blame
from strategies.pytorch.ir import TAKES_REST, Op, Program, Ref, substituted, walk
from strategies.pytorch.repair import Context, repair, replaced, without
from strategies.pytorch.view import TorchView


def outer_ops(program: Program, _: Context) -> list[int]:
    return [op.id for op in program.body.ops if not program.is_helper(op)]


def nested_ops(program: Program, _: Context) -> list[int]:
    outer = {op.id for op in program.body.ops}
    return [op.id for op in _free_ops(program) if op.id not in outer]


def delete(program: Program, ids: Sequence[int], _: Context) -> Program | None:
    return without(program, ids)


def blamed(program: Program, context: Context) -> list[tuple[int, int]]:
    return blame.sites([id for id in context.blamed if id in program.ops])


def around(program: Program, chosen: Sequence[tuple[int, int]], context: Context) -> Program | None:
    id, radius = chosen[0]
    centre = next(op.id for op in program.body.ops if any(inner.id == id for inner in walk([op])))
    kept, outer = blame.neighbourhood(TorchView(program), centre, radius), outer_ops(program, context)
    return None if blame.is_too_wide(len(kept), len(outer), radius) else without(program, set(outer) - kept)


def results(program: Program, _: Context) -> list[str]:
    return list(dict.fromkeys(program.returned))


def drop_results(program: Program, names: Sequence[str], _: Context) -> Program | None:
    gone = set(names)
    kept = tuple(Ref(name) for name in program.returned if name not in gone)
    return repair(program, replace(program, body=replace(program.body, outputs=kept)), sweep=True) if kept else None


def bypasses(program: Program, _: Context) -> list[tuple[str, str]]:
    """Each a result, and an operand of its type."""
    ops = (op for op in _free_ops(program) if len(op.results) == 1)
    pairs = ((op.results[0], name) for op in ops for name in dict.fromkeys(op.operands))
    return [(old, new) for old, new in pairs if program.is_tensor(old) and program.types[old] == program.types[new]]


def bypass(program: Program, pairs: Sequence[tuple[str, str]], _: Context) -> Program | None:
    new = {old: Ref(name) for old, name in pairs}
    return replaced(program, new, {program.producer[old].id for old in new})


def bodies(program: Program, _: Context) -> list[tuple[int, int]]:
    """A loop's last body is the one that does its work."""
    ops = [
        op for op in program.ops.values() if op.target in ("higher_order.cond", "higher_order.while_loop", *TAKES_REST)
    ]
    return [(op.id, n) for op in ops for n, body in enumerate(op.bodies) if n or "while" not in op.target]


def hoist(program: Program, chosen: Sequence[tuple[int, int]], _: Context) -> Program | None:
    op = program.ops[chosen[0][0]]
    carried = op.args[-1][1] if (body := op.bodies[chosen[0][1]]).inputs else ()
    body = substituted(body, dict(zip(body.inputs, carried, strict=True)))
    inlined = program.with_ops(lambda each: body.ops if each.id == op.id else [each])
    return replaced(inlined, dict(zip(op.results, body.outputs, strict=False)))


def _free_ops(program: Program) -> Iterator[Op]:
    """Not those that may count a loop's rounds: without them it would never end."""
    loops = [op for op in program.ops.values() if "while" in op.target]
    inner = {each.id for op in loops for body in op.bodies for each in walk(body.ops)}
    tests = {each.id for op in loops for each in walk(op.bodies[0].ops)}
    for op in program.ops.values():
        counts = op.id in inner and any(name and not program.types[name].shape for name in op.results)
        if not (program.is_helper(op) or counts or op.id in tests):
            yield op
