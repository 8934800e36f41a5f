"""Imports an ONNX model for IREE, with `iree-import-onnx`."""

import shlex
from pathlib import Path

from oracles import warm
from oracles.job import Job
from oracles.process import Limits, Run
from oracles.tools.base import Placement, Replay, Setup
from oracles.tools.command import run_program
from oracles.tools.iree_import import Importer

_NAME = "iree-import-onnx"
_MODULE = "iree.compiler.tools.import_onnx.__main__"


class OnnxImporter(Importer):
    """It runs in warm workers if we can tell which Python it belongs to, and otherwise as a program."""

    packages = ("onnx",)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        env = self.env
        self._flags = setup.tool.import_flags
        self._pool: warm.Pool | None = None
        self._program = env.installed(_NAME)
        if env.python or (self._program.parent / "python").exists():
            self._pool = warm.Pool(env.interpreter("onnx", "iree", beside=self._program), [_MODULE], env)
            self._pool.start()

    def run(self, job: Job, mlir: Path) -> Run:
        arguments = [str(job.file), *self._flags, "-o", str(mlir)]
        if self._pool:
            return self._pool.run(["onnx_jobs.import_model", *arguments], job.limits, self.env.cwd, job.work)
        return run_program(self._program, arguments, job, self.env)

    def replay(self, at: Placement, mlir: str) -> Replay:
        line = shlex.join([at.program(self._program), at.file, *at.command([_NAME, *self._flags])[1:], "-o", mlir])
        return Replay(line, line)

    def template(self) -> str:
        return f"{_NAME} {{}} {shlex.join(self._flags)}".rstrip()

    def versions(self) -> dict[str, str]:
        if not self._pool:
            return {}
        run = self._pool.run(["version", "onnx"], Limits(120), self.env.cwd, self.env.cwd)
        return {"onnx": "".join(run.stdout.split()[1:])}

    def close(self) -> None:
        if self._pool:
            self._pool.close()
