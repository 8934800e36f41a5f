"""A file that has shown the bug, which is where a search starts. `reducer.diagnose` makes one."""

from dataclasses import dataclass
from pathlib import Path

from oracles.job import Shortcuts
from oracles.oracle import Oracle
from oracles.outcome import Outcome
from oracles.standalone.failure import Failure
from reducer.formats.base import Source
from reducer.runs.scheduler import Later
from reducer.search.trials import Trials
from reducer.stored.report import Report

# Where an error takes longer than these seconds to come, the search starts without a run of our own reprint.
CHEAP_RUN = 0.6


@dataclass(frozen=True)
class LateControls:
    """What the control runs showed that went on beside the search."""

    findings: tuple[str, ...]
    # It knows the lines that the tool prints without the bug, and the tool's unrelated failures.
    oracle: Oracle


@dataclass(frozen=True)
class Reproduced:
    """The file, its failure, and the inputs on which that showed."""

    source: Source
    trials: Trials
    failure: Failure
    inputs: Path | None
    # Under --resume, this is the stopped run's report. `source` is then its OUT, and `original` the user's file.
    earlier: Report | None = None
    # What the control runs showed, in words.
    controls: tuple[str, ...] = ()
    original: Source | None = None
    # Where the failure blames an op, the control runs go on beside the search.
    late_control: Later[LateControls] | None = None
    # The first run that showed the bug.
    first: Outcome | None = None

    def run_again(self, shortcuts: Shortcuts | None = None) -> Outcome:
        return self.trials.ask_once("original", self.source.on_disk(self.inputs), shortcuts)
