"""Puts what a rewrite spells in the place of its node."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from onnx import GraphProto, NodeProto, helper

from strategies.onnx import graphs
from strategies.onnx.model import Model
from strategies.rewrites import folding
from strategies.rewrites.base import DoesNotApply, Helpers, Rewrite, Site


def at(rewrite: Rewrite, model: Model, keys: Collection[str], helpers: Helpers) -> tuple[Model, list[str]]:
    """`model` has its inferred types. Gives the new one, and the keys of the nodes to which the rewrite applied."""
    proto, taken, done = model.copy(), graphs.all_names(model.proto), list[str]()
    before = frozenset(taken)
    for graph in reversed(graphs.bodies(proto.graph)):
        nodes: list[NodeProto] = []
        for node in graph.node:
            if graphs.key(node) not in keys or node.op_type not in (rewrite.op_types or [node.op_type]):
                nodes.append(node)
                continue
            site = Site(model, node, helpers, taken)
            try:
                nodes += _connected(site, rewrite.spell(site))
            except DoesNotApply:
                nodes.append(node)
                continue
            done.append(graphs.key(node))
            proto.graph.output.extend(helper.make_value_info(name, site.type(name)) for name in site.new_outputs)
        graphs.refill(graph.node, nodes)
    if not done:
        return model, []
    new = replace(model.with_proto(proto), types={})
    # A function's body works out sizes that are static here, and many a tool needs them constant.
    folded = None if rewrite.breaks_pattern else folding.folded(new, helpers, graphs.all_names(proto) - before)
    return folding.swept(folded or new, model), done


def _connected(site: Site, results: Sequence[str]) -> list[NodeProto]:
    """The new nodes give the old one's output names."""
    graph, made = GraphProto(node=site.nodes), {name for node in site.nodes for name in node.output}
    names: dict[str, str] = {}
    for old, new in zip(site.node.output, results, strict=False):
        if old and new in made and new not in names:
            names[new] = old
        elif old and new:
            graph.node.append(helper.make_node("Identity", [new], [old], site.fresh("Identity")))
    graphs.rename(graph, names)
    return list(graph.node)
