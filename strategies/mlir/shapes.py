"""Shrinks shapes. A size changes in every type at once, so that ops which agreed on it still do."""

import re
from collections.abc import Callable, Sequence

from strategies import data
from strategies.mlir import literals, syntax, types
from strategies.mlir.context import Context
from strategies.mlir.ir import Module
from strategies.mlir.symbols import signatures_of
from strategies.mlir.types import Dims

Site = tuple[tuple[tuple[int, int], ...], bool]  # old and new sizes; whether index constants change too
_LISTS = re.compile(
    r"array<i64: [^>]*>|^dense<[\d, \[\]-]*>(?= : tensor<\w*(?:i64|index)>)|(?<=affine_map<\(\) -> )\([\d, ]*\)"
)
_LISTS_AND_INDICES = re.compile(rf"{_LISTS.pattern}|^\d+ : index$")
_AFFINE_MAP = re.compile(r"affine_map<\(([\w, ]*)\) -> \(([^<>]*)\)>")
_INDEXING = re.compile(r"gather|scatter|extract|insert|slice|load|store|index|embedding", re.IGNORECASE)


def sizes(module: Module, context: Context) -> list[Site]:
    found = {dim for dims in _shapes(module) for dim in dims if dim and dim > 1} - _tied_sizes(module, context)
    return [(plan, indices_too) for plan in data.size_plans(found) for indices_too in (True, False)]


def shrink(module: Module, sites: Sequence[Site], _: Context) -> Module:
    plan, indices_too = sites[0]
    new, pattern = dict(plan), _LISTS_AND_INDICES if indices_too else _LISTS

    def numbers(match: re.Match[str]) -> str:
        return re.sub(r"(?<![\w-])\d+", lambda number: str(new.get(int(number[0]), number[0])), match[0])

    def attribute(key: str, value: str) -> str:
        return value if re.search("perm|dim|axis|axes|stride|dilation", key) else pattern.sub(numbers, value)

    module = _reshaped(module, lambda dims: tuple(dim and new.get(dim, dim) for dim in dims))
    return module.map_texts(lambda type: type, attribute)


def ranks(module: Module, context: Context) -> list[int]:
    """Not where integer operands may hold axes. Those in attributes are left to the verifier."""
    ops = module.index.ops.values()
    if _tied_sizes(module, context) or not all(types.may_cross(value.type) for op in ops for value in op.results):
        return []
    if any(op.name.startswith("torch.") or (op.get("indexing_maps") and op.name != "linalg.generic") for op in ops):
        return []
    fixed = set(map(len, _fixed_shapes(module, context)))
    return sorted({len(dims) for dims in _shapes(module) if len(dims) > 1} - fixed, reverse=True)[:1]


def drop_axis(module: Module, sites: Sequence[int], _: Context) -> Module:
    """The loop that walks that axis goes too: from iterators, and from every affine map that has as many dims."""
    rank = sites[0]

    def attribute(key: str, value: str) -> str:
        if key == "iterator_types" and len(entries := syntax.split(value[1:-1])) == rank:
            return f"[{', '.join(entries[1:])}]"
        return _AFFINE_MAP.sub(lambda match: _without_first_dim(match, rank), value)

    module = _reshaped(module, lambda dims: dims[1:] if len(dims) == rank else dims)
    return module.map_texts(lambda type: type, attribute)


def _without_first_dim(affine_map: re.Match[str], rank: int) -> str:
    dims, results = syntax.split(affine_map[1]), syntax.split(affine_map[2])
    if len(dims) != rank:
        return affine_map[0]
    new = {dims[0]: "0", **dict(zip(dims[1:], dims, strict=False))}
    left = ", ".join(results[1:] if len(results) == rank else results)
    left = re.sub(r"\w+", lambda word: new.get(word[0], word[0]), left)
    return f"affine_map<({', '.join(dims[:-1])}) -> ({left})>"


def _shapes(module: Module) -> set[Dims]:
    index = module.index
    texts = {v.type for op in index.ops.values() for v in (*op.results, *(a for b in op.blocks for a in b.args))}
    return {dims for text in texts for dims in types.all_dims(text)}


def _fixed_shapes(module: Module, context: Context) -> list[Dims]:
    return types.all_dims(signatures_of(module, context.fixed_signature))


def _tied_sizes(module: Module, context: Context) -> set[int | None]:
    """Sizes that are tied to numbers which the verifier does not check."""
    tied = {dim for dims in _fixed_shapes(module, context) for dim in dims}
    for op in module.index.ops.values():
        given, made = (
            {d for v in side for dims in types.all_dims(v.type) for d in dims} for side in (op.operands, op.results)
        )
        if op.name.startswith("torch.") and op.operands:
            takes_sizes = any(re.search(r"list<int>|si64", value.type) for value in op.operands)
            if takes_sizes or made - given - {None, 1} or re.search("kernel|pads", str(op.attrs)):
                tied |= given | made
        elif context.is_run and _INDEXING.search(op.name):
            tied |= given | made
        elif re.search("slice|pad|subview", op.name):  # an offset stands for their difference
            tied |= given ^ made
    return tied - {None, 1}


def _reshaped(module: Module, change: Callable[[Dims], Dims]) -> Module:
    def attribute(_: str, old: str) -> str:
        new = types.map_dims(old, change)
        found = literals.dense(new)
        if new == old or not found or found.is_splat:
            return new
        array = literals.to_array(old, module) if (found.shape.size or 0) <= 4096 else None
        if array is None:
            return literals.splat(found.type) or old
        return literals.from_array(data.resized(data.Datum(array), found.shape.dims).array, found.shape.element)

    return module.map_texts(lambda type: types.map_dims(type, change), attribute)
