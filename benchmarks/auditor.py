"""Checks each line that `reduce` printed, by running the tools itself. It imports nothing of the product."""

import re
import shlex
import subprocess
import sys
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import onnx

SECRET = "acme"  # a word in the names that a presentation gives to a model
_FRAME = {"builtin.module", "func.func", "func.return"}
_LOAD = """import sys, onnxruntime as ort
options = ort.SessionOptions()
options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, sys.argv[2])
ort.InferenceSession(sys.argv[1], options, disabled_optimizers=sys.argv[3:])"""


def ops(file: Path) -> list[str]:
    if file.suffix.lower() == ".onnx":
        return sorted(_op_types(onnx.load(file, "protobuf", load_external_data=False).graph))
    if file.suffix.lower() == ".pt2":
        with zipfile.ZipFile(file) as archive:
            graph = next(archive.read(name) for name in archive.namelist() if name.endswith("models/model.json"))
        return sorted(re.findall(r'"target": "torch\.ops\.(\w+\.\w+)', graph.decode()))
    printed = subprocess.run(["mlir-opt-22", file, "--mlir-print-op-generic"], capture_output=True, text=True).stdout
    return sorted(name for name in re.findall(r'"(\w+\.[\w.]+)"\(', printed) if name not in _FRAME)


def _op_types(graph: onnx.GraphProto) -> Iterator[str]:
    for node in graph.node:
        yield node.op_type
        yield from (each for attribute in node.attribute for each in _op_types(attribute.g))


@dataclass(frozen=True)
class Audit:
    """Of one run of `reduce`, in `cwd` and `env`. The bug's output matches `pattern`."""

    out: Path
    original_ops: list[str]
    pattern: str
    cwd: Path
    env: Mapping[str, str]

    def false_lines(self, printed: str) -> Iterator[str]:
        label, kept = "", ops(self.out)
        if re.search(rb"/reduce-\w{8}", self.out.read_bytes()):
            yield "the repro holds a temporary path"
        for line in printed[printed.rindex("\nRepro    ") + 1 :].splitlines():
            if not line:  # The summary's blocks are set apart by empty lines.
                continue
            label, text = line[:9].strip() or label, line[9:]
            if re.search(r"/reduce-\w{8}", text) or not self._holds(label, text, kept):
                yield line

    def _holds(self, label: str, text: str, kept: list[str]) -> bool:
        if text.startswith("none: "):  # it claims only that nothing was found
            return True
        match label:
            case "Reduced":
                return bool(re.match(rf"{len(self.original_ops)} ops?, .* -> {len(kept)} ops?,", text))
            case "Repro":
                return (self.cwd / re.split(r" and | \(verified: ", text)[0]).samefile(self.out)
            case "Failure":
                return bool(re.search(self.pattern, text))
            case "Where":
                return text.split()[0].rstrip(",") in self.original_ops
            case "Names":
                return SECRET in text or SECRET.encode() not in self.out.read_bytes()
            case "Run" | "Minimal" | "One pass" | "Imported":
                return self._shows(text)
            case "Next" if text.startswith("to write a bug report: "):
                return (self.cwd / shlex.split(text.partition(": ")[2])[2]).samefile(self.out)
            case "Also":
                return not re.search(self.pattern, text.partition("another way")[2])
            case "Guilty":
                return self._loads("ORT_ENABLE_ALL", re.findall(r"\b[A-Z]\w+", text))
            case "Level":
                return not self._loads(text.split()[0], [])
            case "Avoid it":
                code, _, where = text.rpartition(" (")
                run = self._run([sys.executable, "-c", f"import onnx, onnxruntime; {code}"])
                return "the original too" not in where or not run.returncode
        return True

    def _run(self, argv: list[str]) -> subprocess.CompletedProcess[str]:
        return subprocess.run(argv, cwd=self.cwd, env=self.env, capture_output=True, text=True, errors="replace")

    def _shows(self, line: str) -> bool:
        run = self._run(["bash", "-o", "pipefail", "-c", line])
        crashed = "SIGSEGV" * (run.returncode in (-11, 139))
        return bool(run.returncode and re.search(self.pattern, run.stdout + run.stderr + crashed))

    def _loads(self, level: str, off: list[str]) -> bool:
        return not self._run([sys.executable, "-c", _LOAD, str(self.out), level, *off]).returncode
