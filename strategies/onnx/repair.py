"""Makes a roughly edited model whole again.

Values that lost their producer become typed inputs of the main graph, which subgraphs capture. Values that
lost their users become outputs, or are swept away with all that served only them.
"""

from collections import Counter
from collections.abc import Mapping

from onnx import FunctionProto, GraphProto, ModelProto, NodeProto, TypeProto, helper

from strategies.onnx import graphs
from strategies.onnx.graphs import Body
from strategies.onnx.model import Context, Model


def type_for_cut(model: Model, name: str, context: Context) -> TypeProto | None:
    known = model.type_of(name)
    return known if graphs.is_typed(known) else context.type_from_run(name)


def redirect(proto: ModelProto, values: Mapping[str, str]) -> dict[str, str]:
    """Give the users of values that are gone other values in their place. Returns those that it renamed."""

    def final(name: str) -> str:
        path = []
        while name in resolved and name not in path:
            path.append(name)
            name = resolved[name]
        resolved.update((step, name) for step in path if step != name)
        return name

    resolved, renamed = dict(values), dict[str, str]()
    resolved = {name: final(name) for name in values}
    for root in graphs.roots(proto):
        graphs.rename(root, resolved, only_uses=True)
        for body in graphs.bodies(root):
            for name in graphs.output_names(body):
                if name in resolved:
                    renamed |= _forward(body, name, resolved[name], resolved)
    return renamed


def _forward(body: Body, output: str, source: str, resolved: dict[str, str]) -> dict[str, str]:
    """An output keeps its name. Its new source takes that name, if it is a node of the same body."""
    if source not in graphs.output_names(body) and any(source in node.output for node in body.node):
        graphs.keep(body.value_info, lambda value: value.name != source)
        graphs.rename(body, {source: output})
        resolved.update((name, output) for name, target in resolved.items() if target == source)
        return {source: output}
    if source != output:
        body.node.append(helper.make_node("Identity", [source], [output]))
    return {}


def repair(
    old: Model, proto: ModelProto, context: Context, *, sweep: bool = False, renamed: Mapping[str, str] | None = None
) -> Model | None:
    """`proto` is an edited copy of `old`'s. None if a value at a cut has no type to be had."""
    graph, taken = proto.graph, graphs.all_names(proto)
    graphs.keep(graph.output, lambda value: value.name in taken or value.name not in old.uses)
    taken |= set(old.uses)
    stand_ins: dict[str, str] = {}
    for body in graphs.bodies(graph)[1:]:
        own = set(graphs.defined(body))
        for name in dict.fromkeys(graphs.output_names(body)):
            if name not in own and name in old.producer:
                source = graphs.fresh_name(f"{name}_in", taken)
                stand_ins[source] = name
                body.node.insert(0, helper.make_node("Identity", [source], [name]))
    uses = graphs.uses(proto)
    for root in graphs.roots(proto):
        _sweep(root, old, uses, sweep or isinstance(root, FunctionProto))
    _drop_unused_functions(old, proto)
    uses, names = graphs.uses(proto), graphs.all_names(proto)
    known_before = graphs.all_names(old.proto)
    lost = [name for name in uses if name not in names and (name in known_before or name not in old.uses)]
    in_functions = {name for f in proto.functions for node in f.node for name in (*graphs.reads(node), *f.output)}
    for name in lost:
        type = type_for_cut(old, stand_ins.get(name, name), context)
        if type is None or name in in_functions:
            return None
        graph.input.append(helper.make_value_info(name, type))
    for node in list(graph.node):
        if not any(uses[name] for name in node.output):
            for name in node.output:
                if old.uses[name]:
                    _expose(old, graph, name, context, taken)
    if not graph.output and old.proto.graph.output:
        return None
    _drop_leftovers(old, proto)
    return old.with_proto(proto).with_renamed_origins(renamed or {})


def _sweep(body: Body, old: Model, uses: Counter[str], everything: bool) -> None:
    """Nodes are in topological order, so one pass from the end finds all that only the dead ones used."""
    kept: list[NodeProto] = []
    for node in reversed(body.node):
        is_orphan = not any(uses[name] for name in node.output) and any(old.uses[name] for name in node.output)
        if is_orphan and (everything or node.op_type == "Constant"):
            uses.subtract(graphs.reads(node))
        else:
            kept.append(node)
            for graph in graphs.subgraphs(node) if node.attribute else ():
                _sweep(graph, old, uses, everything)
    if len(kept) < len(body.node):
        graphs.refill(body.node, reversed(kept))


def _expose(old: Model, graph: GraphProto, name: str, context: Context, taken: set[str]) -> None:
    type = old.type_of(name)
    if not graphs.is_typed(type):
        # An output needs a rank. Behind an Identity, the value itself stays as untyped as it was.
        # Where the model neither infers nor runs, the element type is a guess, and the checker judges it.
        hints = filter(None, (type, *map(old.type_of, old.producer[name].input if name in old.producer else ())))
        element = next(filter(None, (hint.tensor_type.elem_type for hint in hints)), 0)
        type = context.type_from_run(name) or (helper.make_tensor_type_proto(element, []) if element else None)
        if type:
            graph.node.append(helper.make_node("Identity", [name], [name := graphs.fresh_name(f"{name}_out", taken)]))
    if type:
        graph.output.append(helper.make_value_info(name, type))


def _drop_unused_functions(old: Model, proto: ModelProto) -> None:
    called_before = {graphs.callee(node) for node in old.nodes.values()} if proto.functions else set()
    while proto.functions:
        called, count = {graphs.callee(node) for node in graphs.all_nodes(proto)}, len(proto.functions)
        graphs.keep(proto.functions, lambda f: graphs.function_id(f) not in called_before - called)  # noqa: B023
        if len(proto.functions) == count:
            return


def _drop_leftovers(old: Model, proto: ModelProto) -> None:
    unused = old.uses.keys() - graphs.uses(proto).keys()
    graphs.keep(proto.graph.input, lambda value: value.name not in unused)
    graphs.drop_initializers(proto, unused)
    for body in graphs.all_bodies(proto):
        inner = set(graphs.defined(body)) - set(graphs.input_names(body)) - set(graphs.output_names(body))
        graphs.keep(body.value_info, lambda value: value.name in inner)  # noqa: B023
