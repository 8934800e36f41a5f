"""What a module must keep of the op that a failure blames."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from oracles.standalone.failure import Failure
from reducer.formats.candidate import Candidate
from strategies.guard import Form
from strategies.mlir import elementwise, guard
from strategies.mlir.ir import SCAFFOLD, Module, Op


@dataclass(frozen=True)
class OpPin:
    """One op, as far as it matters."""

    kind: str
    form: Form | None = None  # unless the message says which part matters
    attributes: tuple[tuple[str, str], ...] = ()  # those that the message names
    is_in_a_map: bool = False  # it works on each element of tensors, as it would on the whole of them

    @property
    def description(self) -> str:
        return f"the form of {self.kind}" if self.form else f"the op {self.kind}"

    def fits(self, module: Module, op: Op) -> bool:
        if op.kind != self.kind or any(op.get(key) is None for key, _ in self.attributes):
            return False
        if self.form is None:
            return all(op.get(key) == value or re.search(r"[<\[@]", value) for key, value in self.attributes)
        if self.form.is_kept_by(guard.form_with_constants(module, op)):
            return True
        scalars = elementwise.on_one_element(module) if self.is_in_a_map else None
        return bool(scalars and self.form.is_kept_by(guard.form_with_constants(scalars, scalars.index.ops[op.id])))


def ops_at(candidate: Candidate, failure: Failure) -> Iterator[Op]:
    """Those at the lines that a failure points to."""
    ids = (candidate.op_at_line.get(line) for line in failure.lines)
    return (candidate.program.index.ops[id] for id in ids if id)


def of_blamed(start: Candidate, failure: Failure) -> OpPin | None:
    op = next(ops_at(start, failure), None)
    if op is None or op.name in SCAFFOLD:
        return None
    # An op that the compiler made on the way is pinned by the diagnostic's own print of it.
    return _pin(start.program, op, failure) if failure.op in ("", op.kind, op.name) else OpPin(op.kind)


def of_named(module: Module, failure: Failure) -> set[OpPin]:
    """Where a message has no location, each op that it names may be the one."""
    words = {word.rstrip(".") for word in re.findall(r"[\w.]+", failure.message)} | {failure.op}
    return {
        _pin(module, op, failure) for op in module.index.ops.values() if op.kind in words and op.name not in SCAFFOLD
    }


def _pin(module: Module, op: Op, failure: Failure) -> OpPin:
    words = set(re.findall(r"\w+", failure.message))
    named = tuple((key, value) for key, value in op.attrs if key.rpartition(".")[2] in words - {"name", "value"})
    # The types of an op with a body are those of whatever the body uses.
    if failure.is_unhandled_op or (failure.pins_form and not named and not op.regions and not op.successors):
        parent = module.index.parent.get(op.id)
        is_in_a_map = bool(parent and elementwise.is_a_map(parent))
        return OpPin(op.kind, guard.form_with_constants(module, op), is_in_a_map=is_in_a_map)
    return OpPin(op.kind, attributes=named)
