"""Inlines model-local functions, and drops those that nothing calls."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

from onnx import FunctionProto, ModelProto, NodeProto, helper

from strategies.cycles import cycles
from strategies.onnx import graphs
from strategies.onnx.graphs import Body, callee, function_id
from strategies.onnx.model import Context, Model, Origin
from strategies.onnx.repair import repair

Site = tuple[str, str, str]


def sites(model: Model, _: Context) -> list[Site]:
    """Only functions with one call at most: a copy of a body would make the model larger."""
    calls = Counter(map(callee, model.nodes.values()))
    return [function_id(function) for function in model.proto.functions if calls[function_id(function)] <= 1]


def apply(model: Model, chosen: Sequence[Site], context: Context) -> Model | None:
    proto, origins = _inlined(model, set(chosen))
    result = repair(model, proto, context, sweep=True)
    return result and replace(result, inherited=origins)


def inline_holders(model: Model, ids: Container[str]) -> Model:
    """Inlines, at every call, the functions that hold nodes of these origins, and those that call them."""
    bodies = {function_id(function): list(graphs.nodes(function)) for function in model.proto.functions}
    callers = defaultdict(list)
    for caller, nodes in bodies.items():
        for node in nodes:
            callers[callee(node)].append(caller)
    stack = [id for id, nodes in bodies.items() if any(model.origin_of(node) in ids for node in nodes)]
    holders: set[Site] = set()
    while stack:
        if (id := stack.pop()) not in holders:
            holders.add(id)
            stack += callers[id]
    if not holders or cycles({id: [other for other in callers[id] if other in holders] for id in holders}):
        return model
    proto, origins = _inlined(model, holders)
    return replace(model.with_proto(proto), inherited=origins)


def _inlined(model: Model, chosen: set[Site]) -> tuple[ModelProto, dict[str, Origin]]:
    """A function's first copy keeps the names of its values."""
    proto, origins, taken = model.copy(), dict(model.origins), graphs.all_names(model.proto)
    functions = {function_id(f): f for f in model.proto.functions if function_id(f) in chosen}
    graphs.keep(proto.functions, lambda function: function_id(function) not in chosen)
    copied: set[Site] = set()

    def expand(body: Body, imports: Any) -> None:
        nodes, stack = [], list(body.node)[::-1]
        while stack:
            if not (function := functions.get(callee(node := stack.pop()))):
                nodes.append(node)
                continue
            inner = (name for each in graphs.bodies(function) for name in graphs.defined(each))
            names = {name: graphs.fresh_name(name, taken) if callee(node) in copied else name for name in inner}
            copied.add(callee(node))
            stack += reversed(_bound(deepcopy(function), node, names))
            made = (name for each in graphs.nodes(function) for name in each.output if name in model.origins)
            origins.update((names[name], model.origins[name]) for name in made if name in names)
            have = {opset.domain for opset in imports}
            imports.extend(opset for opset in function.opset_import if opset.domain not in have)
        if any(callee(node) in functions for node in body.node):
            graphs.refill(body.node, nodes)
        for graph in (graph for node in body.node if node.attribute for graph in graphs.subgraphs(node)):
            expand(graph, imports)

    expand(proto.graph, proto.opset_import)
    for function in proto.functions:
        expand(function, function.opset_import)
    return proto, origins


def _bound(function: FunctionProto, call: NodeProto, names: dict[str, str]) -> list[NodeProto]:
    """The function's nodes, on the call's values and attributes. `names` gets the call's values too."""
    names |= dict.fromkeys(function.input, "") | dict(zip(function.input, call.input, strict=False))
    forwarded, bound = [], set(function.input)
    for inner, outer in zip(function.output, call.output, strict=False):
        if outer and inner in bound:
            forwarded.append(helper.make_node("Identity", [names[inner]], [outer]))
        elif outer:
            names[inner] = outer
            bound.add(inner)
    graphs.rename(function, names)
    given = {attribute.name: attribute for attribute in (*function.attribute_proto, *call.attribute)}
    for node in list(graphs.nodes(function)):
        graphs.keep(node.attribute, lambda a: not a.ref_attr_name or a.ref_attr_name in given)
        for attribute in node.attribute:
            if attribute.ref_attr_name:
                name = attribute.name
                attribute.CopyFrom(given[attribute.ref_attr_name])
                attribute.name = name
    return [*function.node, *forwarded]
