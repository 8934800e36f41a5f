"""What `fix` works with: a model's files on disk, the tool under test, and the *references* that give expected results.

An *oracle* runs a tool on a file, and says whether that shows a bug. `users_oracle` looks for just the bug that the
user named. `oracle` also counts wrong results, if the tool gives any.
"""

import contextlib
import itertools
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from oracles.deadline import OutOfTime
from oracles.errors import InputError, MissingTool
from oracles.job import Attempt, Job
from oracles.kinds import mismatch
from oracles.oracle import Oracle
from oracles.spec import Bug, Tool
from oracles.standalone import arrays
from oracles.standalone.printed import Difference
from oracles.tools import lookup as tools
from oracles.tools.base import Runner
from reducer.diagnose.rewritten import draws
from reducer.formats.base import Source
from reducer.formats.candidate import scratch
from reducer.formats.onnx.evaluator import OnnxEvaluator
from reducer.runs.copies import OnDisk
from reducer.runs.service import Question
from strategies import data
from strategies.data import Array
from strategies.onnx import storage
from strategies.onnx.model import Model
from strategies.rewrites.base import Helpers


class ModelWorkspace:
    """For one ONNX source, whose oracle is the user's own. The caller closes it."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.runs = source.runs
        self.users_oracle = source.oracle
        self.work = source.opening.work
        self._evaluator = OnnxEvaluator()
        self._opened = contextlib.ExitStack()
        self._numbers = itertools.count()
        self._opened.callback(self._evaluator.close)
        self._own_references: dict[str, Oracle | None] = {}
        self._compiled: Model | None = None
        self.helpers = Helpers(self._evaluator.infer, self._evaluator.convert, self._evaluate, source.oracle.tool.dims)
        # This gives a model in which constants stand in for the random ops.
        self.with_fixed_draws = lru_cache(4)(partial(draws.pinned, helpers=self.helpers))
        whole = source.forms.whole()
        assert whole
        self.original: Model = whole[1]
        bug = self.users_oracle.bug
        tool = self.users_oracle.tool
        runner_class = tools.of(tool)
        # Where the tool gives results, a model works only if they are right, whichever BUG the user named.
        self.gives_results = runner_class.computes and runner_class.gives_arrays_as(tool) and bug.test is None
        try:
            self.oracle = (
                self.under(tool, Bug(mismatch=True)) if self.gives_results and not bug.mismatch else self.users_oracle
            )
        except MissingTool:  # the environment has only the compiler
            self.oracle, self.gives_results = self.users_oracle, False

    def under(self, tool: Tool, bug: Bug | None = None) -> Oracle:
        """An oracle for another tool or other settings, which lasts until the workspace is closed."""
        return self._opened.enter_context(self.users_oracle.under(tool, bug or self.oracle.bug))

    def ignore_lines_known_to(self, controlled: Oracle) -> None:
        """From now on, ignore the lines that control runs have shown the tool to print for any file."""
        is_one_oracle = self.oracle is self.users_oracle
        self.users_oracle = replace(self.users_oracle, noise=controlled.noise, framing=controlled.framing)
        with_results = replace(self.oracle, noise=controlled.noise, framing=controlled.framing)
        self.oracle = self.users_oracle if is_one_oracle else with_results

    def references(self) -> Iterator[Oracle]:
        """Oracles whose `reference_runner` can give expected results. The tool's default may fail on this model."""
        if self.gives_results:
            yield self.oracle
        yield from self.own_references()

    def own_references(self) -> Iterator[Oracle]:
        """Unoptimised onnxruntime, and then onnx's evaluator. Each is opened when it is first needed."""
        for name in ("onnxruntime", "onnx-reference"):
            if name not in self._own_references:
                bug = Bug(mismatch=True, reference_with=name)
                try:
                    opened = Oracle.open(bug, Tool(builtin=name), self.users_oracle.format)
                    self._own_references[name] = self._opened.enter_context(opened)
                except InputError:
                    self._own_references[name] = None
            oracle = self._own_references[name]
            if oracle:
                yield oracle

    def require_time(self) -> None:
        """Call it after a run too: one that --max-time has cut short must not be read as a refusal of its inputs."""
        if self.runs.seconds_left <= 0:
            raise OutOfTime

    def saved(self, inputs: Mapping[str, Array]) -> Path:
        path = self.work / f"set{next(self._numbers)}.npz"
        _save(path, inputs)
        return path

    def keep_compiled(self, model: Model, job: Job) -> None:
        """Keeps what the tool made of a model in this job, so that `run_on_each` need not compile it again."""
        folder = self.work / "compiled"
        shutil.rmtree(folder, ignore_errors=True)
        shutil.move(job.outputs, folder)
        self._compiled = model

    def run_on_each(
        self, oracle: Oracle, runner: Runner, model: Model, input_sets: Sequence[Mapping[str, Array]], seconds: float
    ) -> list[Attempt]:
        """The results of one of the oracle's runners. They end early if it can't compile or load the model."""

        def run(job: Job) -> list[Attempt]:
            if runner is self.oracle.runner and model is self._compiled:
                shutil.copytree(self.work / "compiled", job.outputs, symlinks=True, dirs_exist_ok=True)
            files: list[Path | None] = []
            for number, inputs in enumerate(input_sets):
                _save(job.work / f"inputs{number}.npz", inputs)
                files.append(job.work / f"inputs{number}.npz")
            attempts = runner.run_each(replace(job, wants_results=True), files)
            first = next(attempts)
            return [first, *attempts] if first.run.ok or first.stage == "run" else [first]

        if not input_sets:
            return []
        self.require_time()
        with self.on_disk(model) as file:
            found = self.runs.perform(Question("hostile", oracle, file, seconds=seconds), run)
        self.require_time()
        return found

    def beyond_rounding(
        self, found: list[Difference], got: Attempt, want: Attempt, reference: Oracle, model: Model, inputs: Path
    ) -> list[Difference]:
        """Without the small differences that are only rounding noise. `want` is the reference's run of `model`."""
        if not any(each.is_small for each in found):
            return found
        with self.on_disk(model) as file:
            question = Question("reference", reference, replace(file, inputs=inputs))
            left = self.runs.perform(question, partial(mismatch.beyond_rounding, found, got, want, reference))
        self.require_time()
        return left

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
        self.require_time()
        # A copy is always written anew, where the original would stand for the user's own file.
        with self.on_disk(replace(model)) as placed:
            return self._evaluator.run(contextlib.nullcontext(placed.file), inputs)


def _save(path: Path, inputs: Mapping[str, Array]) -> None:
    arrays.save(path, {name: data.to_stored(array) for name, array in inputs.items()})
