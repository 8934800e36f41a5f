"""Folds subgraphs that depend only on constants: by the opt tool, or as ONNX for `torch.operator`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from strategies.cause import MOST_FOLDED_FROM
from strategies.mlir import literals, syntax, types
from strategies.mlir.context import Context
from strategies.mlir.ir import Block, Module, Op
from strategies.mlir.repair import follows_users, repair
from strategies.mlir.symbols import references, returns, symbols


@lru_cache(maxsize=2)
def constant_ops(module: Module) -> dict[int, Op]:
    """Ops whose results follow from constants alone, producers first."""
    index, found = module.index, dict[int, Op]()
    for op in index.ops.values():
        derived = op.operands and not op.regions and op.results and not references(op)
        producers = (index.producer.get(value.id) for value in op.operands)
        if literals.is_constant(op) or (derived and all(p and p.id in found for p in producers)):
            found[op.id] = op
    return found


def parameters(module: Module, context: Context) -> set[int]:
    """Ops that give sizes, axes or positions. Few verifiers check those, and with others it is another bug."""
    found = {op.id for op in module.index.ops.values() if not all(types.may_cross(v.type) for v in op.results)}
    if context.closed:  # there, the reference vouches for each candidate
        return found
    return found | {
        id for id, op in constant_ops(module).items() if not types.is_float(types.element_of(op.results[0].type))
    }


def sites(module: Module, _: Context) -> list[int]:
    """The ends of constant subgraphs, and the ops just before them, in case an end is the culprit."""
    index, constant = module.index, constant_ops(module)
    foldable = [
        op
        for op in constant.values()
        if op.operands and len(op.results) == 1 and index.is_used(op.results[0]) and not _is_list(op)
    ]
    ids = {op.id for op in foldable}
    ends = {op.id for op in foldable if any(user.id not in ids for user in index.users[op.results[0].id])}
    return [op.id for op in foldable if op.id in ends or any(u.id in ends for u in index.users[op.results[0].id])]


def apply(module: Module, ids: Sequence[int], context: Context) -> Module | None:
    targets = [module.index.ops[id] for id in ids]
    folded = _by_canonicalizing(module, [op for op in targets if not op.kind.startswith("onnx.")], context)
    if onnx_ops := [op for op in targets if op.kind.startswith("onnx.")]:
        from strategies.mlir import fold_onnx

        folded |= fold_onnx.fold(module, onnx_ops, cone(module, onnx_ops), context)
    folded = {id: replace(op, origin=0, folded_from=_origins(module, id)) for id, op in folded.items()}
    return repair(module, module.replacing(folded), context, sweep=True) if folded else None


def cone(module: Module, targets: Sequence[Op]) -> list[Op]:
    """The targets and all that feeds them, producers first."""
    found, stack = set[int](), list(targets)
    while stack:
        if (op := stack.pop()).id not in found:
            found.add(op.id)
            stack += [module.index.producer[value.id] for value in op.operands]
    return [op for op in module.index.ops.values() if op.id in found]


def _origins(module: Module, id: int) -> tuple[int, ...]:
    """Those of an op and of what feeds it, nearest first."""
    ops = [module.index.ops[id]]
    for op in ops:
        if len(ops) < MOST_FOLDED_FROM:
            ops += dict.fromkeys(module.index.producer[value.id] for value in op.operands)
    found = dict.fromkeys(origin for op in ops for origin in (op.origin, *op.folded_from) if origin)
    return tuple(found)[:MOST_FOLDED_FROM]


def _is_list(op: Op) -> bool:
    return follows_users(op) and op.results[0].type not in types.TORCH_NUMBERS


def _by_canonicalizing(module: Module, targets: list[Op], context: Context) -> dict[int, Op]:
    if not targets:
        return {}
    values = tuple(op.results[0] for op in targets)
    body = Block(ops=(*cone(module, targets), Op("func.return", operands=values)))
    signature = ("function_type", syntax.function_type([], [value.type for value in values]))
    function = Op("func.func", attributes=(signature, ("sym_name", '"f"')), regions=((body,),))
    answer = context.canonicalize(replace(module, ops=(function,)))
    if not answer or not symbols(answer).functions:
        return {}
    folded = {}
    for target, value in zip(targets, returns(symbols(answer).functions[0])[0].operands, strict=True):
        op, shape = answer.index.producer.get(value.id), types.shaped(value.type)
        is_plain = op and not any("\0" in text or "dense_resource" in text for _, text in op.attrs)
        if op and is_plain and literals.is_constant(op) and (not shape or (shape.size or 0) <= literals.LARGEST_FOLDED):
            folded[target.id] = replace(op, results=target.results)
    return folded
