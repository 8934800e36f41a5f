"""Shrinks tree ensembles: drops trees, and replaces a branch with one of its two sides."""

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from onnx import NodeProto

from strategies.onnx import graphs
from strategies.onnx.columns import column, keep_rows, numbered
from strategies.onnx.graphs import key
from strategies.onnx.model import Context, Model

Site = tuple[str, Hashable, int]  # a node, a branch, and the side that stays; or a root and -1
Ref = tuple[bool, int]  # whether it is a row of the lists of leaves, and which row
_MEMBER = 6  # the mode of a branch that has a set in `membership_values`


@dataclass(frozen=True)
class _Forest:
    """In either encoding: TreeEnsemble links rows, and its two forerunners link ids and list leaves as nodes."""

    roots: list[Ref]
    sides: dict[Ref, tuple[Ref, Ref]]
    names: list[Hashable]  # of the rows of nodes
    links_rows: bool

    def walk(self) -> list[Ref]:
        found, stack = dict[Ref, None](), self.roots[::-1]
        while stack:
            if (ref := stack.pop()) not in found:
                found[ref] = None
                stack += self.sides.get(ref, ())[::-1]
        return list(found)


def sites(model: Model, _: Context) -> list[Site]:
    found: list[Site] = []
    for id, node in model.nodes.items():
        if forest := _read(node):
            branches = [ref for ref in forest.walk() if ref in forest.sides]
            found += [(id, forest.names[row], side) for side in (0, 1) for _, row in reversed(branches)]
            found += [(id, forest.names[row], -1) for _, row in forest.roots if len(forest.roots) > 1]
    return found


def apply(model: Model, chosen: Sequence[Site], _: Context) -> Model:
    proto, wanted = model.copy(), set(chosen)
    for node in graphs.all_nodes(proto):
        if forest := _read(node):
            pruned = _pruned(forest, {(name, side) for id, name, side in wanted if id == key(node)})
            (_write_rows if forest.links_rows else _write_ids)(node, pruned)
    return model.with_proto(proto)


def _pruned(forest: _Forest, chosen: set[tuple[Hashable, int]]) -> _Forest:
    def final(ref: Ref, is_root: bool = False) -> Ref:
        for _ in forest.names:  # a cycle ends too
            side = next((n for n in (0, 1) if ref in forest.sides and (forest.names[ref[1]], n) in chosen), None)
            if side is None or (is_root and forest.sides[ref][side][0]):
                break
            ref = forest.sides[ref][side]
        return ref

    roots = [root for root in forest.roots if (forest.names[root[1]], -1) not in chosen] or forest.roots[:1]
    sides = {ref: (final(yes), final(no)) for ref, (yes, no) in forest.sides.items()}
    return _Forest([final(root, True) for root in roots], sides, forest.names, forest.links_rows)


def _read(node: NodeProto) -> _Forest | None:
    """None for another node, and for one whose lists don't fit together."""
    if node.domain != "ai.onnx.ml" or not node.op_type.startswith("TreeEnsemble"):
        return None
    lists = _lists(node)
    try:
        for prefix in ("nodes_", "leaf_", "target_", "class_"):
            if len({len(rows) for name, rows in lists.items() if name.startswith(prefix)}) > 1:
                return None
        ways = [lists[f"nodes_{way}nodeids"] for way in ("true", "false")]
        if links_rows := "tree_roots" in lists:
            yes, no = (
                zip(map(bool, lists[f"nodes_{w}leafs"]), lists[f"nodes_{w}nodeids"], strict=True)
                for w in ("true", "false")
            )
            sides = {(False, row): pair for row, pair in enumerate(zip(yes, no, strict=True))}
            roots, names = (
                lists["tree_roots"],
                numbered(zip(lists["nodes_featureids"], lists["nodes_splits"], strict=True)),
            )
        else:
            trees = lists["nodes_treeids"]
            splits = lists.get("nodes_values") or lists["nodes_values_as_tensor"]
            names = numbered(zip(trees, lists["nodes_featureids"], splits, strict=True))
            row_of = {id: row for row, id in enumerate(zip(trees, lists["nodes_nodeids"], strict=True))}
            sides = {
                (False, row): ((False, row_of[tree, ways[0][row]]), (False, row_of[tree, ways[1][row]]))
                for row, tree in enumerate(trees)
                if lists["nodes_modes"][row] != b"LEAF"
            }
            roots = sorted({tree: row for row, tree in reversed(list(enumerate(trees)))}.values())
    except KeyError:
        return None
    forest = _Forest([(False, row) for row in roots], sides, names, links_rows)
    leaves = min((len(rows) for name, rows in lists.items() if name.startswith("leaf_")), default=0)
    return forest if all(0 <= row < (leaves if is_leaf else len(names)) for is_leaf, row in forest.walk()) else None


