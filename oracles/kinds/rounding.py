"""Runs the reference in further ways, to see whether the tool can be blamed for a difference."""

import math
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from oracles.formats import table as formats
from oracles.job import Attempt, Job, Variant
from oracles.kinds import noise
from oracles.kinds.base import OracleView
from oracles.kinds.noise import UnexplainedValues
from oracles.standalone import arrays, compare, printed, tolerance
from oracles.standalone.compare import Arrays
from oracles.standalone.printed import Difference

NEARER_THE_TRUTH = (
    "the results differ ({}), but the tool's are nearer than the reference's to a run with wider floats. "
    "That is no bug of the tool's"
)
ONLY_NOISE = (
    "the results differ only by as much as rounding moves the reference's own ({}). "
    "A tolerance of your own can be given by --atol"
)
ILL_CONDITIONED = (
    "the model is ill-conditioned: a change in the last bits of its values, or in the order of ties, moves the "
    "reference as much as the mismatch, so this is no sign of a compiler bug"
)
HALF_ROUNDING = (
    "the reference computes 16-bit floats in f32, and their rounding or overflow can explain the difference ({}). "
    "To count it all the same, give --rtol or --atol"
)
MAY_BE_NOISE = (
    "the results differ ({}), but by so little that rounding on the way may explain it, and no run can tell. "
    "To count it all the same, give --atol"
)
_FLOAT32_ROUNDINGS = 16  # that a value may have gathered, where no run tells


@dataclass(frozen=True)
class Excuse:
    """Why the tool is not blamed."""

    text: str
    clears_tool: bool  # runs showed that it has no bug here. Otherwise we can't tell


