"""`python -m benchmarks.python_scripts OTHER` times reductions under a user's Python script that has slow imports.

OTHER is the `reduce` program of another release. Both run the scripts with this Python.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.pytorch import bugs

REDUCE = Path(sys.executable).with_name("reduce")
ONNX_MODEL = Path(__file__).parents[1] / "samples" / "onnx-optimiser" / "model.onnx"
ONNXSCRIPT = """
import sys

import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.load(sys.argv[1])
onnxscript.optimizer.remove_unused_nodes(model)
onnxruntime.InferenceSession(model.SerializeToString())
"""
TORCH = """
import sys

import torch

torch.onnx.export(torch.export.load(sys.argv[1]), verbose=False).initialize_inference_session()
"""


def timed(reduce: Path, file: Path, script: Path, error: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, f"out{file.suffix}")
        started = time.monotonic()
        command = [reduce, file, "-o", out, "--oracle", error, "--", sys.executable, script, "{}"]
        subprocess.run(command, check=True, capture_output=True)
        seconds = time.monotonic() - started
        report = json.loads(out.with_suffix(".json").read_text())
    return f"{report['after']['ops']} | {report['runs']} | {seconds:.0f}"


def main() -> None:
    other = Path(sys.argv[1])
    print("| script | ops | runs | seconds | other: ops | runs | seconds |")
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "model.pt2")
        bug = bugs.CASES["onnx-add-booleans"]
        bugs.write(bug.trigger, program)
        cases = [("onnxscript", ONNX_MODEL, ONNXSCRIPT, "is not a graph input"), ("torch", program, TORCH, bug.error)]
        for name, file, text, error in cases:
            script = Path(folder, f"uses_{name}.py")
            script.write_text(text)
            print(
                f"| {name} | {timed(REDUCE, file, script, error)} | {timed(other, file, script, error)} |", flush=True
            )


if __name__ == "__main__":
    main()
