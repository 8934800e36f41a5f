"""Folds subgraphs that follow from constants and static shapes into initializers."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np
from onnx import ModelProto, NodeProto, helper, numpy_helper

from strategies.cause import MOST_FOLDED_FROM
from strategies.onnx import graphs, storage, weights
from strategies.onnx.graphs import key
from strategies.onnx.model import Context, Model, Origin
from strategies.onnx.repair import repair

_RANDOM = ("Random", "Multinomial", "Bernoulli", "Dropout")


def constant_nodes(model: Model) -> dict[str, NodeProto]:
    """The nodes whose results are known before any input is, producers first."""
    known, found = set(model.constants), {}
    for node in graphs.nodes(model.proto.graph):
        is_pure = not node.op_type.startswith(_RANDOM) and not graphs.subgraphs(node)
        derived = any(node.input) and all(not name or name in known for name in node.input)
        if node.op_type == "Constant" or (is_pure and derived) or _static_shape(model, node) is not None:
            found[key(node)] = node
            known.update(node.output)
    return found


def sites(model: Model, _: Context) -> list[str]:
    """The ends of constant subgraphs, and the nodes just before them, in case an end is the culprit."""
    constant = constant_nodes(model)
    outputs = {name for body in graphs.all_bodies(model.proto) for name in graphs.output_names(body)}
    needed = outputs | {name for id, node in model.nodes.items() if id not in constant for name in node.input}
    needed |= {name for node in constant.values() if needed.intersection(node.output) for name in node.input}
    return [
        id
        for id, node in constant.items()
        if needed.intersection(node.output) and not outputs.intersection(node.output)
        if all(_elements(model, name) <= storage.BLOB_BYTES for name in node.output)
    ]


def apply(model: Model, keys: Sequence[str], context: Context) -> Model | None:
    wanted = [name for id in keys for name in model.nodes[id].output if model.uses[name]]
    values = {name: model.constants[name] for name in wanted if name in model.constants}
    if rest := [name for name in wanted if name not in values]:
        results = context.evaluate(_cone(model, rest)) or {}
        values |= {name: numpy_helper.from_array(results[name]) for name in rest if name in results}
    small = {name for name, tensor in values.items() if len(tensor.raw_data) <= storage.BLOB_BYTES}
    gone = {id for id in keys if all(name in small or not model.uses[name] for name in model.nodes[id].output)}
    proto = model.copy()
    for graph in reversed(graphs.bodies(proto.graph)):
        for name in [name for node in graph.node if key(node) in gone for name in node.output if name in small]:
            tensor = copy(values[name])
            tensor.name = name
            weights.add_initializer(proto, graph, tensor)  # type: ignore[arg-type]
        graphs.keep(graph.node, lambda node: key(node) not in gone)
    result = repair(model, proto, context, sweep=True) if gone else None
    return result and with_origins(result, model, [name for id in gone for name in model.nodes[id].output if name])


def with_origins(model: Model, old: Model, names: Sequence[str]) -> Model:
    """After these values of `old` became initializers."""
    return replace(model, inherited={**model.origins, **{name: Origin("", "", _origins(old, name)) for name in names}})


def _origins(model: Model, name: str) -> tuple[str, ...]:
    """Those of a value and of what feeds it, nearest first."""
    names = [name]
    for name in names:
        node = model.producer.get(name)
        if node and len(names) < MOST_FOLDED_FROM and node.op_type not in ("Shape", "Size"):
            names += dict.fromkeys(node.input)
    known = (name for name in names if name in model.producer or name in model.constants)
    origins = filter(None, map(model.origins.get, known))
    return tuple(dict.fromkeys(id for each in origins for id in (each.node, *each.folded_from) if id))[
        :MOST_FOLDED_FROM
    ]


def _elements(model: Model, name: str) -> int:
    type = model.type_of(name)
    return math.prod(dim or 1 for dim in graphs.dims(type)) if type else 1


def _static_shape(model: Model, node: NodeProto) -> tuple[int | None, ...] | None:
    type = model.type_of(node.input[0]) if node.op_type in ("Shape", "Size") and node.input else None
    if type and type.HasField("tensor_type") and graphs.is_typed(type) and None not in graphs.dims(type):
        return graphs.dims(type)
    return None


def _cone(model: Model, names: list[str]) -> Model:
    """A model with no inputs that computes these values."""
    proto = ModelProto(ir_version=max(model.proto.ir_version, 4), opset_import=model.proto.opset_import)
    proto.functions.extend(model.proto.functions)
    graph, needed, nodes = proto.graph, set(names), []
    graph.name = "constants"
    graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    for node in reversed(constant_nodes(model).values()):
        if not needed.intersection(node.output) or key(node) in model.constants:
            continue
        if (shape := _static_shape(model, node)) is not None:
            span = {attribute.name: attribute.i for attribute in node.attribute}
            dims = np.array(shape, np.int64)[span.get("start", 0) : span.get("end")]
            graph.initializer.append(
                numpy_helper.from_array(np.asarray(dims.prod()) if node.op_type == "Size" else dims, key(node))
            )
        else:
            nodes.append(node)
            needed.update(node.input)
    graph.node.extend(reversed(nodes))
    for name in sorted(needed & model.constants.keys()):
        graph.initializer.append(model.constants[name])
        graph.initializer[-1].name = name
    return replace(model, proto=proto)
