"""Drops attributes, locations and the file's own settings."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from strategies.mlir import literals, ports
from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Op, map_blocks
from strategies.mlir.symbols import SEGMENT_SIZES

OPSET = "torch.onnx_meta.opset_version"
# Without the opset, every ONNX op fails to legalize. The rest give an op its structure.
STRUCTURAL = {OPSET, "function_type", "sym_name", "callee", "name", "indexing_maps", "iterator_types", *SEGMENT_SIZES}
STRUCTURAL |= {"module_type", "moduleName", *ports.NAME_LISTS}
Site = tuple[int, str]


def discardable(module: Module, _: Context) -> list[Site]:
    """An ONNX op's attributes are left to `inherent`: it is seldom the same op without them."""
    return [
        (op.id, key)
        for op in _ops(module)
        for key, _value in op.attributes
        if key not in STRUCTURAL and not key.startswith("torch.onnx.")
    ]


def inherent(module: Module, _: Context) -> list[Site]:
    """Most are required, and the validity check finds that out. Defaults would come back in print."""
    return [
        (op.id, key)
        for op in _ops(module)
        for key, value in (*op.properties, *(pair for pair in op.attributes if pair[0].startswith("torch.onnx.")))
        if key and key not in STRUCTURAL and not value.endswith("<none>") and not key.startswith("static_")
        if not value.startswith("[@")  # it runs parallel to operands, which few verifiers check
    ]


def kind(module: Module, site: Site) -> Hashable:
    return module.index.ops[site[0]].kind, site[1]


def drop(module: Module, sites: Sequence[Site], _: Context) -> Module:
    return changed(module, sites, lambda _: None)


def changed(module: Module, sites: Sequence[Site], change: Callable[[str], str | None]) -> Module:
    chosen = set(sites)
    return module.rewritten(lambda op: op.map_attrs(lambda key, old: change(old) if (op.id, key) in chosen else old))


def opset(module: Module, op: Op) -> str | None:
    return next(filter(None, (parent.get(OPSET) for parent in module.index.ancestors(op))), None)


def located(module: Module, _: Context) -> list[int]:
    return [op.id for op in module.index.ops.values() if op.location or any(b.locations for b in op.blocks)]


def drop_locations(module: Module, ids: Sequence[int], _: Context) -> Module:
    chosen = set(ids)

    def change(op: Op) -> Op:
        if op.id not in chosen:
            return op
        return map_blocks(replace(op, location=""), lambda block: replace(block, locations=()))

    return module.rewritten(change)


def _ops(module: Module) -> list[Op]:
    return [op for op in module.index.ops.values() if not literals.is_constant(op)]
