"""The workspace for an exported PyTorch program. An op's key is the name of its first result."""

import contextlib
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from oracles.oracle import Oracle
from oracles.spec import Bug, Tool
from oracles.standalone import compare
from oracles.standalone.compare import Arrays
from oracles.tools.base import Setup
from reducer.diagnose.rewritten.hostile import InputFacts
from reducer.diagnose.rewritten.pytorch import advice, rewriting
from reducer.diagnose.rewritten.pytorch.rewriting import Replacement, Rewriter
from reducer.diagnose.rewritten.workspace import Change, ModelWorkspace, Pair, Part
from reducer.formats.base import Source
from reducer.formats.candidate import scratch
from reducer.formats.causes import Ids
from reducer.formats.pytorch.evaluator import TorchEvaluator
from reducer.formats.pytorch.program import Inputs, TorchFormat
from reducer.runs.copies import OnDisk
from strategies import data
from strategies.data import Array, Datum
from strategies.pytorch import printer
from strategies.pytorch.ir import Program
from strategies.pytorch.rewrites import splicing, table, whole
from strategies.pytorch.rewrites.base import Cure, Helpers, Rewrite
from strategies.pytorch.shapes import numbers_in


@dataclass(frozen=True, eq=False)
class TorchModel:
    """A program with the values of a run, and the ops that were replaced to make it."""

    program: Program
    replaced: tuple[Replacement, ...] = ()