class Inquiry:
    """Takes away, run by run, the differing values that are no fault of the tool's."""

    def __init__(
        self, found: Sequence[Difference], got: Attempt, want: Attempt, oracle: OracleView, job: Job, *, signless: bool
    ) -> None:
        self._oracle, self._job, self._format = oracle, job, formats.of(oracle.format)
        self._printed = want.results if isinstance(want.results, str) else None
        self._got, self._want = _as_arrays(got), _as_arrays(want)
        bug = oracle.bug
        if self._printed is None:
            self._suspects = noise.suspects(found, self._got, self._want, bug.rtol, bug.atol, signless=signless)
        else:
            self._suspects = [_printed_suspect(each, self._got, self._want, bug.rtol) for each in found]
        self._excuses: list[Excuse] = []

    @property
    def remaining(self) -> list[Difference]:
        return [suspect.difference for suspect in self._suspects]

    @property
    def excuse(self) -> Excuse:
        """The weakest of those that it took to explain everything."""
        return min(self._excuses, key=lambda excuse: excuse.clears_tool)

    def hold(self) -> None:
        """Each step runs only while something is left to explain."""
        if self._printed is not None and not self._has_small:
            return
        lacks_truth = self._is_worth_a_wide_run() and not self._compare_with_truth()
        self._allow_for_half_rounding()
        self._allow_for_flushed_terms()
        for nth in range(2):
            moved = self._nudged_reference(nth) if self._suspects else None
            if moved:
                self._allow_for_movement([moved])
        # A reference that sums 16-bit floats in f32 hardly moves in the runs above, whatever a tool may lose there.
        is_in_doubt = not self._oracle.pin and (lacks_truth or bool(self._half_epsilon))
        if self._has_small or (self._suspects and is_in_doubt):
            self._allow_for_errors_on_the_way()

    @property
    def _has_small(self) -> bool:
        return any(each.is_small for each in self.remaining)

    @cached_property
    def _inputs(self) -> Arrays:
        return arrays.load(self._job.inputs) if self._job.inputs else {}

    @cached_property
    def _half_epsilon(self) -> float:
        """That of the coarsest 16-bit float among the inputs and results, or 0."""
        names = {array.dtype.name for array in (*self._inputs.values(), *self._got.values())}
        return max((tolerance.EPSILON[name] for name in names if name in tolerance.OF_HALF_FLOATS), default=0.0)

    def _is_worth_a_wide_run(self) -> bool:
        """A candidate is spared it where it shows a float32 bug about as strongly as the first run did."""
        if self._printed is not None or all(each.is_of_form for each in self.remaining):
            return False
        pin, reference = self._oracle.pin, self._oracle.reference_runner
        if reference and reference.computes_halves_in_f32:  # it is the wider run itself
            return False
        if not pin:
            return True
        has_faded = max(each.gap for each in self.remaining) < printed.least_gap(pin.gap)
        return has_faded or bool(self._half_epsilon) or self._has_small

    def _compare_with_truth(self) -> bool:
        """Tells whether a run with wider floats could be had."""
        truth = self._run_variant(Variant.FLOAT64)
        if not truth and (self._half_epsilon or not self._oracle.pin):
            truth = self._run_variant(Variant.FLOAT32)  # many kernels have no float64
        if truth:
            self._narrow(partial(noise.farther_from, truth), NEARER_THE_TRUTH, clears_tool=True)
            self._allow_for_movement([truth])
        return bool(truth)

    def _allow_for_half_rounding(self) -> None:
        reference, bug = self._oracle.reference_runner, self._oracle.bug
        if not (reference and reference.computes_halves_in_f32) or bug.rtol is not None or bug.atol is not None:
            return
        types = self._format.half_floats(self._job.file)
        tensors = [*self._inputs.values(), *self._got.values()]

        def beyond(suspect: UnexplainedValues) -> UnexplainedValues | None:
            is_rounding = not suspect.difference.is_small and noise.within_half_rounding(suspect, tensors, types)
            return None if is_rounding else suspect

        self._narrow(beyond, HALF_ROUNDING, clears_tool=False)

    def _allow_for_flushed_terms(self) -> None:
        """A tool may flush float16's subnormals to zero. A sum then loses each of its terms that is so small."""
        halves = [each for each in (*self._inputs.values(), *self._got.values()) if each.dtype == np.float16]
        if not halves or self._oracle.bug.atol is not None:
            return
        # The longest axis stands for the number of terms, whose errors mostly cancel.
        terms = max(max(each.shape, default=1) for each in halves)
        most_lost = math.sqrt(terms) * tolerance.SMALLEST_NORMAL_FLOAT16

        def beyond(suspect: UnexplainedValues) -> UnexplainedValues | None:
            return suspect.without(suspect.gaps <= most_lost) if suspect.places.size else suspect

        self._narrow(beyond, MAY_BE_NOISE, clears_tool=False)

    def _allow_for_movement(self, runs: Sequence[Arrays]) -> None:
        def beyond(suspect: UnexplainedValues, *, is_small: bool) -> UnexplainedValues | None:
            return noise.beyond_movement(runs, suspect) if suspect.difference.is_small == is_small else suspect

        self._narrow(partial(beyond, is_small=False), ILL_CONDITIONED, clears_tool=False)
        self._narrow(partial(beyond, is_small=True), ONLY_NOISE, clears_tool=True)

    def _allow_for_errors_on_the_way(self) -> None:
        """A tool may fuse a sum or approximate `tanh`. The error of that does not shrink with the result."""
        up = self._run_variant(Variant.ERRING_UP) if self._printed is None else None
        down = self._run_variant(Variant.ERRING_DOWN) if up else None
        if up and down:
            # An index that is computed in floats jumps in only one of the two runs, and that is no noise.
            self._allow_for_movement([up, down])
        else:
            self._narrow(self._beyond_likely_errors, MAY_BE_NOISE, clears_tool=False)

    def _beyond_likely_errors(self, suspect: UnexplainedValues) -> UnexplainedValues | None:
        """For want of runs, takes the values on the way to be as large as the inputs, and at least of size 1."""
        if not suspect.difference.is_small:
            return suspect
        of_float32 = _FLOAT32_ROUNDINGS * tolerance.EPSILON["float32"]
        if self._printed is not None:
            # Two values that are all but equal may be printed one apart in the last digit, but only now and then.
            are_few = suspect.places.size <= suspect.want.size / 4
            of_printing = 1.5 * printed.last_digit(self._printed) if are_few else 0.0
            return suspect.without(suspect.gaps <= max(of_float32, of_printing))
        error = np.where(suspect.want.reshape(-1)[suspect.places] == 0, of_float32, 0.0)
        if self._format.may_err_absolutely(self._job.file):
            terms = max((array.size for array in self._inputs.values()), default=1) / suspect.want.size
            at_size_one = max(of_float32, terms * tolerance.EPSILON["float32"], 2 * self._half_epsilon)
            error = np.maximum(error, at_size_one * noise.usual_size(self._inputs.values()))
        return suspect.without(suspect.gaps <= error)

    def _narrow(
        self, step: Callable[[UnexplainedValues], UnexplainedValues | None], text: str, *, clears_tool: bool
    ) -> None:
        left = []
        for suspect in self._suspects:
            rest = step(suspect)
            if rest:
                left.append(rest)
            if not rest or rest.places.size < suspect.places.size:
                self._excuses.append(Excuse(text.format(suspect.difference.text), clears_tool))
        self._suspects = left

    def _run_variant(self, variant: Variant) -> Arrays | None:
        """The reference's results on a variant of the program, if one can be made and run."""
        reference = self._oracle.reference_runner
        assert reference
        if variant is Variant.FLOAT64 and not reference.has_float64:
            return None
        # A folder of its own, since a reference may keep what it has compiled.
        work = Path(tempfile.mkdtemp(dir=self._job.work))
        job = replace(self._job, work=work, shortcuts=self._job.shortcuts.to_the_end)
        runner = reference.as_variant(variant)
        if not runner:
            job = replace(job, file=work / f"variant{job.file.suffix}")
            if not self._format.write_variant(self._job.file, variant, job.file):
                return None
            if variant.widens and job.inputs:
                job = replace(job, inputs=work / "wide.npz")
                arrays.save(work / "wide.npz", _widened(self._inputs, variant))
            runner = reference.keeping_float64() if variant is Variant.FLOAT64 else reference
        return self._results_of(runner.run(job))

    def _nudged_reference(self, nth: int) -> Arrays | None:
        """Its results after a change in the last bits of its inputs, and with such latitude as it knows of."""
        oracle, job = self._oracle, self._job
        has_floats = any(map(compare.is_float, self._inputs.values()))
        other = oracle.reference_runner.with_latitude(nth) if oracle.reference_runner else None
        nudged = replace(job, inputs=job.work / "nudged.npz") if has_floats else job
        for run in filter(None, (other.run if other else None, oracle.run_reference if has_floats else None)):
            # A whole number, such as an exponent, may have to stay so to give any result.
            for keeps_whole in (False, True):
                if has_floats:
                    arrays.save(job.work / "nudged.npz", noise.nudged(self._inputs, nth, keeps_whole=keeps_whole))
                moved = self._results_of(run(nudged))
                if not moved or compare.all_finite(moved) or not compare.all_finite(self._want):
                    break
            if moved:
                return moved
        return None

    def _results_of(self, attempt: Attempt) -> Arrays | None:
        return compare.in_order_of(self._want, _as_arrays(attempt)) if attempt.run.ok else None


def _as_arrays(attempt: Attempt) -> Arrays:
    if isinstance(attempt.results, dict):
        return attempt.results
    return {"output": np.array(printed.numbers(attempt.results or ""))}


def _printed_suspect(difference: Difference, got: Arrays, want: Arrays, rtol: float | None) -> UnexplainedValues:
    """Printed numbers have no type that would say how they round, so only a small difference is looked into."""
    ours, theirs = got["output"], want["output"]
    if not difference.is_small:
        return UnexplainedValues(difference, np.zeros(0), np.zeros(0), np.zeros(0, int))
    return UnexplainedValues(difference, ours, theirs, compare.wrong_places(ours, theirs, rtol, None)[0])


def _widened(inputs: Arrays, variant: Variant) -> Arrays:
    dtype = np.dtype(np.float64 if variant is Variant.FLOAT64 else np.float32)

    def is_widened(array: arrays.Array) -> bool:
        return compare.is_float(array) and 2 <= array.itemsize < dtype.itemsize

    return {name: array.astype(dtype) if is_widened(array) else array for name, array in inputs.items()}
