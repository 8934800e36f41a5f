"""Opens an ONNX model, binary or text."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from onnx import helper, parser

from oracles.errors import InputError
from oracles.standalone import arrays
from oracles.standalone.failure import Failure
from reducer.formats import user_inputs
from reducer.formats.base import Format, Opening, Source
from reducer.formats.candidate import Candidate
from reducer.formats.causes import Ids
from reducer.formats.onnx import pin, validity
from reducer.formats.onnx.evaluator import OnnxEvaluator
from reducer.formats.onnx.program import HEAVY, OnnxFormat
from reducer.runs.copies import SharedWeights
from strategies import data
from strategies.base import ReadError
from strategies.onnx import branches, contents, feeds, graphs, names, origins, outline, parameters, storage, weights
from strategies.onnx.model import Model
from strategies.onnx.remains import remains
from strategies.outline import Node
from strategies.remains import Remains

_SLOW_TO_RUN = 100 << 20  # bytes of a model whose first run leaves time for another beside it


class OnnxSource(Source):
    """Its weights stay in their files."""

    def __init__(self, file: Path, opening: Opening) -> None:
        super().__init__(opening)
        self.oracle, self._work, self._given, self._input_set = opening.oracle, opening.work, opening.inputs, 0
        self._evaluator, self._numbers = OnnxEvaluator(), itertools.count()
        self._evaluator.warm_up()  # before the model is loaded, since the worker may be a fork of this process
        self.file = file if file.suffix.lower() == ".onnx" else self._parsed(file)
        try:
            model = storage.load(self.file, self._work / "weights")
        except ReadError as error:
            self._evaluator.close()
            raise InputError(f"Can't read {file}: {error}.") from None
        home, external = self.file.parent.absolute(), model.external_files
        if (shared := self.user_file.weights) and shared.folder == home:
            self.weights = shared
        elif external:
            self.weights = SharedWeights(home, [path.relative_to(home) for path in external], self._work / "external")
        self.ops = sum(1 for _ in graphs.all_nodes(model.proto))
        self.bytes = sum(path.stat().st_size for path in (file, *external))
        self._light: dict[tuple[Model, bool], Model | None] = {}
        self._model = self._with_given_data(model, file)
        self.oracle = self._with_usable_reference(self.oracle)

    def other_ways(self, first_too: bool = False) -> Iterator[None]:
        first = self._model
        if self.oracle.runner.needs_inputs:
            evaluate = self._format(False).base.evaluate
            for steering in branches.other_ways(names.made_unique(first), self.oracle.tool.dims, evaluate, first_too):
                self._take(replace(first, data={**first.data, **steering}))
                yield
            self._take(first)

    def _take(self, model: Model) -> None:
        self._model = model
        self.__dict__.pop("_unique", None)

    def input_sets(self) -> Iterator[Path | None]:
        if self.opening.checks_dims:
            layouts = filter(None, (feeds.layout(value.type) for value in graphs.real_inputs(self._model.proto.graph)))
            symbolic = (dim or "?" for dims, _ in layouts for dim in dims or () if not isinstance(dim, int))
            user_inputs.require_known_dims(self.oracle.tool.dims, list(dict.fromkeys(symbolic)))
        if not self.oracle.runner.needs_inputs:
            yield None
            return
        has_all = len(self._model.data) == len(graphs.real_inputs(self._model.proto.graph))
        for which in range(1 if has_all else data.SETS):
            self._input_set, fed = which, feeds.fed(self._model, which, self.oracle.tool.dims)
            if fed is None:  # it can still be loaded
                yield None
                return
            arrays.save(path := self._work / f"first{next(self._numbers)}.npz", feeds.arrays(fed))
            yield path

    def likely_start(self) -> Candidate | None:
        if (is_fed := self.oracle.runner.needs_inputs) and not self.oracle.kind.compares:
            return None  # whether it is fed depends on the stage at which it fails
        format, model = next(self._forms(is_fed))
        if self.bytes > _SLOW_TO_RUN:
            self._format(is_fed).find_types_ahead()
        return format.candidate(model)

    def starts(self, failure: Failure, reduce_text: Callable[[Format, Any], Any]) -> Iterator[tuple[Format, Any]]:
        self._evaluator.warm_up_runtime()
        return self._forms(self.oracle.runner.needs_inputs and not failure.is_before_data)

    def _forms(self, is_fed: bool) -> Iterator[tuple[Format, Model]]:
        unique, format = self._unique, self._format(is_fed)
        heavy = storage.weight_bytes(unique)
        if heavy > HEAVY and not self.opening.is_resumed:  # weights that can go at once need never be written out again
            if (key := (unique, is_fed)) not in self._light:
                large = weights.all_large(unique, format.base)
                self._light[key] = weights.drop(unique, large, format.base) if large else None
            if light := self._light[key]:
                yield format, light
        yield format, unique
        if self.weights and heavy <= HEAVY:
            yield self._format(is_fed, external=True), unique
        if unique.proto != self._model.proto:
            yield format, self._model

    def _format(self, is_fed: bool, external: bool = False) -> OnnxFormat:
        return OnnxFormat(
            self.oracle, self.runs, self._evaluator, self._unique, is_fed, self._input_set, external, self.weights
        )

    def names(self) -> frozenset[str]:
        return contents.defined_names(self._model)

    def made_up_parameters(self, failure: Failure) -> list[str]:
        model = self._unique
        given = {name for name, datum in model.data.items() if not datum.seeded}  # and not chosen to take a branch
        made_up = [value.name for value in graphs.real_inputs(model.proto.graph) if value.name not in given]
        of_type = [node for node in model.nodes.values() if node.op_type == failure.op or not failure.op]
        typed = replace(model, types=graphs.declared_types(self._evaluator.infer(model.proto) or model.proto))
        return parameters.inputs_behind(typed, pin.named_nodes(model, failure) or of_type, made_up)

    def whole(self) -> tuple[Format, Model]:
        is_fed = self.oracle.runner.needs_inputs and bool(feeds.fed(self._unique, 0, self.oracle.tool.dims))
        return self._format(is_fed), self._unique

    def describe(self, ids: Ids) -> list[str]:
        return origins.describe(self._unique, ids)

    @cached_property
    def _unique(self) -> Model:
        model = names.made_unique(self._model)
        if self.user_file is self:
            return model
        return origins.restored(model, self.opening.origins or {}) or replace(model, inherited={})

    def outline(self) -> list[Node]:
        return outline.nodes(self._evaluator.infer(self._unique.proto) or self._unique.proto)

    @cached_property
    def empty_program(self) -> Path:
        proto = self._model.copy()
        proto.graph.CopyFrom(helper.make_graph([], "empty", [], []))
        del proto.functions[:]
        (path := self._work / "empty.onnx").write_bytes(proto.SerializeToString())
        return path

    def new_complaint(self, repro: Path) -> str:
        run = self._evaluator.check(repro)
        if run.ok or validity.is_of_a_node(run.stderr):  # `Validity` has judged those
            return ""
        storage.write_hollow(self._model, hollow := self._work / "hollow.onnx")
        return run.stderr.strip().partition("\n")[0] if self._evaluator.check(hollow).ok else ""

    def remains(self, format: Format, best: Candidate) -> Remains:
        return remains(
            self._model, best.program, with_inputs=best.inputs is not None, known_ops=self._evaluator.runtime_ops
        )

    def close(self) -> None:
        self._evaluator.close()
        super().close()

    def _parsed(self, file: Path) -> Path:
        try:
            proto = parser.parse_model(file.read_text("utf-8-sig"))
        except UnicodeDecodeError:
            raise InputError(f"{file} is not UTF-8 text. A binary model's name ends in .onnx.") from None
        except parser.ParseError as error:
            said = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
            raise InputError(f"{file} is not ONNX text: {' '.join(said.split())[:300]}") from None
        (binary := self._work / "model.onnx").write_bytes(proto.SerializeToString())
        return binary

    def _with_given_data(self, model: Model, file: Path) -> Model:
        found = {value.name: feeds.layout(value.type) for value in graphs.real_inputs(model.proto.graph)}
        if self.oracle.kind.compares and self.oracle.runner.needs_inputs and None in found.values():
            name = next(name for name, layout in found.items() if layout is None)
            raise InputError(f"The input '{name}' of {file} has a type for which we can't make data.")
        layouts = {name: layout for name, layout in found.items() if layout}
        if not self._given:
            return model
        wanted = {
            name: (None if dims is None else feeds.static(dims), dtype) for name, (dims, dtype) in layouts.items()
        }
        return replace(model, data={name: data.Datum(a) for name, a in user_inputs.load(self._given, wanted).items()})
