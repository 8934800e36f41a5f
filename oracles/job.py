"""One run of a tool: the `Job` that it is given, and the `Attempt` that comes of it."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING

from oracles.process import Limits, Run
from oracles.standalone.sharing import Seat

if TYPE_CHECKING:
    from oracles.standalone.compare import Arrays

UNAVAILABLE = (125, 126, 127)  # exit statuses that mean that the tool itself did not run


@dataclass(frozen=True)
class Shortcuts:
    """Ways to make a run cheaper. Each is kept only while it agrees with the real command."""

    direct: bool = False  # the binary behind a pip wrapper
    symbols: bool = True  # in stack dumps
    stop_after: str = ""  # a phase of iree-compile, or "load" for onnxruntime
    wait: float | None = None  # for a hang, where that is shorter than the user's
    notes_phase: bool = False  # the run also tells which phase to stop after
    forked: bool = False  # a Python command runs in a fork of an interpreter that has made its imports
    # For a slowdown, the ratio that a file has to reach. A few runs then decide that, which supports no claim.
    least_ratio: float | None = None

    @property
    def variables(self) -> dict[str, str]:
        return {"LLVM_DISABLE_SYMBOLIZATION": "1"} if not self.symbols else {}

    @property
    def to_the_end(self) -> "Shortcuts":
        """Those that hold under any flags, and for any program."""
        return Shortcuts(self.direct, self.symbols, forked=self.forked)


DIRECT = Shortcuts(direct=True, symbols=False)


class Variant(Enum):
    """Another way to compute a program, which shows how much of a result is rounding."""

    FLOAT64 = auto()
    FLOAT32 = auto()  # in place of 16-bit floats
    # Each sum and each approximated function gets the error that a correct tool may make, one way or the other.
    ERRING_UP = auto()
    ERRING_DOWN = auto()

    @property
    def widens(self) -> bool:
        return self in (Variant.FLOAT64, Variant.FLOAT32)


@dataclass(frozen=True)
class Job:
    """One file to run a tool on."""

    file: Path
    inputs: Path | None
    work: Path  # an empty private folder
    limits: Limits
    shortcuts: Shortcuts = field(default_factory=Shortcuts)
    watch: str = ""  # text to look for in the output
    wants_results: bool = False
    names: Callable[[], Container[str]] = frozenset  # that the file defines. With none, it uses those of the pin's file
    seat: Seat | None = None  # for a sample that is taken while the other side of a slowdown runs on the same core

    @property
    def outputs(self) -> Path:
        """Where the tool's own output files go."""
        (self.work / "out").mkdir(exist_ok=True)
        return self.work / "out"


@dataclass(frozen=True)
class Attempt:
    """What came of a job."""

    run: Run  # the last step that ran
    stage: str = ""
    results: "Arrays | str | None" = None  # named arrays, or what a command printed
    imported: Path | None = None  # the MLIR that diagnostics point into, for an ONNX model
    reason: str = ""  # why a run that failed says nothing of the bug
    amounts: dict[str, float] | None = None  # of a run that was measured: its times or its metric, by quantity
