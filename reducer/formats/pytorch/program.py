"""Lets the engine reduce an exported PyTorch program.

A program's *flows* are the values that its ops gave in an eager run: when a strategy cuts the program, they become
the data of the new inputs. An op's *form* is its arguments and types, without its names and sizes.
"""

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
from oracles.profile import ProfileRow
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

_MOST_COMPARED = 1 << 26  # elements of the values that are compared to find the first wrong op
_NARROW_FLOATS = ("float16", "bfloat16", "float32")


class TorchFormat(Format):
    """A candidate is exported only when it is written. One that eager PyTorch refuses is not valid."""

    suffix = ".pt2"

    def __init__(
        self, oracle: Oracle, runs: Runs, evaluator: TorchEvaluator, traced: Callable[[], Program], is_fed: bool
    ) -> None:
        """`traced` gives the original with the values of a run."""
        self._oracle = oracle
        self._runs = runs
        self.evaluator = evaluator
        self._traced = traced
        self._is_fed = is_fed
        self.given_axes: dict[str, frozenset[int]] = {}  # for each input in turn, the axes that `--dim` sets
        self.strategies = with_plug_ins("strategies.pytorch.table")
        # The kinds of op that must stay, each with the forms that it may have, or with None if any form will do.
        self._pins: dict[str, list[guard.Form] | None] = {}
        self._first_wrong: tuple[int, ...] | None = None  # the first ops whose results differ from eager's

    def candidate(self, program: Program) -> Candidate:
        text = printer.printed(program, _identity)
        size = measure.size(program)
        key = key_of(f"{text}{'functional' * program.is_functional}".encode())
        input_types = (program.types[each.name] for each in program.inputs)
        data_bytes = sum(math.prod(type.shape) * tensors.numpy_type(type.dtype).itemsize for type in input_types)
        return Candidate(
            program,
            ops=size[0],
            bytes=len(text) + data_bytes,
            size=size,
            skeleton=size[:3],
            key=key,
            write=partial(self.evaluator.export, program, key),
            inputs=Inputs(program) if self._is_fed else None,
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
        for op in _named_ops(start.program, failure):
            if failure.is_unhandled_op:
                # The message does not say what about the op could not be handled, so all of it has to stay.
                self._pins[op.kind] = [*(self._pins.get(op.kind) or ()), view.form(op.id)]
            else:
                self._pins[op.kind] = None
        return [f"the attributes of {kind}" if forms else f"the op {kind}" for kind, forms in self._pins.items()]

    def admits(self, candidate: Candidate) -> bool:
        view = TorchView(candidate.program, self._defaults)
        for kind, required_forms in self._pins.items():
            forms = [view.form(op) for op in view.ops() if view.kind(op) == kind]
            if not forms:
                return False
            if required_forms and not guard.keeps(required_forms, forms):
                return False
        return True

    def causes(self, start: Candidate) -> Causes:
        return _TorchCauses(start.program, partial(self._with_flows, start.program), self._defaults)

    def origins(self, candidate: Candidate) -> list[list[Any]]:
        return [[op.kind, op.origin] for op in candidate.program.ops.values()]

    def prepare(self, best: Candidate, strategy: Strategy[Any, Any]) -> Candidate:
        if strategy.needs_flows:
            best = replace(best, program=self._with_flows(best.program))
        wants_blame = strategy.follows_blame and self._oracle.kind.compares
        if wants_blame and self._first_wrong is None:
            runner = self._oracle.runner
            tracing_hides_bug = isinstance(runner, TorchRunner) and runner.hides_bugs_when_traced
            self._first_wrong = () if best.ops <= 2 or tracing_hides_bug else self._first_wrong_ops(best.program)
        return best

    def context(self, best: Candidate, failure: Failure) -> Context:
        named = _named_ops(best.program, failure)
        counted = named[failure.ordinal : failure.ordinal + 1] if failure.source else []
        blamed = self._first_wrong or self.slowest or tuple(dict.fromkeys(op.id for op in (*counted, *named)))
        return Context(blamed, self._defaults, self.evaluator.traced)

    def ops_in_profile(self, start: Candidate, row: ProfileRow) -> list[int]:
        """A kernel of Inductor's has the names of the ops that it fuses in its own."""
        program: Program = start.program
        if row.source:
            return [op.id for op in program.ops.values() if op.kind == row.source][row.ordinal :][:1]
        words = f"_{row.op.replace('::', '_')}_"
        return [op.id for op in program.ops.values() if f"_{op.kind.partition('.')[2].strip('_')}_" in words]

    def surroundings(self, best: Candidate, site: Hashable) -> Hashable:
        program: Program = best.program
        op = program.ops.get(site) if isinstance(site, int) else None
        if not op or op.bodies:
            return None
        around = (*op.operands, *op.results)
        return tuple(
            (name in program.producer, len(program.users.get(name, ())), name in program.returned) for name in around
        )

    def write_in_float64(self, best: Candidate, out: Path) -> bool:
        program: Program = best.program
        narrow = {each.name for each in program.inputs if program.types[each.name].dtype in _NARROW_FLOATS}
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
        is_alike = self.evaluator.has_same_ops(best.program, public)
        return script.forms(best.program, public if is_alike else {}, failure, oracle, out)

    def text(self, file: Path) -> str | None:
        return None

    def _with_flows(self, program: Program) -> Program:
        """The program with the original's flows, unless it has some already.

        Those are still right: a cut leaves all values as they were, and an edit that changes types has its own run.
        """
        if any(isinstance(each, tensors.Stored) for each in program.flows.values()):
            return program
        traced = self._traced()
        return replace(program, flows={**traced.flows, **program.flows}, types={**program.types, **traced.types})

    @cached_property
    def _described(self) -> dict[str, tuple[dict[str, str], str]]:
        return self.evaluator.described(self._traced())

    @cached_property
    def _defaults(self) -> dict[str, dict[str, str]]:
        return {target: defaults for target, (defaults, _) in self._described.items()}

    def _first_wrong_ops(self, program: Program) -> tuple[int, ...]:
        """The first two ops at which the tool and eager PyTorch differ, from one run that returns every tensor."""
        names = []
        total = 0
        for name in (name for op in program.body.ops for name in op.results if program.is_tensor(name)):
            elements = math.prod(program.types[name].shape)
            if total + elements <= _MOST_COMPARED:
                names.append(name)
                total += elements
        exposed = self.candidate(replace(program, body=replace(program.body, outputs=tuple(map(Ref, names)))))
        question = Question("trace", self._oracle, exposed)
        differing = self._runs.perform(question, partial(differing_results, self._oracle))
        return tuple(dict.fromkeys(program.producer[names[n]].id for n in differing[:2] if n < len(names)))


class Inputs(Mapping[str, Array]):
    """A program's input data, by name. Each array is read from its file only when it is asked for."""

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
    """The names that a message may quote. Export names a value after its op, so the names of ops are among them."""
    stems = (op.kind.partition(".")[2].strip("_") for op in program.ops.values())
    return frozenset(
        {*program.types, *stems, *(name.removeprefix("self.") for name in printer.input_names(program).values())}
    )


def _identity(each: Input) -> str:
    """A short text that stands for an input's data in a candidate's key."""
    # Data on disk and a single repeated value are told apart by their `repr`. Other arrays have to be hashed.
    is_in_memory = isinstance(each.data, Datum) and any(each.data.array.strides)
    return key_of(b"", {"": each.data.array}) if is_in_memory else repr(each.data)


def _named_ops(program: Program, failure: Failure) -> list[Op]:
    """The ops of the kind that a failure names."""
    said = re.findall(r"\b(aten|prims|higher_order)(?:\.|::)(\w+)", f"{failure.source} {failure.op} {failure.message}")
    present = {op.kind for op in program.ops.values()}
    kind = next((each for each in map(".".join, said) if each in present), "")
    return [op for op in program.ops.values() if op.kind == kind]


def _widened(_: str, value: Any) -> Any:
    """An op's argument, with float64 in place of a narrower float type."""
    return (
        Named("torch.float64") if isinstance(value, Named) and value.text.partition(".")[2] in _NARROW_FLOATS else value
    )


class _TorchCauses(Causes):
    """Finds the op that a failure blames, and cuts ops out to check that they are its cause."""

    def __init__(self, original: Program, prepared: Callable[[], Program], defaults: Mapping[str, Any]) -> None:
        super().__init__(original, prepared)
        self.view_of = partial(TorchView, defaults=defaults)

    def blamed(self, candidate: Candidate, failure: Failure) -> Ids:
        named = _named_ops(candidate.program, failure)
        # A message names only the kind of op, so it points to one op only if there is no other of that kind.
        return frozenset([named[0].origin]) if len(named) == 1 else frozenset()

    def cut(self, ids: Ids) -> Cut[Program]:
        program: Program = self._prepared()
        rest = repair.without(program, [op.id for op in program.ops.values() if op.origin in ids])
        return Cut(rest, "" if rest else "a size that these ops give has no known value")

    def runs_on_our_data(self, rest: Program, failure: Failure, ops: Ids) -> bool:
        made_up = (op.origin for each in rest.inputs if each.data.seeded for op in rest.users.get(each.name, ()))
        return failure.stage == "run" and not ops.isdisjoint(reachable(made_up, self.users()))
