"""Replaces the owner's numbers and strings outside plain weights: in scalars, attributes and sparse tensors."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from onnx import AttributeProto, ModelProto, NodeProto, SparseTensorProto, TensorProto, numpy_helper

from strategies.onnx import contents, graphs, shapes, weights
from strategies.onnx.model import Context, Model
from strategies.remains import is_plain, is_telling

Site = tuple[str, str]  # a value, a node or a function; and the name of an attribute, if it is one
_FILL = 0.5


def sites(model: Model, _: Context | None = None) -> list[Site]:
    sizes, handled = contents.sizes(model), {*weights.to_replace(model), *model.generated}
    operands = shapes.list_operands(model)

    def is_owners(site: Site, node: NodeProto | None, holder: Any) -> bool:
        if isinstance(holder, SparseTensorProto):
            return is_owners(site, None, holder.values) or is_telling(_positions(model, holder), sizes)
        if isinstance(holder, TensorProto) and (model.blob_of(holder) or site[0] in handled or site[0] in operands):
            return False
        if texts := _strings(holder):
            return not all(is_plain(text.decode(errors="replace")) for text in texts) and _is_free_text(node, holder)
        values = contents.numbers(model, holder)
        return values is not None and is_telling(values, sizes) and not _is_structure(node, holder)

    return list(dict.fromkeys(site for site, node, holder in _holders(model.proto) if is_owners(site, node, holder)))


def apply(model: Model, chosen: Sequence[Site], context: Context) -> Model | None:
    proto, wanted, names = model.copy(), set(chosen), dict[bytes, bytes]()
    for site, _, holder in _holders(proto):
        if site in wanted:
            _replace(model, holder, names)
    result = model.with_proto(proto)
    return result if context.is_as_sound(result, model) else None


def _holders(proto: ModelProto) -> Iterator[tuple[Site, NodeProto | None, Any]]:
    """Tensors, sparse tensors and attributes, each with its node if it is an attribute."""
    for name, tensor in (*graphs.tensors(proto), *graphs.sparse_tensors(proto)):
        yield (name, ""), None, tensor
    for node in graphs.all_nodes(proto):
        yield from (((graphs.key(node), attribute.name), node, attribute) for attribute in node.attribute)
    for function in proto.functions:
        for default in function.attribute_proto:
            yield (function.name, default.name), None, default.t if default.HasField("t") else default


def _strings(holder: TensorProto | AttributeProto) -> list[bytes]:
    if isinstance(holder, TensorProto):
        return list(holder.string_data)
    return [holder.s] if holder.s else list(holder.strings)


def _is_free_text(node: NodeProto | None, holder: Any) -> bool:
    """A runtime's own op may take a mode that no schema tells us of, and with another it is no valid op."""
    if node is None or not contents.is_public(node.domain):
        return True
    if holder.s and not (node.domain in ("", "ai.onnx") or node.domain.startswith("ai.onnx.")):
        return False
    return holder.name != "equation" and not all(contents.is_choice(node, holder, text) for text in _strings(holder))


def _is_structure(node: NodeProto | None, holder: Any) -> bool:
    """The integer attributes of published ops are sizes, axes and links. Only labels and keys are data."""
    if node is None or not contents.is_public(node.domain) or holder.floats or holder.f:
        return False
    return node.op_type != "Constant" and not holder.name.endswith(("int64s", "_ints", "int64", "vocabulary"))


def _positions(model: Model, sparse: SparseTensorProto) -> Any:
    indices = contents.numbers(model, sparse.indices)
    if indices is None or indices.ndim != 2 or indices.shape[1] != len(sparse.dims):
        return np.zeros(0) if indices is None else indices
    return indices @ np.array([math.prod(sparse.dims[n + 1 :]) for n in range(len(sparse.dims))], np.int64)


def _replace(model: Model, holder: Any, names: dict[bytes, bytes]) -> None:
    """Strings that were equal stay equal, and lists of keys stay distinct."""

    def plain(texts: Sequence[bytes]) -> list[bytes]:
        return [text and names.setdefault(text, f"s{len(names) or ''}".encode()) for text in texts]

    if isinstance(holder, SparseTensorProto):
        _replace(model, holder.values, names)
        if (count := math.prod(holder.values.dims)) <= math.prod(holder.dims):
            first = np.arange(count, dtype=np.int64)
            indices = np.stack(np.unravel_index(first, holder.dims), 1) if len(holder.indices.dims) == 2 else first
            holder.indices.CopyFrom(numpy_helper.from_array(indices, holder.indices.name))
    elif isinstance(holder, TensorProto):
        if holder.string_data:
            holder.string_data[:] = plain(holder.string_data)
        elif (dtype := weights.dtype_of(holder)) is not None:
            values = np.full(holder.dims, _FILL if weights.is_float(holder) else 1, dtype)
            holder.CopyFrom(numpy_helper.from_array(values, holder.name))
    else:
        holder.strings[:] = plain(holder.strings)
        holder.floats[:] = [_FILL] * len(holder.floats)
        holder.ints[:] = range(len(holder.ints))
        for field, new in (("s", plain([holder.s])[0]), ("f", _FILL), ("i", 1)):
            if getattr(holder, field):
                setattr(holder, field, new)
