"""Cuts a repro's nodes out of the original, to see whether the failure goes with them."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from onnx import NodeProto, TypeProto, helper

from strategies.cause import Cut
from strategies.onnx import functions, graphs
from strategies.onnx.graphs import key
from strategies.onnx.model import Context, Model
from strategies.onnx.repair import repair, type_for_cut


def cut_out(original: Model, ids: Collection[str], context: Context | None = None) -> Cut[Model]:
    """The nodes' results become inputs, and their operands outputs, so that all other nodes stay alive.

    A function can't capture an input, so one that holds such a node is inlined at every call first.
    """
    context, wanted = context or Context(), set(ids)
    model = functions.inline_holders(original, wanted)
    if model is not original and (inferred := context.infer(model.proto)):
        types = {name: type for name, type in graphs.declared_types(inferred).items() if graphs.is_typed(type)}
        model = replace(model, types={**model.types, **types})
    nodes = [node for node in model.nodes.values() if model.origin_of(node) in wanted]
    nodes = [node for node in nodes if node.op_type != "Constant"] or nodes
    if not nodes:
        return Cut(None, "the repro has no node of the original")
    proto = model.copy()
    graphs.drop_nodes(graphs.all_bodies(proto), set(map(key, nodes)))
    reads = Counter(name for node in graphs.all_nodes(proto) for name in node.input)
    for node in nodes:
        if name := next((n for n in node.output if n and reads[n] and not type_for_cut(model, n, context)), None):
            return Cut(None, f"the type or rank of '{name}', which {node.op_type} gives, is unknown")
    if program := repair(model, proto, context) or _ending_at_inputs(model, nodes, context):
        return Cut(_with_lost_types(program, model, context))
    return Cut(None, f"a value next to {nodes[0].op_type} has no known type")


def _with_lost_types(rest: Model, original: Model, context: Context) -> Model:
    """Inference may have got a shape from the values that are now inputs. Such a shape is declared instead."""
    if not (inferred := context.infer(rest.proto)):
        return rest
    now, proto = graphs.declared_types(inferred), rest.copy()

    def known(type: TypeProto | None) -> int:
        return 1 + sum(dim is not None for dim in graphs.dims(type)) if type and graphs.is_typed(type) else 0

    for body in graphs.bodies(proto.graph):
        inner = {name for node in body.node for name in node.output if name} - set(graphs.output_names(body))
        lost = {name: type for name in sorted(inner) if known(type := original.type_of(name)) > known(now.get(name))}
        graphs.keep(body.value_info, lambda value: value.name not in lost)  # noqa: B023
        body.value_info.extend(helper.make_value_info(name, type) for name, type in lost.items() if type)
    return rest.with_proto(proto)


def _ending_at_inputs(model: Model, nodes: list[NodeProto], context: Context) -> Model | None:
    """Where no node is left to give an output, the outputs are inputs that are handed through."""
    proto = model.copy()
    graphs.drop_nodes(graphs.all_bodies(proto), set(map(key, nodes)))
    defined = graphs.all_names(proto)
    proto.graph.input.extend(value for value in proto.graph.output if value.name not in defined)
    return repair(model, proto, context)
