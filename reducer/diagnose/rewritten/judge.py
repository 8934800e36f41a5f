"""Says whether a rewritten model works under the tool, and gives the results that the user's original model should.

A *sample* is a set of inputs, with the results that a trusted tool (the *reference*) computes for the original on it.
The *known* samples are the first seeded sets, one set for each other branch, and any set that has shown the bug.
*Fresh* samples have new seeds and sizes each time, so that a rewrite can't pass by fitting the known ones.
"""

import itertools
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from oracles.job import Attempt, Job
from oracles.kinds import mismatch
from oracles.kinds.error import read_errors
from oracles.oracle import Oracle
from oracles.outcome import Outcome, Verdict, untested
from oracles.standalone import arrays as stored_arrays
from oracles.standalone.compare import Arrays
from oracles.standalone.failure import Failure
from oracles.standalone.printed import HUGE, Difference
from reducer.diagnose.confirm import input_sets
from reducer.diagnose.rewritten import rounding
from reducer.diagnose.rewritten.workspace import Model, ModelWorkspace
from reducer.reports import naming
from reducer.runs.service import Question
from reducer.wording import counted
from strategies.data import Array

# Every rewritten model is run on this many of the seeded sets.
_KNOWN_SETS = 2
_LONGEST_LIST = 8  # elements of an input that may hold axes, sizes or scales
PASSES = Outcome(Verdict.NO_BUG)


@dataclass(frozen=True)
class InputSample:
    """A set of inputs, with the original's results on it."""

    arrays: dict[str, Array]
    file: Path
    want: Attempt


