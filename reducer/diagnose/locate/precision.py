"""Computes the repro in float64, to tell a wrong result from one that is only rounded differently."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from oracles.kinds import mismatch
from oracles.standalone import arrays, compare
from oracles.tools import lookup as tools
from oracles.tools.base import Attempt, Runner
from reducer.diagnose.locate import third_opinion
from reducer.diagnose.locate.finished import CannotLocate, FailingFile, Fields, FinishedReduction
from reducer.stored.findings import Precision

_SHARE = 4  # two orders of summing may each be off by a few times as much as a third


def find(reduction: FinishedReduction, work: Path) -> Iterator[Fields]:
    oracle, repro = reduction.oracle, reduction.repro
    assert oracle.trusted
    if not reduction.best.format.write_in_float64(
        reduction.best.candidate, file := work / f"wide{reduction.best.format.suffix}"
    ):
        return  # it has no narrower floats, and so no rounding
    given = arrays.load(repro.inputs) if repro.inputs else {}
    widened = {name: array.astype("float64") if compare.is_float(array) else array for name, array in given.items()}
    arrays.save(work / "wide.npz", widened)
    wide, (got, want) = replace(repro, file=file, inputs=work / "wide.npz"), reduction.both_sides(repro)
    found = mismatch.between(got, want, oracle)
    if not found or any(each.is_of_form for each in found):
        return
    gap = max(each.gap for each in found)
    want_wide = _in_float64(oracle.trusted, wide, reduction)
    moves = [_distance(want, want_wide)] if want_wide else _moves_elsewhere(repro, wide, reduction)
    moved, shown_gap = max(moves, default=None), gap if math.isfinite(gap) else None
    if moved is not None and moved * _SHARE >= gap:
        yield {"precision": Precision(True, shown_gap, moved if math.isfinite(moved) else None)}
        return
    got_wide = _in_float64(oracle.runner, wide, reduction) if want_wide else None
    if got_wide and want_wide:
        yield {
            "precision": Precision(False if mismatch.between(got_wide, want_wide, oracle) else None, shown_gap, None)
        }
    elif moved is not None and shown_gap is None:
        raise CannotLocate("a side can't compute these ops in float64, and a value on the way may have overflowed")
    elif moved is not None:
        yield {"precision": Precision(False, shown_gap, moved)}
    else:
        raise CannotLocate("no runtime at hand computes these ops in float64")


def _in_float64(runner: Runner, wide: FailingFile, reduction: FinishedReduction) -> Attempt | None:
    attempt = reduction.results(runner.keeping_float64(), wide) if runner.has_float64 else None
    return attempt if attempt and attempt.run.ok else None


def _moves_elsewhere(repro: FailingFile, wide: FailingFile, reduction: FinishedReduction) -> list[float]:
    """The reference lacks float64 for some op. An evaluator that takes every type stands in."""
    for name, row in tools.rows().items():
        if (
            row.takes_every_type
            and reduction.oracle.format in row.reads
            and (runner := third_opinion.opened(name, reduction))
        ):
            with contextlib.closing(runner):
                exact = _in_float64(runner, wide, reduction)
                if exact and (plain := reduction.results(runner, repro)).run.ok:
                    return [_distance(plain, exact)]
    return []


def _distance(plain: Attempt, exact: Attempt) -> float:
    assert isinstance(plain.results, dict) and isinstance(exact.results, dict)
    ours = {name: a.astype("float64") if compare.is_float(a) else a for name, a in plain.results.items()}
    return max((each.gap for each in compare.differences(ours, exact.results, 0, 0, True)), default=0.0)
