"""What every tool offers the oracle."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from oracles.process import Limits, Run

if TYPE_CHECKING:
    from oracles.compare import Results

UNAVAILABLE = (125, 126, 127)  # exit statuses that mean that the tool itself did not run


@dataclass(frozen=True)
class Shortcuts:
    """Ways to make a run cheaper. Each is kept only while it agrees with the real command."""

    direct: bool = False  # the binary behind a pip wrapper, and no symbols in stack dumps
    stop_after: str = ""  # a phase of iree-compile, or "load" for onnxruntime
    hang: float | None = None  # a shorter wait than the user's

    @property
    def variables(self) -> dict[str, str]:
        return {"LLVM_DISABLE_SYMBOLIZATION": "1"} if self.direct else {}


@dataclass(frozen=True)
class Job:
    file: Path
    inputs: Path | None
    work: Path  # an empty private folder
    limits: Limits
    shortcuts: Shortcuts = field(default_factory=Shortcuts)
    watch: str = ""  # text to look for in the output
    wants_results: bool = False

    @property
    def outputs(self) -> Path:
        """Where the tool's own output files go."""
        (self.work / "out").mkdir(exist_ok=True)
        return self.work / "out"


@dataclass(frozen=True)
class Attempt:
    run: Run  # the last step that ran
    stage: str = ""
    results: "Results | None" = None
    imported: Path | None = None  # the MLIR that diagnostics point into, for an ONNX model
    signless: bool = False  # IREE's results carry no sign, and it demotes f64 to f32


class Runner(Protocol):
    @property
    def needs_inputs(self) -> bool:
        """Whether the program is run on data, and not only compiled."""

    @property
    def phases(self) -> tuple[str, ...]:
        """The values for `Shortcuts.stop_after` that are worth a try, earliest first."""

    def run(self, job: Job) -> Attempt: ...

    def reference(self, job: Job) -> Attempt | None:
        """The same file on the trusted side, if there is one."""

    def command(self, file: str, inputs: str | None = None) -> str:
        """A shell line that does what `run` does, for the user to paste."""

    def template(self) -> list[str]:
        """The same as one argument list, with `{}` for the file. It runs the program on no data."""

    def programs(self) -> list[list[str]]:
        """The commands that are run, with `{}` for the file."""

    def versions(self) -> dict[str, str]: ...

    def close(self) -> None: ...
