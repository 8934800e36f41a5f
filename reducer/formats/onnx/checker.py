"""Keeps a reduction from making an ONNX model less valid than it was, as judged by onnx's checker.

Users' models often fail the checker themselves. So a candidate may draw the complaints that the user's own nodes
draw, and no others.
"""

import re
from collections.abc import Hashable
from pathlib import Path

from oracles.standalone import wording
from reducer.formats.onnx.evaluator import OnnxEvaluator
from strategies.onnx import contents, graphs, guard
from strategies.onnx.model import Model

# A complaint about a node. It skips those about a missing type, which only follow from an earlier complaint.
_COMPLAINT = re.compile(r"\(op_type:(\w+)(?![^\n]*expected to have (?:\w+ )?type)\b[^\n]*")


class CandidateChecker:
    """onnx's checker, with the complaints that the user's own model draws."""

    def __init__(self, evaluator: OnnxEvaluator, start: Model, file: Path) -> None:
        self._evaluator = evaluator
        self._known: set[str] = set()  # complaints about the user's own nodes
        self._untouched = {_node_with_types(start, id) for id in start.nodes}
        self.is_on = False  # off while the checker refuses the model as a whole, and so can't judge its nodes
        self.tighten(start, file)

    def tighten(self, model: Model, file: Path) -> None:
        """A model that fails the plain checker has to be taken unchecked, until it shrinks into one that passes."""
        run = self._evaluator.check(file)
        found = list(_COMPLAINT.finditer(run.stderr))
        self.is_on = run.ok or bool(found)
        self._known.update(_gist(match[0], model) for match in found)

    def passes(self, model: Model, file: Path) -> bool:
        if not self.is_on:
            return True
        run = self._evaluator.check(file)
        if run.ok:
            return True
        complaints = list(_COMPLAINT.finditer(run.stderr))
        # The checker is silent after a node that it has no schema for, so a cut can bring an old fault to light.
        for match in complaints:
            if self._are_untouched(model, op_type=match[1]) and _is_own_fault(match[0]):
                self._known.add(_gist(match[0], model))
        return bool(complaints) and all(_gist(match[0], model) in self._known for match in complaints)

    def _are_untouched(self, model: Model, op_type: str) -> bool:
        """Whether the model has nodes of this type, and all are as they were at the start."""
        ids = [id for id, node in model.nodes.items() if node.op_type == op_type]
        return bool(ids) and all(_node_with_types(model, id) in self._untouched for id in ids)


def is_about_a_node(complaint: str) -> bool:
    return bool(_COMPLAINT.search(complaint))


def _gist(complaint: str, model: Model) -> str:
    """The complaint without names and numbers, which a reduction changes."""
    return wording.normalise(complaint, wording.names_in(complaint, contents.defined_names(model)))


def _is_own_fault(complaint: str) -> bool:
    """Whether the node itself is at fault. A clash with a declared type may come from an edit elsewhere."""
    return "existing" not in complaint and "inferred" not in complaint.lower()


def _node_with_types(model: Model, id: str) -> Hashable:
    """A key that changes with anything that the checker sees of this node."""
    node = model.nodes[id]
    types = (model.type_of(name) for name in node.input)
    shapes = tuple((t.tensor_type.elem_type, graphs.dims(t)) if t else None for t in types)
    bodies = node.SerializeToString() if graphs.subgraphs(node) else None
    return guard.node_form(node), tuple(node.input), shapes, bodies
