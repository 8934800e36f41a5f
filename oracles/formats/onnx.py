"""ONNX models, which reach IREE through `iree-import-onnx`."""

import shlex
from pathlib import Path

from oracles import warm
from oracles.formats.base import Importer, ToolFormat
from oracles.process import Limits, Run
from oracles.tools.base import Job, Placement, Replay, Setup, Variant
from oracles.tools.command import run_program

_NAME, _MODULE = "iree-import-onnx", "iree.compiler.tools.import_onnx.__main__"


class OnnxImporter(Importer):
    """It runs in warm workers, where its Python can be told."""

    packages = ("onnx",)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        env, self._flags, self._pool = self.env, setup.tool.import_flags, None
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


class Onnx(ToolFormat):
    """Its reference is onnxruntime with optimisation off."""

    reference, importer, imported_op = "onnxruntime", OnnxImporter, r'"(onnx\.\w+)"'

    def write_variant(self, file: Path, variant: Variant, out: Path) -> bool:
        from oracles.formats import onnx_variants

        return onnx_variants.write(file, variant, out)
