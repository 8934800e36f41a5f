"""Runs a node on chosen operands, for ops whose definition says that they only move data, or that they are linear.

The reference tells which element goes where, and with what weight. It is never asked what kind of op this is: no
number of runs shows that an op is linear, or that it ignores the values.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from onnx import GraphProto, NodeProto, TypeProto, helper

from strategies.data import Array
from strategies.onnx import graphs
from strategies.rewrites import slices
from strategies.rewrites.base import Site, require

MOST_PROBED = 1 << 25  # elements in all probes of one run


def results_on(site: Site, node: NodeProto, probes: Sequence[Mapping[int, Array]]) -> list[list[Array]]:
    """The results of `node` on each probe, which has arrays for some operands. The other operands must be constant.

    They come from one run, of a model with a copy of the node for each probe.
    """
    require(all(node.output) and sum(array.size for probe in probes for array in probe.values()) <= MOST_PROBED)
    fixed = [name for position, name in enumerate(node.input) if name and position not in probes[0]]
    require(all(site.is_constant(name) for name in fixed))
    part = slices.between(site.model, {}, list(dict.fromkeys(fixed)))
    graph = GraphProto(name="probes", initializer=part.proto.graph.initializer, node=part.proto.graph.node)
    taken = graphs.all_names(part.proto)
    inputs: dict[str, Array] = {}
    outputs: list[list[str]] = []
    for number, probe in enumerate(probes):
        copy = graph.node.add(op_type=node.op_type, domain=node.domain, input=node.input, attribute=node.attribute)
        for position, array in probe.items():
            name = graphs.fresh_name(f"probe{number}_{position}", taken)
            copy.input[position] = name
            inputs[name] = np.ascontiguousarray(array).reshape(array.shape)
            graph.input.append(helper.make_tensor_value_info(name, _element(array), array.shape))
        outputs.append([graphs.fresh_name(f"result{number}_{n}", taken) for n in range(len(node.output))])
        copy.output.extend(outputs[-1])
        graph.output.extend(helper.make_value_info(name, TypeProto()) for name in outputs[-1])
    part.proto.graph.CopyFrom(graph)
    found = site.helpers.evaluate(replace(part), inputs) or {}
    require(len(found) == len(graph.output))
    return [[found[name] for name in names] for names in outputs]


def _element(array: Array) -> int:
    return helper.np_dtype_to_tensor_dtype(array.dtype)
