"""Cuts a repro's ops out of the original, to see whether the failure goes with them."""

from collections.abc import Collection

from strategies.cause import Cut
from strategies.mlir import literals, origins, types
from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Op, walk
from strategies.mlir.repair import follows_users, repair
from strategies.mlir.symbols import is_function, name_of

# Their regions may use the function's arguments. Those of other dialects may be isolated from above.
_CAPTURING = ("scf.", "affine.", "linalg.", "tensor.", "torch.", "tosa.", "omp.", "acc.", "async.", "memref.")
_WITH_FREE_BODY = ("linalg.generic", "linalg.map", "linalg.reduce")


def cut_out(original: Module, ids: Collection[int], context: Context | None = None) -> Cut[Module]:
    """The ops' results become arguments, and their operands results, so that all other ops stay alive.

    Where a signature can't change, constants stand in. Constants that other ops use are not cut.
    """
    wanted = set(ids)
    ops = [op for op in original.index.ops.values() if op.origin in wanted and not origins.is_frame(original, op)]
    if not ops:
        return Cut(None, "the repro has no op of the original")
    cuttable = list(dict.fromkeys(_whole(original, op) for op in ops if not op.successors and not name_of(op)))
    cuttable = [op for op in cuttable if not follows_users(op) or _computes_number(op)] or cuttable
    if not cuttable:
        return Cut(None, f"{ops[0].kind} can't be cut out, since the program's structure needs it")
    doomed, stand_ins = {inner.id for inner in walk(cuttable)}, dict[int, list[Op]]()
    for op in cuttable:
        used = [v for v in op.results if any(user.id not in doomed for user in original.index.users.get(v.id, ()))]
        if odd := next((v for v in used if not types.may_cross(v.type) and v.type not in types.TORCH_NUMBERS), None):
            return Cut(None, f"the {odd.type} that {op.kind} gives can't become an input")
        constants = [literals.constant(value, original) for value in used] if _may_be_isolated(original, op) else []
        stand_ins[op.id] = list(filter(None, constants))
    if program := repair(original, original.replacing(stand_ins), context or Context()):
        return Cut(program)
    return Cut(None, f"the results of {cuttable[0].kind} can be neither arguments nor constants where it stands")


def _whole(module: Module, op: Op) -> Op:
    """The body of a named op, such as a matmul, only spells out what its name says. It can't lose a part."""
    parent = module.index.parent.get(op.id)
    return parent if parent and parent.name.startswith("linalg.") and parent.name not in _WITH_FREE_BODY else op


def _computes_number(op: Op) -> bool:
    return bool(op.operands) and all(value.type in types.TORCH_NUMBERS for value in op.results)


def _may_be_isolated(module: Module, op: Op) -> bool:
    for parent in module.index.ancestors(op):
        if is_function(parent):
            return False
        if not parent.name.startswith(_CAPTURING):
            return True
    return False
