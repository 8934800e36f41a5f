"""ONNX models, checked and run by our own onnx and onnxruntime wherever a strategy needs that."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from onnx import ModelProto, TypeProto, helper, printer

from oracles.formats import onnx_widening
from oracles.kinds import table as kinds
from oracles.kinds.mismatch import differing_results
from oracles.oracle import Oracle
from oracles.process import Limits
from oracles.standalone.failure import Failure
from reducer.formats.candidate import Candidate, key_of, scratch
from reducer.formats.format import Format
from reducer.formats.onnx import pin as pins
from reducer.formats.onnx.causes import OnnxCauses
from reducer.formats.onnx.checker import CandidateChecker
from reducer.formats.onnx.evaluator import OnnxEvaluator
from reducer.formats.plug_ins import with_plug_ins
from reducer.runs.copies import SharedWeights
from reducer.runs.service import Question, Runs
from strategies.base import Strategy
from strategies.data import Array
from strategies.onnx import (
    blame,
    contents,
    feeds,
    graphs,
    loops,
    magnitudes,
    measure,
    origins,
    storage,
    values,
)
from strategies.onnx.model import Context, Model

HEAVY = 1 << 20  # bytes of weights


class OnnxFormat(Format):
    """A model, with the forms of the op that the failure blames pinned."""

    suffix = ".onnx"

    def __init__(
        self,
        oracle: Oracle,
        runs: Runs,
        evaluator: OnnxEvaluator,
        original: Model,
        is_fed: bool = False,
        input_set: int = 0,
        external: bool = False,
        weights: SharedWeights | None = None,
    ) -> None:
        self._runs = runs
        self._oracle, self._evaluator, self._original = oracle, evaluator, original
        self._input_set, self._external, self._weights = input_set, external, weights
        self._is_fed, self.strategies = is_fed, with_plug_ins("strategies.onnx.table")
        self._checker: CandidateChecker | None = None
        self._pins: list[pins.TypePin] = []
        self._with_loops: Model | None = None  # whose loops must run as they do
        self._source = self._typed = self._traced = self._checked = ""
        self._first_wrong: tuple[str, ...] = ()
        self._types_key = "types from a run", original, input_set
        self.base = Context(
            is_run=self._is_fed,
            compares=oracle.kind.compares,
            dims=oracle.tool.dims,
            type_from_run=lambda name: runs.once(self._types_key, self._types_from_run).get(name),
            infer=evaluator.infer,
            is_valid=self._checks,
            evaluate=self._evaluate,
        )

    def candidate(self, program: Model) -> Candidate | None:
        inputs = None
        if self._is_fed:
            if not (fed := feeds.fed(program, self._input_set, self._oracle.tool.dims)):
                return None
            program, inputs = fed, feeds.arrays(fed)
        content = program.proto.SerializeToString()
        size = measure.size(program, content, self._is_fed)
        heavy = storage.weight_bytes(program)
        referring = partial(self._referring, program) if self._weights and heavy > HEAVY else None
        return Candidate(
            program,
            size[1],
            len(content) + heavy,
            size,
            size[:4],
            key_of(content, inputs),
            partial(storage.write, program, external=self._external or bool(referring)),
            inputs,
            suffix=self.suffix,
            names=partial(contents.defined_names, program),
            referring=referring,
            made_up=sum(program.data[name].seeded for name in inputs or () if name in program.data),
        )

    @contextmanager
    def _referring(self, model: Model) -> Iterator[Path]:
        weights = self._weights
        assert weights
        locations = {folder / name: str(name) for name in weights.names for folder in (weights.home, weights.folder)}
        with weights.beside(f"candidate{self.suffix}") as file:
            storage.write_referring(model, file, locations)
            yield file

    @contextmanager
    def _for_evaluator(self, model: Model) -> Iterator[Path]:
        with self._referring(model) if self._weights else scratch(self.suffix) as file:
            if not self._weights:
                storage.write(model, file)
            yield file

    def causes(self, start: Candidate) -> OnnxCauses:
        def prepared() -> Model:
            model = self._with_types(start.program)
            self._checker = self._checker or self._checker_for(model)
            return self._with_flows(model)[0] if self._is_fed and start.ops > 1 else model

        return OnnxCauses(start.program, prepared, self.base)

    def origins(self, candidate: Candidate) -> dict[str, list[str]]:
        return origins.saved(candidate.program)

    def pin(self, start: Candidate, failure: Failure) -> list[str]:
        model, pinned = self._with_types(start.program), []
        self._checker = self._checker_for(model)
        if kinds.of(failure).may_be_own_loop(failure):
            self._with_loops = start.program
            pinned.append("the conditions of its loops")
        if not self._oracle.bug.any_match and kinds.of(failure).stops_tool:
            self._source, self._pins = failure.source, [] if failure.signal else pins.of(model, failure)
        if self._source and not self._pins:
            pinned.append(f"the op {self._source.removeprefix('onnx.')}")
        return [*(pin.description for pin in self._pins), *pinned]

    def admits(self, candidate: Candidate) -> bool:
        if self._with_loops and loops.changes_loop_control(self._with_loops, candidate.program):
            return False
        return all(pin.admits(candidate.program) for pin in self._pins)

    def is_valid(self, candidate: Candidate, file: Path, limits: Limits) -> bool:
        return not self._checker or self._checker.passes(candidate.program, file)

    def confirms(self, candidate: Candidate, failure: Failure) -> bool:
        return not self._source or failure.source == self._source

    def prepare(self, best: Candidate, strategy: Strategy[Any, Any]) -> Candidate:
        if strategy.needs_types and self._typed != best.key:
            self._typed, best = best.key, replace(best, program=self._with_types(best.program))
        if self._is_fed and strategy.needs_flows and self._traced != best.key and best.ops > 1:
            model, traced = self._with_flows(best.program)
            is_worth_it = strategy.follows_blame and self._oracle.kind.compares and len(traced) > 3
            self._traced, self._first_wrong = best.key, self._where_results_part(model, traced) if is_worth_it else ()
            best = replace(best, program=model)
        return best

    def _with_flows(self, model: Model) -> tuple[Model, list[str]]:
        """With the values of a run, which feed its cuts; and the names of those values."""
        flows = values.traced(model, names := feeds.traceable(model), self._evaluate)
        return feeds.with_flows(model, flows), [name for name in names if name in flows]

    def context(self, best: Candidate, failure: Failure) -> Context:
        # Not in `prepare`, which also sees edits that have had no run, and may be valid only for having lost the bug.
        if self._checker and not self._checker.is_on and self._checked != best.key:
            self._checked = best.key
            with self._light(best.program) as file:
                self._checker.tighten(best.program, file)
        op_type = (failure.source or failure.op).removeprefix("onnx.")
        names = "" if failure.source or kinds.of(failure).is_vague(failure) else failure.message
        blamed = self._first_wrong or blame.suspects(best.program, names, op_type, failure.ordinal)
        seen_dims = blame.dims_in(failure.message) if failure.op.startswith("onnx.") else ()
        return replace(self.base, blamed=blamed, seen_dims=seen_dims)

    def surroundings(self, best: Candidate, site: Hashable) -> Hashable:
        model: Model = best.program
        node = model.producer.get(str(site[0] if isinstance(site, tuple) else site))
        if node is None or graphs.subgraphs(node):
            return None
        around = ((name, name in model.producer, model.uses[name]) for name in (*node.input, *node.output))
        return hash((*around, *(name in graphs.output_names(model.proto.graph) for name in node.output)))

    def write_in_float64(self, best: Candidate, out: Path) -> bool:
        if best.bytes > storage.LARGEST_INLINE // 4:
            return False
        storage.write(best.program, out)
        if is_changed := onnx_widening.widen(proto := ModelProto.FromString(out.read_bytes())):
            out.write_bytes(proto.SerializeToString())
        return is_changed

    def large_numbers(self, best: Candidate) -> list[int]:
        return magnitudes.large(best.program, self.base)

    def with_number(self, best: Candidate, old: int, new: int) -> Model | None:
        return magnitudes.lowered(best.program, old, new, self.base)

    def text(self, file: Path) -> str:
        return f"{printer.to_text(ModelProto.FromString(file.read_bytes()))}\n"

    def _checker_for(self, model: Model) -> CandidateChecker:
        with self._light(model) as file:
            return CandidateChecker(self._evaluator, model, file)

    def _with_types(self, model: Model) -> Model:
        inferred = graphs.declared_types(self._evaluator.infer(model.proto) or model.proto)
        return replace(model, types={name: type for name, type in inferred.items() if type.WhichOneof("value")})

    def find_types_ahead(self) -> None:
        self._runs.once_ahead(self._types_key, self._types_from_run)

    def _types_from_run(self) -> dict[str, TypeProto]:
        """For values that inference leaves open, from one run of the original. Sizes stay unknown."""
        model = self._with_types(self._original)
        outputs = (name for node in model.proto.graph.node for name in node.output)
        names = [name for name in outputs if name and not graphs.is_typed(model.type_of(name))]
        results = (
            self._evaluator.types(self._for_evaluator(feeds.exposed(model, names)), self._inputs(model))
            if names
            else {}
        )
        return {
            name: helper.make_tensor_type_proto(element, [None] * rank) for name, (element, rank) in results.items()
        }

    def _inputs(self, model: Model) -> dict[str, Array]:
        fed = feeds.fed(model, self._input_set, self._oracle.tool.dims)
        return feeds.arrays(fed) if fed else {}

    def _evaluate(self, model: Model) -> dict[str, Array] | None:
        return self._evaluator.run(self._for_evaluator(model), self._inputs(model))

    def _checks(self, model: Model) -> bool:
        with self._light(model) as file:
            return not self._checker or self._checker.passes(model, file)

    @contextmanager
    def _light(self, model: Model) -> Iterator[Path]:
        """The model as a file for the checker, which needs the weights to exist but does not read them."""
        with scratch(self.suffix) as file:
            storage.write_hollow(model, file)
            yield file

    def _where_results_part(self, model: Model, names: list[str]) -> tuple[str, ...]:
        names = [name for name in names if graphs.is_typed(model.type_of(name))]
        if not (exposed := self.candidate(feeds.exposed(model, names))):
            return ()
        question = Question("trace", self._oracle, exposed, seconds=600)
        parted = self._runs.perform(question, partial(differing_results, self._oracle))
        return tuple(graphs.key(model.producer[names[n]]) for n in parted[:2] if n < len(names))
