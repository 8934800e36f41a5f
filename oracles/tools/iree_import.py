"""How a model that is not MLIR reaches IREE: the interface of an importer, and the importer of each format."""

import pkgutil
from pathlib import Path
from typing import ClassVar

from oracles.job import Job
from oracles.process import Run
from oracles.tools.base import Placement, Replay, Setup

# An importer's file is loaded only when a model needs it.
_BY_FORMAT = {
    "ONNX": "oracles.tools.iree_import_onnx:OnnxImporter",
    "PyTorch": "oracles.tools.iree_import_torch:TurbineImporter",
}


class Importer:
    """Turns a file into MLIR. The caller closes it."""

    packages: ClassVar[tuple[str, ...]]  # The packages that must be installed.

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.env = setup.env

    def run(self, job: Job, mlir: Path) -> Run:
        """Imports the job's file, and writes the result to `mlir`."""
        raise NotImplementedError

    def replay(self, at: Placement, mlir: str) -> Replay:
        """Shell lines that do what `run` does."""
        raise NotImplementedError

    def template(self) -> str:
        """A shell line that prints the MLIR of `{}`."""
        raise NotImplementedError

    def versions(self) -> dict[str, str]:
        return {}

    def close(self) -> None:
        pass


def importer_for(format: str) -> type[Importer] | None:
    """None for a format that IREE compiles as it is."""
    if format not in _BY_FORMAT:
        return None
    found: type[Importer] = pkgutil.resolve_name(_BY_FORMAT[format])
    return found
