"""MLIR in generic form, checked and printed by the `*-opt` of the tool under test."""

import os
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oracles import opt as opt_tool
from oracles.kinds.mismatch import differing_results
from oracles.opt import Opt
from oracles.oracle import Oracle
from oracles.process import Limits
from oracles.standalone.failure import Failure
from reducer.formats import table
from reducer.formats.base import Candidate, Format, key_of, scratch
from strategies.base import ReadError, Strategy
from strategies.mlir import feeds, guard, literals, measure, printer, reader, types
from strategies.mlir.context import Context
from strategies.mlir.ir import SCAFFOLD, Module, Op, walk

if TYPE_CHECKING:
    from reducer.formats.evaluator import Evaluator

_HELPER_SECONDS = 120


@dataclass(frozen=True)
class _Pin:
    """The blamed op."""

    kind: str
    form: Hashable = None  # set where the message only says that this op could not be handled
    constants: tuple[tuple[int, Hashable], ...] = ()

    def fits(self, module: Module, op: Op) -> bool:
        if op.kind != self.kind:
            return False
        if self.form is None:
            return True
        same_form = guard.form(module, op) == self.form
        return same_form and guard.keeps(dict(self.constants), guard.constant_operands(module, op))


class MlirFormat(Format):
    """A module, with the op that the failure blames pinned."""

    suffix = ".mlir"

    def __init__(
        self, oracle: Oracle, opt: Opt | None, base: Context, evaluator: "Evaluator",
        flags: Sequence[str] = (), caveat: str = "", input_set: int = 0,
    ) -> None:  # fmt: skip
        self._oracle, self._opt, self._flags, self.caveat = oracle, opt, flags, caveat
        self._base = replace(base, canonicalize=self._canonicalize, evaluate_onnx=evaluator.constants)
        self._entry = None if base.closed else base.entry  # set where we feed it
        self._input_set, self.strategies = input_set, table.strategies("MLIR")
        self._pin: _Pin | None = None
        self._uninitialised_reads: set[tuple[int, int]] | None = None
        self._traced, self._first_wrong = "", tuple[int, ...]()

    def candidate(self, program: Module) -> Candidate | None:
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
            program, size[1], len(content) + size[0], (*size, real), size[:4],
            key_of(content, inputs), printed.write, inputs, printed.op_at_line,
        )  # fmt: skip

    def pin(self, start: Candidate, failure: Failure) -> None:
        if self._oracle.kind.compares:
            self._uninitialised_reads = guard.uninitialised_reads(start.program)
        op = next(self._blamed(start, failure), None)
        if op is None or op.name in SCAFFOLD or self._oracle.bug.any_match:
            return
        self._pin = _Pin(op.kind)
        # An op that the compiler made on the way is pinned by the diagnostic's own print of it.
        if failure.is_unhandled_op and failure.op in (op.kind, op.name):
            constants = tuple(guard.constant_operands(start.program, op).items())
            self._pin = _Pin(op.kind, guard.form(start.program, op), constants)

    def admits(self, candidate: Candidate) -> bool:
        module: Module = candidate.program
        if self._uninitialised_reads is not None and not guard.uninitialised_reads(module) <= self._uninitialised_reads:
            return False
        return not self._pin or any(self._pin.fits(module, op) for op in module.index.ops.values())

    def is_valid(self, candidate: Candidate, file: Path, limits: Limits) -> bool:
        return self._opt is None or self._opt.run(file, Path(os.devnull), self._flags, limits).ok

    def confirms(self, candidate: Candidate, failure: Failure) -> bool:
        pin = self._pin
        return not pin or any(pin.fits(candidate.program, op) for op in self._blamed(candidate, failure))

    def prepare(self, best: Candidate, strategy: Strategy[Any, Any]) -> Candidate:
        """Record the values that flow, so that cuts can be fed, and see where the two sides first part."""
        if self._entry is None or not strategy.needs_flows or self._traced == best.key:
            return best
        self._traced, self._first_wrong = best.key, ()
        module, values = feeds.exposed(best.program, self._entry)
        exposed = self.candidate(module) if len(values) > 1 else None
        if exposed is None:
            return best
        with scratch(self.suffix) as file:
            inputs = exposed.save(file)
            attempt = self._oracle.reference(file, inputs, Limits(5 * _HELPER_SECONDS))
            if not attempt or not isinstance(attempt.results, dict) or len(attempt.results) != len(values):
                return best
            if strategy.follows_blame and self._oracle.kind.compares and len(values) > 3:
                parted = differing_results(self._oracle, file, inputs, Limits(5 * _HELPER_SECONDS))
                self._first_wrong = tuple(module.index.producer[values[n].id].id for n in parted[:2])
        return replace(best, program=feeds.with_flows(best.program, values, list(attempt.results.values())))

    def context(self, best: Candidate, failure: Failure) -> Context:
        return replace(self._base, blamed=self._first_wrong or tuple(op.id for op in self._blamed(best, failure)))

    def surroundings(self, best: Candidate, site: Hashable) -> Hashable:
        index = best.program.index
        op = index.ops.get(site[0] if isinstance(site, tuple) else site)
        if op is None:
            return None
        users = (user.id for value in op.results for user in index.users.get(value.id, ()))
        producers = (index.producer[value.id].id for value in op.operands if value.id in index.producer)
        inside = (inner.id for inner in walk([op]))
        return hash((op.operands, *inside, *users, *producers, index.parent.get(op.id, op).id))

    def prettier(self, best: Candidate, file: Path, out: Path) -> bool:
        if self._opt is None or self._flags:
            return False
        flags = [opt_tool.LOCATIONS] if any(op.location for op in best.program.index.ops.values()) else []
        if out.suffix.lower() == ".mlirbc":
            flags.append("--emit-bytecode")
        return self._opt.run(file, out, flags).ok

    def text(self, file: Path) -> str | None:
        return None if file.suffix.lower() == ".mlirbc" else super().text(file)

    def weights_left(self, best: Candidate) -> list[str]:
        module: Module = best.program
        left = (literals.dense(value) for op in module.index.ops.values() for _, value in op.attrs)
        places = [
            f"a constant of type {found.type}"
            for found in left
            if found and not found.is_splat and "elided" not in found.body
            if not found.shape.is_small or types.is_float(found.shape.element)
        ]
        return [*places, "the inputs, which hold values that the original computed"] if best.size[-1] else places

    def _blamed(self, candidate: Candidate, failure: Failure) -> Iterator[Op]:
        ids = (candidate.op_at_line.get(line) for line in failure.lines)
        return (candidate.program.index.ops[id] for id in ids if id)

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
