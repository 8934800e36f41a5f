"""Computes things about ONNX models with our own onnx and onnxruntime, in workers that may crash."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from oracles import warm
from oracles.onnx_tools import CPU
from oracles.process import Limits, Run
from reducer.formats.base import scratch

if TYPE_CHECKING:
    from onnx import ModelProto

    from strategies.data import Array

_SECONDS = 300


class Evaluator:
    def __init__(self) -> None:
        self._onnx = warm.Pool(Path(sys.executable), ["onnx"])
        self._runtime = warm.Pool(Path(sys.executable), ["onnxruntime"])

    def warm_up(self) -> None:
        self._onnx.start()

    def check(self, file: Path, level: str, limits: Limits | None = None) -> Run:
        return self._onnx.run(["check", file, level], limits or Limits(_SECONDS), file.parent, file.parent)

    def infer(self, model: "ModelProto") -> "ModelProto | None":
        with scratch(".onnx") as file:
            file.write_bytes(model.SerializeToString())
            if not self._onnx.run(["infer", file, file], Limits(_SECONDS), file.parent, file.parent).ok:
                return None
            return type(model).FromString(file.read_bytes())

    def run(self, write: Callable[[Path], object], inputs: "dict[str, Array]") -> "dict[str, Array] | None":
        """The results of a model, unoptimised."""
        from oracles import arrays

        with scratch(".onnx") as file:
            write(file)
            arrays.save(given := file.with_name("inputs.npz"), inputs)
            argv: list[str | Path] = [
                "run_model",
                file,
                "off",
                CPU,
                given,
                results := file.with_name("results.npz"),
            ]
            ok = self._runtime.run(argv, Limits(_SECONDS), file.parent, file.parent).ok
            return arrays.load(results) if ok else None

    def types(self, write: Callable[[Path], object], inputs: "dict[str, Array]") -> dict[str, tuple[int, int]]:
        """The element type and rank of each tensor that a model returns. The values never reach us."""
        from oracles import arrays

        with scratch(".onnx") as file:
            write(file)
            arrays.save(given := file.with_name("inputs.npz"), inputs)
            found = file.with_name("types.json")
            ok = self._runtime.run(["result_types", file, given, found], Limits(_SECONDS), file.parent, file.parent).ok
            return json.loads(found.read_bytes()) if ok else {}

    def constants(self, model: "ModelProto") -> "list[Array] | None":
        """The results of a model that has no inputs."""
        results = self.run(lambda file: file.write_bytes(model.SerializeToString()), {})
        return list(results.values()) if results and len(results) == len(model.graph.output) else None

    def close(self) -> None:
        self._onnx.close()
        self._runtime.close()
