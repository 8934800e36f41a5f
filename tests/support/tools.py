"""The real tools, and ways to run the product as a user does."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from oracles.environment import unwrapped
from oracles.job import Shortcuts
from reducer.runs.copies import OnDisk
from reducer.runs.service import Question, Runs

BIN = Path(sys.executable).parent
SAMPLES = Path(__file__).parents[2] / "samples"
IREE_OPT = str(unwrapped(BIN / "iree-opt"))
MLIR_OPT = shutil.which("mlir-opt-22")
needs_mlir_22 = pytest.mark.skipif(not MLIR_OPT, reason="needs Debian's mlir-22-tools")


def reduce(*arguments, **options):
    return run("reduce", *arguments, **options)


def run(program, *arguments, status=0, **options):
    done = subprocess.run([BIN / program, *map(str, arguments)], capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stdout + done.stderr
    return done


def start(*arguments):
    return subprocess.Popen(
        [BIN / "reduce", *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def asked(oracle, file, inputs=None):
    return Runs().ask(question(oracle, file, inputs))


def question(oracle, file, inputs=None):
    return Question("test", oracle, OnDisk(Path(file), inputs), Shortcuts())


def report(path="model.reduced.json"):
    return json.loads(Path(path).read_text())


def script(name, body):
    Path(name).write_text(f"#!/bin/sh\n{body}\n")
    Path(name).chmod(0o755)
    return f"./{name}"


def wait_for(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    raise AssertionError("waited a minute in vain")


def chain(length, trigger_at, name="model.mlir"):
    """A function of `length` ops in a row, of which one is `math.erf`."""
    kinds = ["math.erf" if n == trigger_at else ("math.sin", "math.cos", "math.exp")[n % 3] for n in range(length)]
    ops = "".join(f"  %{n + 1} = {kind} %{n} : f32\n" for n, kind in enumerate(kinds))
    Path(name).write_text(f"func.func @chain(%0: f32) -> f32 {{\n{ops}  return %{length} : f32\n}}\n")
    return name


def opt(text, *flags, tool=IREE_OPT):
    return subprocess.run([tool, *flags], input=text, capture_output=True, text=True)


def generic(text, *flags):
    done = opt(text, "--mlir-print-op-generic", *flags)
    assert done.returncode == 0, done.stderr
    return done.stdout
