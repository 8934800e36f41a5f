"""What `fix` works with: a model's files on disk, the tool under test, and the *references* that give expected results.

An *oracle* runs a tool on a file, and says whether that shows a bug. `users_oracle` looks for just the bug that the
user named. `oracle` also counts wrong results, if the tool gives any.
"""

import contextlib
import itertools
import shutil
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from oracles.deadline import OutOfTime
from oracles.errors import InputError, MissingTool
from oracles.job import Attempt, Job
from oracles.kinds import mismatch
from oracles.oracle import Oracle
from oracles.spec import Bug, Tool
from oracles.standalone import arrays
from oracles.standalone.compare import Arrays
from oracles.standalone.printed import Difference
from oracles.tools import lookup as tools
from oracles.tools.base import Runner
from reducer.diagnose.rewritten.hostile import InputFacts
from reducer.formats.base import Source
from reducer.formats.causes import Ids
from reducer.runs.copies import OnDisk
from reducer.runs.service import Question
from strategies import data
from strategies.data import Array

Model = Any  # A format's own. A change gives a new object, and the *key* of a node names it across changes.
_FEW_NODES = 3


class CannotRewrite(Exception):
    """No change to this file could be made or checked. The text is a clause that says why."""


class Change(Protocol):
    """A row of a format's table: a *cure* changes the whole model, and a *rewrite* replaces one node."""

    @property
    def name(self) -> str: ...
    @property
    def summary(self) -> str: ...
    @property
    def caveat(self) -> str: ...


class NodeChange(Change, Protocol):
    """A rewrite."""

    @property
    def breaks_pattern(self) -> bool: ...


@dataclass(frozen=True)
class Pair:
    """Two models that should be the same function. `before` has data for their inputs."""

    before: Model
    after: Model
    # The kind and the key of the node that changed, unless these are whole models.
    op: str = ""
    key: str = ""
    frozen: frozenset[str] = frozenset()  # inputs that hold shapes, and so can have no other values


@dataclass(frozen=True)
class Part:
    """The nodes between some values of a model. A rewrite keeps those values, so a rewritten model has the part too."""

    model: Model
    cut_from: Callable[[Model], Model]  # Gives the same part of a rewritten model.
    is_fed_otherwise_in: Callable[[Model], bool]  # Whether a cure of the whole model has changed what flows into it.


