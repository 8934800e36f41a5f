"""Drops an output of an `If`, or a carried or scanned value of a `Loop` or `Scan`, in step with the body."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from onnx import NodeProto

from strategies.onnx import graphs
from strategies.onnx.graphs import key
from strategies.onnx.model import Context, Model
from strategies.onnx.repair import redirect, repair

Site = tuple[str, str]  # a node, and a value of its body in the lane


@dataclass(frozen=True)
class Lane:
    """The positions of one value in a node's lists and in its body's. -1 where it has none."""

    input: int = -1
    body_input: int = -1
    body_output: int = -1
    output: int = -1
    scanned: int = -1  # among the scanned inputs, or the scanned outputs

    @property
    def is_carried(self) -> bool:
        return self.input >= 0 and self.output >= 0


def layout(node: NodeProto) -> list[Lane]:
    bodies = graphs.subgraphs(node)
    if not bodies or node.domain not in ("", "ai.onnx"):
        return []
    inputs, outputs, lanes = len(node.input), len(node.output), list[Lane]()
    if node.op_type == "If":
        lanes = [Lane(body_output=n, output=n) for n in range(outputs)]
    elif node.op_type == "Loop":
        carried = max(inputs - 2, 0)
        lanes = [Lane(n + 2, n + 2, n + 1, n) for n in range(carried)]
        lanes += [Lane(body_output=n + 1, output=n) for n in range(carried, outputs)]
    elif node.op_type == "Scan" and len(bodies[0].input) == inputs:  # opset 8 has one more input
        carried = inputs - next((a.i for a in node.attribute if a.name == "num_scan_inputs"), 0)
        lanes = [Lane(n, n, n, n) for n in range(carried)]
        lanes += [Lane(n, n, scanned=n - carried) for n in range(carried, inputs)]
        lanes += [Lane(body_output=n, output=n, scanned=n - carried) for n in range(carried, outputs)]
    fits = all(
        lane.body_input < len(body.input) and lane.body_output < len(body.output) and lane.output < outputs
        for lane in lanes
        for body in bodies
    )
    return lanes if fits else []


def sites(model: Model, _: Context) -> list[Site]:
    return [(key(node), name) for node in graphs.nodes(model.proto.graph) for name in _droppable(node)]


def apply(model: Model, chosen: Sequence[Site], context: Context) -> Model | None:
    id, name = chosen[0]
    proto = model.copy()
    node = next(node for node in graphs.nodes(proto.graph) if key(node) == id)
    lane, values = _droppable(node)[name], {}
    if lane.is_carried:
        start = node.input[lane.input]
        values = {graphs.subgraphs(node)[0].input[lane.body_input].name: start, node.output[lane.output]: start}
    lists: list[tuple[Any, int]] = [(node.input, lane.input), (node.output, lane.output)]
    for body in graphs.subgraphs(node):
        lists += [(body.input, lane.body_input), (body.output, lane.body_output)]
    for attribute in node.attribute if lane.scanned >= 0 else ():
        if attribute.name.startswith("scan_input_" if lane.input >= 0 else "scan_output_"):
            lists.append((attribute.ints, lane.scanned))
        elif attribute.name == "num_scan_inputs" and lane.input >= 0:
            attribute.i -= 1
    for items, position in lists:
        if 0 <= position < len(items):
            del items[position]
    graphs.keep(node.attribute, lambda a: a.type != a.INTS or a.ints)
    values.pop("", None)
    return repair(model, proto, context, sweep=True, renamed=redirect(proto, values))


def _droppable(node: NodeProto) -> dict[str, Lane]:
    """A node keeps one output, and a Scan one scanned input."""
    lanes, found = layout(node), {}
    for lane in lanes:
        body = graphs.subgraphs(node)[0]
        if lane.output >= 0 and len(node.output) > 1:
            found[body.output[lane.body_output].name] = lane
        elif lane.output < 0 and sum(other.output < 0 for other in lanes) > 1:
            found[body.input[lane.body_input].name] = lane
    return found
