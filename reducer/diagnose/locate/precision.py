"""Computes the repro in float64, to tell a wrong result from one that is only rounded differently.

Two figures are compared. The *gap* is the largest difference between the tool's results and the reference's. The
*movement* is how far the reference's own results change in float64, which shows how much rounding there is in them.
"""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from oracles.job import Attempt
from oracles.kinds import mismatch
from oracles.standalone import arrays, compare, tolerance
from oracles.standalone.compare import Arrays
from oracles.tools import lookup as tools
from oracles.tools.base import Runner
from reducer.diagnose.locate import third_opinion
from reducer.diagnose.locate.fields import LocatedFields
from reducer.diagnose.locate.finished import CannotLocate, FailingFile, FinishedReduction
from reducer.stored.findings import Precision

# Another order of summing may be off by a few times as much as the reference's, so a gap this much larger is rounding.
_ROUNDING_FACTOR = 4


def find(reduction: FinishedReduction, work: Path) -> Iterator[LocatedFields]:
    oracle = reduction.oracle
    assert oracle.reference_runner
    wide = _repro_in_float64(reduction, work)
    if wide is None:
        return
    got, want = reduction.both_sides(reduction.repro)
    differences = mismatch.between(got, want, oracle)
    if not differences or any(each.is_of_form for each in differences):
        return  # Rounding can't explain another shape or type.
    gap = max(each.gap for each in differences)

    want_wide = _run_in_float64(oracle.reference_runner, wide, reduction)
    movement = _movement(want, want_wide) if want_wide else _movement_under_stand_in(wide, reduction)
    if movement is not None and movement * _ROUNDING_FACTOR >= gap:
        yield {"precision": Precision(is_rounding=True, gap=_if_finite(gap), moved=_if_finite(movement))}
        return

    got_wide = _run_in_float64(oracle.runner, wide, reduction) if want_wide else None
    if got_wide and want_wide:
        # If the two agree in float64, the fault may be rounding or a bug in the code for the narrower type.
        is_rounding = False if mismatch.between(got_wide, want_wide, oracle) else None
        yield {"precision": Precision(is_rounding, gap=_if_finite(gap), moved=None)}
    elif movement is None:
        raise CannotLocate("no installed runtime computes these ops in float64")
    elif not math.isfinite(gap):
        raise CannotLocate("one side can't compute these ops in float64, and a value on the way may have overflowed")
    else:
        yield {"precision": Precision(is_rounding=False, gap=gap, moved=movement)}


def _repro_in_float64(reduction: FinishedReduction, work: Path) -> FailingFile | None:
    """None if the repro has no narrower floats, and so no rounding that float64 would remove."""
    repro = reduction.repro
    format = reduction.best.format
    file = work / f"wide{format.suffix}"
    if not format.write_in_float64(reduction.best.candidate, file):
        return None
    given = arrays.load(repro.inputs) if repro.inputs else {}
    if any(array.dtype == "complex64" for array in given.values()):
        raise CannotLocate("we can't widen the repro's complex inputs")
    inputs = work / "wide.npz"
    arrays.save(inputs, _widened(given))
    return replace(repro, file=file, inputs=inputs)


def _run_in_float64(runner: Runner, wide: FailingFile, reduction: FinishedReduction) -> Attempt | None:
    if not runner.has_float64:
        return None
    attempt = reduction.results(runner.keeping_float64(), wide)
    return attempt if attempt.run.ok else None


def _movement_under_stand_in(wide: FailingFile, reduction: FinishedReduction) -> float | None:
    """For a reference that lacks float64 for some op. An evaluator that takes every type is measured instead."""
    for name, row in tools.rows().items():
        if not (row.takes_every_type and reduction.oracle.format in row.reads):
            continue
        runner = third_opinion.open_runtime(name, reduction)
        if runner is None:
            continue
        with contextlib.closing(runner):
            exact = _run_in_float64(runner, wide, reduction)
            if exact is None:
                continue
            plain = reduction.results(runner, reduction.repro)
            if plain.run.ok:
                return _movement(plain, exact)
    return None


def _movement(plain: Attempt, exact: Attempt) -> float | None:
    """None if the results have another shape or type in float64, which is no sign of rounding or of an overflow."""
    assert isinstance(plain.results, dict) and isinstance(exact.results, dict)
    differences = compare.differences(_widened(plain.results), _widened(exact.results), rtol=0, atol=0, signless=True)
    if any(each.is_of_form for each in differences):
        return None
    return max((each.gap for each in differences), default=0.0)


def _widened(values: Arrays) -> Arrays:
    def is_inexact(array: arrays.Array) -> bool:
        return compare.is_float(array) or array.dtype.kind == "c"

    return {name: tolerance.widened(array) if is_inexact(array) else array for name, array in values.items()}


def _if_finite(number: float) -> float | None:
    """JSON has no infinity."""
    return number if math.isfinite(number) else None
