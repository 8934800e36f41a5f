"""`{exclude}`: the fewest nodes that a quantiser or converter has to leave alone, so that the results hold."""

import math
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from onnx import TypeProto

from oracles import placeholders
from oracles.kinds import mismatch
from oracles.spec import Bug
from oracles.standalone import compare
from oracles.tools import transform
from oracles.tools.base import Attempt, Job
from reducer import files
from reducer.diagnose.rewritten.judge import InputSample, ModelJudge
from reducer.diagnose.rewritten.workspace import ModelWorkspace
from reducer.errors import InputError
from reducer.runs.service import Question
from strategies import halving
from strategies.base import ReadError
from strategies.data import Array
from strategies.onnx import feeds, graphs, storage

_FIRST_ROUNDS, _MOST_ROUNDS = 4, 12
_FEW = 48  # nodes, among which each is tried alone. More go by their op types
_HEAVY_OPS = ("MatMul", "Gemm", "Conv", "ConvTranspose")


@dataclass(frozen=True)
class Trial:
    """The transform, with some nodes left alone."""

    exclude: list[str]
    file: Path | None  # what it wrote
    holds: bool = False
    distance: float = math.inf  # from the original's results; lower is better
    figure: str = ""


class ExclusionSearch:
    """Each round leaves alone the nodes at which the error grows most, twice as many as the round before."""

    def __init__(
        self, bench: ModelWorkspace, judge: ModelJudge, cosine: float | None, on_trial: Callable[[Trial, Trial], None]
    ) -> None:
        """`on_trial` is told of each trial, and of the best so far."""
        self._bench, self._judge, self._cosine, self._on_trial = bench, judge, cosine, on_trial
        self._longest_trial = 0.0
        self.was_cut_short = False  # by --max-time
        self._model = model = bench.helpers.typed(bench.original)
        self._nodes = [node for node in model.proto.graph.node if node.name and node.op_type != "Constant"]
        if not self._nodes:
            raise InputError("The model's nodes have no names, so {exclude} can't list any. Give them names first.")
        if not judge.samples:
            raise InputError(f"Results can't be compared: {judge.why_not_compared}.")
        self._trials: dict[frozenset[str], Trial] = {}
        self._best: Trial | None = None
        exposed = feeds.exposed(bench.with_fixed_draws(model), feeds.traceable(model))
        self._flows = bench.helpers.evaluate(exposed, judge.samples[0].arrays) or {}

    def run(self) -> Trial:
        """The smallest set that holds, or else the best."""
        light = [node.name for node in self._nodes if node.op_type not in _HEAVY_OPS]
        names = self._grown([], 3, _FIRST_ROUNDS)
        if not self.tried(names).holds:  # the error has many sources. Most of the gain lies in the heavy ops anyway
            names = self._grown(light, 1, _MOST_ROUNDS)
        if self.tried(names).holds and len(names) > _FEW:
            groups: dict[str, list[str]] = {}
            for node in (node for node in self._nodes if node.name in names):
                groups.setdefault(node.name if node.op_type in _HEAVY_OPS else node.op_type, []).append(node.name)
            for group in sorted(groups.values(), key=lambda each: (each[0] in light, -len(each))):
                names = fewer if self.tried(fewer := [name for name in names if name not in group]).holds else names
        if self.tried(names).holds and 0 < len(names) <= _FEW:
            halving.fewest(names, lambda some: self.tried(some).holds)
        assert self._best
        return self._best

    def _grown(self, names: list[str], step: int, rounds: int) -> list[str]:
        for number in range(rounds):
            trial = self.tried(names)
            ranked = (
                [] if trial.holds or self._is_late else [name for name in self._by_growth(trial) if name not in names]
            )
            self.was_cut_short |= self._is_late and not trial.holds
            if not ranked:
                break
            names = names + ranked[: step << number]
        return names

    @property
    def _is_late(self) -> bool:
        """The time of two trials is kept for the check on fresh inputs, without which no model is written."""
        return self._best is not None and self._bench.runs.seconds_left <= 3 * self._longest_trial

    def tried(self, names: Sequence[str]) -> Trial:
        key = frozenset(names)
        if key in self._trials:
            return self._trials[key]
        if self._is_late:
            self.was_cut_short = True
            return Trial(list(names), None)
        started = time.monotonic()
        trial = self._trials[key] = self._run(list(names))
        self._longest_trial = max(self._longest_trial, time.monotonic() - started)
        self._best = min(self._best or trial, trial, key=_merit)
        self._on_trial(trial, self._best)
        return trial

    def on_fresh_inputs(self, trial: Trial) -> tuple[bool, str]:
        samples = list(self._judge.fresh_samples(self._model))
        found = self._run(trial.exclude, samples) if samples else None
        return (found.holds, found.figure) if found else (False, "none could be made")

    def _run(self, names: list[str], samples: Sequence[InputSample] = ()) -> Trial:
        bench, samples = self._bench, samples or self._judge.samples
        folder = bench.work / f"trial{len(self._trials)}-{samples[0].file.stem}"
        folder.mkdir()
        files.write_text(folder / "exclude.txt", "".join(f"{name}\n" for name in names))
        line = placeholders.with_named(bench.asked.tool.transform or "", {placeholders.EXCLUDE: folder / "exclude.txt"})

        def transform_and_run(job: Job) -> tuple[Path, list[Attempt]]:
            oracle.runs.add()
            found = list(oracle.runner.run_each(replace(job, wants_results=True), [each.file for each in samples]))
            shutil.copytree(job.outputs, folder, dirs_exist_ok=True)
            return folder / transform.written_by(job).name, found

        with bench.oracle.under(replace(bench.asked.tool, transform=line)) as oracle:
            asked = Question("exclude", oracle, bench.source.on_disk(samples[0].file))
            written, attempts = bench.runs.perform(asked, transform_and_run)
        if self._judge.has_draws and all(each.run.ok for each in attempts):
            attempts = self._with_fixed_draws(written, samples)
        failed = next((each.run for each in attempts if not each.run.ok), None)
        if failed:
            bench.require_time()
            last_line = failed.stderr.strip().rpartition("\n")[2]
            return Trial(names, None, figure=f"it fails ({last_line[:200]})")
        measured = [self._measured(got, each) for got, each in zip(attempts, samples, strict=True)]
        _, distance, figure = max(measured, key=lambda each: each[1])
        return Trial(names, written, all(holds for holds, _, _ in measured), distance, figure)

    def _with_fixed_draws(self, written: Path, samples: Sequence[InputSample]) -> list[Attempt]:
        """The results of what the transform wrote, with the draws that the original had."""
        bench = self._bench
        model = bench.with_fixed_draws(storage.load(written, written.with_name("weights.drawn")))
        # As its own reference, a transform runs a model as it is.
        with bench.oracle.under(bench.asked.tool, Bug(mismatch=True)) as plain, bench.on_disk(model) as file:
            questions = [Question("exclude", plain, replace(file, inputs=each.file)) for each in samples]
            return [bench.runs.reference_results(each) for each in questions]

    def _measured(self, got: Attempt, sample: InputSample) -> tuple[bool, float, str]:
        want = sample.want
        assert isinstance(got.results, dict) and isinstance(want.results, dict)
        if self._cosine is not None:
            pairs = zip(compare.in_order_of(want.results, got.results).values(), want.results.values(), strict=False)
            least = min(_cosine(*pair) for pair in pairs)
            return least >= self._cosine, 1 - least, f"a cosine of {least:.4f}"
        gap = max((each.gap for each in mismatch.differences(got, want, 0, 0)), default=0.0)
        return not self._judge.differences(got, sample, self._bench.oracle), gap, f"off by {gap:.3g} at most"

    def _by_growth(self, trial: Trial) -> list[str]:
        """Each node with those that feed it, since a value that is narrowed does its harm only where it is used."""
        errors = self._errors(trial.file) if trial.file and not trial.holds else {}
        carried, growth = dict[str, float](), dict[str, float]()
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
        """Relative, and 1 at most, for each value that has kept its name."""
        try:
            model = self._bench.with_fixed_draws(storage.load(file, file.with_name("weights.spilled")))
        except ReadError:
            return {}
        names = [name for name, flow in self._flows.items() if name in model.producer and compare.is_float(flow)]
        exposed = feeds.exposed(replace(model, types=dict.fromkeys(names, TypeProto())), names)
        found = self._bench.helpers.evaluate(exposed, self._judge.samples[0].arrays) or {}
        return {name: _error(array, self._flows[name]) for name, array in found.items() if compare.is_float(array)}


def _merit(trial: Trial) -> tuple[bool, float]:
    return not trial.holds, len(trial.exclude) if trial.holds else trial.distance


def _error(got: Array, want: Array) -> float:
    """Masks hold the type's largest values, which would drown all others."""
    if got.shape != want.shape:
        return 1.0
    with np.errstate(all="ignore"):
        ours, theirs = (each.astype(np.float64)[np.abs(want) < 1e30] for each in (got, want))
        error = float(np.linalg.norm(ours - theirs) / (np.linalg.norm(theirs) + 1e-12))
    return error if error < 1 else 1.0


def _cosine(got: Array, want: Array) -> float:
    ours, theirs = (each.astype(np.float64).ravel() for each in (got, want))
    if ours.shape != theirs.shape or np.array_equal(ours, theirs):
        return 1.0 if ours.shape == theirs.shape else -1.0
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(ours @ theirs / np.linalg.norm(ours) / np.linalg.norm(theirs), nan=-1))
