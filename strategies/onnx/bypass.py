"""Takes a node out by giving its users one of its inputs."""

from collections.abc import Iterator, Sequence

from onnx import NodeProto

from strategies.onnx import graphs
from strategies.onnx.delete import same_type
from strategies.onnx.graphs import key
from strategies.onnx.model import Context, Model
from strategies.onnx.repair import redirect, repair

Site = tuple[str, str]  # the one output of a node that is used, and the input that stands in for it


def sites(model: Model, _: Context) -> list[Site]:
    local = {key(node) for function in model.proto.functions for node in graphs.nodes(function)}
    return [
        (output, name)
        for node, output, name in _pairs(model)
        if key(node) in local or node.op_type == "Identity" or same_type(model, name, output)
    ]


def untyped_sites(model: Model, context: Context) -> list[Site]:
    """Where a rank is unknown, as in most bodies, no cut can be made and nothing says whether an input fits."""

    def may_fit(*names: str) -> bool:
        types = [model.type_of(name) for name in names]
        elements = {type.tensor_type.elem_type for type in types if type} - {0}
        return not all(map(graphs.is_typed, types)) and len(elements) < 2

    known = set(sites(model, context))
    return [
        (output, name)
        for _, output, name in _pairs(model)
        if (output, name) not in known and name not in model.constants and may_fit(name, output)
    ]


def apply(model: Model, chosen: Sequence[Site], context: Context) -> Model | None:
    values, proto = dict(reversed(chosen)), model.copy()
    graphs.drop_nodes(graphs.all_bodies(proto), {key(model.producer[name]) for name in values})
    result = repair(model, proto, context, sweep=True, renamed=redirect(proto, values))
    # Inside a function no type is known, so it takes inference to see whether the input fits.
    if result and any(not same_type(model, *pair) for pair in values.items()) and model.proto.functions:
        return result if context.is_valid(result) else None
    return result


def apply_untyped(model: Model, chosen: Sequence[Site], context: Context) -> Model | None:
    result = apply(model, chosen, context)
    return result if result and context.is_as_sound(result, model) else None


def _pairs(model: Model) -> Iterator[tuple[NodeProto, str, str]]:
    for node in model.nodes.values():
        if len(used := [name for name in node.output if model.uses[name]]) == 1:
            yield from ((node, used[0], name) for name in dict.fromkeys(node.input) if name)
