"""Replaces a model's random ops by fixed draws, so that two models can be compared. No such model is handed over."""

import zlib
from dataclasses import replace

import numpy as np
from onnx import NodeProto, TensorProto

from strategies.data import Array
from strategies.onnx import graphs
from strategies.onnx.model import Model
from strategies.rewrites import slices, whole
from strategies.rewrites.base import DoesNotApply, Helpers, Site, require

_TABLE_SIZE = 4099  # a prime, so that the draws do not repeat from one row of a tensor to the next


def pinned(model: Model, helpers: Helpers) -> Model:
    """A node's draws depend on its name or, if it has none, on how many such nodes precede it.

    So a node that a change has left alone gets the same draws in both models. A model without random ops is returned
    as it is. An op that can't be pinned stays, and the model is then seen not to agree with itself.
    """
    if not any(_is_random(model, node) for node in model.nodes.values()):
        return model
    # Each call of a function has draws of its own.
    typed = helpers.typed(whole.inlined(model, helpers) or model)
    random_nodes = [node for node in graphs.nodes(typed.proto.graph) if _is_random(typed, node)]
    unnamed = [graphs.key(node) for node in random_nodes if not node.name]
    taken, replacements = graphs.all_names(typed.proto), {}
    for node in random_nodes:
        seed = zlib.crc32(node.name.encode()) if node.name else unnamed.index(graphs.key(node))
        site = Site(typed, node, helpers, taken)
        try:
            results = _spelled(site, np.random.default_rng(seed))
        except DoesNotApply:
            continue
        for old, new in zip(node.output, results, strict=False):
            if old:
                site.nodes.append(NodeProto(op_type="Identity", input=[new], output=[old]))
        replacements[graphs.key(node)] = site.nodes

    proto = typed.copy()
    for graph in reversed(graphs.bodies(proto.graph)):
        graphs.refill(graph.node, [new for node in graph.node for new in replacements.get(graphs.key(node), [node])])
    return replace(typed.with_proto(proto), types={})


def _is_random(model: Model, node: NodeProto) -> bool:
    if node.op_type != "Dropout":
        return slices.is_random(node)
    training = node.input[2] if len(node.input) > 2 else ""
    constant = model.constants.get(training)
    is_off = constant is not None and not any(constant.raw_data) and not any(constant.int32_data)
    return bool(training) and not is_off


def _spelled(site: Site, rng: np.random.Generator) -> list[str]:
    op_type, given = site.node.op_type, site.attributes
    if op_type == "Dropout":
        return _dropout(site, rng)
    if op_type == "Multinomial":
        # The class with the largest logit, after Gumbel noise, is a sample of the distribution.
        rows = site.over_axes("Unsqueeze", site.cast(site.input(0), TensorProto.FLOAT), [1])
        logits = site.op("Tile", rows, site.constant([1, given.get("sample_size", 1), 1]))
        noisy = site.op("Add", logits, _drawn_like(site, logits, rng.gumbel(size=_TABLE_SIZE)))
        return [site.cast(site.op("ArgMax", noisy, axis=2, keepdims=0), given.get("dtype", TensorProto.INT32))]

    if op_type.startswith("RandomNormal"):
        table = rng.normal(given.get("mean", 0), abs(given.get("scale", 1)), _TABLE_SIZE)
    else:
        low, high = given.get("low", 0), given.get("high", 1)
        table = low + (high - low) * rng.random(_TABLE_SIZE)
    if not site.input(0):
        drawn = site.constant(np.resize(table, given["shape"]), np.float32)
        return [site.cast(drawn, given.get("dtype", TensorProto.FLOAT))]
    drawn = _drawn_like(site, site.input(0), table)
    if op_type == "Bernoulli":
        drawn = site.op("Less", drawn, site.cast(site.input(0), TensorProto.FLOAT))
    return [site.cast(drawn, given.get("dtype") or site.element(site.input(0)))]


def _dropout(site: Site, rng: np.random.Generator) -> list[str]:
    values = site.input(0)
    ratio = site.cast(site.input(1), TensorProto.FLOAT) if site.input(1) else site.constant(0.5, np.float32)
    ratio = site.op("Mul", ratio, site.cast(site.input(2), TensorProto.FLOAT))
    mask = site.op("Not", site.op("Less", _drawn_like(site, values, rng.random(_TABLE_SIZE)), ratio))
    kept_share = site.op("Sub", site.constant(1, np.float32), ratio)
    factor = site.op("Div", site.cast(mask, TensorProto.FLOAT), kept_share)
    return [site.op("Mul", values, site.cast(factor, site.element(values))), mask]


def _drawn_like(site: Site, value: str, table: Array) -> str:
    """float32 draws in the shape that `value` has at run time: the table, repeated as often as that takes."""
    require(site.opset >= 9)
    size, length = site.reshape(site.op("Size", value), [1]), site.constant([_TABLE_SIZE])
    repeats = site.op("Add", site.op("Div", size, length), site.constant([1]))
    repeated = site.op("Tile", site.constant(table, np.float32), repeats)
    if site.opset >= 10:
        drawn = site.op("Slice", repeated, site.constant([0]), size)
    else:
        # Slice takes no operands yet, so the positions come from the nonzero elements of a tensor of ones.
        ones = site.op("Tile", site.constant([1], np.float32), size)
        drawn = site.op("Gather", repeated, site.op("NonZero", ones))
    return site.op("Reshape", drawn, site.op("Shape", value))
