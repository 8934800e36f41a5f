"""The arithmetic that tells a wrong value from rounding noise, given further results of the reference."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from oracles.standalone import compare, tolerance
from oracles.standalone.arrays import Array
from oracles.standalone.compare import Arrays
from oracles.standalone.printed import Difference

# A value is noise if the reference itself moves by this share of its error. A few runs give only a rough idea of the
# noise, so a difference that would not count at all in a result of size 1 gets the wider margin.
_SHARE, _SHARE_IF_SMALL = 1 / 2, 1 / 4
_LIKE_SIZE = 4  # values within this factor of each other have like noise


@dataclass(frozen=True)
class UnexplainedValues:
    """The values of one result that are past the tolerance, and that nothing has explained yet."""

    difference: Difference
    got: Array
    want: Array
    places: Array  # flat positions. A difference of form or of strings has none, and nothing explains its values

    @property
    def gaps(self) -> Array:
        return tolerance.gaps(self.got.reshape(-1)[self.places], self.want.reshape(-1)[self.places])

    def without(self, is_explained: Array) -> "UnexplainedValues | None":
        return None if is_explained.all() else replace(self, places=self.places[~is_explained])

    def counterpart(self, results: Arrays) -> Array | None:
        """The same result of another run, if it has the same shape."""
        arrays = list(results.values())
        index = self.difference.index
        if index >= len(arrays) or arrays[index].shape != self.want.shape or arrays[index].dtype.kind in "USO":
            return None
        if arrays[index].dtype.kind == "c" and self.want.dtype.kind != "c":
            return None
        with np.errstate(all="ignore"):
            return arrays[index].astype(self.want.dtype)


def suspects(
    found: Sequence[Difference], got: Arrays, want: Arrays, rtol: float | None, atol: float | None, *, signless: bool
) -> list[UnexplainedValues]:
    pairs = compare.paired(got, want, signless=signless)
    listed = []
    for difference in found:
        ours, theirs = pairs[difference.index] if pairs else (np.zeros(0), np.zeros(0))
        places = np.zeros(0, int)
        if not difference.is_of_form and theirs.dtype.kind not in "USO":
            places, _ = compare.wrong_places(ours, theirs, rtol, atol, signless=signless)
        listed.append(UnexplainedValues(difference, ours, theirs, places))
    return listed


def nudged(inputs: Arrays, seed: int, *, keeps_whole: bool = False) -> Arrays:
    """The inputs with each float moved by a unit or a few in its last place."""
    rng = np.random.default_rng(seed)

    def nudge(array: Array) -> Array:
        if keeps_whole and (array == np.round(array)).all():
            return array
        step = 2.0**-21 if array.dtype.itemsize > 2 else tolerance.EPSILON.get(array.dtype.name, 0.0)
        signs = rng.integers(0, 2, array.shape, np.int8) * 2 - 1
        with np.errstate(over="ignore"):
            moved = np.asarray(array * (1 + step * signs)).astype(array.dtype)
        return np.where(np.isfinite(moved), moved, array)  # masks often hold the type's largest value

    return {name: nudge(array) if compare.is_float(array) else array for name, array in inputs.items()}


def farther_from(truth: Arrays, suspect: UnexplainedValues) -> UnexplainedValues | None:
    """Keeps the values at which the tool is farther from the truth than the reference is."""
    exact = suspect.counterpart(truth) if suspect.places.size else None
    if exact is None:
        return suspect
    ours, theirs, exact = (each.reshape(-1)[suspect.places] for each in (suspect.got, suspect.want, exact))
    our_error = tolerance.gaps(ours, exact)
    return suspect.without(np.isfinite(our_error) & (our_error <= tolerance.gaps(theirs, exact)))


def beyond_movement(runs: Sequence[Arrays], suspect: UnexplainedValues) -> UnexplainedValues | None:
    """Keeps the values that are off by more than the reference moves in each of these runs of its own."""
    others = [suspect.counterpart(run) for run in runs]
    if not suspect.places.size:
        # A shape that the reference does not keep either, as that of `nonzero`, is no fault of the tool's.
        is_unsteady = suspect.got.shape != suspect.want.shape and all(other is None for other in others)
        return None if is_unsteady else suspect
    if any(other is None for other in others):
        return suspect
    movements = [tolerance.gaps(other, suspect.want).reshape(-1) for other in others if other is not None]
    share = _SHARE_IF_SMALL if suspect.difference.is_small else _SHARE
    return suspect.without(_noise_at_places(np.min(movements, axis=0), suspect) >= share * suspect.gaps)


def _noise_at_places(movement: Array, suspect: UnexplainedValues) -> Array:
    """For each suspect value, the most that a value of like size or less has moved.

    One value may stand still by luck, so its neighbours in size speak for it. A much larger one does not: the last
    bit of a mask's -1e9 says nothing about the small values beside it.
    """
    want = np.nan_to_num(np.abs(tolerance.widened(suspect.want)).reshape(-1), nan=0.0, posinf=np.inf)
    got = np.nan_to_num(np.abs(tolerance.widened(suspect.got.reshape(-1)[suspect.places])), nan=0.0)
    if suspect.difference.is_small:
        usual = tolerance.size_of(suspect.want)
        movement = np.where(np.isfinite(movement), movement, 0)
        at_any_size = 0.0
    else:
        usual = tolerance.median_magnitude(suspect.want) or 0.0
        # A step such as `floor` or `argmax` flips at one place in one run, and at another in the next.
        with np.errstate(invalid="ignore"):
            has_jumped = ~(movement <= tolerance.default_for(suspect.want.dtype) * want)
        at_any_size = movement[has_jumped].max(initial=0)
    order = np.argsort(want)
    most_up_to = np.maximum.accumulate(movement[order])
    with np.errstate(over="ignore"):
        sizes = _LIKE_SIZE * np.maximum(np.maximum(want[suspect.places], got), usual)
    last_peers = np.searchsorted(want[order], sizes, side="right") - 1
    return np.asarray(np.maximum(most_up_to[last_peers], at_any_size))


def usual_size(tensors: Iterable[Array]) -> float:
    """How large most of their floats are at most, or 1 if that is more. Outliers, such as a mask's, don't count."""
    medians = (tolerance.median_magnitude(each) or 0.0 for each in tensors if compare.is_float(each))
    return max(1.0, _LIKE_SIZE * max(medians, default=0.0))


def within_half_rounding(suspect: UnexplainedValues, tensors: Collection[Array], types: Collection[str]) -> bool:
    """Whether rounding to 16 bits can explain it, where the reference did without that.

    A sum of n terms loses up to n/2 roundings of its largest value, and the longest axis of `tensors` stands for n.
    `types` are those that the program may compute in. Only f16 overflows where f32 does not.
    """
    ours, theirs = suspect.got, suspect.want
    if ours.shape != theirs.shape or not compare.is_float(theirs):
        return False
    if "f16" in types and not np.isfinite(ours).all():
        return True
    unit = tolerance.EPSILON["bfloat16" if "bf16" in types else "float16"] / 2
    roundings = max([32, *(size for array in tensors for size in array.shape)]) / 2
    # An outlier that the tool gets right, such as a mask's value, is no term of the sums that it gets wrong.
    wrong = np.abs(tolerance.widened(theirs.reshape(-1)[suspect.places]))
    largest = wrong[np.isfinite(wrong)].max(initial=usual_size([theirs]))
    return suspect.difference.gap <= unit * roundings * float(largest)
