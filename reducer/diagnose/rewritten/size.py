"""Whether a model is so small that it is tested whole."""

from strategies.onnx.model import Model

FEW_NODES = 3  # nodes


def is_small(model: Model) -> bool:
    """Such a model is not worth cutting: all of its nodes are suspects, and ideas are tried on the whole of it."""
    return len(working_nodes(model)) <= FEW_NODES


def working_nodes(model: Model) -> list[str]:
    return [id for id, node in model.nodes.items() if node.op_type != "Constant"]
