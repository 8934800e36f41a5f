"""The workspace for an ONNX model. A node's key is its first output."""

import contextlib
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from oracles.standalone.compare import Arrays
from reducer.diagnose.rewritten.hostile import InputFacts
from reducer.diagnose.rewritten.onnx import changed, draws, input_facts, parts, tipping
from reducer.diagnose.rewritten.workspace import Change, ModelWorkspace, Pair, Part
from reducer.formats.base import Source
from reducer.formats.candidate import scratch
from reducer.formats.onnx.evaluator import OnnxEvaluator
from reducer.runs.copies import OnDisk
from strategies import data
from strategies.data import Array, Datum
from strategies.onnx import branches, feeds, graphs, origins, storage
from strategies.onnx.model import Model
from strategies.rewrites import apply, table
from strategies.rewrites.base import Cure, Helpers, Rewrite, opset_of

_FIRST_MODERN_OPSET = 13


class OnnxWorkspace(ModelWorkspace):
    """Its references are unoptimised onnxruntime, and then onnx's own evaluator."""

    original: Model
    last_cure = table.LAST_CURE
    repeated_cures = ("fold",)
    reference_names = ("onnxruntime", "onnx-reference")

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.cures = table.CURES
        self.rewrites = table.REWRITES
        self._evaluator = OnnxEvaluator()
        self._opened.callback(self._evaluator.close)
        self.helpers = Helpers(self._evaluator.infer, self._evaluator.convert, self._evaluate, source.oracle.tool.dims)
        self._with_fixed_draws = lru_cache(4)(partial(draws.pinned, helpers=self.helpers))
        whole = source.forms.whole()
        assert whole
        self.original = whole[1]

    @contextlib.contextmanager
    def on_disk(self, model: Model) -> Iterator[OnDisk]:
        """It refers to the user's external weights, and holds any others."""
        if model is self.original:
            yield self.source.on_disk(None)
        elif weights := self.source.weights:
            locations = {weights.home / name: str(name) for name in weights.names}
            with weights.beside("fixed.onnx") as file:
                storage.write_referring(model, file, locations)
                yield OnDisk(file, None, weights)
        else:
            with scratch(".onnx") as file:
                storage.write(model, file)
                yield OnDisk(file)

    def write(self, model: Model, out: Path) -> None:
        storage.write(model, out, external=bool(self.source.weights))

    def identity(self, model: Model) -> Hashable:
        return model.proto.SerializeToString()

    def size(self, model: Model) -> tuple[int, int]:
        return len(model.nodes), model.proto.ByteSize() + storage.weight_bytes(model)

    def seeded_sets(self, model: Model) -> list[Arrays]:
        fed = (feeds.fed(model, which, self.helpers.dims) for which in range(data.SETS))
        return [feeds.arrays(each) for each in fed if each]

    def fresh_set(
        self, model: Model, known: Arrays, kept: Collection[str], dims: Mapping[str, int], seed: int
    ) -> Arrays | None:
        given = {name: Datum(known[name]) for name in kept}
        fed = feeds.fed(replace(model, data=given), data.SETS * seed + seed % 2, dims)
        return feeds.arrays(fed) if fed else None

    def input_facts(self, model: Model, values: Arrays | None = None) -> InputFacts:
        return input_facts.of(model if values is None else feeds.with_flows(replace(model, data={}), values))

    def dynamic_sizes(self, model: Model, known: Arrays) -> dict[str, int]:
        """By the names that `--dim` takes."""
        sizes: dict[str, int] = {}
        for value in graphs.real_inputs(model.proto.graph):
            layout = feeds.layout(value.type)
            declared = (layout and layout[0]) or ()
            for dim, size in zip(declared, known[value.name].shape, strict=False):
                if not isinstance(dim, int):
                    sizes.setdefault(dim or "?", size)
        return sizes

    def static_inputs(self, model: Model) -> set[str]:
        return {value.name for value in model.proto.graph.input if None not in graphs.dims(value.type)}

    def sets_for_other_branches(self, model: Model) -> list[Arrays]:
        dims = self.helpers.dims

        def evaluate(part: Model) -> dict[str, Array] | None:
            fed_part = feeds.fed(part, 0, dims)
            return self._evaluate(part, feeds.arrays(fed_part) if fed_part else {})

        steered = (replace(model, data={**model.data, **each}) for each in branches.other_ways(model, dims, evaluate))
        fed = (feeds.fed(each, 0, dims) for each in steered)
        return [feeds.arrays(each) for each in fed if each]

    def with_fixed_draws(self, model: Model) -> Model:
        return self._with_fixed_draws(model)

    def tipped(self, model: Model) -> list[Model]:
        return tipping.tipped(model, self.helpers)

    def fits_declared_shapes(self, model: Model, results: Arrays | str | None) -> bool:
        for value in model.proto.graph.output:
            if isinstance(results, dict) and value.name in results and value.type.tensor_type.HasField("shape"):
                declared = graphs.dims(value.type)
                found = results[value.name].shape
                if len(declared) != len(found):
                    return False
                if any(dim not in (None, size) for dim, size in zip(declared, found, strict=True)):
                    return False
        return True

    def without_declared_results(self, model: Model) -> Model:
        return changed.without_declared_results(model)

    def changed_pairs(
        self, before: Model, after: Model, inputs: Arrays, only: Collection[str] | None
    ) -> Iterable[Pair | None]:
        return changed.pairs(before, after, inputs, self.helpers, only)

    def apply(self, row: Change, model: Model, keys: Sequence[str]) -> tuple[Model, list[str]]:
        if isinstance(row, Cure):
            return row.apply(model, self.helpers) or model, []
        assert isinstance(row, Rewrite)
        return apply.at(row, model, keys, self.helpers)

    def working_nodes(self, model: Model) -> list[str]:
        return [key for key, node in model.nodes.items() if node.op_type != "Constant"]

    def op_of(self, model: Model, key: str) -> str | None:
        return model.nodes[key].op_type if key in model.nodes else None

    def describe(self, model: Model, keys: Sequence[str]) -> list[str]:
        return origins.describe(replace(model, inherited=None), keys)

    def typed(self, model: Model) -> Model:
        return self.helpers.typed(model)

    def is_decisive(self, cure: Change, model: Model) -> bool:
        """Each bug of an old opset would otherwise be met, and rewritten, one by one."""
        return cure is table.INLINE or opset_of(model.proto) < _FIRST_MODERN_OPSET

    def cure_needed_for(self, model: Model, keys: Collection[str]) -> Change | None:
        """A node in a function has types only where it is called, and a rewrite needs them."""
        in_functions = {graphs.key(node) for function in model.proto.functions for node in graphs.nodes(function)}
        return table.INLINE if in_functions.intersection(keys) else None

    def part_with(self, model: Model, keys: Collection[str], inputs: Arrays) -> Part | None:
        return parts.holding(model, keys, inputs, self.helpers)

    def _evaluate(self, model: Model, inputs: dict[str, Array]) -> dict[str, Array] | None:
        self.require_time()
        # A copy is always written anew, where the original would stand for the user's own file.
        with self.on_disk(replace(model)) as placed:
            return self._evaluator.run(contextlib.nullcontext(placed.file), inputs)
