"""What `fix` works with: a model's files on disk, our own onnx, and the tool's and the references' oracles."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from oracles.errors import InputError, MissingTool
from oracles.oracle import Oracle
from oracles.spec import Bug, Tool
from oracles.standalone import arrays
from oracles.tools import lookup as tools
from reducer.formats.base import Source
from reducer.formats.candidate import scratch
from reducer.formats.onnx.evaluator import Evaluator
from reducer.runs.copies import OnDisk
from strategies.data import Array
from strategies.onnx import storage
from strategies.onnx.model import Model
from strategies.rewrites.base import Helpers


class Bench:
    """For one ONNX source, whose oracle is the user's own. The caller closes it."""

    def __init__(self, source: Source) -> None:
        self.source, self.runs, self.asked, self.work = source, source.runs, source.oracle, source.opening.work
        self._evaluator, self._opened, self._numbers = Evaluator(), contextlib.ExitStack(), itertools.count()
        self._opened.callback(self._evaluator.close)
        self.helpers = Helpers(self._evaluator.infer, self._evaluator.convert, self._evaluate, source.oracle.tool.dims)
        whole = source.whole()
        assert whole
        self.original: Model = whole[1]
        bug, tool, row = self.asked.bug, self.asked.tool, tools.of(self.asked.tool)
        # Where the tool gives results, a model works only if they are right, whichever BUG the user named.
        self.gives_results = row.computes and row.gives_arrays_as(tool) and bug.test is None
        try:
            self.oracle = (
                self.under(tool, Bug(mismatch=True)) if self.gives_results and not bug.mismatch else self.asked
            )
        except MissingTool:  # the environment has only the compiler
            self.oracle, self.gives_results = self.asked, False

    def under(self, tool: Tool, bug: Bug | None = None) -> Oracle:
        return self._opened.enter_context(self.asked.under(tool, bug or self.oracle.bug))

    def references(self) -> Iterator[Oracle]:
        """Each has its reference as `trusted`. The usual one may fail on this very model, so ours follow it."""
        if self.gives_results:
            yield self.oracle
        for name in ("onnxruntime", "onnx-reference"):
            bug = Bug(mismatch=True, reference_with=name)
            with contextlib.suppress(InputError):
                yield self._opened.enter_context(Oracle.open(bug, Tool(builtin=name), self.asked.format))

    def saved(self, inputs: Mapping[str, Array]) -> Path:
        arrays.save(path := self.work / f"set{next(self._numbers)}.npz", inputs)
        return path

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

    def close(self) -> None:
        self._opened.close()

    def _evaluate(self, model: Model, inputs: dict[str, Array]) -> dict[str, Array] | None:
        with self.on_disk(replace(model)) as placed:
            return self._evaluator.run(contextlib.nullcontext(placed.file), inputs)
