"""What a format offers the tools."""

from pathlib import Path

from oracles.environment import Environment
from oracles.job import Variant
from oracles.spec import Tool


class ToolFormat:
    """A row of the table."""

    reference: str  # the built-in tool whose results are trusted
    imported_op = ""  # a pattern that finds the file's own op in a line of the imported MLIR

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
