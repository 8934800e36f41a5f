"""Finds the fewest nodes that a quantiser or converter has to leave unchanged, so that the model's results stay right.

The user's `--transform` command reads the names of those nodes from the file that `{exclude}` stands for. A *trial* is
one run of it with some nodes excluded. A trial *holds* if the model that it writes gives the original's results.
"""

import math
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from onnx import TypeProto

from oracles import placeholders
from oracles.job import Attempt, Job
from oracles.kinds import mismatch
from oracles.spec import Bug
from oracles.standalone import compare
from oracles.tools import transform
from reducer import files
from reducer.diagnose.rewritten.judge import InputSample, ModelJudge
from reducer.diagnose.rewritten.onnx.workspace import OnnxWorkspace
from reducer.errors import InputError
from reducer.runs.service import Question
from strategies import halving
from strategies.base import ReadError
from strategies.data import Array
from strategies.onnx import feeds, graphs, storage

_FIRST_ROUNDS = 4
_MOST_ROUNDS = 12
# Up to this many excluded nodes are put back one by one. More are first put back by their op types.
_FEW = 48
# These do most of a model's work, so most of what a quantiser gains is lost if they are excluded.
_HEAVY_OPS = ("MatMul", "Gemm", "Conv", "ConvTranspose")


@dataclass(frozen=True)
class ExclusionTrial:
    """One run of the transform, with some nodes excluded."""

    exclude: list[str]
    file: Path | None  # the model that it wrote
    holds: bool = False
    distance: float = math.inf  # from the original's results; lower is better
    figure: str = ""  # the distance in words, or why there is none


class _Closeness(NamedTuple):
    """How close the results are to the original's, on one sample input."""

    holds: bool
    distance: float
    figure: str


