"""Puts what a rewrite spells in the place of its node."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from onnx import GraphProto, NodeProto, defs, helper

from strategies.onnx import graphs
from strategies.onnx.model import Model
from strategies.rewrites import facts, folding, slices
from strategies.rewrites.base import DoesNotApply, Helpers, Rewrite, Site, opset_of, require


def at(rewrite: Rewrite, model: Model, keys: Collection[str], helpers: Helpers) -> tuple[Model, list[str]]:
    """Gives the new model, and the keys of the nodes to which the rewrite applied. Their values keep their names."""
    chosen = {key for key in keys if key in model.nodes and _is_for(rewrite, model, model.nodes[key])}
    if not chosen:
        return model, []
    known = facts.confirmed(model, helpers)
    proto = model.copy()
    old_names = graphs.all_names(proto)
    taken = set(old_names)
    done: list[str] = []
    for graph in reversed(graphs.bodies(proto.graph)):
        nodes: list[NodeProto] = []
        for node in graph.node:
            site = Site(known, node, helpers, taken) if graphs.key(node) in chosen else None
            spelled = _spelled(rewrite, site) if site else None
            if site is None or spelled is None:
                nodes.append(node)
                continue
            nodes += spelled
            done.append(graphs.key(node))
            proto.graph.output.extend(helper.make_value_info(name, site.type(name)) for name in site.new_outputs)
            if not opset_of(proto):
                proto.opset_import.add(domain="", version=site.opset)
        graphs.refill(graph.node, nodes)
    if not done:
        return model, []
    new = replace(model.with_proto(proto), types={})
    # A rewrite works out sizes that may be static here, and many a tool needs them constant.
    folded = None if rewrite.breaks_pattern else folding.folded(new, helpers, graphs.all_names(proto) - old_names)
    return folding.swept(folded or new, model), done


def _is_for(rewrite: Rewrite, model: Model, node: NodeProto) -> bool:
    """An op of another domain, or a function of the model, may have a standard op's name and another meaning."""
    if any(graphs.callee(node) == graphs.function_id(function) for function in model.proto.functions):
        return rewrite.breaks_pattern
    return not rewrite.op_types or slices.op_name(node) in rewrite.op_types


def _spelled(rewrite: Rewrite, site: Site) -> list[NodeProto] | None:
    """The nodes that take the place of the site's. None if the rewrite does not apply."""
    try:
        require(site.opset >= rewrite.since)
        results = rewrite.spell(site)
        given = {position for position, name in enumerate(results) if name}
        require(all(position in given for position in range(len(site.node.output)) if site.is_used(position)))
        require(all(_exists_in_opset(node, site) for node in site.nodes))
    except DoesNotApply:
        return None
    return _connected(site, results)


def _exists_in_opset(node: NodeProto, site: Site) -> bool:
    """Whether the model's opset has the op, with these attributes and this many operands."""
    if graphs.callee(node) == graphs.callee(site.node) and not defs.has(node.op_type, node.domain):
        return True
    version = opset_of(site.model.proto, node.domain) if node.domain else site.opset
    try:
        schema = defs.get_schema(node.op_type, version, node.domain)
    except defs.SchemaError:
        # onnxruntime has had some standard ops, such as LayerNormalization, since before they were standard.
        return graphs.callee(node) == graphs.callee(site.node)
    has_attributes = all(attribute.name in schema.attributes for attribute in node.attribute)
    return has_attributes and schema.min_input <= len(node.input) <= schema.max_input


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
