"""Inputs on which two ways to write an op are most likely to part, such as huge values, ties, NaNs and other sizes."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum

import ml_dtypes
import numpy as np

from oracles.standalone import compare
from strategies import data
from strategies.data import Array, Datum

_MOST_ELEMENTS = 1 << 23  # in the inputs of all cases of one model
_FEWEST_CASES = 12
_MOST_LIMITS, _MOST_CASES_FOR_LIMITS = 12, 12
_LARGEST_SIZE = 8


class InputKind(Enum):
    """What sets a case apart, as far as that bears on how its results are judged."""

    ORDINARY = "ordinary"
    EDGE = "edge"  # The values lie exactly on a limit or a tie, so a change in their last bits proves nothing.
    RESIZED = "resized"
    EXTREME = "extreme"  # The values lie near the ends of their type.
    NOT_FINITE = "not finite"


@dataclass(frozen=True)
class HostileInputs:
    """One set of inputs."""

    label: str  # completes "with ..."
    kind: InputKind
    arrays: dict[str, Array]

    @property
    def is_moderate(self) -> bool:
        """Any tool has to get such a case right. Beyond that, each has its own approximations and rules for NaN."""
        return self.kind not in (InputKind.EXTREME, InputKind.NOT_FINITE)


Variant = tuple[str, InputKind, Array]  # other values for one input, with the label and kind of their case


@dataclass(frozen=True)
class InputFacts:
    """What a model says of its inputs."""

    known: dict[str, Array]  # ordinary values
    dims: dict[str, list[int | str]]  # for each input and axis, a static size or the name of a dynamic dim
    limits: list[float]  # the numbers at which the model may change its behaviour
    sizing: Collection[str] = ()  # the inputs that say how large a result is. A large value only exhausts the machine
    has_branches: bool = False


def cases(facts: InputFacts, frozen: Collection[str] = (), *, each_alone: bool = True) -> list[HostileInputs]:
    """The first case has the known values, and the most telling ones follow. The inputs in `frozen` keep theirs.

    The values of one input may hide those of another, or be invalid. So with `each_alone`, each changes alone too.
    """
    known = facts.known
    sizing = facts.sizing
    free = [name for name, array in known.items() if name not in frozen and array.size]
    limits = [float(limit) for limit in dict.fromkeys(facts.limits) if math.isfinite(limit)][:_MOST_LIMITS]
    variants = {}
    for number, name in enumerate(free):
        rng = np.random.default_rng(number)
        variants[name] = list(_variants(known[name], limits, rng, is_size=name in sizing))

    floats = [name for name in free if compare.is_float(known[name]) and name not in sizing]
    groups = [floats, [name for name in free if name not in floats]]
    if each_alone:
        groups += [[name] for name in free]
    found = [HostileInputs("ordinary values", InputKind.ORDINARY, known), *_resized(facts)]
    for group in groups:
        found += _varied_together(known, {name: variants[name] for name in group})
    if facts.has_branches:
        conditions = [name for name in free if known[name].dtype.kind == "b" and known[name].size == 1]
        found = [each for case in found for each in _in_both_branches(case, conditions)]

    elements = sum(array.size for array in known.values())
    return _distinct(found, most=max(_FEWEST_CASES, _MOST_ELEMENTS // max(elements, 1)))


def _varied_together(known: dict[str, Array], variants: Mapping[str, list[Variant]]) -> list[HostileInputs]:
    """A case for each label, in which every input that has values of that label takes them."""
    found: dict[str, HostileInputs] = {}
    for name, own in variants.items():
        for label, kind, values in own:
            case = found.setdefault(label, HostileInputs(f"{label} in {', '.join(variants)}", kind, dict(known)))
            case.arrays[name] = values
    return list(found.values())


def _in_both_branches(case: HostileInputs, conditions: list[str]) -> list[HostileInputs]:
    """A branch often guards against the very values that the other branch can't take."""
    flipped = {name: np.asarray(~case.arrays[name]) for name in conditions}
    return [case, replace(case, arrays=case.arrays | flipped)]


def _distinct(found: list[HostileInputs], most: int) -> list[HostileInputs]:
    kept: dict[int, HostileInputs] = {}
    for case in found:
        if len(kept) < most:
            content = tuple((array.shape, array.tobytes()) for array in case.arrays.values())
            kept.setdefault(hash(content), case)
    return list(kept.values())


def _resized(facts: InputFacts) -> Iterator[HostileInputs]:
    """Dims of one size change together, since they may have to be equal. Then each name changes alone."""
    known = facts.known
    dims = facts.dims
    sizes = {
        dim: size
        for name, array in known.items()
        for dim, size in zip(dims[name], array.shape, strict=True)
        if isinstance(dim, str)
    }
    if not sizes:
        return

    steps = {size: step for step, size in enumerate(sorted(set(sizes.values())), 1)}
    plans = [dict.fromkeys(sizes, 1), {dim: size + steps[size] for dim, size in sizes.items()}]
    plans += [dict.fromkeys(sizes, 2), dict.fromkeys(sizes, 5)]
    for dim, size in list(sizes.items())[:3]:
        plans += [sizes | {dim: 1}, sizes | {dim: size + 33}]
    for plan in plans:
        arrays = {}
        for name, array in known.items():
            shape = tuple(plan[dim] if isinstance(dim, str) else dim for dim in dims[name])
            arrays[name] = data.resized(Datum(array), shape).array
        listed = ", ".join(str(list(array.shape)) for array in arrays.values())
        yield HostileInputs(f"inputs of the shapes {listed}", InputKind.RESIZED, arrays)


