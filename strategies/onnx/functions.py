"""Inlines model-local functions, and drops those that nothing calls."""

from collections import Counter
from collections.abc import Sequence

from onnx import FunctionProto, ModelProto, NodeProto, helper

from strategies.onnx import graphs
from strategies.onnx.graphs import callee, function_id
from strategies.onnx.model import Context, Model
from strategies.onnx.repair import repair

Site = tuple[str, str, str]


def sites(model: Model, _: Context) -> list[Site]:
    """Only functions with one call at most: a copy of a body would make the model larger."""
    calls = Counter(map(callee, model.nodes.values()))
    return [function_id(function) for function in model.proto.functions if calls[function_id(function)] <= 1]


def apply(model: Model, chosen: Sequence[Site], context: Context) -> Model | None:
    proto = model.copy()
    for identity in chosen:
        function = next(f for f in proto.functions if function_id(f) == identity)
        graphs.keep(proto.functions, lambda other: other is not function)  # noqa: B023
        _inline(proto, function)
    return repair(model, proto, context, sweep=True)


def _inline(proto: ModelProto, function: FunctionProto) -> None:
    for root in graphs.roots(proto):
        for body in graphs.bodies(root):
            for n, call in enumerate(body.node):
                if callee(call) == function_id(function):
                    graphs.refill(body.node, [*body.node[:n], *_bound(function, call), *body.node[n + 1 :]])
                    imports = root.opset_import if isinstance(root, FunctionProto) else proto.opset_import
                    have = {opset.domain for opset in imports}
                    imports.extend(opset for opset in function.opset_import if opset.domain not in have)
                    return


def _bound(function: FunctionProto, call: NodeProto) -> list[NodeProto]:
    """The function's nodes, on the call's values and attributes."""
    names = dict.fromkeys(function.input, "") | dict(zip(function.input, call.input, strict=False))
    forwarded = []
    for inner, outer in zip(function.output, call.output, strict=False):
        if outer and inner in names:
            forwarded.append(helper.make_node("Identity", [names[inner]], [outer]))
        elif outer:
            names[inner] = outer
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
