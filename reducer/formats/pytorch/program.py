"""Exported programs as the engine drives them."""

import math
import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from oracles.kinds import table as kinds
from oracles.kinds.mismatch import differing_results
from oracles.oracle import Oracle
from oracles.process import Limits
from oracles.standalone.failure import Failure
from oracles.tools.torch_runner import TorchRunner
from reducer.formats.candidate import Candidate, key_of
from reducer.formats.causes import Causes, Ids, reachable
from reducer.formats.format import Format, PythonScript
from reducer.formats.plug_ins import with_plug_ins
from reducer.formats.pytorch import script
from reducer.formats.pytorch.evaluator import TorchEvaluator
from reducer.runs.service import Question, Runs
from strategies import guard
from strategies.base import Strategy
from strategies.cause import Cut
from strategies.data import Array, Datum
from strategies.pytorch import measure, printer, repair, tensors
from strategies.pytorch.ir import Input, Named, Op, Program, Ref
from strategies.pytorch.repair import Context
from strategies.pytorch.view import TorchView

_MOST_COMPARED = 1 << 26  # elements of the values that are compared to see where results part
_NARROW = ("float16", "bfloat16", "float32")


class TorchFormat(Format):
    """A candidate is exported only when it is written. One that eager PyTorch refuses is not valid."""

    suffix = ".pt2"

    def __init__(
        self, oracle: Oracle, runs: Runs, evaluator: TorchEvaluator, traced: Callable[[], Program], is_fed: bool
    ) -> None:
        """`traced` gives the original with the values of a run."""
        self._oracle, self._runs, self._evaluator, self._traced, self._is_fed = oracle, runs, evaluator, traced, is_fed
        self.strategies = with_plug_ins("strategies.pytorch.table")
        self._pins: dict[str, list[guard.Form] | None] = {}  # by the kind of op
        self._first_wrong: tuple[int, ...] | None = None

    def candidate(self, program: Program) -> Candidate:
        def identity(each: Input) -> str:
            data, is_held = each.data, isinstance(each.data, Datum) and any(each.data.array.strides)
            return key_of(b"", {"": data.array}) if is_held else repr(data)

        text, size = printer.printed(program, identity), measure.size(program)
        key, types = key_of(text.encode()), (program.types[each.name] for each in program.inputs)
        weight = sum(math.prod(type.shape) * tensors.numpy_type(type.dtype).itemsize for type in types)
        return Candidate(
            program,
            size[0],
            len(text) + weight,
            size,
            size[:3],
            key,
            partial(self._evaluator.export, program, key),
            Inputs(program) if self._is_fed else None,
            suffix=self.suffix,
            names=partial(names_in, program),
            made_up=sum(each.data.seeded for each in program.inputs),
        )

    def is_valid(self, candidate: Candidate, file: Path, limits: Limits) -> bool:
        return file.stat().st_size > 0

    def pin(self, start: Candidate, failure: Failure) -> list[str]:
        if self._oracle.bug.any_match or not kinds.of(failure).stops_tool:
            return []
        view = TorchView(start.program, self._defaults)
        for op in _named(start.program, failure):
            self._pins[op.kind] = (
                [*(self._pins.get(op.kind) or ()), view.form(op.id)] if failure.is_unhandled_op else None
            )
        return [f"the {'form of' if forms else 'op'} {kind}" for kind, forms in self._pins.items()]

    def admits(self, candidate: Candidate) -> bool:
        view = TorchView(candidate.program, self._defaults)
        for kind, forms in self._pins.items():
            now = [view.form(op) for op in view.ops() if view.kind(op) == kind]
            if not now or (forms and not guard.keeps(forms, now)):
                return False
        return True

    def causes(self, start: Candidate) -> Causes:
        return _TorchCauses(start.program, partial(self._with_flows, start.program), self._defaults)

    def origins(self, candidate: Candidate) -> list[list[Any]]:
        return [[op.kind, op.origin] for op in candidate.program.ops.values()]

    def prepare(self, best: Candidate, strategy: Strategy[Any, Any]) -> Candidate:
        best = replace(best, program=self._with_flows(best.program)) if strategy.needs_flows else best
        if strategy.follows_blame and self._oracle.kind.compares and self._first_wrong is None:
            is_futile = best.ops <= 2 or (
                isinstance(runner := self._oracle.runner, TorchRunner) and runner.hides_bugs_when_traced
            )
            self._first_wrong = () if is_futile else self._where_results_part(best.program)
        return best

    def context(self, best: Candidate, failure: Failure) -> Context:
        named = _named(best.program, failure)
        counted = named[failure.ordinal : failure.ordinal + 1] if failure.source else []
        blamed = self._first_wrong or tuple(dict.fromkeys(op.id for op in (*counted, *named)))
        return Context(blamed, self._defaults, self._evaluator.traced)

    def surroundings(self, best: Candidate, site: Hashable) -> Hashable:
        program: Program = best.program
        if not (isinstance(site, int) and (op := program.ops.get(site))) or op.bodies:
            return None
        around = (*op.operands, *op.results)
        return tuple(
            (name in program.producer, len(program.users.get(name, ())), name in program.returned) for name in around
        )

    def write_in_float64(self, best: Candidate, out: Path) -> bool:
        program: Program = best.program
        narrow = {each.name for each in program.inputs if program.types[each.name].dtype in _NARROW}
        if not narrow or best.bytes > 8 * tensors.SMALL:
            return False
        types = {
            name: replace(type, dtype="float64") if name in narrow else type for name, type in program.types.items()
        }
        inputs = (replace(e, data=Datum(e.data.array.astype(float))) if e.name in narrow else e for e in program.inputs)
        wide = replace(program, inputs=tuple(inputs), types=types).with_ops(lambda op: [op.with_args(_widened)])
        self.candidate(wide).write(out)
        return out.stat().st_size > 0

    def scripts(self, best: Candidate, failure: Failure, oracle: Oracle, out: Path) -> Iterator[PythonScript]:
        public = {target: name for target, (_, name) in self._described.items()}
        is_alike = self._evaluator.has_same_ops(best.program, public)
        return script.forms(best.program, public if is_alike else {}, failure, oracle, out)

    def text(self, file: Path) -> str | None:
        return None

    def _with_flows(self, program: Program) -> Program:
        """A cut leaves all values as they were, and every edit that changes types has its own run."""
        if any(isinstance(each, tensors.Stored) for each in program.flows.values()):
            return program
        traced = self._traced()
        return replace(program, flows={**traced.flows, **program.flows}, types={**program.types, **traced.types})

    @cached_property
    def _described(self) -> dict[str, tuple[dict[str, str], str]]:
        return self._evaluator.described(self._traced())

    @cached_property
    def _defaults(self) -> dict[str, dict[str, str]]:
        return {target: defaults for target, (defaults, _) in self._described.items()}

    def _where_results_part(self, program: Program) -> tuple[int, ...]:
        """One run that returns every value."""
        names, total = [], 0
        for name in (name for op in program.body.ops for name in op.results if program.is_tensor(name)):
            if total + (count := math.prod(program.types[name].shape)) <= _MOST_COMPARED:
                names.append(name)
                total += count
        exposed = self.candidate(replace(program, body=replace(program.body, outputs=tuple(map(Ref, names)))))
        parted = self._runs.perform(Question("trace", self._oracle, exposed), partial(differing_results, self._oracle))
        return tuple(dict.fromkeys(program.producer[names[n]].id for n in parted[:2] if n < len(names)))


