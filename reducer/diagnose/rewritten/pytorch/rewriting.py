"""Has the torch under test trace a rewrite of an op, and reads the result."""

import difflib
import itertools
from dataclasses import dataclass, replace
from pathlib import Path

from oracles.errors import InputError
from reducer.errors import Untrusted
from reducer.formats.pytorch import safety
from reducer.formats.pytorch.evaluator import TorchEvaluator
from reducer.formats.pytorch.program import TorchFormat
from strategies.pytorch import printer, reader
from strategies.pytorch.ir import Op, Program, Ref
from strategies.pytorch.rewrites import splicing, whole
from strategies.pytorch.rewrites.base import Rewrite


@dataclass(frozen=True)
class Replacement:
    """An op as a program of its own, and another that takes and returns the same."""

    op: Op
    before: Program
    after: Program


class Rewriter:
    """`of_parts` exports and runs the small programs. Its time limits follow those, so it serves no whole one."""

    def __init__(self, format: TorchFormat, of_parts: TorchEvaluator, work: Path) -> None:
        self._format = format
        self._of_parts = of_parts
        self._work = work
        self._numbers = itertools.count(1)
        self._known: dict[object, Program | None] = {}

    def replacement(self, rewrite: Rewrite, program: Program, op: Op) -> Replacement | None:
        """None where the rewrite does not apply, or would change nothing."""
        takes_op = op.target.startswith("aten.") and (not rewrite.ops or op.kind.removeprefix("aten.") in rewrite.ops)
        # A size that the op is given at run time would be traced as the example's.
        has_only_tensors = all(map(program.is_tensor, (*op.reads, *splicing.used_results(program, op))))
        inputs = splicing.inputs_for(program, [op]) if takes_op and has_only_tensors and not op.has_effect else None
        if inputs is None:
            return None
        plain = [replace(each, role="input", requires_grad=False) for each in inputs]
        before = splicing.between(program, plain, splicing.used_results(program, op))
        if before is None:
            return None
        if rewrite.returns_result:
            return Replacement(op, before, before)
        has_writes = whole.writes_in_place(program)
        form = (rewrite.name, _text(before), tuple(program.types[each.name] for each in plain), has_writes)
        key = repr(form)
        if key not in self._known:
            self._known[key] = self._traced(rewrite, before, has_writes)
        after = self._known[key]
        return Replacement(op, before, after) if after else None

    def _traced(self, rewrite: Rewrite, before: Program, has_writes: bool) -> Program | None:
        file = self._of_parts.rewritten(before, rewrite, has_writes=has_writes)
        after = self._read(file, self._of_parts) if file else None
        if after is None or _text(after) == _text(before):
            return None
        # PyTorch "decomposes" a primitive into itself under another name, which fewer tools know.
        if any(op.kind == before.body.ops[0].kind.replace("aten.", "prims.") for op in after.ops.values()):
            return None
        if rewrite.folds:
            folded = whole.folded(after)
            # Without the table, the tool would meet the op again.
            if folded is None or any(op.kind == before.body.ops[0].kind for op in folded.ops.values()):
                return None
            after = folded
        types = (
            [(each.types[name].dtype, each.types[name].shape) for name in each.returned] for each in (before, after)
        )
        is_flat = not any(op.bodies for op in after.body.ops) and len(set(after.returned)) == len(after.returned)
        return after if is_flat and next(types) == next(types) else None

    def exported_again(self, program: Program) -> Program | None:
        """Its values get names that no other program has, and its ops the places of those that they came from."""
        number = next(self._numbers)
        file = self._work / f"whole{number}.pt2"
        self._format.candidate(program).write(file)
        again = self._read(file, self._format.evaluator) if file.stat().st_size else None
        if again is None:
            return None
        old, new = (list(each.ops.values()) for each in (program, again))
        kinds = ([op.kind.strip("_") for op in ops] for ops in (old, new))
        sources: dict[int, Op] = {}
        for tag, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(
            None, next(kinds), next(kinds), False
        ).get_opcodes():
            # A place is claimed only for an op that is the same, or that stands for just one.
            if tag == "equal":
                sources |= {new[new_start + n].id: old[old_start + n] for n in range(new_end - new_start)}
            elif old_end - old_start == 1:
                sources |= {op.id: old[old_start] for op in new[new_start:new_end]}
        placed = again.with_ops(lambda op: [replace(op, where=sources[op.id].where) if op.id in sources else op])
        # A name must be the same when the changes are applied again, as under --resume.
        depth = max((name.count("+") for name in program.producer), default=0) + 1
        return splicing.renamed(placed, lambda name: name + "+" * depth)

    def _read(self, file: Path, evaluator: TorchEvaluator) -> Program | None:
        try:
            with safety.opened(file, self._work) as archive:
                return evaluator.traced(reader.read(archive))
        except (InputError, Untrusted):
            return None


def with_result_returned(program: Program, op: Op) -> Program:
    is_outer = any(each is op for each in program.body.ops)
    name = splicing.used_results(program, op)[0]
    if not is_outer or name in program.returned:
        return program
    return replace(program, body=replace(program.body, outputs=(*program.body.outputs, Ref(name))))


def _text(program: Program) -> str:
    return printer.printed(program, lambda _: "")
