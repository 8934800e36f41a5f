"""What a format offers the tools."""

import itertools
import re
from pathlib import Path

from oracles.environment import Environment
from oracles.job import Variant
from oracles.spec import Tool


class ToolFormat:
    """A row of the table."""

    reference: str  # the built-in tool whose results are trusted
    imported_op = ""  # a pattern that finds the file's own op in a line of the imported MLIR
    # The packages that a command needs in order to read such a file.
    packages: tuple[str, ...] = ()
    # The library that wrote the file and alone can read it, if there is one. It is taken from the user's environment,
    # and never from ours.
    library = ""

    def op_at(self, imported: Path, line: int) -> tuple[str, int]:
        """The model's op at a line of its imported MLIR, and how many of its kind come before it. Or "" and -1."""
        with imported.open(encoding="utf-8", errors="replace") as file:
            matches = (re.search(self.imported_op, text[:400]) for text in itertools.islice(file, line))
            ops = [match[1] if match else "" for match in matches]
        return (ops[-1], ops.count(ops[-1]) - 1) if ops and ops[-1] else ("", -1)

    def left_out(self, tool: Tool) -> str:
        """What a run that passes has not tried, as a sentence."""
        return ""

    def what_ran(self, tool: Tool) -> str:
        """A sentence for a bug that does not show, where the tool was given another file than the user named."""
        return ""

    def write_variant(self, file: Path, variant: Variant, out: Path) -> bool:
        """Tells whether it could. A program with no floats to widen has no wider variant."""
        return False

    def may_err_absolutely(self, file: Path) -> bool:
        """Whether a correct tool may make an error on it that does not shrink with the result."""
        return True

    def half_floats(self, file: Path) -> tuple[str, ...]:
        """The 16-bit floats that a program may compute in."""
        return "f16", "bf16"

    def environment(self, env: Environment, tool: Tool) -> Environment:
        """With the variables that any tool needs for such a file."""
        return env
