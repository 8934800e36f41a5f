"""MLIR in generic form, checked and printed by the `*-opt` of the tool under test."""

import os
import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oracles import opt as opt_tool
from oracles.formats.mlir import Mlir
from oracles.kinds import table as kinds
from oracles.kinds.mismatch import differing_results
from oracles.opt import Opt
from oracles.oracle import Oracle
from oracles.process import Limits
from oracles.programs import runs_passes
from oracles.standalone.failure import Failure
from oracles.tools.base import Variant
from reducer.formats.candidate import Candidate, key_of, scratch
from reducer.formats.format import Format
from reducer.formats.mlir import lowering
from reducer.formats.mlir import pin as pins
from reducer.formats.mlir.causes import MlirCauses
from reducer.formats.plug_ins import with_plug_ins
from reducer.runs.service import Question, Runs
from strategies.base import ReadError, Strategy
from strategies.mlir import (
    contents,
    feeds,
    groups,
    guard,
    loops,
    magnitudes,
    measure,
    origins,
    printer,
    reader,
)
from strategies.mlir.context import Context
from strategies.mlir.ir import Module, walk

if TYPE_CHECKING:
    from reducer.formats.onnx.evaluator import OnnxEvaluator

_HELPER_SECONDS = 120


class MlirFormat(Format):
    """A module, with the op that the failure blames pinned."""

    suffix = ".mlir"

    def __init__(
        self,
        oracle: Oracle,
        runs: Runs,
        opt: Opt | None,
        base: Context,
        evaluator: "OnnxEvaluator",
        flags: Sequence[str] = (),
        caveat: str = "",
        input_set: int = 0,
    ) -> None:
        self._runs = runs
        self._oracle, self._opt, self._flags, self.caveat = oracle, opt, flags, caveat
        self._base = replace(base, canonicalize=self._canonicalize, evaluate_onnx=evaluator.constants)
        self._entry = None if base.closed else base.entry  # set where we feed it
        self._input_set, self.strategies = input_set, with_plug_ins("strategies.mlir.table")
        self._pin: pins.OpPin | None = None
        self._empty_groups: set[Hashable] = set()  # the patterns of them that are known to be sound
        self._named: set[pins.OpPin] = set()
        self._with_loops: Module | None = None  # whose loops must run as they do
        self._uninitialised_reads: set[tuple[int, int]] | None = None
        self._traced, self._first_wrong = "", tuple[int, ...]()
        self._last: tuple[Module | None, Candidate | None] = None, None

    def candidate(self, program: Module) -> Candidate | None:
        if (last := self._last)[0] is not program:  # the start is asked for twice, and is the largest
            last = self._last = program, self._measured(program)
        return last[1]

    def _measured(self, program: Module) -> Candidate | None:
        inputs, real = None, 0
        if self._entry is not None:
            fed = feeds.fed(program, self._entry, self._input_set, self._oracle.tool.dims)
            if fed is None:
                return None
            program, inputs = fed, feeds.arrays(fed, self._entry)
            real = sum(not fed.data[value.id].seeded for value in feeds.arguments(fed, self._entry))
        printed = printer.show(program)
        size = measure.size(program, printed)
        content = printed.text.encode(errors="surrogateescape")
        return Candidate(
            program,
            size[1],
            len(content) + size[0],
            (*size, real),
            size[:4],
            key_of(content, inputs),
            printed.write,
            inputs,
            printed.op_at_line,
            names=partial(contents.defined_names, program),
            made_up=len(inputs or ()) - real,
            suffix=self.suffix,
        )

    def causes(self, start: Candidate) -> MlirCauses:
        return MlirCauses(start.program, lambda: self._traced_run(start.program, compares=False)[0], self._base)

    def origins(self, candidate: Candidate) -> list[list[int]]:
        return origins.saved(candidate.program)

    def pin(self, start: Candidate, failure: Failure) -> list[str]:
        self._empty_groups = groups.empty_groups(start.program)
        pinned = [f"the signature of @{name}" for name in sorted(self._base.fixed_signature)]
        if self._oracle.kind.compares:
            self._uninitialised_reads = guard.uninitialised_reads(start.program)
        if self._opt and not self._flags and failure.signal:
            self._base = replace(self._base, lowered=partial(lowering.before_failing_pass, self._oracle, self._runs))
        if kinds.of(failure).may_be_own_loop(failure):
            self._with_loops = start.program
            pinned.append("the conditions of its loops")
        if not self._oracle.bug.any_match and kinds.of(failure).stops_tool:
            self._pin = pins.of_blamed(start, failure)
            self._named = set() if failure.lines or failure.signal else pins.of_named(start.program, failure)
        return [*sorted({pin.description for pin in (self._pin, *self._named) if pin}), *pinned]

    def admits(self, candidate: Candidate) -> bool:
        module: Module = candidate.program
        if self._uninitialised_reads is not None and not guard.uninitialised_reads(module) <= self._uninitialised_reads:
            return False
        if self._with_loops and loops.changes_loop_control(self._with_loops, module):
            return False
        ops, named = module.index.ops.values(), {pin.kind for pin in self._named}
        if not all(any(pin.fits(module, op) for pin in self._named) for op in ops if op.kind in named):
            return False
        return not self._pin or any(self._pin.fits(module, op) for op in ops)

    def is_valid(self, candidate: Candidate, file: Path, limits: Limits) -> bool:
        """The verifier takes an op that lacks a required group of operands. Its own syntax does not."""
        if self._opt is None:
            return True
        if not (new := self._new_empty_groups(candidate)) or self._flags:
            return self._opt.run(file, Path(os.devnull), self._flags, limits).ok
        custom, again = file.with_name("custom.mlir"), file.with_name("again.mlir")
        if not (
            self._opt.run(file, custom, (), limits).ok and self._opt.run(custom, again, [opt_tool.GENERIC], limits).ok
        ):
            return False
        if is_kept := new <= groups.empty_groups(reader.read(again)):
            self._empty_groups = self._empty_groups | new
        return is_kept

    def tool_verifies(self, candidate: Candidate) -> bool:
        words = next(iter(self._oracle.runner.programs()), [""])
        program = self._oracle.env.find(words[0]) if runs_passes(words[:1]) and "{}" in words else None
        is_same_build = program and self._opt and program.parent == self._opt.program.parent
        is_plain = not (
            self._flags
            or self._oracle.tool.opt_tool
            or any("verif" in word.partition("=")[0] for word in words[1:] if word[0] in "-@")
        )
        return bool(is_same_build and is_plain and not self._new_empty_groups(candidate))

    def may_be_verifier(self, candidate: Candidate, failure: Failure) -> bool:
        """The verifier gives errors, on ops of the file, and never says that it has no lowering for one."""
        is_error = kinds.of(failure).stops_tool and not (failure.frames or failure.is_unhandled_op)
        return is_error and (
            not failure.op or any(op.name == failure.op for op in candidate.program.index.ops.values())
        )

    def _new_empty_groups(self, candidate: Candidate) -> set[Hashable]:
        return groups.empty_groups(candidate.program) - self._empty_groups if self._empty_groups else set()

    def confirms(self, candidate: Candidate, failure: Failure) -> bool:
        pin = self._pin
        return not pin or any(pin.fits(candidate.program, op) for op in pins.ops_at(candidate, failure))

    def prepare(self, best: Candidate, strategy: Strategy[Any, Any]) -> Candidate:
        if not strategy.needs_flows or self._entry is None or self._traced == best.key:
            return best
        module, self._first_wrong = self._traced_run(
            best.program, strategy.follows_blame and self._oracle.kind.compares
        )
        self._traced = best.key
        return replace(best, program=module)

    def _traced_run(self, program: Module, compares: bool) -> tuple[Module, tuple[int, ...]]:
        """The program with the values that flow, which feed its cuts, and the ops at which the two sides first part."""
        module, values = feeds.exposed(program, self._entry) if self._entry is not None else (program, [])
        if not (self._oracle.trusted and len(values) > 1 and (exposed := self.candidate(module))):
            return program, ()
        question = Question("trace", self._oracle, exposed, seconds=5 * _HELPER_SECONDS)
        results, parted = self._runs.reference_results(question).results, []
        if not isinstance(results, dict) or len(results) != len(values):
            return program, ()
        if compares and len(values) > 3:
            parted = self._runs.perform(question, partial(differing_results, self._oracle))
        first_wrong = tuple(module.index.producer[values[n].id].id for n in parted[:2])
        return feeds.with_flows(program, values, list(results.values())), first_wrong

    def context(self, best: Candidate, failure: Failure) -> Context:
        return replace(self._base, blamed=self._first_wrong or tuple(op.id for op in pins.ops_at(best, failure)))

    def surroundings(self, best: Candidate, site: Hashable) -> Hashable:
        index = best.program.index
        op = index.ops.get(site[0] if isinstance(site, tuple) else site)
        if op is None:
            return None
        users = (user.id for value in op.results for user in index.users.get(value.id, ()))
        producers = (index.producer[value.id].id for value in op.operands if value.id in index.producer)
        inside = (inner.id for inner in walk([op]))
        return hash((op.operands, *inside, *users, *producers, index.parent.get(op.id, op).id))

    def write_in_float64(self, best: Candidate, out: Path) -> bool:
        printer.show(best.program).write(out)
        return Mlir().write_variant(out, Variant.FLOAT64, out)

    def large_numbers(self, best: Candidate) -> list[int]:
        return magnitudes.large(best.program)

    def with_number(self, best: Candidate, old: int, new: int) -> Module:
        return magnitudes.lowered(best.program, old, new)

    def prettier(self, best: Candidate, file: Path, out: Path) -> bool:
        """Where no tool could read the original, one may well read what is left of it."""
        if self._flags:
            return False
        flags = [opt_tool.LOCATIONS] if any(op.location for op in best.program.index.ops.values()) else []
        if out.suffix.lower() == ".mlirbc":
            flags += ["--emit-bytecode", *([] if flags else ["--strip-debuginfo"])]
        opts = [self._opt] if self._opt else opt_tool.at_hand(self._oracle.runner.programs(), self._oracle.env)
        if not any(opt.run(file, out, flags).ok for opt in opts):
            return False
        # An op without a location of its own is given its line in our temporary file.
        out.write_bytes(re.sub(rb'"%b":\d+:\d+' % re.escape(bytes(file)), b"unknown", out.read_bytes()))
        return True

    def text(self, file: Path) -> str | None:
        return None if file.suffix.lower() == ".mlirbc" else super().text(file)

    def _canonicalize(self, module: Module) -> Module | None:
        with scratch(self.suffix) as file:
            printer.show(module).write(file)
            folded, flags = file.with_name("folded.mlir"), ["--canonicalize", opt_tool.GENERIC]
            if not (self._opt and self._opt.run(file, folded, flags, Limits(_HELPER_SECONDS)).ok):
                return None
            try:
                return reader.parse(folded.read_bytes())
            except ReadError:
                return None
