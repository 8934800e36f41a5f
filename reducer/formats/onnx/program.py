"""Lets the engine reduce an ONNX model. Our own onnx and onnxruntime check and run it where a strategy needs that.

A model is *fed* if its candidates come with input data. Its *flows* are the values that its nodes gave in a run: when
a strategy cuts the graph, they become the data of the new inputs. `pin.py` says what a *pin* is.
"""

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
from oracles.profile import ProfileRow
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

HEAVY = 1 << 20  # bytes of weights above which it pays not to write them for each candidate


class OnnxFormat(Format):
    """The state of one search on an ONNX model."""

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
        self._oracle = oracle
        self._evaluator = evaluator
        self._original = original
        self._is_fed = is_fed
        self._input_set = input_set
        self._external = external  # candidates keep their weights in a separate file
        self._weights = weights
        self.strategies = with_plug_ins("strategies.onnx.table")
        self._checker: CandidateChecker | None = None
        self._pins: list[pins.TypePin] = []
        self._with_loops: Model | None = None  # the model whose loop conditions candidates must keep
        self._source_op = ""  # the ONNX op that the failure blames, where the tool has imported the model as MLIR
        self._first_wrong: tuple[str, ...] = ()  # the first nodes whose results differ from the reference's
        # These are the keys of the candidates for which each slow step was last done, so that none is done twice.
        self._typed = ""
        self._traced = ""
        self._checked = ""
        self._types_key = ("types from a run", original, input_set)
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
            fed = feeds.fed(program, self._input_set, self._oracle.tool.dims)
            if not fed:
                return None
            program = fed
            inputs = feeds.arrays(fed)
        content = program.proto.SerializeToString()
        size = measure.size(program, content, self._is_fed)
        weight_bytes = storage.weight_bytes(program)
        referring = partial(self._referring, program) if self._weights and weight_bytes > HEAVY else None
        return Candidate(
            program,
            ops=size[1],
            bytes=len(content) + weight_bytes,
            size=size,
            skeleton=size[:4],
            key=key_of(content, inputs),
            write=partial(storage.write, program, external=self._external or bool(referring)),
            inputs=inputs,
            suffix=self.suffix,
            names=partial(contents.defined_names, program),
            referring=referring,
            made_up=sum(program.data[name].seeded for name in inputs or () if name in program.data),
        )

    @contextmanager
    def _referring(self, model: Model) -> Iterator[Path]:
        """Writes the model beside the original's external data, to which it refers."""
        weights = self._weights
        assert weights
        locations = {folder / name: str(name) for name in weights.names for folder in (weights.home, weights.folder)}
        with weights.beside(f"candidate{self.suffix}") as file:
            storage.write_referring(model, file, locations)
            yield file

    @contextmanager
    def _for_evaluator(self, model: Model) -> Iterator[Path]:
        if self._weights:
            with self._referring(model) as file:
                yield file
            return
        with scratch(self.suffix) as file:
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
        model = self._with_types(start.program)
        self._checker = self._checker_for(model)
        kind = kinds.of(failure)
        kept = []
        if kind.may_be_own_loop(failure):
            # An edit could make a loop of the model endless, which would look like the tool's hang.
            self._with_loops = start.program
            kept.append("the loop conditions")
        if not self._oracle.bug.any_match and kind.stops_tool:
            self._source_op = failure.source
            self._pins = [] if failure.signal else pins.of(model, failure)
        if self._source_op and not self._pins:
            kept.append(f"the op {self._source_op.removeprefix('onnx.')}")
        return [*(pin.description for pin in self._pins), *kept]

    def admits(self, candidate: Candidate) -> bool:
        if self._with_loops and loops.changes_loop_control(self._with_loops, candidate.program):
            return False
        return all(pin.admits(candidate.program) for pin in self._pins)

    def is_valid(self, candidate: Candidate, file: Path, limits: Limits) -> bool:
        return not self._checker or self._checker.passes(candidate.program, file)

    def confirms(self, candidate: Candidate, failure: Failure) -> bool:
        return not self._source_op or failure.source == self._source_op

    def prepare(self, best: Candidate, strategy: Strategy[Any, Any]) -> Candidate:
        if strategy.needs_types and self._typed != best.key:
            best = replace(best, program=self._with_types(best.program))
            self._typed = best.key
        wants_flows = self._is_fed and strategy.needs_flows
        is_worth_tracing = self._traced != best.key and best.ops > 1
        if wants_flows and is_worth_tracing:
            model, traced = self._with_flows(best.program)
            wants_blame = strategy.follows_blame and self._oracle.kind.compares
            self._first_wrong = self._first_wrong_nodes(model, traced) if wants_blame and len(traced) > 3 else ()
            self._traced = best.key
            best = replace(best, program=model)
        return best

    def _with_flows(self, model: Model) -> tuple[Model, list[str]]:
        """The model with its flows, and the names of the values that could be traced."""
        names = feeds.traceable(model)
        flows = values.traced(model, names, self._evaluate)
        return feeds.with_flows(model, flows), [name for name in names if name in flows]

    def context(self, best: Candidate, failure: Failure) -> Context:
        self._try_to_switch_checker_on(best)
        op_type = (failure.source or failure.op).removeprefix("onnx.")
        names = "" if failure.source or kinds.of(failure).is_vague(failure) else failure.message
        blamed = self._first_wrong or self.slowest or blame.suspects(best.program, names, op_type, failure.ordinal)
        seen_dims = blame.dims_in(failure.message) if failure.op.startswith("onnx.") else ()
        return replace(self.base, blamed=blamed, seen_dims=seen_dims)

    def ops_in_profile(self, start: Candidate, row: ProfileRow) -> tuple[str, ...]:
        return blame.suspects(start.program, row.name, row.source.removeprefix("onnx.") or row.op, row.ordinal)

    def _try_to_switch_checker_on(self, best: Candidate) -> None:
        """A model that the checker refused may have shrunk into one that it accepts.

        `prepare` can't do this, since it also sees edits that have had no run. Such an edit may be valid only because
        it has lost the bug.
        """
        if not self._checker or self._checker.is_on:
            return
        if self._checked != best.key:
            self._checked = best.key
            with self._for_checker(best.program) as file:
                self._checker.tighten(best.program, file)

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
        proto = ModelProto.FromString(out.read_bytes())
        is_changed = onnx_widening.widen(proto)
        if is_changed:
            out.write_bytes(proto.SerializeToString())
        return is_changed

    def large_numbers(self, best: Candidate) -> list[int]:
        return magnitudes.large(best.program, self.base)

    def with_number(self, best: Candidate, old: int, new: int) -> Model | None:
        return magnitudes.lowered(best.program, old, new, self.base)

    def text(self, file: Path) -> str:
        return f"{printer.to_text(ModelProto.FromString(file.read_bytes()))}\n"

    def _checker_for(self, model: Model) -> CandidateChecker:
        with self._for_checker(model) as file:
            return CandidateChecker(self._evaluator, model, file)

    def _with_types(self, model: Model) -> Model:
        inferred = graphs.declared_types(self._evaluator.infer(model.proto) or model.proto)
        return replace(model, types={name: type for name, type in inferred.items() if type.WhichOneof("value")})

    def find_types_ahead(self) -> None:
        """Starts the run that finds the types which inference leaves open, if a core is free."""
        self._runs.once_ahead(self._types_key, self._types_from_run)

    def _types_from_run(self) -> dict[str, TypeProto]:
        """The types of the values that inference leaves open, from one run of the original. Sizes stay unknown."""
        model = self._with_types(self._original)
        outputs = (name for node in model.proto.graph.node for name in node.output)
        names = [name for name in outputs if name and not graphs.is_typed(model.type_of(name))]
        if not names:
            return {}
        results = self._evaluator.types(self._for_evaluator(feeds.exposed(model, names)), self._inputs(model))
        return {
            name: helper.make_tensor_type_proto(element, [None] * rank) for name, (element, rank) in results.items()
        }

    def _inputs(self, model: Model) -> dict[str, Array]:
        fed = feeds.fed(model, self._input_set, self._oracle.tool.dims)
        return feeds.arrays(fed) if fed else {}

    def _evaluate(self, model: Model) -> dict[str, Array] | None:
        return self._evaluator.run(self._for_evaluator(model), self._inputs(model))

    def _checks(self, model: Model) -> bool:
        with self._for_checker(model) as file:
            return not self._checker or self._checker.passes(model, file)

    @contextmanager
    def _for_checker(self, model: Model) -> Iterator[Path]:
        """The model as a file for the checker, which needs the weights to exist but does not read them."""
        with scratch(self.suffix) as file:
            storage.write_hollow(model, file)
            yield file

    def _first_wrong_nodes(self, model: Model, names: list[str]) -> tuple[str, ...]:
        """The first two nodes at which the tool and the reference differ, from a run that returns all these values."""
        names = [name for name in names if graphs.is_typed(model.type_of(name))]
        exposed = self.candidate(feeds.exposed(model, names))
        if not exposed:
            return ()
        question = Question("trace", self._oracle, exposed, seconds=600)
        differing = self._runs.perform(question, partial(differing_results, self._oracle))
        return tuple(graphs.key(model.producer[names[n]]) for n in differing[:2] if n < len(names))
