"""Offers an ONNX model to the search, in each form that might keep its bug.

The forms, best first:

1. if the weights are heavy, the model without them;
2. the model with unique names;
3. the same with its weights in an external file, if the user's were and ours would not be;
4. the model with the names that it has in the file.

A form is *fed* if its candidates come with input data.
"""

from collections.abc import Iterator
from typing import Any

from oracles.standalone.failure import Failure
from reducer.formats.candidate import Candidate
from reducer.formats.format import Format
from reducer.formats.forms import Forms, ReduceText
from reducer.formats.onnx.file import OnnxFile
from reducer.formats.onnx.program import HEAVY, OnnxFormat
from strategies.onnx import feeds, storage, weights
from strategies.onnx.model import Model

_SLOW_TO_RUN = 100 << 20  # bytes of a model whose first run leaves time for another beside it


class OnnxForms(Forms):
    def __init__(self, file: OnnxFile) -> None:
        self._file = file
        # By the model and by whether it is fed. `likely_start` and `starts` both need it, and it is slow to make.
        self._without_weights: dict[tuple[Model, bool], Model | None] = {}

    def likely_start(self) -> Candidate | None:
        file = self._file
        is_fed = file.oracle.runner.needs_inputs
        if is_fed and not file.oracle.kind.compares:
            # A model that fails while it is loaded needs no data, and the stage of the failure is not known yet.
            return None
        format, model = next(self._forms(is_fed=is_fed))
        if file.bytes > _SLOW_TO_RUN:
            file.new_format(is_fed=is_fed).find_types_ahead()
        return format.candidate(model)

    def starts(self, failure: Failure, reduce_text: ReduceText) -> Iterator[tuple[Format, Any]]:
        self._file.evaluator.warm_up_runtime()
        return self._forms(is_fed=self._file.oracle.runner.needs_inputs and not failure.is_before_data)

    def whole(self) -> tuple[Format, Model]:
        file = self._file
        is_fed = file.oracle.runner.needs_inputs and bool(feeds.fed(file.unique_model, 0, file.oracle.tool.dims))
        return file.new_format(is_fed=is_fed), file.unique_model

    def _forms(self, *, is_fed: bool) -> Iterator[tuple[Format, Model]]:
        file = self._file
        model = file.unique_model
        format = file.new_format(is_fed=is_fed)
        is_heavy = storage.weight_bytes(model) > HEAVY
        # A slowdown's share is reckoned on the whole model, and a runtime treats weights otherwise than inputs.
        if is_heavy and not (file.opening.is_resumed or file.oracle.kind.measures):
            # If the bug shows without the weights, they never have to be written out again.
            light = self._drop_weights(model, format, is_fed=is_fed)
            if light:
                yield format, light
        yield format, model
        if file.weights and not is_heavy:
            yield file.new_format(is_fed=is_fed, external=True), model
        if model.proto != file.model.proto:
            yield format, file.model

    def _drop_weights(self, model: Model, format: OnnxFormat, *, is_fed: bool) -> Model | None:
        key = (model, is_fed)
        if key not in self._without_weights:
            large = weights.all_large(model, format.base)
            self._without_weights[key] = weights.drop(model, large, format.base) if large else None
        return self._without_weights[key]
