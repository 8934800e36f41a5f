"""What the user asked of a reduction, but for BUG and TOOL."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from reducer.runs.service import Runs
from reducer.search.output import Output
from reducer.search.settings import Settings
from reducer.stored import fingerprint
from reducer.terminal.progress import Progress


@dataclass(frozen=True)
class Task:
    """The user's files, and where the result goes."""

    file: Path
    inputs: Path | None
    output: Output
    settings: Settings
    progress: Progress
    runs: Runs

    @cached_property
    def fingerprint(self) -> str:
        return "+".join(fingerprint.of_files([self.file, self.inputs]))