class ExclusionSearch:
    """Each round excludes the nodes at which the error grows most, twice as many as the round before."""

    def __init__(
        self,
        workspace: OnnxWorkspace,
        judge: ModelJudge,
        cosine: float | None,
        on_trial: Callable[[ExclusionTrial, ExclusionTrial], None],
    ) -> None:
        """`on_trial` is called with each trial, and with the best so far."""
        self.was_cut_short = False  # by --max-time
        self._workspace = workspace
        self._judge = judge
        self._cosine = cosine
        self._on_trial = on_trial
        self._longest_trial = 0.0
        self._model = workspace.helpers.typed(workspace.original)
        self._nodes = [node for node in self._model.proto.graph.node if node.name and node.op_type != "Constant"]
        if not self._nodes:
            raise InputError("The model's nodes have no names, so {exclude} can't list any. Give them names first.")
        if not judge.samples:
            raise InputError(f"Results can't be compared: {judge.why_not_compared}.")
        self._trials: dict[frozenset[str], ExclusionTrial] = {}
        self._best: ExclusionTrial | None = None
        exposed = feeds.exposed(workspace.with_fixed_draws(self._model), feeds.traceable(self._model))
        self._original_values = workspace.helpers.evaluate(exposed, judge.samples[0].arrays) or {}

    def run(self) -> ExclusionTrial:
        """The trial that holds with the fewest nodes excluded, or else the one that came closest."""
        light = [node.name for node in self._nodes if node.op_type not in _HEAVY_OPS]
        names = self._grow([], first_step=3, rounds=_FIRST_ROUNDS)
        if not self._trial(names).holds:
            # The error has many sources, so start again with all but the heavy ops excluded.
            names = self._grow(light, first_step=1, rounds=_MOST_ROUNDS)
        if self._trial(names).holds and len(names) > _FEW:
            names = self._shrink_by_op_type(names, light)
        if self._trial(names).holds and 0 < len(names) <= _FEW:
            # The result is not needed, since each trial updates the best one.
            halving.fewest(names, lambda some: self._trial(some).holds)
        assert self._best
        return self._best

    def _grow(self, names: list[str], first_step: int, rounds: int) -> list[str]:
        """Adds nodes to `names` until the trial holds."""
        for round_number in range(rounds):
            trial = self._trial(names)
            if trial.holds:
                break
            ranked = [] if self._is_late else [name for name in self._by_error_growth(trial) if name not in names]
            if self._is_late:
                self.was_cut_short = True
            if not ranked:
                break
            names = names + ranked[: first_step * 2**round_number]
        return names

    def _shrink_by_op_type(self, names: list[str], light: list[str]) -> list[str]:
        """Puts back each heavy node, and then all light nodes of one type at a time, where the trial still holds."""
        groups: dict[str, list[str]] = {}
        for node in self._nodes:
            if node.name in names:
                key = node.name if node.op_type in _HEAVY_OPS else node.op_type
                groups.setdefault(key, []).append(node.name)
        for group in sorted(groups.values(), key=lambda each: (each[0] in light, -len(each))):
            fewer = [name for name in names if name not in group]
            if self._trial(fewer).holds:
                names = fewer
        return names

    @property
    def _is_late(self) -> bool:
        """The time of two trials is kept for the check on fresh inputs, without which no model is written."""
        return self._best is not None and self._workspace.runs.seconds_left <= 3 * self._longest_trial

    def _trial(self, names: Sequence[str]) -> ExclusionTrial:
        """Each set of nodes is run only once."""
        key = frozenset(names)
        if key in self._trials:
            return self._trials[key]
        if self._is_late:
            self.was_cut_short = True
            return ExclusionTrial(list(names), None)
        started = time.monotonic()
        trial = self._run(list(names))
        self._trials[key] = trial
        self._longest_trial = max(self._longest_trial, time.monotonic() - started)
        self._best = min(self._best or trial, trial, key=_rank)
        self._on_trial(trial, self._best)
        return trial

    def on_fresh_inputs(self, trial: ExclusionTrial) -> tuple[bool, str]:
        """Whether the trial also holds on inputs that the search has not seen, and how closely."""
        samples = list(self._judge.fresh_samples(self._model))
        if not samples:
            return False, "none could be made"
        again = self._run(trial.exclude, samples)
        return again.holds, again.figure

    def _run(self, names: list[str], samples: Sequence[InputSample] = ()) -> ExclusionTrial:
        workspace = self._workspace
        samples = samples or self._judge.samples
        folder = workspace.work / f"trial{len(self._trials)}-{samples[0].file.stem}"
        folder.mkdir()
        files.write_text(folder / "exclude.txt", "".join(f"{name}\n" for name in names))
        line = placeholders.with_named(
            workspace.users_oracle.tool.transform or "", {placeholders.EXCLUDE: folder / "exclude.txt"}
        )

        def transform_and_run(job: Job) -> tuple[Path, list[Attempt]]:
            oracle.runs.add()
            found = list(oracle.runner.run_each(replace(job, wants_results=True), [each.file for each in samples]))
            shutil.copytree(job.outputs, folder, dirs_exist_ok=True)
            return folder / transform.written_by(job).name, found

        with workspace.oracle.under(replace(workspace.users_oracle.tool, transform=line)) as oracle:
            asked = Question("exclude", oracle, workspace.source.on_disk(samples[0].file))
            written, attempts = workspace.runs.perform(asked, transform_and_run)
        if self._judge.has_draws and all(each.run.ok for each in attempts):
            attempts = self._with_fixed_draws(written, samples)
        failed = next((each.run for each in attempts if not each.run.ok), None)
        if failed:
            workspace.require_time()
            last_line = failed.stderr.strip().rpartition("\n")[2]
            return ExclusionTrial(names, None, figure=f"it fails ({last_line[:200]})")
        measured = [self._measured(got, each) for got, each in zip(attempts, samples, strict=True)]
        worst = max(measured, key=lambda each: each.distance)
        return ExclusionTrial(names, written, all(each.holds for each in measured), worst.distance, worst.figure)

    def _with_fixed_draws(self, written: Path, samples: Sequence[InputSample]) -> list[Attempt]:
        """The results of what the transform wrote, with its random ops fixed to the values that the original's had."""
        workspace = self._workspace
        model = workspace.with_fixed_draws(storage.load(written, written.with_name("weights.drawn")))
        # The reference of a transform runs a model without transforming it, which is what we need here.
        with (
            workspace.oracle.under(workspace.users_oracle.tool, Bug(mismatch=True)) as plain,
            workspace.on_disk(model) as file,
        ):
            questions = [Question("exclude", plain, replace(file, inputs=each.file)) for each in samples]
            return [workspace.runs.reference_results(each) for each in questions]

    def _measured(self, got: Attempt, sample: InputSample) -> _Closeness:
        want = sample.want
        assert isinstance(got.results, dict) and isinstance(want.results, dict)
        if self._cosine is not None:
            pairs = zip(compare.in_order_of(want.results, got.results).values(), want.results.values(), strict=False)
            least = min(_cosine(*pair) for pair in pairs)
            return _Closeness(least >= self._cosine, 1 - least, f"a cosine of {least:.4f}")
        gap = max((each.gap for each in mismatch.differences(got, want, 0, 0)), default=0.0)
        holds = not self._judge.differences(got, sample, self._workspace.oracle)
        return _Closeness(holds, gap, f"off by {gap:.3g} at most")

    def _by_error_growth(self, trial: ExclusionTrial) -> list[str]:
        """The nodes' names, starting where the error grows most.

        Each is followed by those that feed it, since a value that has lost precision does harm only where it is used.
        """
        errors = self._errors(trial.file) if trial.file and not trial.holds else {}
        carried: dict[str, float] = {}  # the error of each value
        growth: dict[str, float] = {}  # how much of it each node adds
        for node in self._nodes:
            before = max((carried.get(name, 0.0) for name in graphs.reads(node)), default=0.0)
            carried |= {name: errors.get(name, before) for name in node.output}
            growth[node.name] = max(carried[name] for name in node.output) - before
        ranked = []
        for node in sorted(self._nodes, key=lambda node: -growth[node.name]):
            feeding = (self._model.producer.get(name) for name in node.input)
            ranked += [node.name, *(each.name for each in feeding if each and each.name in growth)]
        return list(dict.fromkeys(ranked))

    def _errors(self, file: Path) -> dict[str, float]:
        """The relative error, at most 1, of each float value that has kept its name in the transformed model."""
        try:
            model = self._workspace.with_fixed_draws(storage.load(file, file.with_name("weights.spilled")))
        except ReadError:
            return {}
        names = [
            name for name, value in self._original_values.items() if name in model.producer and compare.is_float(value)
        ]
        exposed = feeds.exposed(replace(model, types=dict.fromkeys(names, TypeProto())), names)
        found = self._workspace.helpers.evaluate(exposed, self._judge.samples[0].arrays) or {}
        return {
            name: _error(array, self._original_values[name]) for name, array in found.items() if compare.is_float(array)
        }


def _rank(trial: ExclusionTrial) -> tuple[bool, float]:
    """Lower is better."""
    return not trial.holds, len(trial.exclude) if trial.holds else trial.distance


def _error(got: Array, want: Array) -> float:
    """The relative error, at most 1."""
    if got.shape != want.shape:
        return 1.0
    with np.errstate(all="ignore"):
        # Masks hold the type's largest values, which would drown all others.
        is_ordinary = np.abs(want) < 1e30
        ours = got.astype(np.float64)[is_ordinary]
        theirs = want.astype(np.float64)[is_ordinary]
        error = float(np.linalg.norm(ours - theirs) / (np.linalg.norm(theirs) + 1e-12))
    return error if error < 1 else 1.0


def _cosine(got: Array, want: Array) -> float:
    ours = got.astype(np.float64).ravel()
    theirs = want.astype(np.float64).ravel()
    if ours.shape != theirs.shape:
        return -1.0
    if np.array_equal(ours, theirs):
        return 1.0
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(ours @ theirs / np.linalg.norm(ours) / np.linalg.norm(theirs), nan=-1))
