"""The little that we understand of types: shapes, element types, and what may cross a cut."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

Dims = tuple[int | None, ...]

# The part of a shaped type up to its element type.
_SHAPE = re.compile(r"\b(?:(tensor|memref|vector)<((?:(?:\d+|\?)x)*)(?![*\[])|(v?tensor)<\[([\d?,]*)\],)")
_WITH_ELEMENT = re.compile(r"(?:tensor|vector)<((?:[\d?]+x)+)((?:[^<>]|<[^<>]*>)*)>")
_SPLAT_OF_A_SCALAR = re.compile(r"dense<([^<>]*)>(?= : \w+\s*$)")
TORCH_NUMBERS = ("!torch.int", "!torch.float", "!torch.bool")
_SCALAR = re.compile(r"index|[su]?i\d+|(?:b|t)?f\d\w*")


@dataclass(frozen=True)
class Shaped:
    """A type with a shape, taken apart."""

    kind: str  # tensor, memref, vector or torch
    dims: Dims
    element: str

    @property
    def size(self) -> int | None:
        return None if None in self.dims else math.prod(dim or 0 for dim in self.dims)

    @property
    def is_small(self) -> bool:
        """Small enough to be shapes, axes or scales, and not weights."""
        return (self.size or 0) <= (8 if is_float(self.element) else 64)


@lru_cache(maxsize=4096)
def shaped(type: str) -> Shaped | None:
    match = _SHAPE.match(type, len("!torch.") if type.startswith("!torch.") else 0)
    if not match:
        return None
    element = type[match.end() : -1].partition(",")[0].strip()
    return Shaped(match[1] or "torch", _dims(match), element)


def tensor(dims: Dims, element: str) -> str:
    return f"tensor<{''.join(f'{dim}x' for dim in dims)}{element}>"


def element_of(type: str) -> str:
    return shape.element if (shape := shaped(type)) else type


def all_dims(text: str) -> list[Dims]:
    return [_dims(match) for match in _SHAPE.finditer(text)]


def map_dims(text: str, change: Callable[[Dims], Dims]) -> str:
    """Change the shape of every shaped type in a type or attribute."""

    def changed(match: re.Match[str]) -> str:
        words = ["?" if dim is None else str(dim) for dim in change(_dims(match))]
        if match[1]:
            return f"{match[1]}<{''.join(f'{word}x' for word in words)}"
        return f"{match[3]}<[{','.join(words)}],"

    return _SHAPE.sub(changed, text)


def change_of_shape(before: str, after: str) -> tuple[str, str] | None:
    """The sizes of two types of one element, as they are written, such as `4x8x`. The first may be a scalar."""
    old, new = _WITH_ELEMENT.fullmatch(before), _WITH_ELEMENT.fullmatch(after)
    sizes, element = old.groups() if old else ("", before)
    return (sizes, new[1]) if new and new[2] == element else None


def reshaped(text: str, sizes: str, replaced: str) -> str:
    """Undoes a `change_of_shape` in every type of a text."""

    def changed(found: re.Match[str]) -> str:
        if found[1] != replaced:
            return found[0]
        return found[0].replace(replaced, sizes, 1) if sizes else found[2]

    return _SPLAT_OF_A_SCALAR.sub(r"\1", _WITH_ELEMENT.sub(changed, text))


def is_scalar(type: str) -> bool:
    return bool(_SCALAR.fullmatch(type))


def is_float(element: str) -> bool:
    return is_scalar(element) and "f" in element


def may_cross(type: str) -> bool:
    """Whether a value may become an argument or a result.

    Compilers refuse `!torch.none` and lists there, and read sizes and axes only from the ops that make them.
    """
    if type.startswith("!torch."):
        return type.startswith(("!torch.vtensor", "!torch.tensor"))
    return not type.startswith(("!tosa.shape", "none", "tuple<"))


def _dims(match: re.Match[str]) -> Dims:
    words = re.findall(r"\d+|\?", match[2] if match[1] else match[4])
    return tuple(None if word == "?" else int(word) for word in words)