def _variants(known: Array, limits: list[float], rng: np.random.Generator, *, is_size: bool) -> Iterator[Variant]:
    if known.dtype.kind == "b":
        found = _booleans(known, rng)
    elif known.dtype.name.startswith(("int", "uint")):
        found = _sizes(known, rng) if is_size else _integers(known, limits, rng)
    elif compare.is_float(known):
        found = _sizes(known, rng) if is_size else _floats(known, limits, rng)
    else:
        return
    for label, kind, values in found:
        with np.errstate(all="ignore"):
            typed = np.asarray(values).astype(known.dtype)
        yield label, kind, typed


def _booleans(known: Array, rng: np.random.Generator) -> Iterator[Variant]:
    yield "true", InputKind.EDGE, np.ones(known.shape)
    yield "false", InputKind.EDGE, np.zeros(known.shape)
    yield "mixed values", InputKind.EDGE, rng.integers(0, 2, known.shape)


def _sizes(known: Array, rng: np.random.Generator) -> Iterator[Variant]:
    yield "ones", InputKind.EDGE, np.ones(known.shape)
    yield "larger sizes", InputKind.EDGE, known + 1
    yield "smaller sizes", InputKind.EDGE, known - 1
    yield "other sizes", InputKind.EDGE, rng.integers(1, _LARGEST_SIZE // 2, known.shape)
    yield "negative sizes", InputKind.EDGE, -known


def _floats(known: Array, limits: list[float], rng: np.random.Generator) -> Iterator[Variant]:
    info = ml_dtypes.finfo(known.dtype)  # type: ignore[no-untyped-call]
    shape = known.shape
    largest, smallest = float(info.max), float(info.tiny)

    def spread(scale: float) -> Array:
        return np.clip(rng.standard_normal(shape) * scale, -largest, largest)

    def with_one(value: float) -> Array:
        values = known.astype(np.float64)
        values.flat[values.size // 2] = value
        return values

    yield "large values", InputKind.ORDINARY, spread(300)
    yield "a NaN", InputKind.NOT_FINITE, with_one(math.nan)
    yield "an infinity", InputKind.NOT_FINITE, with_one(math.inf)
    yield "tiny values", InputKind.ORDINARY, spread(1e-4)
    yield "whole numbers and halves", InputKind.EDGE, rng.integers(-7, 8, shape) / 2
    yield "values of both signs", InputKind.ORDINARY, spread(4)
    # The squares of these still fit in a wide type, so the original itself does not overflow.
    yield "huge values", InputKind.EXTREME, spread(max(largest**0.4, 1e4))
    yield from _around(limits, [1, 1 - 2**-6, 1 + 2**-6, -1], [0], shape, (-largest, largest))
    yield "large positive values", InputKind.ORDINARY, np.minimum(100 + abs(spread(3000)), largest)
    yield "large negative values", InputKind.ORDINARY, np.maximum(-100 - abs(spread(100)), -largest)
    yield "one outlier", InputKind.ORDINARY, with_one(min(400, largest))
    yield "repeats", InputKind.EDGE, rng.choice([-1.5, 2.0], shape)
    yield "zeros", InputKind.EDGE, np.zeros(shape)
    yield "zeros among other values", InputKind.EDGE, rng.choice([-1.0, -1.0, 0.0, 0.0, 2.0], shape)
    yield "minute values", InputKind.EXTREME, spread(smallest**0.4)
    yield "a negative infinity", InputKind.NOT_FINITE, with_one(-math.inf)


def _integers(known: Array, limits: list[float], rng: np.random.Generator) -> Iterator[Variant]:
    info = ml_dtypes.iinfo(known.dtype)  # type: ignore[no-untyped-call]
    shape = known.shape
    least, most = int(info.min), int(info.max)

    def up_to(bound: int) -> Array:
        return rng.integers(max(least, -bound), min(most, bound) + 1, shape)

    yield "small integers", InputKind.EDGE, up_to(2)
    yield "large integers", InputKind.EDGE, up_to(100_000)
    yield "repeats", InputKind.EDGE, np.resize(known.ravel()[:1], shape)
    yield "shuffled values", InputKind.EDGE, rng.permutation(known.ravel()).reshape(shape)
    yield "integers up to 100", InputKind.EDGE, up_to(100)
    if least < 0:
        # An index or an axis that is valid stays so, and counts from the end.
        yield "negative integers", InputKind.EDGE, -1 - abs(known.astype(np.int64))
        yield "negated integers", InputKind.EDGE, -known.astype(np.int64)
    whole_limits = [limit for limit in limits if limit == int(limit)]
    yield from _around(whole_limits, [1, -1], [0, -1, 1], shape, (max(least, -(2**31)), min(most, 2**31 - 1)))
    # No float of the same width holds an odd number of this size.
    odd = most // 2 - 2 * (up_to(7) % max(most // 8, 1)).astype(np.uint64)
    yield "huge integers", InputKind.EXTREME, odd


def _around(
    limits: list[float], factors: list[float], offsets: list[int], shape: tuple[int, ...], ends: tuple[float, float]
) -> Iterator[Variant]:
    """The values on and beside each limit, spread over as many cases as an input of this shape needs for them."""
    near = (limit * factor + offset for factor in factors for limit in limits for offset in offsets)
    values = [value for value in dict.fromkeys(near) if ends[0] <= value <= ends[1]]
    starts = range(0, len(values), math.prod(shape))[:_MOST_CASES_FOR_LIMITS]
    for number, start in enumerate(starts, 1):
        yield f"values around its constants (set {number})", InputKind.EDGE, np.resize(np.roll(values, -start), shape)
