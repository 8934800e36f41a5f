"""Holds candidates to the strictest level of onnx's checker that the model itself passes."""

import re
from collections.abc import Hashable
from pathlib import Path

from oracles.standalone import wording
from reducer.formats.onnx.evaluator import OnnxEvaluator
from strategies.onnx import contents, graphs, guard
from strategies.onnx.model import Model

# Not those that only follow from an earlier one, which left a value without a type.
_COMPLAINT = re.compile(r"\(op_type:(\w+)(?![^\n]*expected to have (?:\w+ )?type)\b[^\n]*")


class CandidateChecker:
    """The checker, with the complaints that the owner's own model has earned."""

    def __init__(self, evaluator: OnnxEvaluator, start: Model, file: Path) -> None:
        self._evaluator = evaluator
        self._known: set[str] = set()  # complaints about the owner's own nodes
        self._untouched = {_node_with_types(start, id) for id in start.nodes}
        self.is_on = False
        self.tighten(start, file)

    def tighten(self, model: Model, file: Path) -> None:
        """A model that fails the plain checker has to be taken unchecked, until it shrinks into one that passes."""
        run = self._evaluator.check(file)
        found = list(_COMPLAINT.finditer(run.stderr))
        self.is_on = run.ok or bool(found)
        self._known.update(_gist(match[0], model) for match in found)

    def passes(self, model: Model, file: Path) -> bool:
        if not self.is_on or (run := self._evaluator.check(file)).ok:
            return True
        # After a node it has no schema for, the checker stays silent. A cut can bring an old fault to light.
        for match in (found := list(_COMPLAINT.finditer(run.stderr))):
            ids = [id for id, node in model.nodes.items() if node.op_type == match[1]]
            if ids and all(_node_with_types(model, id) in self._untouched for id in ids) and _is_own_fault(match[0]):
                self._known.add(_gist(match[0], model))
        return bool(found) and all(_gist(match[0], model) in self._known for match in found)


def is_about_a_node(complaint: str) -> bool:
    return bool(_COMPLAINT.search(complaint))


def _gist(complaint: str, model: Model) -> str:
    return wording.normalise(complaint, wording.names_in(complaint, contents.defined_names(model)))


def _is_own_fault(complaint: str) -> bool:
    """A clash with a declared type may come from an edit elsewhere."""
    return "existing" not in complaint and "inferred" not in complaint.lower()


def _node_with_types(model: Model, id: str) -> Hashable:
    node = model.nodes[id]
    types = (model.type_of(name) for name in node.input)
    shapes = tuple((t.tensor_type.elem_type, graphs.dims(t)) if t else None for t in types)
    return guard.node_form(node), tuple(node.input), shapes, bool(graphs.subgraphs(node)) and node.SerializeToString()