def _lists(node: NodeProto) -> dict[str, list[Any]]:
    return {attribute.name: rows for attribute in node.attribute if (rows := column(attribute))}


def _keep(node: NodeProto, prefixes: tuple[str, ...], rows: Sequence[int]) -> None:
    for attribute in node.attribute:
        if attribute.name.startswith(prefixes) and column(attribute):
            keep_rows(attribute, rows)


def _set(node: NodeProto, name: str, values: Sequence[int]) -> None:
    next(attribute for attribute in node.attribute if attribute.name == name).ints[:] = values


def _write_ids(node: NodeProto, forest: _Forest) -> None:
    """onnxruntime wants each tree's ids to run from 0."""
    lists, refs, counts = _lists(node), forest.walk(), defaultdict[int, Iterator[int]](itertools.count)
    old = {ref: (lists["nodes_treeids"][ref[1]], lists["nodes_nodeids"][ref[1]]) for ref in refs}
    new = {(tree, id): next(counts[tree]) for tree, id in old.values()}
    _keep(node, ("nodes_",), [row for _, row in refs])
    _set(node, "nodes_nodeids", [new[old[ref]] for ref in refs])
    for side, name in enumerate(("nodes_truenodeids", "nodes_falsenodeids")):
        _set(node, name, [new[old[forest.sides[ref][side]]] if ref in forest.sides else 0 for ref in refs])
    for prefix in (prefix for prefix in ("target_", "class_") if f"{prefix}nodeids" in lists):
        leaves = list(zip(lists.get(f"{prefix}treeids", ()), lists[f"{prefix}nodeids"], strict=False))
        _keep(node, (prefix,), [row for row, leaf in enumerate(leaves) if leaf in new])
        _set(node, f"{prefix}nodeids", [new[leaf] for leaf in leaves if leaf in new])


def _write_rows(node: NodeProto, forest: _Forest) -> None:
    lists = _lists(node)
    branches, leaves = (sorted(row for is_leaf, row in forest.walk() if is_leaf == kind) for kind in (False, True))
    new = {(kind, row): n for kind, rows in ((False, branches), (True, leaves)) for n, row in enumerate(rows)}
    _keep(node, ("nodes_",), branches)
    _keep(node, ("leaf_",), leaves)
    _set(node, "tree_roots", [new[root] for root in forest.roots])
    for side, way in enumerate(("true", "false")):
        _set(node, f"nodes_{way}nodeids", [new[forest.sides[False, row][side]] for row in branches])
        _set(node, f"nodes_{way}leafs", [int(forest.sides[False, row][side][0]) for row in branches])
    # The sets stand in the order of their branches, each ended by a NaN.
    owners, members = (row for row, mode in enumerate(lists.get("nodes_modes", ())) if mode == _MEMBER), list[int]()
    owner = next(owners, None)
    for n, value in enumerate(lists.get("membership_values", ())):
        members += [n] if (False, owner) in new else []
        owner = next(owners, None) if math.isnan(value) else owner
    _keep(node, ("membership_",), members)
    graphs.keep(node.attribute, lambda attribute: members or attribute.name != "membership_values")
