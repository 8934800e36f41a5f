"""What the user asked of a reduction, but for BUG and TOOL."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from reducer import fingerprint
from reducer.progress import Progress
from reducer.reduce.output import Output
from reducer.reduce.settings import Settings


@dataclass(frozen=True)
class Task:
    """The user's files, and where the result goes."""

    file: Path
    inputs: Path | None
    output: Output
    settings: Settings
    progress: Progress

    @cached_property
    def fingerprint(self) -> str:
        return "+".join(fingerprint.of_files([self.file, self.inputs]))
