"""Decides whether results differ from a reference's in a way that the compiler can be blamed for."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from oracles import arrays, compare
from oracles.compare import Difference, Results
from oracles.failure import Failure
from oracles.runner import Attempt, Job
from oracles.spec import Bug

Side = Callable[[Job], Attempt]

ILL_CONDITIONED = (
    "the model is ill-conditioned: a change in the last bits of its inputs moves the reference "
    "as much as the mismatch, so this is no sign of a compiler bug"
)


def differences(got: Attempt, want: Attempt, bug: Bug) -> list[Difference]:
    assert got.results is not None and want.results is not None
    ours = _with_signs(got.results, want.results) if got.signless else got.results
    return compare.differences(ours, want.results, bug.rtol, bug.atol)


def failure(found: list[Difference], want: Attempt) -> Failure:
    assert want.results is not None
    worst = max(found, key=lambda difference: difference.excess)
    return Failure("mismatch", worst.text, excess=worst.excess, finite=compare.all_finite(want.results))


def doubt(found: list[Difference], want: Attempt, job: Job, reference: Side) -> str:
    """Why the reference can't be trusted on this file, or nothing."""
    assert want.results is not None
    again = reference(job)
    if not again.run.ok or again.results is None or compare.differences(again.results, want.results, 0, 1e-6):
        return "the reference does not agree with itself on a second run"
    inputs = arrays.load(job.inputs) if job.inputs and not isinstance(want.results, str) else {}
    if not any(map(compare.is_float, inputs.values())):
        return ""
    explained: set[int] = set()
    for seed in range(2):
        arrays.save(job.work / "nudged.npz", compare.nudged(inputs, seed))
        moved = reference(replace(job, inputs=job.work / "nudged.npz"))
        if moved.run.ok and moved.results is not None:
            explained |= compare.explained(found, want.results, moved.results)
    return ILL_CONDITIONED if len(explained) == len(found) else ""


def _with_signs(got: Results, want: Results) -> Results:
    """IREE's results in the reference's types, where they differ only as its ABI makes them."""
    if isinstance(got, str) or isinstance(want, str) or len(got) != len(want):
        return got
    typed = {}
    for (name, ours), theirs in zip(got.items(), want.values(), strict=True):
        if {ours.dtype.kind, theirs.dtype.kind} <= set("iub") and ours.itemsize == theirs.itemsize:
            ours = ours.view(theirs.dtype)
        elif (ours.dtype.name, theirs.dtype.name) == ("float32", "float64"):
            ours = ours.astype(np.float64)
        typed[name] = ours
    return typed
