"""Says what a repro still gives away of its original, by comparing the numbers and the strings of the two."""

import re
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

import numpy as np

from strategies.data import Array

# The names that strategies give, and others that are as mute.
_PLAIN_NAME = re.compile(r"(?:[A-Za-z]_?\d{0,4}|main|local)?")
_WORD = re.compile(r"[^\W_]+")
_PLAIN_NUMBERS = (0, 1, -1, 2, 0.5, 1 / 64)
_SAMPLE = 16  # of a list's numbers, to look for in the original
_CHUNK = 1 << 20


class Remains(NamedTuple):
    """What is left of the original, each in a few words."""

    values: tuple[str, ...] = ()  # numbers, in the program and in its inputs
    names: tuple[str, ...] = ()  # names and other strings


def is_plain(name: str) -> bool:
    return bool(_PLAIN_NAME.fullmatch(name))


def is_telling(values: Array, sizes: Collection[int | None]) -> bool:
    """False for fills, axes, limits and the program's own `sizes`, which its ops and types give away anyhow."""
    flat = _real(values)
    if not flat.size:
        return False
    is_index = values.dtype.kind in "iu" and values.itemsize >= 4
    if (flat == flat[0]).all() or (flat != flat).all():
        is_whole = values.dtype.kind in "iub" or "int" in values.dtype.name
        return not _is_ordinary(float(flat[0]), 64 if is_whole else 8, sizes)
    if is_index and (np.diff(flat) == 1).all() and flat[0] in (0, 1):
        return False
    if is_index and flat.size <= 16:
        return not all(_is_ordinary(float(number), 8, sizes) for number in flat)
    return flat.size > 8 or not np.isin(flat, _PLAIN_NUMBERS).all()


def numbers_left(original: Callable[[], Iterable[Array]], telling: Iterable[tuple[str, Array]]) -> tuple[str, ...]:
    """The repro's telling lists. One that shares no number with the original was folded from it."""
    samples = [(where, values.size, _sample(values)) for where, values in telling]
    if not samples:
        return ()
    wanted, found = np.unique(np.concatenate([sample for *_, sample in samples])), set[float]()
    for values in map(_real, original()):
        for start in range(0, values.size, _CHUNK):
            chunk = _narrowed(values[start : start + _CHUNK])
            places = np.searchsorted(wanted, chunk).clip(max=wanted.size - 1)
            found.update(np.unique(chunk[wanted[places] == chunk]).tolist())
        if len(found) == wanted.size:
            break

    def described(where: str, count: int, sample: Array) -> str:
        what = f"{count} numbers in {where}" if count > 1 else f"a number in {where}"
        return what if found.intersection(sample.tolist()) else f"{what}, computed from the original's"

    return tuple(dict.fromkeys(described(*each) for each in samples))


def strings_left(original: Iterable[str], repro: Iterable[tuple[str, str]]) -> tuple[str, ...]:
    """The repro's strings, each with what it is, that the original has too, whole or a word of them."""
    kinds = {text: kind for kind, text in reversed(list(repro)) if not is_plain(text)}
    known = {piece for text in original for piece in _pieces(text)} if kinds else set()
    return tuple(f"the {kind} {_quoted(text)}" for text, kind in reversed(kinds.items()) if known & _pieces(text))


def _pieces(text: str) -> set[str]:
    return {text, *(word for word in _WORD.findall(text) if not is_plain(word))}


def _quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def _is_ordinary(number: float, largest: int, sizes: Collection[int | None]) -> bool:
    if number in _PLAIN_NUMBERS or not abs(number) < 1e38:
        return True
    if not number.is_integer():
        return False
    size = abs(int(number))
    return size <= largest or size in sizes or 1 in (size.bit_count(), (size + 1).bit_count())


def _real(values: Array) -> Array:
    flat = values.ravel()
    if flat.dtype.kind == "c":
        return np.concatenate([flat.real, flat.imag])
    return flat if flat.dtype.isbuiltin == 1 else flat.astype(np.float32)


def _narrowed(values: Array) -> Array:
    """One type for all, in which a number read from text equals the same number read from bytes."""
    with np.errstate(over="ignore", invalid="ignore"):
        return values.astype(np.float32)


def _sample(values: Array) -> Array:
    distinct = np.unique(_narrowed(_real(values)[:_CHUNK]))
    unusual = distinct[~np.isin(distinct, _PLAIN_NUMBERS)]
    distinct = unusual if unusual.size else distinct
    return distinct[:: -(-distinct.size // _SAMPLE)]
