"""What a format offers the tools."""

from pathlib import Path
from typing import ClassVar

from oracles.environment import Environment
from oracles.process import Run
from oracles.spec import Tool
from oracles.tools.base import Job, Placement, Replay, Setup


class Importer:
    """Turns a file into MLIR, for a tool that takes nothing else. The caller closes it."""

    packages: ClassVar[tuple[str, ...]]  # that must be installed

    def __init__(self, setup: Setup) -> None:
        self.setup, self.env = setup, setup.env

    def run(self, job: Job, mlir: Path) -> Run:
        raise NotImplementedError

    def replay(self, at: Placement, mlir: str) -> Replay:
        raise NotImplementedError

    def template(self) -> str:
        """A shell line that prints the MLIR of `{}`."""
        raise NotImplementedError

    def versions(self) -> dict[str, str]:
        return {}

    def close(self) -> None:
        pass


class ToolFormat:
    """A row of the table."""

    reference: str  # the built-in tool whose results are trusted
    importer: type[Importer] | None = None
    imported_op = ""  # a pattern that finds the file's own op in a line of the imported MLIR

    def half_floats(self, file: Path) -> tuple[str, ...]:
        """The 16-bit floats that a program may compute in."""
        return "f16", "bf16"

    def environment(self, env: Environment, tool: Tool) -> Environment:
        """With the variables that any tool needs for such a file."""
        return env
