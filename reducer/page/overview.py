"""What stands above numbered cards: a table of them, and for one model an outline on which they are marked."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from reducer.wording import listed
from strategies.outline import Node, short_name

MOST_CELLS = 600
UNLISTED = 0  # the mark of an op that was cut, and belongs to no card
_KINDS_NAMED = 4


@dataclass(frozen=True)
class Row:
    """Of the card at the same place."""

    cells: Sequence[str]
    share: float | None = None  # the length of its bar, from 0 to 1


@dataclass(frozen=True)
class Cell:
    """An op, or a run of ops that have one mark or none."""

    mark: int | None
    text: str


@dataclass(frozen=True)
class ModelOutline:
    """A model, and the number of the card that each marked op belongs to, by the op's id."""

    nodes: Sequence[Node]
    marks: Mapping[Any, int]

    @property
    def ops(self) -> list[Node]:
        return [node for node in self.nodes if node.role == "op" or node.id in self.marks]

    @property
    def stride(self) -> int:
        return max(1, -(-len(self.ops) // MOST_CELLS))

    def cells(self) -> list[Cell]:
        """In the file's order. A stretch with several marks has a cell for each, so that no bug hides another."""
        ops, stride, found = self.ops, self.stride, []
        for start in range(0, len(ops), stride):
            stretch = ops[start : start + stride]
            where = f"op {start + 1:,}" if len(stretch) == 1 else f"ops {start + 1:,} to {start + len(stretch):,}"
            marks: list[int | None] = [*dict.fromkeys(self.marks[op.id] for op in stretch if op.id in self.marks)]
            for mark in marks or [None]:
                kinds = Counter(_named(op) for op in stretch if self.marks.get(op.id) == mark)
                found.append(Cell(mark, f"{where}: {listed([kind for kind, _ in kinds.most_common()], _KINDS_NAMED)}"))
        return found


@dataclass(frozen=True)
class Overview:
    """The first column is the card's number, and the last its title."""

    title: str
    text: str
    columns: Sequence[str]
    rows: Sequence[Row]
    outline: ModelOutline | None = None


def _named(op: Node) -> str:
    kind = short_name(op.kind)
    return f"{kind} in {short_name(op.inside)}" if op.inside else kind
