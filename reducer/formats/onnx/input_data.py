"""Gives an ONNX model's inputs their values: the user's `--inputs`, and seeded data for the rest."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from oracles.standalone import arrays
from oracles.standalone.failure import Failure
from reducer.formats import user_inputs
from reducer.formats.input_data import InputData
from reducer.formats.onnx import pin
from reducer.formats.onnx.file import OnnxFile
from strategies import data
from strategies.onnx import branches, feeds, graphs, names, parameters


class OnnxInputData(InputData):
    """It records its choice of data in the `OnnxFile`, so that the search goes on with the same data."""

    def __init__(self, file: OnnxFile) -> None:
        self._file = file
        self._numbers = itertools.count()

    def input_sets(self) -> Iterator[Path | None]:
        file = self._file
        if file.opening.checks_dims:
            user_inputs.require_known_dims(file.oracle.tool.dims, self._dynamic_dims())
        if not file.oracle.runner.needs_inputs:
            yield None
            return
        has_all_data = len(file.model.data) == len(graphs.real_inputs(file.model.proto.graph))
        for number in range(1 if has_all_data else data.SETS):
            fed = feeds.fed(file.model, number, file.oracle.tool.dims)
            file.input_set = number
            if fed is None:
                # We can't make data for some input, but the tool can still try to load the model.
                yield None
                return
            path = file.opening.work / f"first{next(self._numbers)}.npz"
            arrays.save(path, feeds.arrays(fed))
            yield path

    def other_ways(self, first_too: bool = False) -> Iterator[None]:
        file = self._file
        if not file.oracle.runner.needs_inputs:
            return
        first = file.model
        evaluate = file.new_format(is_fed=False).base.evaluate
        for steering in branches.other_ways(names.made_unique(first), file.oracle.tool.dims, evaluate, first_too):
            file.replace_model(replace(first, data={**first.data, **steering}))
            yield
        file.replace_model(first)

    def made_up_parameters(self, failure: Failure) -> list[str]:
        model = self._file.unique_model
        # Data that we chose in order to take a branch counts as seeded too.
        given = {name for name, datum in model.data.items() if not datum.seeded}
        made_up = [value.name for value in graphs.real_inputs(model.proto.graph) if value.name not in given]
        inferred = self._file.evaluator.infer(model.proto) or model.proto
        typed = replace(model, types=graphs.declared_types(inferred))
        failing_nodes = pin.named_nodes(model, failure)
        if not failing_nodes:
            failing_nodes = [node for node in model.nodes.values() if not failure.op or node.op_type == failure.op]
        return parameters.inputs_behind(typed, failing_nodes, made_up)

    def _dynamic_dims(self) -> list[str]:
        """The names that `--dim` can set, each once. A dynamic dimension without a name is called "?"."""
        found = []
        for value in graphs.real_inputs(self._file.model.proto.graph):
            layout = feeds.layout(value.type)
            if layout:
                dims, _ = layout
                found += [dim or "?" for dim in dims or () if not isinstance(dim, int)]
        return list(dict.fromkeys(found))
