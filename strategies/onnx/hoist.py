"""Replaces an `If`, `Loop` or `Scan` with one of its bodies."""

from collections.abc import Sequence

from onnx import NodeProto, helper

from strategies.onnx import graphs
from strategies.onnx.carried import layout
from strategies.onnx.delete import same_type
from strategies.onnx.graphs import key
from strategies.onnx.model import Context, Model
from strategies.onnx.repair import redirect, repair

Site = tuple[str, int]


def sites(model: Model, _: Context) -> list[Site]:
    return [(key(node), n) for node in graphs.nodes(model.proto.graph) for n in range(len(graphs.subgraphs(node)))]


def apply(model: Model, chosen: Sequence[Site], context: Context) -> Model | None:
    id, n = chosen[0]
    proto = model.copy()
    home = next(graph for graph in graphs.all_graphs(proto) if id in map(key, graph.node))
    node = model.nodes[id]
    body = graphs.subgraphs(node)[n]
    lanes = [lane for lane in layout(node) if lane.is_carried]
    pairs = [(body.input[lane.body_input].name, node.input[lane.input]) for lane in lanes]
    pairs += [(node.output[lane.output], body.output[lane.body_output].name) for lane in lanes]
    if node.op_type == "If":
        pairs = list(zip(node.output, graphs.output_names(body), strict=False))
    values = {name: source for name, source in pairs if name and source and same_type(model, name, source)}
    nodes: list[NodeProto] = []
    for other in home.node:
        nodes += body.node if key(other) == id else [other]
    graphs.refill(home.node, nodes)
    home.initializer.extend(body.initializer)
    if proto.ir_version < 4:
        home.input.extend(helper.make_value_info(t.name, model.declared[t.name]) for t in body.initializer)
    home.value_info.extend([*body.value_info, *body.output])
    return repair(model, proto, context, renamed=redirect(proto, values))
