"""Scripts that hand programs to real compilers, and ways to record them."""

import sys
import textwrap
from pathlib import Path

from oracles.spec import Bug, Tool
from reducer.capture import keeping, recording, replaying, suspects

# `model("Atanh")` is one that onnxruntime can't load, since it has no such kernel for doubles.
MODELS = """
import numpy as np, onnx.parser, onnxruntime as ort, os, sys

def parsed(graph):
    return onnx.parser.parse_model('<ir_version: 9, opset_import: ["" : 17]> g ' + graph).SerializeToString()

def model(op):
    return parsed(f"(double[4] x) => (double[4] y) {{ v = Abs(x) w = {op}(v) y = Neg(w) }}")

LOOK_UP = parsed("(float[4] x, int64[N] i) => (float[N] y) { v = Relu(x) y = Gather(v, i) }")

def feeds(*indices):
    return {"x": np.ones(4, "f"), "i": np.array(indices)}
"""


def python(body, name="app.py", start=MODELS):
    """Writes a script, and returns the command that runs it."""
    Path(name).write_text(start + textwrap.dedent(body))
    return [sys.executable, name]


def replays(command, bug=None, steps=None, longest_call=None):
    """Records a command. Returns the recording, and the replay of each suspect in a folder here."""
    bug = bug or Bug()
    with recording.of(command, bug, steps, longest_call) as recorded:
        found = []
        for number, suspect in enumerate(suspects.of(recorded, bug)):
            replay = replaying.of(suspect, recorded, bug, Tool(), recorded.folder / f"replay{number}", 300)
            found.append(keeping.kept(replay, Path(f"replay{number}")))
    return recorded, found
