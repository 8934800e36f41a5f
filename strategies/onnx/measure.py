"""How large a model is. Every gain lowers this, which is why a reduction ends."""

from strategies.onnx import graphs, literals, storage, weights
from strategies.onnx.model import Model

_SMALL = 200  # nodes; the finer measures matter only at the end


def size(model: Model, serialized: bytes, is_fed: bool) -> tuple[int, ...]:
    nodes = list(graphs.all_nodes(model.proto))
    heavy = storage.weight_bytes(model)
    heavy += sum(n for _, t in graphs.tensors(model.proto) if (n := len(t.raw_data)) > storage.BLOB_BYTES)
    computing = sum(node.op_type != "Identity" for node in nodes)
    parts = sum(len(node.input) + len(node.output) for node in nodes) + len(model.proto.graph.output)
    own = elements = 0
    if len(nodes) <= _SMALL:
        inputs = graphs.real_inputs(model.proto.graph)
        fed = [model.data[value.name] for value in inputs] if is_fed else []
        own = len(weights.own_values(model)) + len(literals.sites(model)) + sum(not datum.seeded for datum in fed)
        shapes = [*(graphs.dims(value.type) for value in inputs), *(datum.array.shape for datum in fed)]
        shapes += [graphs.dims(value.type) for value in model.proto.graph.output]
        elements = sum(dim or 0 for shape in shapes for dim in shape)
    return heavy, len(nodes), computing, parts, own, len(serialized), elements