class ModelWorkspace:
    """For one source, whose oracle is the user's own. Each format has a subclass. The caller closes it."""

    original: Model
    # The format's table, in the order in which its rows are tried.
    cures: Sequence[Change] = ()
    rewrites: Sequence[NodeChange] = ()
    last_cure: Change | None = None  # It narrows what the model takes, so it waits until nothing else helps.
    repeated_cures: Collection[str] = ()  # The names of those that may find new work after any other change.
    reference_names: Sequence[str] = ()  # Built-in tools that can give expected results, the best first.
    judges_original = True  # A reference is trusted to call the original wrong, though the user did not ask for that.
    limits = ""  # What the user should know before any time is spent.

    def __init__(self, source: Source, tool: Tool | None = None) -> None:
        """`tool` is the user's, with what else it needs to run the model."""
        self.source = source
        self.runs = source.runs
        self.users_oracle = source.oracle
        self.work = source.opening.work
        self._opened = contextlib.ExitStack()
        self._numbers = itertools.count()
        self._own_references: dict[str, Oracle | None] = {}
        self._compiled: Model | None = None
        bug = self.users_oracle.bug
        tool = tool or self.users_oracle.tool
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
        """Each is opened when it is first needed."""
        for name in self.reference_names:
            if name not in self._own_references:
                try:
                    self._own_references[name] = self._opened.enter_context(self.open_reference(name))
                except InputError:
                    self._own_references[name] = None
            oracle = self._own_references[name]
            if oracle:
                yield oracle

    def open_reference(self, name: str) -> Oracle:
        return Oracle.open(Bug(mismatch=True, reference_with=name), Tool(builtin=name), self.users_oracle.format)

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

    def reuse_compiled(self, model: Model, job: Job) -> None:
        if model is self._compiled:
            shutil.copytree(self.work / "compiled", job.outputs, symlinks=True, dirs_exist_ok=True)

    def run_on_each(
        self, oracle: Oracle, runner: Runner, model: Model, input_sets: Sequence[Mapping[str, Array]], seconds: float
    ) -> list[Attempt]:
        """The results of one of the oracle's runners. They end early if it can't compile or load the model."""

        def run(job: Job) -> list[Attempt]:
            if runner is self.oracle.runner:
                self.reuse_compiled(model, job)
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

    def is_small(self, model: Model) -> bool:
        """Such a model is not worth cutting: all of its nodes are suspects, and ideas are tried on the whole of it."""
        return len(self.working_nodes(model)) <= _FEW_NODES

    def close(self) -> None:
        self._opened.close()

    # What follows is each format's own. First come its files.

    def on_disk(self, model: Model) -> contextlib.AbstractContextManager[OnDisk]:
        raise NotImplementedError

    def write(self, model: Model, out: Path) -> None:
        """Writes the model that is handed over, and beside it any file that it needs."""
        raise NotImplementedError

    def identity(self, model: Model) -> Hashable:
        raise NotImplementedError

    def size(self, model: Model) -> tuple[int, int]:
        """Its nodes and its bytes."""
        raise NotImplementedError

    # These give the judge its inputs.

    def seeded_sets(self, model: Model) -> list[Arrays]:
        raise NotImplementedError

    def fresh_set(
        self, model: Model, known: Arrays, kept: Collection[str], dims: Mapping[str, int], seed: int
    ) -> Arrays | None:
        """New values at these sizes. The inputs that are named in `kept` have their `known` values."""
        raise NotImplementedError

    def input_facts(self, model: Model, values: Arrays | None = None) -> InputFacts:
        """`values` take the place of the data that the model has."""
        raise NotImplementedError

    def dynamic_sizes(self, model: Model, known: Arrays) -> dict[str, int]:
        """The size that each dynamic dim has in `known`."""
        dims = self.input_facts(model, known).dims
        pairs = (pair for name, array in known.items() for pair in zip(dims[name], array.shape, strict=True))
        return {dim: size for dim, size in pairs if isinstance(dim, str)}

    def static_inputs(self, model: Model) -> set[str]:
        dims = self.input_facts(model).dims
        return {name for name in dims if not any(isinstance(dim, str) for dim in dims[name])}

    def sets_for_other_branches(self, model: Model) -> list[Arrays]:
        """One for each branch that the first set does not take."""
        return []

    # These tell the judge what may differ.

    def with_fixed_draws(self, model: Model) -> Model:
        """The model with constants in place of its random ops. The same object if it has none."""
        return model

    def tipped(self, model: Model) -> list[Model]:
        """The model with its near ties rounded one way, and the other. Nothing if it is not quantised."""
        return []

    def fits_declared_shapes(self, model: Model, results: Arrays | str | None) -> bool:
        return True

    def without_declared_results(self, model: Model) -> Model:
        return model

    def changed_pairs(
        self, before: Model, after: Model, inputs: Arrays, only: Collection[str] | None
    ) -> Iterable[Pair | None]:
        """One for each form of node that changed, or None for one that can't be run alone. `only` has their keys."""
        return ()

    # These serve the loop of `fix`.

    def apply(self, row: Change, model: Model, keys: Sequence[str]) -> tuple[Model, list[str]]:
        """The changed model, and the nodes that a rewrite applied to. The same object if nothing changed."""
        raise NotImplementedError

    def working_nodes(self, model: Model) -> list[str]:
        """The keys of the nodes that are no constants, in order."""
        raise NotImplementedError

    def op_of(self, model: Model, key: str) -> str | None:
        """The kind of a node. None if the model lacks it."""
        return None

    def describe(self, model: Model, keys: Sequence[str]) -> list[str]:
        return []

    def typed(self, model: Model) -> Model:
        """The model with what a rewrite needs to know of its values."""
        return model

    def is_decisive(self, cure: Change, model: Model) -> bool:
        """Whether a cure that only leads to another failure is kept before any rewrite is tried."""
        return False

    def cure_needed_for(self, model: Model, keys: Collection[str]) -> Change | None:
        """A cure without which these nodes can't be rewritten."""
        return None

    def opening_of(self, model: Model) -> dict[str, Any]:
        """Fields of the `Opening` with which the model's file is opened, to look for the nodes at fault."""
        return {}

    def keys_of(self, model: Model, ops: Ids) -> Ids:
        """The keys of these ops of the file that was so opened."""
        return ops

    def part_with(self, model: Model, keys: Collection[str], inputs: Arrays) -> Part | None:
        """The part that holds these nodes, with the data that flows into it when the model runs on `inputs`."""
        return None

    def in_python(self, row_name: str, keys: Sequence[str]) -> str:
        """The lines with which users make a change, which `apply` has made, in their own script."""
        return ""

    def caveat_of_file(self) -> str:
        """How every model that is written differs from the user's, apart from its changes."""
        return ""


def _save(path: Path, inputs: Mapping[str, Array]) -> None:
    arrays.save(path, {name: data.to_stored(array) for name, array in inputs.items()})
