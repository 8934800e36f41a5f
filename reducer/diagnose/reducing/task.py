"""What a reduction works on and with: the user's files and settings, but not the bug or the tool."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from reducer.formats.base import Source
from reducer.runs.service import Runs
from reducer.search.output import Output
from reducer.search.settings import Settings
from reducer.stored import fingerprint
from reducer.terminal.progress import Progress


@dataclass(frozen=True)
class ReductionTask:
    """The user's files, where the result goes, and the service that runs the tool within the user's limits."""

    file: Path
    inputs: Path | None
    output: Output
    settings: Settings
    progress: Progress
    runs: Runs

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the file and its inputs, by which `--resume` tells that they are unchanged."""
        return "+".join(fingerprint.of_files([self.file, self.inputs]))

    def without_resume(self) -> "ReductionTask":
        """For a new list of bugs, which must not take up the unfinished repros that an older run left."""
        return replace(self, settings=replace(self.settings, resume=False))

    def require_output_apart_from_weights(self, source: Source) -> None:
        """Refuses an output path that would overwrite one of the model's files of weights."""
        weights = source.weights
        self.output.require_apart([weights.home / name for name in weights.names] if weights else [])
