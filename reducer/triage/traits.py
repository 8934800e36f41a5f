"""Tells apart the uses of one op that a tool can't handle, by what the uses that it does handle never have."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from strategies.outline import OPSET

_OLDER, _NEWER = "an older opset", "a newer opset"
_MOST_NAMED = 3


def split(uses: Sequence[Iterable[str]], works: set[str]) -> Iterator[tuple[str, list[int]]]:
    """Yields the words for a trait, and the places of the uses that it explains. The commonest goes first."""
    left = {n: _unproven(traits, works) for n, traits in enumerate(uses)}
    while any(left.values()):
        having: defaultdict[str, list[int]] = defaultdict(list)
        for n, unproven in left.items():
            for name in unproven:
                having[name].append(n)
        # Most ops change little from one opset to the next, so a newer one is the last thing to blame.
        names = sorted(having, key=lambda name: (name == _NEWER, -len(having[name]), name != _OLDER, name))
        chosen = having[names[0]]
        alike = [name for name in names if having[name] == chosen and name != _NEWER] or [_NEWER]
        words = (_worded(name, {value for n in chosen for value in left[n][name]}) for name in alike[:_MOST_NAMED])
        yield _OLDER if _OLDER in alike else " and ".join(words), chosen
        for n in chosen:
            del left[n]
    if left:
        yield "", list(left)


def _unproven(traits: Iterable[str], works: set[str]) -> dict[str, set[str]]:
    """By name, each with its unproven values where the attribute itself does work."""
    opsets = [int(trait.removeprefix(OPSET)) for trait in works if trait.startswith(OPSET)]
    found: dict[str, set[str]] = {}
    for trait in set(traits) - works:
        name, _, value = trait.partition("=")
        if not trait.startswith(OPSET):
            found.setdefault(name, set()).update([value] * (name in works))
        elif opsets and not min(opsets) < (opset := int(trait.removeprefix(OPSET))) < max(opsets):
            found[_OLDER if opset < min(opsets) else _NEWER] = set()
    return found


def _worded(name: str, values: set[str]) -> str:
    return f"{name}={' or '.join(sorted(values))}" if values else name
