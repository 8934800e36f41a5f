"""Drops a row from attribute lists that run in parallel, such as the keys and values of a LabelEncoder."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from onnx import AttributeProto, NodeProto, numpy_helper

from strategies.onnx import graphs
from strategies.onnx.graphs import key
from strategies.onnx.model import Context, Model
from strategies.onnx.shapes import retyped

Site = tuple[str, tuple[str, ...], Hashable]  # a node, its lists of one length, and a row


def sites(model: Model, _: Context) -> list[Site]:
    return [
        (id, names, row) for id, node in model.nodes.items() for names, rows in _tables(node).items() for row in rows
    ]


def apply(model: Model, chosen: Sequence[Site], context: Context) -> Model | None:
    proto, gone = model.copy(), set(chosen)
    for node in graphs.all_nodes(proto):
        for names, rows in _tables(node).items():
            kept = [n for n, row in enumerate(rows) if (key(node), names, row) not in gone] or [0]
            for attribute in node.attribute:
                if attribute.name in names:
                    keep_rows(attribute, kept)
    return retyped(model, model.with_proto(proto), {}, context)


def column(attribute: AttributeProto) -> list[Any]:
    """Its entries, if it is a list or a tensor of rank 1."""
    if attribute.type == attribute.TENSOR:
        is_plain = len(attribute.t.dims) == 1 and attribute.t.data_location != attribute.t.EXTERNAL
        return list(numpy_helper.to_array(attribute.t).tolist()) if is_plain else []
    return [*attribute.ints, *attribute.floats, *attribute.strings]


def keep_rows(attribute: AttributeProto, rows: Sequence[int]) -> None:
    if attribute.type == attribute.TENSOR:
        attribute.t.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(attribute.t)[list(rows)], attribute.t.name))
    fields: tuple[Any, ...] = (attribute.ints, attribute.floats, attribute.strings)
    for field in fields:
        if field:
            field[:] = [field[n] for n in rows]


def numbered(rows: Iterable[object]) -> list[Hashable]:
    """Keys that outlast the loss of other rows: each with how often it came before."""
    seen, found = Counter[str](), list[Hashable]()
    for text in map(repr, rows):
        found.append((text, seen[text]))
        seen[text] += 1
    return found


def _tables(node: NodeProto) -> dict[tuple[str, ...], list[Hashable]]:
    """In onnx's main domain, lists have an entry an axis. The rows of a tree refer to each other."""
    by_length = defaultdict[int, dict[str, list[Any]]](dict)
    for attribute in () if node.op_type.startswith("TreeEnsemble") else node.attribute:
        if (node.domain not in ("", "ai.onnx") or attribute.name == "stopwords") and len(rows := column(attribute)) > 1:
            by_length[len(rows)][attribute.name] = rows
    is_data = node.domain == "ai.onnx.ml" or node.op_type == "StringNormalizer"
    return {
        tuple(lists): numbered(zip(*lists.values(), strict=True))
        for length, lists in by_length.items()
        if is_data or (len(lists) > 1 and length > 8)  # shorter ones may be strides and pads
    }
