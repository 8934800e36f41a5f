"""The part of an opened file that tells the user what the file holds."""

from typing import TYPE_CHECKING

from reducer.formats.candidate import Candidate
from reducer.formats.causes import Ids
from reducer.formats.format import Format
from strategies.outline import Node

if TYPE_CHECKING:
    from strategies.remains import Remains


class Contents:
    """What a file holds, for summaries, reports and pages."""

    def describe(self, ids: Ids) -> list[str]:
        """Where these ops stand in the file, a phrase for each."""
        raise NotImplementedError

    def outline(self) -> list[Node]:
        """The file's graph, for drawing. Empty if the file can't be parsed."""
        raise NotImplementedError

    def remains(self, format: Format, best: Candidate) -> "Remains | None":
        """The file's names and values that a repro still holds, and so gives away. None if that can't be told."""
        raise NotImplementedError
