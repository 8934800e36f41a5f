"""Says whether a model works under the tool, and gives the results that the original should."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from oracles.kinds import mismatch
from oracles.kinds.error import read_errors
from oracles.oracle import Oracle
from oracles.outcome import Outcome, Verdict, untested
from oracles.standalone.failure import Failure
from oracles.tools.base import DIRECT, Attempt, Job, Shortcuts
from reducer.fix.bench import Bench
from reducer.reports import naming
from reducer.runs.copies import OnDisk
from reducer.runs.service import OUT_OF_TIME, Question
from reducer.wording import counted
from strategies import data
from strategies.data import Array, Datum
from strategies.onnx import feeds, graphs
from strategies.onnx.model import Model

_FRESH_SETS = 2
PASSES = Outcome(Verdict.NO_BUG)


@dataclass(frozen=True)
class Sample:
    """A set of inputs, with the original's results on it."""

    arrays: dict[str, Array]
    file: Path
    want: Attempt


class Judge:
    """For one original, with its data. Each model that passes the known samples meets new ones too."""

    def __init__(self, bench: Bench, original: Model, is_part: bool = False) -> None:
        self._bench, self._original, self._is_part, self._seeds = bench, original, is_part, itertools.count(1)
        self.samples, self.fresh = list[Sample](), list[Sample]()
        self.reference: Oracle | None = None
        self.why_not_compared = "no reference runs the original on the inputs that we have. --inputs gives your own"
        sets = [feeds.fed(original, which, bench.helpers.dims) for which in range(data.SETS)]
        self._unchecked = bench.saved(feeds.arrays(sets[0])) if sets[0] else None
        distinct = {repr(arrays): arrays for arrays in map(feeds.arrays, filter(None, sets))}
        for self.reference in bench.references():
            if samples := list(itertools.islice(filter(None, map(self._sample, distinct.values())), 2)):
                again = self._sample(samples[0].arrays)
                if is_part or (again and not mismatch.differences(again.want, samples[0].want, 0, 1e-6)):
                    self.samples = samples
                else:
                    self.why_not_compared = "the original gives other results on each run"
                    self._unchecked = samples[0].file
                return

    @property
    def inputs(self) -> Path | None:
        """Those on which a model failed last, or else the first."""
        return self.samples[0].file if self.samples else self._unchecked

    @property
    def evidence(self) -> str:
        """Of the last model that passed."""
        if not (self.samples and self.reference and self.reference.trusted):
            return f"its results were NOT compared: {self.why_not_compared}"
        name = self.reference.trusted.as_reference or naming.of_tool(self.reference.trusted)
        whose = "its results" if self._bench.gives_results else f"the tool gives no results, but those of {name}"
        yours = "your inputs" if self._bench.source.opening.inputs else counted(len(self.samples), "seeded set")
        shapes = {tuple(array.shape for array in each.arrays.values()) for each in (*self.samples, *self.fresh)}
        sizes = f", at {len(shapes)} sizes" if len(shapes) > 1 else ""
        return f"{whose} are the original's under {name}, on {yours} and {counted(len(self.fresh), 'fresh set')}{sizes}"

    def verdict(self, model: Model, oracle: Oracle | None = None) -> Outcome:
        """It passes, or has the model's first failure. `oracle` is the tool under other settings."""
        with self._bench.on_disk(model) as file:
            return self.verdict_on(model, file, oracle or self._bench.oracle)

    def verdict_on(self, model: Model, file: OnDisk, oracle: Oracle, shortcuts: Shortcuts = DIRECT) -> Outcome:
        bench = self._bench
        if bench.runs.seconds_left <= 0:
            return untested(OUT_OF_TIME)
        question = Question("fix", oracle, replace(file, inputs=self.inputs), shortcuts)
        if not (bench.gives_results and (bench.asked.kind.stops_tool or bench.asked.kind.compares)):
            if not (outcome := bench.runs.ask(replace(question, oracle=replace(oracle, bug=bench.asked.bug)))).passes:
                return outcome
            if not bench.gives_results:
                return PASSES if self._keeps_results(model, file, True) else untested("its results are other ones")
        return bench.runs.perform(question, partial(self._run, model, oracle))

    def keeps_results(self, model: Model) -> bool:
        """Under the reference. This spares the tool a model that a rewrite has spoiled."""
        with self._bench.on_disk(model) as file:
            return self._keeps_results(model, file, False)

    def reference_seconds(self, model: Model) -> list[float]:
        with self._bench.on_disk(model) as file:
            after = self._of_reference(file, self.samples[0].file).run if self.samples else None
        return [round(run.seconds, 3) for run in (self.samples[0].want.run, after)] if after and after.ok else []

    def fresh_samples(self, model: Model) -> Iterator[Sample]:
        """With new seeds, and in turn at the known sizes and at others. Sizes that the model fixes stay."""
        self.fresh = []
        for number in range(_FRESH_SETS if self.samples and not self._is_part else 0):
            tries = ((grows, keeps) for grows in dict.fromkeys([bool(number), False]) for keeps in ("", "iu", "iu1"))
            sets = (self._seeded(model, next(self._seeds), *each) for each in tries)
            if sample := next(filter(None, (self._sample(each, is_known=False) for each in sets)), None):
                self.fresh.append(sample)
                yield sample

    def _run(self, model: Model, oracle: Oracle, job: Job) -> Outcome:
        oracle.runs.add()
        ours, theirs = itertools.tee(itertools.chain(list(self.samples), self.fresh_samples(model)))
        files = (each.file for each in theirs) if self.samples else [job.inputs]
        for got in oracle.runner.run_each(replace(job, wants_results=True), files):
            sample = next(ours, None)
            if found := sample and got.run.ok and self._differences(got, sample, oracle):
                outcome = Outcome(Verdict.SAME_BUG, Failure("mismatch", found), got.run)
            elif got.run.ok:
                continue
            else:
                outcome = read_errors(oracle, got, job)
            if sample:
                self.samples = [sample, *(each for each in self.samples if each is not sample)]
            return untested(f"the tool ended with status {got.run.status}") if outcome.passes else outcome
        return PASSES

    def _keeps_results(self, model: Model, file: OnDisk, is_last_word: bool) -> bool:
        for sample in itertools.chain(self.samples, self.fresh_samples(model) if is_last_word else ()):
            assert self.reference
            got = self._of_reference(file, sample.file)
            if not got.run.ok:  # it may lack a kernel for a type that the tool has
                return not is_last_word and "NOT_IMPLEMENTED" in got.run.stderr
            if self._differences(got, sample, self.reference):
                return False
        return True

    def _differences(self, got: Attempt, sample: Sample, oracle: Oracle) -> str:
        """Outputs that a rewrite has added come last."""
        if isinstance(got.results, dict) and isinstance(sample.want.results, dict):
            got = replace(got, results=dict(itertools.islice(got.results.items(), len(sample.want.results))))
        bug = self._bench.asked.bug
        found = mismatch.differences(got, sample.want, bug.rtol, bug.atol, oracle.runner.signless)
        return found[0].text if found else ""

    def _sample(self, arrays: Mapping[str, Array], is_known: bool = True) -> Sample | None:
        with self._bench.on_disk(self._original) as file:
            want = self._of_reference(file, inputs := self._bench.saved(arrays))
        return Sample(dict(arrays), inputs, want) if want.run.ok and (is_known or self._fits(want)) else None

    def _fits(self, want: Attempt) -> bool:
        """Made-up axes or sizes may give results of other shapes than the model declares, which a runtime allows."""
        results = want.results if isinstance(want.results, dict) else {}
        for value in self._original.proto.graph.output:
            if value.name in results and value.type.tensor_type.HasField("shape"):
                declared, found = graphs.dims(value.type), results[value.name].shape
                if len(declared) != len(found) or any(d not in (None, n) for d, n in zip(declared, found, strict=True)):
                    return False
        return True

    def _of_reference(self, file: OnDisk, inputs: Path) -> Attempt:
        assert self.reference
        asked = Question("reference", self.reference, replace(file, inputs=inputs), is_essential=True)
        return self._bench.runs.reference_results(asked)

    def _seeded(self, model: Model, seed: int, grows: bool, keeps: str) -> dict[str, Array]:
        """Made-up axes or scales may be invalid. `keeps` has "iu" for the known integers, and "1" for short lists."""
        known, dims = self.samples[0].arrays, dict[str, int]()
        for value in graphs.real_inputs(model.proto.graph):
            shape = (feeds.layout(value.type) or [None])[0] or ()
            for dim, size in zip(shape, known[value.name].shape, strict=False):
                if not isinstance(dim, int):
                    dims.setdefault(dim or "?", size + grows * (1 + len(dims) % 3))
        kept = {name: Datum(a) for name, a in known.items() if a.dtype.kind in keeps or ("1" in keeps and a.size < 9)}
        fed = feeds.fed(replace(model, data=kept), data.SETS * seed + seed % 2, dims)
        return feeds.arrays(fed) if fed else known
