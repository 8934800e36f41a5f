"""Goes straight to the op that a failure points to, then to growing neighbourhoods of it."""

from collections.abc import Sequence

from strategies.view import K, View

RADII = (0, 1, 8, 4, 2)  # where 8 is not enough, the rest are parts of it and need no run
_WORTH_IT = 0.75  # a neighbourhood with more of the ops than this is left to the other strategies


def sites(blamed: Sequence[K]) -> list[tuple[K, int]]:
    """Each an op and a radius. The likeliest op comes first."""
    return [(op, radius) for op in blamed[:1] for radius in RADII] + [(op, 0) for op in blamed[1:3]]


def neighbourhood(view: View[K], centre: K, radius: int) -> set[K]:
    kept, edge = {centre}, {centre}
    for _ in range(radius):
        kept |= (edge := {near for op in edge for near in view.beside(op)} - kept)
    return kept


def is_too_wide(kept: int, of: int, radius: int) -> bool:
    return bool(radius) and kept > _WORTH_IT * of
