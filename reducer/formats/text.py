"""Holds a program as plain lines of text, for files that no parser can read."""

from collections.abc import Sequence
from pathlib import Path

from reducer.formats.candidate import Candidate, key_of
from reducer.formats.format import Format
from strategies import text
from strategies.base import Strategy
from strategies.text import Text

# How the lines start that hold no op of their own: comments, labels, aliases, and the frames of functions.
_SCAFFOLD = ("//", "}", "^", "#", "!", "module", "func.func", "util.func", "return", "func.return")


class TextFormat(Format):
    """Lines, with nothing known of their meaning."""

    def __init__(
        self, caveat: str = "", strategies: Sequence[Strategy[Text, None]] = text.STRATEGIES, suffix: str = ".txt"
    ) -> None:
        self.caveat = caveat
        self.strategies = strategies
        self.suffix = suffix

    def candidate(self, program: Text) -> Candidate:
        content = str(program).encode(errors="surrogateescape")
        stripped = (line.strip() for _, line in program.lines)
        # Counting lines of code is the nearest that text comes to a count of ops.
        ops = sum(1 for line in stripped if line and not line.startswith(_SCAFFOLD))

        def write(path: Path) -> None:
            path.write_bytes(content)

        size = (len(content),)
        return Candidate(program, ops, len(content), size, size, key_of(content), write, suffix=self.suffix)
