"""Strips names, doc strings, metadata and type declarations, which say nothing of the bug."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from onnx import ModelProto

from strategies.onnx import graphs
from strategies.onnx.model import Context, Model

_MODEL_FIELDS = ("producer_name", "producer_version", "domain", "model_version", "training_info", "configuration")
_NOTES = ("doc_string", "metadata_props", "quantization_annotation", "device_configurations")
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
    return model.with_proto(proto)


def parts(_model: Model, _: Context) -> Sequence[str]:
    return PARTS


def strip(model: Model, chosen: Sequence[str], context: Context) -> Model:
    proto = model.copy()
    if "metadata" in chosen:
        _strip_metadata(proto)
    if "opsets" in chosen:
        used = {"", "ai.onnx", *(node.domain for node in model.nodes.values())}
        graphs.keep(proto.opset_import, lambda opset: opset.domain in used)
    if "nodes" in chosen:
        for node in graphs.all_nodes(proto):
            node.ClearField("name")
            for attribute in node.attribute:
                if attribute.HasField("t"):
                    attribute.t.ClearField("name")
    if "graphs" in chosen:
        for graph in graphs.all_graphs(proto):
            graph.name = "g"
    if "functions" in chosen:
        _rename_functions(proto)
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
    return replace(model.with_proto(proto), types=types, data=known, generated=generated)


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
    messages: list[Any] = [proto, *graphs.declarations(proto), *(tensor for _, tensor in graphs.tensors(proto))]
    for body in graphs.all_bodies(proto):
        messages += (body, *body.node, *body.value_info, *(a for node in body.node for a in node.attribute))
    for message in messages:
        for name in (*_NOTES, *(_MODEL_FIELDS if message is proto else ())):
            if name in message.DESCRIPTOR.fields_by_name:
                message.ClearField(name)


def _rename_functions(proto: ModelProto) -> None:
    names = {graphs.function_id(function): f"F{n or ''}" for n, function in enumerate(proto.functions)}
    for node in graphs.all_nodes(proto):
        node.op_type = names.get(graphs.callee(node), node.op_type)
    for function in proto.functions:
        function.name = names[graphs.function_id(function)]


def _rename_dims(proto: ModelProto, context: Context) -> None:
    names = {name: name for name in context.dims}  # `--dim` goes by them
    taken = set(names)
    for value in graphs.declarations(proto):
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_param:
                names[dim.dim_param] = names.get(dim.dim_param) or graphs.fresh_name("N", taken)
                dim.dim_param = names[dim.dim_param]