class ModelJudge:
    """For one original, with its data. Each model that passes the known samples meets new ones too.

    Without `samples` no results can be compared, and a pass then says only that the tool did not fail.
    """

    def __init__(
        self, workspace: ModelWorkspace, original: Model, is_part: bool = False, like: "ModelJudge | None" = None
    ) -> None:
        """`like` is the judge of a model that this one was converted from, whose inputs are known to be valid."""
        self._workspace = workspace
        self._is_part = is_part
        self._seeds = itertools.count(1)
        self._as_given = original
        self._original = workspace.with_fixed_draws(original)
        self.has_draws = self._original is not original
        self.samples: list[InputSample] = []
        self.fresh: list[InputSample] = []
        self.reference: Oracle | None = None
        self.why_not_compared = "no reference runs the original on the inputs that we have. --inputs gives your own"
        self._tipped_results: dict[Path, list[Arrays]] = {}
        self._has_allowed_rounding = False
        self.longest_verdict = 0.0  # in seconds

        seeded_sets = workspace.seeded_sets(original)
        if like and seeded_sets and len(seeded_sets[0]) == len(like.samples[0].arrays):
            seeded_sets = [dict(zip(seeded_sets[0], each.arrays.values(), strict=True)) for each in like.samples]
        self._unchecked = workspace.saved(seeded_sets[0]) if seeded_sets else None
        distinct = {repr(arrays): arrays for arrays in seeded_sets}
        for self.reference in workspace.references():
            samples = list(itertools.islice(filter(None, map(self._sample, distinct.values())), _KNOWN_SETS))
            if not samples:
                continue
            if is_part or mismatch.repeats(self._of_reference(self._original, samples[0].file), samples[0].want):
                self.samples = samples if is_part else [*samples, *self._samples_of_other_branches()]
            else:
                self.why_not_compared = "the original gives other results on each run, also with fixed random draws"
                self._unchecked = samples[0].file
            return

    @property
    def inputs(self) -> Path | None:
        """The inputs on which a model failed last, or else the first set."""
        return self.samples[0].file if self.samples else self._unchecked

    @property
    def evidence(self) -> str:
        """In words, what the last model was checked on. That model must have passed."""
        assert self.samples and self.reference and self.reference.reference_runner
        name = self.reference.reference_runner.as_reference or naming.of_tool(self.reference.reference_runner)
        whose = "its results" if self._workspace.gives_results else f"the tool gives no results, but those of {name}"
        if self._workspace.source.opening.inputs:
            tried = f"your inputs and {counted(len(self.fresh), 'set')} of random ones"
        else:
            tried = f"{counted(len(self.samples) + len(self.fresh), 'set')} of random inputs"
        shapes = {tuple(array.shape for array in each.arrays.values()) for each in (*self.samples, *self.fresh)}
        said = f"{whose} are the original's under {name}, on {tried}"
        if len(shapes) > 1:
            said += f", at {len(shapes)} sizes"
        if self.has_draws:
            said += ", with the same random draws in both"
        if self._has_allowed_rounding:
            said += ", up to one rounding step where a quantised value lies near a tie"
        return said

    def verdict(self, model: Model, oracle: Oracle | None = None) -> Outcome:
        """A pass, or the model's first failure. `oracle` is the tool under other settings than the user's."""
        workspace = self._workspace
        workspace.require_time()
        self._has_allowed_rounding = False
        started = time.monotonic()
        outcome = self._verdict(model, oracle or workspace.oracle)
        self.longest_verdict = max(self.longest_verdict, time.monotonic() - started)
        is_users_own_run = model is self._as_given and oracle is None and not self._is_part
        if outcome.passes and is_users_own_run:
            outcome = self._look_further_for_bug()
        if not (outcome.passes or outcome.failure):
            workspace.require_time()
        return outcome

    def verdict_on_conversion(self, other: ModelWorkspace, model: Model) -> Outcome:
        """On a model of another format that was made from the original, and takes the same inputs in their order."""

        def run(job: Job) -> Outcome:
            other.reuse_compiled(model, job)
            return self._run_and_compare(self._as_given, other.oracle, job)

        with other.on_disk(model) as file:
            return other.runs.perform(Question("fix", other.oracle, replace(file, inputs=self.inputs)), run)

    def keeps_results(self, model: Model) -> bool:
        """Whether the reference gives the original's results for it. False if there are none to compare."""
        return bool(self.samples) and all(self._keeps_result(model, sample) for sample in self.samples)

    def is_spoiled(self, model: Model) -> bool:
        """Whether the reference shows that a rewrite has changed the results. A missing kernel does not show that."""
        return any(self._keeps_result(model, sample) is False for sample in self.samples)

    def reference_seconds(self, model: Model) -> list[float]:
        """How long the reference takes to load and run the original, and then this model."""
        after = self._of_reference(self._workspace.with_fixed_draws(model), self.samples[0].file).run
        return [round(run.seconds, 3) for run in (self.samples[0].want.run, after)] if after.ok else []

    def fresh_samples(self, model: Model) -> Iterator[InputSample]:
        """With new seeds: at the known sizes, at larger ones, and at size 1. Sizes that the model fixes stay."""
        self.fresh = []
        if self._is_part or not self.samples:
            return
        known = self._workspace.dynamic_sizes(model, self.samples[0].arrays)
        larger = {dim: size + 1 + number % 3 for number, (dim, size) in enumerate(known.items())}
        ones = dict.fromkeys(known, 1)
        for dims in [known, larger] if ones == known else [known, larger, ones]:
            sample = self._fresh_sample(model, dims, is_resized=dims != known)
            if sample is None and dims is larger:
                sample = self._fresh_sample(model, known, is_resized=False)
            if sample:
                self.fresh.append(sample)
                yield sample

    def _verdict(self, model: Model, oracle: Oracle) -> Outcome:
        workspace = self._workspace
        asked = workspace.users_oracle
        shows_in_any_run = asked.kind.stops_tool or asked.kind.compares
        if not (workspace.gives_results and shows_in_any_run):
            with workspace.on_disk(model) as file:
                question = Question("fix", replace(oracle, bug=asked.bug), replace(file, inputs=self.inputs))
                outcome = workspace.runs.ask(question)
            if not outcome.passes:
                return outcome
        if not workspace.gives_results:
            samples = itertools.chain(self.samples, self.fresh_samples(model))
            is_same = all(self._keeps_result(model, sample) for sample in samples)
            return PASSES if is_same else untested("the reference does not give the original's results for it")

        with_fixed_draws = workspace.with_fixed_draws(model)
        if with_fixed_draws is model:
            return self._under_tool(model, oracle, compares=bool(self.samples))
        # The model that is handed over has to run. Its results can only be compared in a copy with fixed draws.
        outcome = self._under_tool(model, oracle, compares=False)
        if not (outcome.passes and self.samples):
            return outcome
        outcome = self._under_tool(with_fixed_draws, oracle, compares=True)
        if outcome.failure and outcome.failure.kind != mismatch.Mismatch.name:
            return untested(f"the tool fails on a copy with fixed random draws: {outcome.failure.summary[:200]}")
        return outcome

    def _under_tool(self, model: Model, oracle: Oracle, *, compares: bool) -> Outcome:
        with self._workspace.on_disk(model) as file:
            question = Question("fix", oracle, replace(file, inputs=self.inputs))
            action = partial(self._run_and_compare, model, oracle) if compares else partial(_run_once, oracle)
            return self._workspace.runs.perform(question, action)

    def _run_and_compare(self, model: Model, oracle: Oracle, job: Job) -> Outcome:
        oracle.runs.add()
        # Fresh samples are made one at a time, and only while the model passes.
        samples, to_feed = itertools.tee(itertools.chain(list(self.samples), self.fresh_samples(model)))
        files: Iterable[Path | None] = (each.file for each in to_feed)
        if oracle.runner.loads_slowly:
            files = list(files)
        attempts = oracle.runner.run_each(replace(job, wants_results=True), files)
        for got, sample in zip(attempts, samples, strict=True):
            found = self.differences(got, sample, oracle) if got.run.ok else []
            if got.run.ok and not found:
                continue
            self.samples = [sample, *(each for each in self.samples if each is not sample)]
            if not got.run.ok:
                return _failure_of(oracle, got, job)
            gap = min(max(each.gap for each in found), HUGE)
            return Outcome(Verdict.SAME_BUG, Failure(mismatch.Mismatch.name, found[0].text, gap=gap), got.run)
        if oracle is self._workspace.oracle:
            self._workspace.keep_compiled(model, job)
        return PASSES

    def _keeps_result(self, model: Model, sample: InputSample) -> bool | None:
        """None if the reference lacks a kernel for the model."""
        assert self.reference
        got = self._of_reference(self._workspace.with_fixed_draws(model), sample.file)
        if not got.run.ok:
            return None if "NOT_IMPLEMENTED" in got.run.stderr else False
        return not self.differences(got, sample, self.reference)

    def differences(self, got: Attempt, sample: InputSample, oracle: Oracle) -> list[Difference]:
        """How the tool's results for a sample differ from the expected ones, by more than rounding explains."""
        assert self.reference
        bug = self._workspace.users_oracle.bug
        ours = got.results
        theirs = sample.want.results
        if isinstance(ours, dict) and isinstance(theirs, dict):
            ours = without_added_outputs(ours, theirs)
            got = replace(got, results=ours)
        found = mismatch.differences(got, sample.want, bug.rtol, bug.atol, oracle.runner.signless)
        # A tolerance that the user gave is not widened.
        has_defaults = bug.rtol is None and bug.atol is None
        if found and has_defaults and isinstance(ours, dict) and isinstance(theirs, dict):
            explained = rounding.explained(ours, theirs, self._results_with_other_ties(sample))
            self._has_allowed_rounding |= any(each.index in explained for each in found)
            found = [each for each in found if each.is_of_form or each.index not in explained]
        return self._workspace.beyond_rounding(found, got, sample.want, self.reference, self._original, sample.file)

    @cached_property
    def _tipped_models(self) -> list[Model]:
        return self._workspace.tipped(self._original)

    def _results_with_other_ties(self, sample: InputSample) -> list[Arrays]:
        if sample.file not in self._tipped_results:
            results = [self._of_reference(model, sample.file).results for model in self._tipped_models]
            self._tipped_results[sample.file] = [each for each in results if isinstance(each, dict)]
        return self._tipped_results[sample.file]

    def _samples_of_other_branches(self) -> list[InputSample]:
        """A sample for each branch of the original that the first set does not take, if the reference can run it."""
        samples = map(self._sample, self._workspace.sets_for_other_branches(self._as_given))
        return [sample for sample in samples if sample]

    def _look_further_for_bug(self) -> Outcome:
        """Look for the bug as every verb does, before saying that the original works."""
        source = self._workspace.source
        outcome, inputs = input_sets.first_outcome(source, source.oracle.first_shortcuts)
        if not outcome.shows_bug:
            self._workspace.require_time()
            return PASSES
        if inputs is None:
            return outcome
        # From now on, every rewritten model is tried on these inputs first.
        sample = self._sample(stored_arrays.load(inputs)) if self.samples else None
        if sample:
            self.samples.insert(0, sample)
        else:
            self.samples = []
            self._unchecked = inputs
            self.why_not_compared = "no reference runs the original on the inputs that show the bug"
        return outcome

    def _sample(self, arrays: Mapping[str, Array]) -> InputSample | None:
        inputs = self._workspace.saved(arrays)
        want = self._of_reference(self._original, inputs)
        return InputSample(dict(arrays), inputs, want) if want.run.ok else None

    def _of_reference(self, model: Model, inputs: Path) -> Attempt:
        assert self.reference
        workspace = self._workspace
        workspace.require_time()
        with workspace.on_disk(model) as file:
            found = workspace.runs.reference_results(
                Question("reference", self.reference, replace(file, inputs=inputs))
            )
        if not found.run.ok:
            workspace.require_time()
        return found

    def _fresh_sample(self, model: Model, dims: dict[str, int], *, is_resized: bool) -> InputSample | None:
        """Made-up axes or scales may be invalid, so ever more of the known inputs are kept until the original runs."""
        known = self.samples[0].arrays
        integers = {name for name, array in known.items() if array.dtype.kind in "iu"}
        # An input that is kept also keeps its sizes, so only a short list of a static size counts as a setting.
        static = self._workspace.static_inputs(model)
        settings = {name for name in static & known.keys() if name in integers or known[name].size <= _LONGEST_LIST}
        for kept in dict.fromkeys(map(frozenset, ((), integers & settings, settings, integers | settings))):
            arrays = self._workspace.fresh_set(model, known, kept, dims, next(self._seeds))
            sample = None if arrays is None else self._sample(arrays)
            if sample is None:
                continue
            # Made-up axes may give results of other shapes than the model declares, and a compiler need not take those.
            # Where the sizes alone have done that, the declaration is stale, and the model has to work all the same.
            is_stale = is_resized and kept >= settings
            if is_stale or self._workspace.fits_declared_shapes(self._original, sample.want.results):
                return sample
        return None


def without_added_outputs(got: Arrays, want: Arrays) -> Arrays:
    """Outputs that a rewrite has added come last."""
    return dict(itertools.islice(got.items(), len(want)))


def _run_once(oracle: Oracle, job: Job) -> Outcome:
    got = oracle.run(replace(job, wants_results=True))
    return PASSES if got.run.ok else _failure_of(oracle, got, job)


def _failure_of(oracle: Oracle, got: Attempt, job: Job) -> Outcome:
    outcome = read_errors(oracle, got, job)
    return untested(f"the tool ended with status {got.run.status}") if outcome.passes else outcome
