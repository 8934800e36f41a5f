"""What a module must keep of the op that a failure blames, so that a reduction does not slip to another bug.

Such a requirement is called a *pin*. An op's *form* is its attributes, its types and its small constant operands. Its
*kind* is its name, or for a wrapper such as `torch.operator` the op inside. `SCAFFOLD` are modules, functions and
returns.
"""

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
    """The requirement that one op stays, with the parts of it that matter to the failure."""

    kind: str
    form: Form | None = None  # None if only the kind and `attributes` have to stay
    attributes: tuple[tuple[str, str], ...] = ()  # those that the message names
    is_in_a_map: bool = False  # the op is in the body of one that applies it to each element of tensors

    @property
    def description(self) -> str:
        return f"the attributes of {self.kind}" if self.form else f"the op {self.kind}"

    def fits(self, module: Module, op: Op) -> bool:
        """Whether this op of the module meets the requirement."""
        if op.kind != self.kind or any(op.get(key) is None for key, _ in self.attributes):
            return False
        if self.form is None:
            # A value that holds a type, a list or a symbol changes as the module shrinks, so it only has to be there.
            return all(op.get(key) == value or re.search(r"[<\[@]", value) for key, value in self.attributes)
        if self.form.is_kept_by(guard.form_with_constants(module, op)):
            return True
        # The reduction may have lifted the op out of its map to work on whole tensors. So compare its scalar form too.
        scalars = elementwise.on_one_element(module) if self.is_in_a_map else None
        return bool(scalars and self.form.is_kept_by(guard.form_with_constants(scalars, scalars.index.ops[op.id])))


def ops_at(candidate: Candidate, failure: Failure) -> Iterator[Op]:
    """The ops on the lines that a failure points to."""
    ids = (candidate.op_at_line.get(line) for line in failure.lines)
    return (candidate.program.index.ops[id] for id in ids if id)


def of_blamed(start: Candidate, failure: Failure) -> OpPin | None:
    """Pins the op at the failure's location, if it has one."""
    op = next(ops_at(start, failure), None)
    if op is None or op.name in SCAFFOLD:
        return None
    if failure.op in ("", op.kind, op.name):
        return _pin(start.program, op, failure)
    # The failure is about an op that the compiler made from this one. Its details are in the diagnostic, which has to
    # match anyway, so only the kind of our op is required.
    return OpPin(op.kind)


def of_named(module: Module, failure: Failure) -> set[OpPin]:
    """Pins each op that the message names, for a failure without a location."""
    words = {word.rstrip(".") for word in re.findall(r"[\w.]+", failure.message)} | {failure.op}
    return {
        _pin(module, op, failure) for op in module.index.ops.values() if op.kind in words and op.name not in SCAFFOLD
    }


def _pin(module: Module, op: Op, failure: Failure) -> OpPin:
    words = set(re.findall(r"\w+", failure.message))
    # "name" and "value" are names of attributes, but in a message they are usually just English.
    named = tuple((key, value) for key, value in op.attrs if key.rpartition(".")[2] in words - {"name", "value"})
    # The rest of the form may change if the message names the attributes that matter. So may the types of an op with a
    # body or a branch, since they follow whatever the code there uses.
    may_change = named or op.regions or op.successors
    # If a message says only that the op was not handled, any part of its form may be the reason.
    if failure.is_unhandled_op or (failure.pins_form and not may_change):
        parent = module.index.parent.get(op.id)
        is_in_a_map = bool(parent and elementwise.may_become_a_map(parent))
        return OpPin(op.kind, guard.form_with_constants(module, op), is_in_a_map=is_in_a_map)
    return OpPin(op.kind, attributes=named)
