"""Plain text, for files that no reader takes."""

from collections.abc import Sequence
from pathlib import Path

from reducer.formats.candidate import Candidate, key_of
from reducer.formats.format import Format
from strategies import text
from strategies.base import Strategy
from strategies.text import Text

_SCAFFOLD = ("//", "}", "^", "#", "!", "module", "func.func", "util.func", "return", "func.return")


class TextFormat(Format):
    """Lines, with nothing known of their meaning."""

    def __init__(
        self, caveat: str = "", strategies: Sequence[Strategy[Text, None]] = text.STRATEGIES, suffix: str = ".mlir"
    ) -> None:
        self.caveat, self.strategies, self.suffix = caveat, strategies, suffix

    def candidate(self, program: Text) -> Candidate:
        content = str(program).encode(errors="surrogateescape")
        # The nearest that text comes to a count of ops.
        ops = sum(bool(code := line.strip()) and not code.startswith(_SCAFFOLD) for _, line in program.lines)

        def write(path: Path) -> None:
            path.write_bytes(content)

        size = (len(content),)
        return Candidate(program, ops, len(content), size, size, key_of(content), write, suffix=self.suffix)
