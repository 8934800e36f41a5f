"""Learns an op with static shapes from the reference, with no knowledge of it.

One that only moves data is a Gather, and a linear one a MatMul. What is learned must then predict a run on random data.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from onnx import GraphProto, NodeProto, TypeProto, helper

from strategies.data import Array
from strategies.onnx import graphs
from strategies.rewrites import slices
from strategies.rewrites.base import Site, require

LARGEST_TABLE = 1 << 20  # elements that one node may add to the model
_MOST_PROBED = 1 << 25  # elements in all probes of one run
_EXACT_UP_TO = {"float16": 1 << 11, "float32": 1 << 24, "float64": 1 << 24, "int32": 1 << 24, "int64": 1 << 24}


def as_gather(site: Site) -> list[str]:
    names = _data_inputs(site)
    dtype, shapes = site.dtype(names[0]), [site.shape(name) for name in names]
    total = sum(map(math.prod, shapes))
    require(all(site.dtype(name) == dtype for name in names) and 0 < total <= _EXACT_UP_TO.get(dtype.name, 127))
    numbered = np.arange(1, total + 1)
    shuffled = np.random.default_rng(0).permutation(numbered) * (1 if dtype.kind == "u" else -1)
    ends = np.cumsum([math.prod(shape) for shape in shapes])[:-1]
    probes = [list(map(np.reshape, np.split(flat.astype(dtype), ends), shapes)) for flat in (numbered, shuffled)]
    results = []
    for first, second in zip(*_run(site, names, probes), strict=True):
        require(first.dtype == dtype and first.shape == second.shape and first.size)
        is_fill = (first == second) & (dtype.kind != "u" or not first.all())
        positions = np.where(is_fill, total, first.astype(np.float64) - 1).astype(np.int64)
        require(positions.min() >= 0 and positions.max() <= total and len(set(first[is_fill].tolist())) < 2)
        require(np.array_equal(np.append(shuffled, first[is_fill][:1] if is_fill.any() else 0)[positions], second))
        results.append(_gathered(site, names, positions, first[is_fill][:1]))
    return results


def _gathered(site: Site, names: list[str], positions: Array, fill: Array) -> str:
    shape = site.shape(names[0])
    if not (names[1:] or fill.size) and positions.ndim == len(shape) > 0:
        indices = np.unravel_index(positions, shape)
        lines = [np.moveaxis(each, axis, -1)[(0,) * (len(shape) - 1)] for axis, each in enumerate(indices)]
        if np.array_equal(np.ravel_multi_index(np.ix_(*lines), shape), positions):  # an axis at a time
            value = names[0]
            for axis, line in enumerate(lines):
                if not np.array_equal(line, np.arange(shape[axis])):
                    value = site.op("Gather", value, site.constant(line), axis=axis)
            return value
    require(positions.size <= LARGEST_TABLE)
    parts = [site.reshape(name, [-1]) for name in names] + [site.constant(fill, fill.dtype)] * fill.size
    flat = site.op("Concat", *parts, axis=0) if parts[1:] else parts[0]
    return site.reshape(site.op("Gather", flat, site.constant(positions.ravel())), positions.shape)


def as_matmul(site: Site) -> list[str]:
    name, *others = _data_inputs(site)
    dtype, shape = site.dtype(name), site.shape(name)
    require(not others and len(site.node.output) == 1 and dtype.kind == "f" and math.prod(shape))

    def results(probes: Sequence[Array]) -> list[Array]:
        require(len(probes) * math.prod(shape) <= _MOST_PROBED)
        return [each[0].astype(np.float64) for each in _run(site, [name], [[probe.astype(dtype)] for probe in probes])]

    sample = (np.random.default_rng(0).standard_normal(shape) * 8).astype(dtype)
    bias, of_ones, wanted, of_opposite = results([np.zeros(shape), np.ones(shape), sample, -sample])
    tolerance = 100 * float(np.finfo(dtype).eps if dtype.itemsize < 8 else 1e-7) * np.abs(wanted).max(initial=1)

    def predicts(prediction: Array) -> bool:
        return prediction.shape == wanted.shape and np.allclose(prediction + bias, wanted, 0, tolerance)

    require(wanted.size and wanted.shape == bias.shape == of_ones.shape and predicts(bias - of_opposite))
    matrices, predicted = dict[int, Array](), sample.astype(np.float64)
    if wanted.ndim == len(shape) and (scale := (of_ones - bias).flat[top := np.abs(of_ones - bias).argmax()]):
        # Along each axis, through the place where the result of all ones is largest.
        through = np.unravel_index(top, wanted.shape)
        for axis, size in enumerate(shape):
            line = (*through[:axis], slice(None), *through[axis + 1 :])
            ramp, *units = _along(axis, shape, np.vstack([np.arange(1, size + 1), np.eye(size)]))
            of_ramp = (results([ramp])[0] - bias)[line] / scale
            if of_ramp.size != size or not np.allclose(of_ramp, np.arange(1, size + 1)):
                matrices[axis] = np.stack([(each - bias)[line] / scale for each in results(units)])
        matrices = matrices or {len(shape) - 1: np.eye(shape[-1])}
        matrices[min(matrices)] *= scale
        for axis, matrix in matrices.items():
            predicted = np.moveaxis(np.moveaxis(predicted, axis, -1) @ matrix, -1, axis)
    if matrices and predicts(predicted):
        require(sum(each.size for each in matrices.values()) <= LARGEST_TABLE)
        value = name
        for axis, matrix in matrices.items():
            order = list(range(len(shape)))
            order[axis], order[-1] = order[-1], order[axis]
            value = site.op("MatMul", _transposed(site, value, order), site.constant(matrix, dtype))
            value = _transposed(site, value, order)
    else:
        require(sample.size * max(wanted.size, sample.size) <= LARGEST_TABLE)
        matrix = np.stack([(each - bias).ravel() for each in results(list(np.eye(sample.size).reshape(-1, *shape)))])
        require(predicts((sample.ravel() @ matrix).reshape(wanted.shape)))
        value = site.reshape(site.op("MatMul", site.reshape(name, [1, -1]), site.constant(matrix, dtype)), wanted.shape)
    require(not bias.any() or bias.size <= LARGEST_TABLE)
    return [site.op("Add", value, site.constant(bias, dtype)) if bias.any() else value]


def _along(axis: int, shape: list[int], vectors: Array) -> list[Array]:
    return [np.broadcast_to(each.reshape(-1, *[1] * (len(shape) - 1 - axis)), shape) for each in vectors]


def _transposed(site: Site, name: str, order: list[int]) -> str:
    return name if order == sorted(order) else site.op("Transpose", name, perm=order)


def _data_inputs(site: Site) -> list[str]:
    names = [name for name in dict.fromkeys(site.node.input) if name and not site.is_constant(name)]
    require(names and all(site.node.output) and not graphs.subgraphs(site.node))
    require(all(site.dtype(name).kind in "fiu" for name in names))
    return names


def _run(site: Site, names: list[str], probes: Sequence[Sequence[Array]]) -> list[list[Array]]:
    """The node's results on each probe, from one model that has a copy of the node for each."""
    part = slices.between(site.model, {name: site.type(name) for name in names}, site.node.output)
    graph, inputs = GraphProto(name="probes", initializer=part.proto.graph.initializer), dict[str, Array]()
    graph.node.extend(part.proto.graph.node[:-1])
    for n, arrays in enumerate(probes):
        copy = GraphProto(node=[NodeProto.FromString(site.node.SerializeToString())])
        copy.node[0].name = ""
        graphs.rename(copy, {name: f"{name}#{n}" for name in (*names, *site.node.output)})
        graph.node.extend(copy.node)
        graph.input.extend(helper.make_value_info(f"{name}#{n}", site.type(name)) for name in names)
        graph.output.extend(helper.make_value_info(name, TypeProto()) for name in copy.node[0].output)
        inputs |= {f"{name}#{n}": array for name, array in zip(names, arrays, strict=True)}
    part.proto.graph.CopyFrom(graph)
    found = site.helpers.evaluate(replace(part), inputs) or {}
    require(len(found) == len(graph.output))
    return [[found[f"{name}#{n}"] for name in site.node.output] for n in range(len(probes))]
