"""What an op must keep to count as the same op: its form, and its small constant operands."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple


class Form(NamedTuple):
    """An op without its names, sizes and bodies."""

    frame: Hashable  # its kind, attributes and types
    constants: tuple[tuple[int, Hashable], ...] = ()  # by position. None where constants only imply the value

    def is_kept_by(self, now: "Form") -> bool:
        values = dict(now.constants)
        return self.frame == now.frame and all(n in values and old in (None, values[n]) for n, old in self.constants)


def keeps(pinned: Iterable[Form], now: Sequence[Form]) -> bool:
    """Some op is left, and each is one of the first ones, unchanged."""
    distinct = set(pinned)
    return bool(now) and all(any(old.is_kept_by(new) for old in distinct) for new in now)