class TorchWorkspace(ModelWorkspace):
    """Its reference is eager PyTorch, in the environment under test."""

    original: TorchModel
    last_cure = table.LAST_CURE
    repeated_cures = ("fold", "functional")
    reference_names = ("eager",)

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.cures = table.CURES
        self.rewrites = table.REWRITES
        readable = source.forms.whole()
        assert readable and isinstance(readable[0], TorchFormat)
        self._format = readable[0]
        self.original = TorchModel(readable[1])
        folder = self.work / "parts"
        folder.mkdir()
        self._of_parts = TorchEvaluator(Setup(Bug(), Tool(), source.oracle.env, source.oracle.format), folder)
        self._opened.callback(self._of_parts.close)
        self._rewriter = Rewriter(self._format, self._of_parts, folder)
        self._helpers = Helpers(self._rewriter.exported_again, self._format.given_axes)
        self._replacements: dict[tuple[str, str], Replacement] = {}  # by the rewrite's name and the op's key
        self._cured_places: dict[str, list[str]] = {}  # in the user's Python, by the cure's name

    def open_reference(self, name: str) -> Oracle:
        tool = self.users_oracle.tool
        eager = Tool(builtin=name, python=tool.python, backward=tool.backward, trust_run_line=tool.trust_run_line)
        return Oracle.open(Bug(mismatch=True), eager, self.users_oracle.format)

    @contextlib.contextmanager
    def on_disk(self, model: TorchModel) -> Iterator[OnDisk]:
        if model is self.original:
            yield self.source.on_disk(None)
            return
        with scratch(".pt2") as file:
            self.write(model, file)
            yield OnDisk(file)

    def write(self, model: TorchModel, out: Path) -> None:
        self._format.candidate(model.program).write(out)

    def identity(self, model: TorchModel) -> Hashable:
        return self._format.candidate(model.program).key

    def size(self, model: TorchModel) -> tuple[int, int]:
        candidate = self._format.candidate(model.program)
        return candidate.ops, candidate.bytes

    def seeded_sets(self, model: TorchModel) -> list[Arrays]:
        """The program's own example comes first."""
        example = dict(Inputs(model.program))
        return [example, self.fresh_set(model, example, (), {}, 0)]

    def fresh_set(
        self, model: TorchModel, known: Arrays, kept: Collection[str], dims: Mapping[str, int], seed: int
    ) -> Arrays:
        declared = self.input_facts(model, known).dims
        random = np.random.default_rng(seed)
        found = {}
        for name, array in known.items():
            sizes = zip(declared[name], array.shape, strict=True)
            shape = tuple(dims.get(dim, size) if isinstance(dim, str) else size for dim, size in sizes)
            is_kept = name in kept or not array.size
            found[name] = data.resized(Datum(array), shape).array if is_kept else _like(array, shape, random)
        return found

    def input_facts(self, model: TorchModel, values: Arrays | None = None) -> InputFacts:
        """Export does not name dynamic dims. Those of one size get one name, since they may have to be equal."""
        program = model.program
        names = printer.input_names(program)
        dims: dict[str, list[int | str]] = {}
        for each in (each for each in program.inputs if each.role == "input"):
            type = program.types[each.name]
            dims[names[each.name]] = [f"?{size}" if n in type.dynamic else size for n, size in enumerate(type.shape)]
        known = dict(Inputs(program)) if values is None else values
        numbers = [n for op in program.ops.values() for _, value in op.args for n in numbers_in(value)]
        sizes = [size for array in known.values() for size in array.shape]
        has_branches = any(op.bodies for op in program.ops.values())
        return InputFacts(known, dims, [*numbers, *sizes], has_branches=has_branches)

    def changed_pairs(
        self, before: TorchModel, after: TorchModel, inputs: Arrays, only: Collection[str] | None
    ) -> Iterator[Pair | None]:
        """An op's replacement is cut from `after`, since a later rewrite may have changed it again."""
        new = (each for each in after.replaced if not any(each is old for old in before.replaced))
        for each in {id(each.after): each for each in new if only is None or splicing.key(each.op) in only}.values():
            now = splicing.between(after.program, each.before.inputs, each.before.returned)
            yield Pair(TorchModel(each.before), TorchModel(now), each.op.kind, splicing.key(each.op)) if now else None

    def apply(self, row: Change, model: TorchModel, keys: Sequence[str]) -> tuple[TorchModel, list[str]]:
        if isinstance(row, Cure):
            is_done = row.apply is whole.as_it_is and model is not self.original
            cured = None if is_done else row.apply(model.program, self._helpers)
            if cured is None:
                return model, []
            self._cured_places.setdefault(row.name, []).extend(advice.places_of_cure(row, model.program, cured))
            return replace(model, program=cured), []
        assert isinstance(row, Rewrite)
        places = []
        for key in keys:
            self.require_time()
            program = model.program
            op = program.producer.get(key)
            found = self._rewriter.replacement(row, program, op) if op else None
            if op is None or found is None:
                continue
            if row.returns_result:
                changed = rewriting.with_result_returned(program, op)
                model = model if changed is program else replace(model, program=changed)
            else:
                changed = splicing.spliced(program, op, [each.name for each in found.before.inputs], found.after)
                model = TorchModel(changed, (*model.replaced, found))
            if changed is not program:
                self._replacements[row.name, key] = found
                places.append(key)
        return model, places

    def working_nodes(self, model: TorchModel) -> list[str]:
        ops = (op for op in model.program.ops.values() if not model.program.is_helper(op))
        return list(filter(None, map(splicing.key, ops)))

    def op_of(self, model: TorchModel, key: str) -> str | None:
        op = model.program.producer.get(key)
        return op.kind if op else None

    def describe(self, model: TorchModel, keys: Sequence[str]) -> list[str]:
        ops = (model.program.producer[key] for key in keys)
        return [f"{op.kind} {op.where}".strip() for op in ops]

    def cure_needed_for(self, model: TorchModel, keys: Collection[str]) -> Change | None:
        return table.FUNCTIONAL if any(model.program.producer[key].has_effect for key in keys) else None

    def opening_of(self, model: TorchModel) -> dict[str, Any]:
        return {"made_from": self.source, "origins": [[op.kind, op.id] for op in model.program.ops.values()]}

    def keys_of(self, model: TorchModel, ops: Ids) -> Ids:
        return frozenset(splicing.key(op) for op in model.program.ops.values() if op.id in ops) - {""}

    def part_with(self, model: TorchModel, keys: Collection[str], inputs: Arrays) -> Part | None:
        program = self._run_on(model.program, inputs)
        if program is None:
            return None
        ops = [op for op in program.ops.values() if splicing.key(op) in keys]
        given = splicing.inputs_for(program, ops)
        read = {name for op in ops for name in op.reads}
        outputs = [name for op in ops for name in splicing.used_results(program, op) if name not in read]
        first = splicing.between(program, given, outputs) if given is not None and outputs else None
        if given is None or first is None:
            return None

        def cut_from(changed: TorchModel) -> TorchModel:
            added = changed.program.returned[len(program.returned) :]
            # The data of the part may have other sizes than the example of the program.
            typed = replace(changed.program, types={**changed.program.types, **program.types})
            part = splicing.between(typed, given, list(dict.fromkeys([*outputs, *added])))
            return TorchModel(part or first)

        def is_fed_otherwise_in(cured: TorchModel) -> bool:
            constants = {each.name for each in cured.program.inputs if each.role == "constant"}
            return any(each.role == "input" and each.name in constants for each in given)

        return Part(TorchModel(first), cut_from, is_fed_otherwise_in)

    def in_python(self, row_name: str, keys: Sequence[str]) -> str:
        for cure in (*table.CURES, table.LAST_CURE):
            if cure.name == row_name:
                return advice.of_cure(cure, self._cured_places.get(row_name, ()))
        replacements = (self._replacements[row_name, key] for key in keys)
        distinct = {(each.op.where.partition(", in ")[0], id(each.after)): each for each in replacements}
        return "\n\n".join(advice.of(each, self._of_parts) for each in distinct.values())

    def caveat_of_file(self) -> str:
        return "It takes the original's tensors by position, and returns flat results. Its weights have new names"

    def _run_on(self, program: Program, inputs: Arrays) -> Program | None:
        """The program with the values of a run on these inputs."""
        if all(np.array_equal(array, inputs[name]) for name, array in Inputs(program).items()):
            return program
        names = printer.input_names(program)
        given = {each.name: inputs[names[each.name]] for each in program.inputs if each.role == "input"}
        types = {name: replace(program.types[name], shape=array.shape) for name, array in given.items()}
        fed = (replace(each, data=Datum(given[each.name])) if each.name in given else each for each in program.inputs)
        return self._format.evaluator.traced(replace(program, inputs=tuple(fed), types={**program.types, **types}))


def _like(example: Array, shape: tuple[int, ...], random: np.random.Generator) -> Array:
    """Integers may be tokens or positions, so they stay within the example's range."""
    if example.dtype.kind in "iu":
        return np.asarray(random.integers(example.min(), example.max(), shape, example.dtype, endpoint=True))
    if not compare.is_float(example):
        return data.seeded("", shape, example.dtype, int(random.integers(1 << 20)) * data.SETS).array
    finite = example.astype(np.float64)[np.isfinite(example)]
    mean, spread = (finite.mean(), finite.std() or 1.0) if finite.size else (0.0, 1.0)
    return np.asarray(random.normal(mean, spread, shape)).astype(example.dtype)
