"""Writes a rewrite as Python that users can put into their own model."""

import re
import textwrap
from collections.abc import Iterable
from functools import partial

from reducer.diagnose.rewritten.pytorch.rewriting import Replacement
from reducer.formats.pytorch.evaluator import TorchEvaluator
from reducer.formats.pytorch.script import tensor_in_python
from reducer.wording import escaped
from strategies.pytorch import printer
from strategies.pytorch.ir import Program
from strategies.pytorch.rewrites import table
from strategies.pytorch.rewrites.base import Cure

_MOST_NUMBERS = 20_000
_MOST_PLACES = 20


def of(replacement: Replacement, evaluator: TorchEvaluator) -> str:
    """A function with the very ops that stand in the fixed program, and a comment on where to call it."""
    op = replacement.op
    call = _forward(replacement.before, evaluator)[1].partition(" = ")[2]
    # The place comes from the file, so it must not get out of the comment.
    comment = f"# {escaped(op.where[:1].upper() + op.where[1:] or 'In your model')}, in place of {escaped(call)}"
    after = replacement.after
    if after is replacement.before:
        return f"{comment}: make the same call, and also return its result from forward."
    held = [each for each in after.inputs if each.role != "input"]
    if any(each.data.array.size > _MOST_NUMBERS for each in held):
        return f"{comment}: the fixed program has a table for this, which is too large to print."
    names = printer.input_names(after)
    constants = [f"{names[each.name]} = {tensor_in_python(after, _MOST_NUMBERS, each)}" for each in held]
    signature, *body = _forward(after, evaluator)
    name = re.sub(r"\W", "", op.kind.partition(".")[2]).strip("_")
    signature = re.sub(r"forward\(self(, )?", f"fixed_{name}(", signature)
    return "\n".join([f"{comment}:", *constants, signature, *body]).replace("\nself.", "\n").replace("self.con", "con")


def places_of_cure(cure: Cure, before: Program, after: Program) -> list[str]:
    """The lines of the user's Python whose ops a cure has taken out. Empty for one that is about no op."""
    if cure is table.FUNCTIONAL:
        gone = [op for op in before.ops.values() if op.has_effect and any(op.results)]
    else:
        gone = [op for op in before.ops.values() if op.id not in after.ops] if cure.name == "fold" else []
    return [op.where.partition(", in ")[0] for op in gone if op.where]


def of_cure(cure: Cure, places: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(places))
    comments = [f"# This is about the ops {escaped(place)}" for place in distinct[:_MOST_PLACES]]
    if len(distinct) > _MOST_PLACES:
        comments.append(f"# and at {len(distinct) - _MOST_PLACES} further lines.")
    return "\n".join([*comments, cure.python])


def _forward(program: Program, evaluator: TorchEvaluator) -> list[str]:
    """The lines of its `forward`, with the names by which users call ops if those give the same ops."""
    public = {target: name for target, (_, name) in evaluator.described(program).items()}
    spell = partial(tensor_in_python, program, 0)
    text = printer.printed(program, spell, public if evaluator.has_same_ops(program, public) else {})
    return textwrap.dedent(text[text.index("    def forward") : text.index("\n\n\nmodel = ")]).splitlines()
