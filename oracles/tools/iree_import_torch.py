"""Imports an exported PyTorch program for IREE, with iree-turbine."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

from oracles.job import Job
from oracles.process import Run
from oracles.tools.base import Placement, Replay, Setup
from oracles.tools.iree_import import Importer
from oracles.tools.torch_runner import TorchRunner


def load(program: Any) -> Any:
    from iree.turbine import aot

    return str(aot.export(program).mlir_module)


class _Turbine(TorchRunner):
    load = load
    libraries = ("iree.turbine",)


class TurbineImporter(Importer):
    """It takes the program as it is, with no decompositions."""

    packages = ("torch", "iree-turbine")

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._turbine = _Turbine(setup)

    def run(self, job: Job, mlir: Path) -> Run:
        return self._turbine.run(job, mlir).run

    def replay(self, at: Placement, mlir: str) -> Replay:
        own = self._turbine.replay(replace(at, inputs=None, results=mlir))
        return replace(own, shown=f"{own.shown} > {shlex.quote(mlir)}")

    def template(self) -> str:
        return f"{shlex.join(self._turbine.template()[:-1])} {{}}"

    def versions(self) -> dict[str, str]:
        return self._turbine.versions_of(*self.packages)

    def close(self) -> None:
        self._turbine.close()
