"""Strips names, doc strings, metadata and type declarations, which say nothing of the bug."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from onnx import AttributeProto, ModelProto, TensorProto

from strategies.onnx import contents, graphs
from strategies.onnx.model import Context, Model

_MODEL_FIELDS = ("producer_name", "producer_version", "domain", "model_version", "training_info", "configuration")
_NOTES = ("doc_string", "metadata_props", "quantization_annotation", "device_configurations", "denotation")
_GRAPHS = (AttributeProto.GRAPH, AttributeProto.GRAPHS)
PARTS = ("metadata", "opsets", "nodes", "graphs", "functions", "dims", "values")


def made_unique(model: Model) -> Model:
    """Sibling subgraphs and functions may reuse a name. Strategies take each name for one value."""
    proto, seen, taken = model.copy(), set[str](), graphs.all_names(model.proto)
    for root in graphs.roots(proto):
        for body in graphs.bodies(root):
            own = dict.fromkeys(graphs.defined(body))
            renamed = {name: graphs.fresh_name(name, taken) for name in own if name in seen}
            graphs.rename(body, renamed)
            seen.update(own, renamed.values())
    return replace(model, proto=ModelProto.FromString(proto.SerializeToString()))


def parts(_model: Model, _: Context) -> Sequence[str]:
    return PARTS


def strip(model: Model, chosen: Sequence[str], context: Context) -> Model:
    proto = model.copy()
    if "metadata" in chosen:
        _strip_metadata(proto)
    if "opsets" in chosen:
        used = {"", "ai.onnx", *(node.domain for node in model.nodes.values())}
        for imports in (proto.opset_import, *(function.opset_import for function in proto.functions)):
            graphs.keep(imports, lambda opset: opset.domain in used)
    if "nodes" in chosen:
        _strip_node_names(proto)
    if "graphs" in chosen:
        for graph in graphs.all_graphs(proto):
            graph.name = "g"
    if "functions" in chosen:
        _rename_functions(proto)
        _rename_domains(proto)
    if "dims" in chosen:
        _rename_dims(proto, context)
    if "values" not in chosen:
        return model.with_proto(proto)
    names = _plain_names(proto)
    for root in graphs.roots(proto):
        graphs.rename(root, names)
    known = {names[name]: datum for name, datum in model.data.items() if name in names}
    generated = frozenset(names[name] for name in model.generated if name in names)
    types = {names[name]: type for name, type in model.types.items() if name in names}
    return replace(model.with_proto(proto).with_renamed_origins(names), types=types, data=known, generated=generated)


def declared(model: Model, _: Context) -> list[str]:
    return [value.name for body in graphs.all_bodies(model.proto) for value in body.value_info]


def undeclare(model: Model, names: Sequence[str], _: Context) -> Model:
    proto, gone = model.copy(), set(names)
    for body in graphs.all_bodies(proto):
        graphs.keep(body.value_info, lambda value: value.name not in gone)
    return model.with_proto(proto)


def _plain_names(proto: ModelProto) -> dict[str, str]:
    kinds = {name: "v" for body in graphs.all_bodies(proto) for name in graphs.defined(body)}
    kinds |= dict.fromkeys(graphs.output_names(proto.graph), "y") | dict.fromkeys(graphs.input_names(proto.graph), "x")
    kinds |= {name: "c" for body in graphs.all_bodies(proto) for name in graphs.initializer_names(body)}
    counts, names = dict.fromkeys("vyxc", 0), {}
    for name, letter in kinds.items():
        names[name] = f"{letter}{counts[letter] or ''}"
        counts[letter] += 1
    return names


def _strip_metadata(proto: ModelProto) -> None:
    proto.DiscardUnknownFields()
    for name in _MODEL_FIELDS:
        if name in proto.DESCRIPTOR.fields_by_name:
            proto.ClearField(name)
    for message in contents.messages(proto):
        for name in _NOTES:
            if name in message.DESCRIPTOR.fields_by_name:
                message.ClearField(name)


def _strip_node_names(proto: ModelProto) -> None:
    """A tensor in an attribute has a name too, which nothing refers to."""
    attributes = [default for function in proto.functions for default in function.attribute_proto]
    for node in graphs.all_nodes(proto):
        node.ClearField("name")
        attributes += (attribute for attribute in node.attribute if attribute.type not in _GRAPHS)
    for message in (inner for attribute in attributes for inner in contents.messages(attribute)):
        if isinstance(message, TensorProto):
            message.ClearField("name")
    for _, sparse in graphs.sparse_tensors(proto):
        sparse.indices.ClearField("name")


def _rename_functions(proto: ModelProto) -> None:
    """With their overloads and their attributes."""
    renamed = {}
    for n, function in enumerate(proto.functions):
        own = [*function.attribute, *(default.name for default in function.attribute_proto)]
        keys = {name: f"a{position or ''}" for position, name in enumerate(own)}
        renamed[graphs.function_id(function)] = f"F{n or ''}", keys
        function.name, function.attribute[:] = f"F{n or ''}", [keys[name] for name in function.attribute]
        function.ClearField("overload")
        for default in function.attribute_proto:
            default.name = keys[default.name]
        for attribute in (a for node in graphs.nodes(function) for a in node.attribute if a.ref_attr_name in keys):
            attribute.ref_attr_name = keys[attribute.ref_attr_name]
    for node in graphs.all_nodes(proto) if renamed else ():
        if graphs.callee(node) in renamed:
            node.op_type, keys = renamed[graphs.callee(node)]
            node.ClearField("overload")
            for attribute in node.attribute:
                attribute.name = keys.get(attribute.name, attribute.name)


def _rename_domains(proto: ModelProto) -> None:
    """Those that hold only the model's own functions. A custom op is looked up by its domain."""
    local = {graphs.function_id(function) for function in proto.functions}
    nodes = list(graphs.all_nodes(proto))
    taken = {node.domain for node in nodes if graphs.callee(node) not in local}
    own = [f.domain for f in proto.functions if f.domain not in taken and not contents.is_public(f.domain)]
    opsets = [*proto.opset_import, *(opset for function in proto.functions for opset in function.opset_import)]
    taken |= {opset.domain for opset in opsets} - set(own)
    names = {domain: graphs.fresh_name("d", taken) for domain in dict.fromkeys(own)}
    holders: list[Any] = [*nodes, *proto.functions, *opsets]
    for holder in holders:
        if holder.domain in names:
            holder.domain = names[holder.domain]


def _rename_dims(proto: ModelProto, context: Context) -> None:
    names = {name: name for name in context.dims}  # `--dim` goes by them
    taken = set(names)
    for value in (*graphs.declarations(proto), *(v for function in proto.functions for v in function.value_info)):
        for dim in graphs.shape_dims(value.type):
            if dim.dim_param:
                names[dim.dim_param] = names.get(dim.dim_param) or graphs.fresh_name("N", taken)
                dim.dim_param = names[dim.dim_param]
