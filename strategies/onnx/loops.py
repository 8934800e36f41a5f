"""What decides how often a model's loops run. With another condition, a hang at run time is of our making."""

from collections import Counter, defaultdict
from collections.abc import Container, Hashable

from onnx import NodeProto

from strategies.cycles import LoopControls
from strategies.onnx import carried, graphs, guard, storage
from strategies.onnx.model import Model


def loop_controls(model: Model, only: Container[Hashable] | None = None) -> LoopControls:
    """With `only`, of the loops that are in it."""
    loops = {model.origin_of(node): node for node in model.nodes.values() if node.op_type == "Loop"}
    loops = {origin: node for origin, node in loops.items() if only is None or origin in only}
    facts = _behind(model, [name for node in loops.values() for name in _conditions(node)]) if loops else Counter()
    return LoopControls(frozenset(loops), frozenset(facts.items()))


def changes_loop_control(before: Model, after: Model) -> bool:
    """Whether `after`, an edit of `before`, has a new loop, or one that may run a different number of times."""
    now = loop_controls(after)
    return bool(now.loops) and now != loop_controls(before, only=now.loops)


def _conditions(node: NodeProto) -> list[str]:
    if node.op_type == "Loop":
        return [*node.input[:2], *(name for body in graphs.subgraphs(node) for name in graphs.output_names(body)[:1])]
    return node.input[:1] if node.op_type == "If" else list(node.input)


def _behind(model: Model, names: list[str]) -> Counter[Hashable]:
    sources, facts, seen = _sources(model), Counter[Hashable](), {""}
    while names:
        if (name := names.pop()) in seen:
            continue
        seen.add(name)
        node = model.producer.get(name)
        if name in model.constants:
            blob = model.blob_of(model.constants[name])
            values = None if blob else storage.array(model, model.constants[name])
            facts[blob if values is None else hash(values.tobytes())] += 1
        elif name in sources:
            facts["handed on"] += len(sources[name]) > 1
            names += sources[name]
        elif node is None:
            facts["input", hash(model.data[name].array.tobytes()) if name in model.data else None] += 1
        else:
            facts[model.origin_of(node), guard.node_form(node)] += node.op_type != "Identity"
            names += graphs.reads(node)
    return +facts


def _sources(model: Model) -> dict[str, list[str]]:
    """For values that are only handed into or out of a body: where from, and what decides that."""
    found: defaultdict[str, list[str]] = defaultdict(list)
    functions = {graphs.function_id(function): function for function in model.proto.functions}
    for node in model.nodes.values():
        if function := functions.get(graphs.callee(node)):
            for targets, given in ((function.input, node.input), (node.output, function.output)):
                for target, source in zip(targets, given, strict=False):
                    found[target].append(source)
        for body in graphs.subgraphs(node) if node.attribute else ():
            if node.op_type == "Loop":
                found.update((value.name, _conditions(node)) for value in body.input[:2])
            for lane in carried.layout(node):
                sources = _conditions(node)
                sources += [node.input[lane.input]] if lane.input >= 0 else []
                sources += [body.output[lane.body_output].name] if lane.body_output >= 0 else []
                if lane.output >= 0:
                    found[node.output[lane.output]] += sources
                if lane.body_input >= 0:
                    found[body.input[lane.body_input].name] += sources
    return found