class Inputs(Mapping[str, Array]):
    """Each is read from its file only while it is written."""

    def __init__(self, program: Program) -> None:
        names = printer.input_names(program)
        self._data = {names[each.name]: each.data for each in program.inputs if each.role == "input"}

    def __getitem__(self, name: str) -> Array:
        return self._data[name].array

    def __iter__(self) -> Iterator[str]:
        return iter(self._data)

    def __len__(self) -> int:
        return len(self._data)


def names_in(program: Program) -> frozenset[str]:
    """Export names a value after its op, with a number behind that."""
    stems = (op.kind.partition(".")[2].strip("_") for op in program.ops.values())
    return frozenset(
        {*program.types, *stems, *(name.removeprefix("self.") for name in printer.input_names(program).values())}
    )


def _named(program: Program, failure: Failure) -> list[Op]:
    """The ops of the kind that a failure names."""
    said = re.findall(r"\b(aten|prims|higher_order)(?:\.|::)(\w+)", f"{failure.source} {failure.op} {failure.message}")
    present = {op.kind for op in program.ops.values()}
    kind = next((each for each in map(".".join, said) if each in present), "")
    return [op for op in program.ops.values() if op.kind == kind]


def _widened(_: str, value: Any) -> Any:
    return Named("torch.float64") if isinstance(value, Named) and value.text.partition(".")[2] in _NARROW else value


class _TorchCauses(Causes):
    def __init__(self, original: Program, prepared: Callable[[], Program], defaults: Mapping[str, Any]) -> None:
        super().__init__(original, prepared)
        self.view_of = partial(TorchView, defaults=defaults)

    def blamed(self, candidate: Candidate, failure: Failure) -> Ids:
        named = _named(candidate.program, failure)
        return frozenset(op.origin for op in named if len(named) == 1)

    def cut(self, ids: Ids) -> Cut[Program]:
        program: Program = self._prepared()
        rest = repair.without(program, [op.id for op in program.ops.values() if op.origin in ids])
        return Cut(rest, "" if rest else "a size that these ops give has no known value")

    def runs_on_our_data(self, rest: Program, failure: Failure, ops: Ids) -> bool:
        made_up = (op.origin for each in rest.inputs if each.data.seeded for op in rest.users.get(each.name, ()))
        return failure.stage == "run" and not ops.isdisjoint(reachable(made_up, self.users()))
