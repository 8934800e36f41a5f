"""Which nodes of the original a candidate's nodes came from. A node's id is its first output in the original."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from strategies.onnx import graphs
from strategies.onnx.model import Model, Origin

Saved = Mapping[str, Sequence[str]]


def origins(model: Model) -> frozenset[str]:
    """Those that it keeps, and those that were folded into its initializers."""
    folded = (id for name in model.constants if name in model.origins for id in model.origins[name].folded_from)
    return frozenset({*map(model.origin_of, model.nodes.values()), *folded} - {""})


def describe(original: Model, ids: Collection[str]) -> list[str]:
    """A phrase a node: its name or else its output, and the function or subgraph that holds it."""
    wanted, found = set(ids), []
    for body in graphs.all_bodies(original.proto):
        inside = "" if body is original.proto.graph else f", in {body.name}"
        for node in body.node:
            if original.origin_of(node) in wanted:
                name = repr(node.name) if node.name else f"that gives {graphs.key(node)!r}"
                found.append(f"{node.op_type} {name}{inside}")
    return found


def saved(model: Model) -> dict[str, list[str]]:
    """The origins as plain data. A file does not hold them."""
    names = graphs.all_names(model.proto) | model.nodes.keys()
    return {name: [id, op_type, *folded] for name, (id, op_type, folded) in model.origins.items() if name in names}


def restored(model: Model, origins: Saved) -> Model | None:
    """Gives a model that was written and read again its origins back. None if they are another's."""
    names = graphs.all_names(model.proto) | model.nodes.keys()
    if not names.issuperset(origins) or any(len(origin) < 2 for origin in origins.values()):
        return None
    return replace(model, inherited={name: Origin(o[0], o[1], tuple(o[2:])) for name, o in origins.items()})
