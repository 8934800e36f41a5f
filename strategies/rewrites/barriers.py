"""Breaks a pattern that an optimiser mishandles. An Identity would not do: it is the first thing that they remove."""

from strategies.onnx import graphs
from strategies.rewrites.base import Site, require


def after(site: Site) -> list[str]:
    require(site.node.op_type != "Constant" and site.node.output[0])
    first, *others = site.again()
    return [_reshaped_to_itself(site, first), *others]


def before(site: Site) -> list[str]:
    require(site.node.input)
    return site.again([name and _reshaped_to_itself(site, name) for name in site.node.input])


def as_output(site: Site) -> list[str]:
    graph, name = site.model.proto.graph, site.node.output[0]
    require(site.node in graph.node and name not in graphs.output_names(graph) and graphs.is_typed(site.type(name)))
    site.new_outputs.append(name)
    return site.again()


def _reshaped_to_itself(site: Site, name: str) -> str:
    known = site.model.type_of(name)
    require(known is None or known.WhichOneof("value") in (None, "tensor_type"))
    return site.op("Reshape", name, site.op("Shape", name))
