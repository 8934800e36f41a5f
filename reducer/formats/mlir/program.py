"""Lets the engine reduce an MLIR module, in generic form. The `*-opt` of the tool under test verifies and prints it.

A module is *fed* if we run its entry function on inputs of ours. Its *flows* are the values that its ops gave in such
a run: when a strategy cuts the module, they become the data of the new arguments. An op has an *empty group* if one of
its groups of operands, as `operandSegmentSizes` counts them, has none. `pin.py` says what a *pin* is.
"""

import os
import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oracles import opt as opt_tool
from oracles.formats.mlir import Mlir
from oracles.job import Variant
from oracles.kinds import table as kinds
from oracles.kinds.mismatch import differing_results
from oracles.opt import Opt
from oracles.oracle import Oracle
from oracles.process import Limits
from oracles.profile import ProfileRow
from oracles.programs import runs_passes
from oracles.standalone.failure import Failure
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
    """The state of one search on an MLIR module."""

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
        """`opt` verifies candidates, under `flags`. With no `opt`, every candidate counts as valid."""
        self._runs = runs
        self._oracle = oracle
        self._opt = opt
        self._flags = flags
        self.caveat = caveat
        self.strategies = with_plug_ins("strategies.mlir.table")
        self._base = replace(base, canonicalize=self._canonicalize, evaluate_onnx=evaluator.constants)
        self._entry = None if base.closed else base.entry  # the function that we feed, if any
        self._input_set = input_set
        self._pin: pins.OpPin | None = None  # for the op at the failure's location
        self._named_pins: set[pins.OpPin] = set()  # for the ops that a failure without a location names
        self._empty_groups: set[Hashable] = set()  # the empty groups that are known to be allowed
        self._with_loops: Module | None = None  # the module whose loop conditions candidates must keep
        self._uninitialised_reads: set[tuple[int, int]] | None = None  # those of the start; no others may appear
        self._traced = ""  # the key of the candidate whose flows were last computed
        self._first_wrong: tuple[int, ...] = ()  # the first ops whose results differ from the reference's
        self._last_measured: tuple[Module | None, Candidate | None] = (None, None)

    def candidate(self, program: Module) -> Candidate | None:
        # The start is asked for twice, and it is the largest program. One tuple keeps this safe between threads.
        last_program, candidate = self._last_measured
        if last_program is not program:
            candidate = self._measured(program)
            self._last_measured = (program, candidate)
        return candidate

    def _measured(self, program: Module) -> Candidate | None:
        inputs = None
        real_inputs = 0  # how many arguments have data that we did not make up
        if self._entry is not None:
            fed = feeds.fed(program, self._entry, self._input_set, self._oracle.tool.dims)
            if fed is None:
                return None
            program = fed
            inputs = feeds.arrays(fed, self._entry)
            real_inputs = sum(not fed.data[value.id].seeded for value in feeds.arguments(fed, self._entry))
        printed = printer.show(program)
        size = measure.size(program, printed)
        content = printed.text.encode(errors="surrogateescape")
        return Candidate(
            program,
            ops=size[1],
            bytes=len(content) + size[0],
            size=(*size, real_inputs),
            skeleton=size[:4],
            key=key_of(content, inputs),
            write=printed.write,
            inputs=inputs,
            op_at_line=printed.op_at_line,
            names=partial(contents.defined_names, program),
            made_up=len(inputs or ()) - real_inputs,
            suffix=self.suffix,
        )

    def causes(self, start: Candidate) -> MlirCauses:
        return MlirCauses(start.program, lambda: self._traced_run(start.program, compares=False)[0], self._base)

    def origins(self, candidate: Candidate) -> list[list[int]]:
        return origins.saved(candidate.program)

    def pin(self, start: Candidate, failure: Failure) -> list[str]:
        self._empty_groups = groups.empty_groups(start.program)
        kept = [f"the signature of @{name}" for name in sorted(self._base.fixed_signature)]
        if self._oracle.kind.compares:
            # A read of uninitialised memory gives results that differ with no bug in the tool.
            self._uninitialised_reads = guard.uninitialised_reads(start.program)
        is_verified = self._opt and not self._flags
        if is_verified and failure.signal:
            self._base = replace(self._base, lowered=partial(lowering.before_failing_pass, self._oracle, self._runs))
        kind = kinds.of(failure)
        if kind.may_be_own_loop(failure):
            # An edit could make a loop of the program endless, which would look like the tool's hang.
            self._with_loops = start.program
            kept.append("the loop conditions")
        if not self._oracle.bug.any_match and kind.stops_tool:
            self._pin = pins.of_blamed(start, failure)
            self._named_pins = set() if failure.lines or failure.signal else pins.of_named(start.program, failure)
        descriptions = {pin.description for pin in (self._pin, *self._named_pins) if pin}
        return [*sorted(descriptions), *kept]

    def admits(self, candidate: Candidate) -> bool:
        module: Module = candidate.program
        if self._uninitialised_reads is not None and not guard.uninitialised_reads(module) <= self._uninitialised_reads:
            return False
        if self._with_loops and loops.changes_loop_control(self._with_loops, module):
            return False
        ops = module.index.ops.values()
        named = {pin.kind for pin in self._named_pins}
        if not all(any(pin.fits(module, op) for pin in self._named_pins) for op in ops if op.kind in named):
            return False
        return not self._pin or any(self._pin.fits(module, op) for op in ops)

    def is_valid(self, candidate: Candidate, file: Path, limits: Limits) -> bool:
        if self._opt is None:
            return True
        new_groups = self._new_empty_groups(candidate)
        if not new_groups or self._flags:
            return self._opt.run(file, Path(os.devnull), self._flags, limits).ok
        # The verifier accepts an op that lacks a required group of operands, but the op's custom syntax does not. So
        # a new empty group is allowed only if it survives being printed in that syntax and parsed again.
        custom = file.with_name("custom.mlir")
        again = file.with_name("again.mlir")
        if not self._opt.run(file, custom, (), limits).ok:
            return False
        if not self._opt.run(custom, again, [opt_tool.GENERIC], limits).ok:
            return False
        if not new_groups <= groups.empty_groups(reader.read(again)):
            return False
        self._empty_groups = self._empty_groups | new_groups
        return True

    def tool_verifies(self, candidate: Candidate) -> bool:
        if not self._opt or self._flags:
            return False
        words = next(iter(self._oracle.runner.programs()), [""])
        if not runs_passes(words[:1]) or "{}" not in words:
            return False
        program = self._oracle.env.find(words[0])
        is_same_build = program and program.parent == self._opt.program.parent
        if not is_same_build or self._oracle.tool.opt_tool:
            return False
        # A flag such as --verify-each=0 changes what the tool checks.
        changes_verifier = any("verif" in word.partition("=")[0] for word in words[1:] if word[0] in "-@")
        return not changes_verifier and not self._new_empty_groups(candidate)

    def may_be_verifier(self, candidate: Candidate, failure: Failure) -> bool:
        # The verifier gives errors about ops of the file. It does not crash, or say that it has no lowering for an op.
        is_error = kinds.of(failure).stops_tool and not (failure.frames or failure.is_unhandled_op)
        if not is_error:
            return False
        return not failure.op or any(op.name == failure.op for op in candidate.program.index.ops.values())

    def _new_empty_groups(self, candidate: Candidate) -> set[Hashable]:
        return groups.empty_groups(candidate.program) - self._empty_groups if self._empty_groups else set()

    def confirms(self, candidate: Candidate, failure: Failure) -> bool:
        pin = self._pin
        return not pin or any(pin.fits(candidate.program, op) for op in pins.ops_at(candidate, failure))

    def prepare(self, best: Candidate, strategy: Strategy[Any, Any]) -> Candidate:
        wants_flows = strategy.needs_flows and self._entry is not None
        if not wants_flows or self._traced == best.key:
            return best
        wants_blame = strategy.follows_blame and self._oracle.kind.compares
        module, self._first_wrong = self._traced_run(best.program, compares=wants_blame)
        self._traced = best.key
        return replace(best, program=module)

    def _traced_run(self, program: Module, *, compares: bool) -> tuple[Module, tuple[int, ...]]:
        """The program with its flows and, with `compares`, the first two ops at which tool and reference differ."""
        if self._entry is None:
            return program, ()
        # This module returns every value that the program computes.
        module, values = feeds.exposed(program, self._entry)
        if not self._oracle.reference_runner or len(values) <= 1:
            return program, ()
        exposed = self.candidate(module)
        if not exposed:
            return program, ()
        question = Question("trace", self._oracle, exposed, seconds=5 * _HELPER_SECONDS)
        results = self._runs.reference_results(question).results
        if not isinstance(results, dict) or len(results) != len(values):
            return program, ()
        differing = []
        if compares and len(values) > 3:
            differing = self._runs.perform(question, partial(differing_results, self._oracle))
        first_wrong = tuple(module.index.producer[values[n].id].id for n in differing[:2])
        return feeds.with_flows(program, values, list(results.values())), first_wrong

    def context(self, best: Candidate, failure: Failure) -> Context:
        blamed = self._first_wrong or self.slowest or tuple(op.id for op in pins.ops_at(best, failure))
        return replace(self._base, blamed=blamed)

    def ops_in_profile(self, start: Candidate, row: ProfileRow) -> list[int]:
        return [start.op_at_line[row.line]] if row.line in start.op_at_line else []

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
        """Prints the repro in the custom syntax of its dialects, or as bytecode if `out` is named so."""
        if self._flags:
            return False
        flags = [opt_tool.LOCATIONS] if any(op.location for op in best.program.index.ops.values()) else []
        if out.suffix.lower() == ".mlirbc":
            flags += ["--emit-bytecode", *([] if flags else ["--strip-debuginfo"])]
        # Where no tool could read the original, one may well read what is left of it.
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
            folded = file.with_name("folded.mlir")
            flags = ["--canonicalize", opt_tool.GENERIC]
            if not (self._opt and self._opt.run(file, folded, flags, Limits(_HELPER_SECONDS)).ok):
                return None
            try:
                return reader.parse(folded.read_bytes())
            except ReadError:
                return None
