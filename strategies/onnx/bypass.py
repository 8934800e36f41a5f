"""Takes a node out by giving its users one of its inputs."""

from collections.abc import Sequence

from strategies.onnx import graphs
from strategies.onnx.delete import same_type
from strategies.onnx.graphs import key
from strategies.onnx.model import Context, Model
from strategies.onnx.repair import redirect, repair

Site = tuple[str, str]  # the one output of a node that is used, and the input that stands in for it


def sites(model: Model, _: Context) -> list[Site]:
    untyped = {key(node) for function in model.proto.functions for node in graphs.nodes(function)}
    found = []
    for id, node in model.nodes.items():
        if len(used := [name for name in node.output if model.uses[name]]) == 1:
            anything = id in untyped or node.op_type == "Identity"
            fitting = [i for i in node.input if i and (anything or same_type(model, i, used[0]))]
            found += [(used[0], name) for name in dict.fromkeys(fitting)]
    return found


def apply(model: Model, chosen: Sequence[Site], context: Context) -> Model | None:
    values, proto = dict(reversed(chosen)), model.copy()
    for body in reversed(graphs.all_bodies(proto)):
        graphs.keep(body.node, lambda node: values.keys().isdisjoint(node.output))
    redirect(proto, values)
    result = repair(model, proto, context, sweep=True)
    # Inside a function no type is known, so it takes inference to see whether the input fits.
    if result and any(not same_type(model, *pair) for pair in values.items()) and model.proto.functions:
        return result if context.is_valid(result) else None
    return result
