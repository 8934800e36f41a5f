"""Checks, converts and runs ONNX models for the strategies, in worker processes, since that may crash.

It uses the onnx and onnxruntime that are installed with ir-reducer, and not the releases under test.
"""

import json
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from oracles import warm
from oracles.process import Limits, Run
from oracles.tools.onnx_checker import OnnxChecker
from oracles.tools.onnxruntime import UNOPTIMISED, OnnxRuntime
from reducer.formats.candidate import scratch

if TYPE_CHECKING:
    from onnx import ModelProto

    from strategies.data import Array

_SECONDS = 300
# These are Python source, which the worker's job `run_model` applies to a model.
_CHECKER = OnnxChecker.script_with()
_RUNTIME = OnnxRuntime.script_with(**UNOPTIMISED)


class OnnxEvaluator:
    """A pool of workers for onnx and one for onnxruntime, each started when it is first needed."""

    def __init__(self) -> None:
        # Each pool imports its package once, and forks for every job.
        self._onnx = warm.Pool(Path(sys.executable), ["onnx"])
        self._runtime = warm.Pool(Path(sys.executable), ["onnxruntime"])
        # onnx's jobs are quicker than a fork, so they share one.
        self._helper = warm.Helper(self._onnx, _SECONDS)
        self._inferred = lru_cache(4)(self._infer)

    def warm_up(self) -> None:
        self._onnx.start()

    def check(self, file: Path) -> Run:
        """Runs onnx's checker on a model."""
        return self._helper.run(["run_model", _CHECKER, file.absolute()])

    def warm_up_runtime(self) -> None:
        self._runtime.start()

    def runtime_ops(self) -> list[str]:
        """The names of all ops that onnxruntime has a schema for."""
        with scratch(".txt") as file:
            run = self._runtime.run(["onnx_jobs.operators"], Limits(_SECONDS), cwd=file.parent, tmp=file.parent)
        return run.stdout.split()

    def infer(self, model: "ModelProto") -> "ModelProto | None":
        """The model with the types that shape inference finds. None if that fails."""
        inferred = self._inferred(model.SerializeToString())
        return None if inferred is None else type(model).FromString(inferred)

    def _infer(self, model: bytes) -> bytes | None:
        with scratch(".onnx") as file:
            file.write_bytes(model)
            return file.read_bytes() if self._helper.run(["onnx_jobs.infer", file, file]).ok else None

    def convert(self, model: "ModelProto", opset: int) -> "ModelProto | None":
        """The model in another opset. None if onnx's version converter fails."""
        with scratch(".onnx") as file:
            file.write_bytes(model.SerializeToString())
            is_done = self._helper.run(["onnx_jobs.convert", file, file, str(opset)]).ok
            return type(model).FromString(file.read_bytes()) if is_done else None

    def run(self, model: AbstractContextManager[Path], inputs: "dict[str, Array]") -> "dict[str, Array] | None":
        """The results of a model, unoptimised, or None if it fails. Entering `model` writes its file."""
        from oracles.standalone import arrays

        with self._results("run_model", model, inputs) as results:
            return arrays.load(results) if results else None

    def types(self, model: AbstractContextManager[Path], inputs: "dict[str, Array]") -> dict[str, tuple[int, int]]:
        """The element type and rank of each tensor that a model returns. The large values are not read."""
        with self._results("onnx_jobs.result_types", model, inputs) as results:
            return json.loads(results.read_bytes()) if results else {}

    @contextmanager
    def _results(
        self, job: str, model: AbstractContextManager[Path], inputs: "dict[str, Array]"
    ) -> Iterator[Path | None]:
        from oracles.standalone import arrays

        with scratch(".npz") as given, model as file:
            arrays.save(given, inputs)
            results = given.with_name("results")
            argv = (job, _RUNTIME, file, given, results)
            run = self._runtime.run(argv, Limits(_SECONDS), cwd=given.parent, tmp=given.parent)
            yield results if run.ok else None

    def constants(self, model: "ModelProto") -> "list[Array] | None":
        """The results of a model that has no inputs. None if it fails, or if a result is not one tensor."""
        with scratch(".onnx") as file:
            file.write_bytes(model.SerializeToString())
            results = self.run(nullcontext(file), {})
        return list(results.values()) if results and len(results) == len(model.graph.output) else None

    def close(self) -> None:
        self._helper.close()
        self._onnx.close()
        self._runtime.close()
