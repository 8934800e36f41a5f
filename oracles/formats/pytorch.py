"""Exported PyTorch programs, which reach IREE through iree-turbine."""

import os
import shlex
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from oracles.environment import Environment
from oracles.formats.base import Importer, ToolFormat
from oracles.process import Run
from oracles.spec import Tool
from oracles.tools.base import Job, Placement, Replay, Setup
from oracles.tools.torch_runner import TorchRunner

_caches: list[tempfile.TemporaryDirectory[str]] = []  # it goes when this process ends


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


class PyTorch(ToolFormat):
    """Its reference is eager PyTorch."""

    reference, importer, imported_op = "eager", TurbineImporter, r"torch\.((?:aten|prims)\.\w+)"
    left_out = "Only the forward pass ran, so gradients were not computed or compared."

    def what_ran(self, tool: Tool) -> str:
        if tool.trust_run_line:
            return ""
        return (
            "The tool was given a clean copy of the program, with flat inputs and results and none of its names. "
            "If you trust the file, --trust runs the original."
        )

    def environment(self, env: Environment, tool: Tool) -> Environment:
        """What torch builds stays out of the user's caches, and only C++ that is unchanged is not built again."""
        if not (_caches and os.path.isdir(_caches[-1].name)):
            _caches.append(tempfile.TemporaryDirectory(prefix="torch-", ignore_cleanup_errors=True))
        fixed = {
            "TMPDIR": _caches[-1].name,  # which is where precompiled headers go
            "TORCHINDUCTOR_CACHE_DIR": os.path.join(_caches[-1].name, "inductor"),
            "TORCHINDUCTOR_FX_GRAPH_CACHE": "0",
            "TORCHINDUCTOR_AUTOGRAD_CACHE": "0",
            "TORCHINDUCTOR_COMPILE_THREADS": "1",  # a pool of them would not survive a fork
        }
        return replace(env, fixed=tuple(fixed.items()))
