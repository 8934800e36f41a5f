"""Small zoos that IREE's ONNX lowering really fails on, and ways to triage them."""

import json
import subprocess
from pathlib import Path

from tests.support.tools import BIN, IREE_OPT, run

LOWER = "--pass-pipeline=builtin.module(func.func(convert-torch-onnx-to-torch),torch-to-iree)"
TOOL = ("--file-only", "--", IREE_OPT, "{}", LOWER)
TENSOR = "!torch.vtensor<[4],f32>"


def model(path, *kinds):
    """A chain of ONNX ops. The lowering knows Relu, Abs and Neg, and no made-up op."""
    ops = "".join(
        f'  %{n + 1} = torch.operator "onnx.{kind}"(%{n}) : ({TENSOR}) -> {TENSOR}\n' for n, kind in enumerate(kinds)
    )
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(
        f"func.func @main(%0: {TENSOR}) -> {TENSOR} attributes {{torch.onnx_meta.opset_version = 21 : si64}} {{\n"
        f"{ops}  return %{len(kinds)} : {TENSOR}\n}}\n"
    )


def small_zoo():
    model("zoo/a/net.mlir", "Relu", "Common", "Abs", "Neg")
    model("zoo/b/net.mlir", "Common", "Abs")
    model("zoo/ç d/NET.MLIR", "Neg", "Abs", "Common")
    model("zoo/rare.mlir", "Relu", "Rare")
    model("zoo/fine.mlir", "Relu", "Abs")


def triage(*arguments, out="triage", **options):
    """The summary, and all that was printed."""
    done = run("reducer", "triage", "-o", out, *arguments, **options)
    path = Path(out, "triage.json")
    return json.loads(path.read_text()) if path.exists() and done.returncode != 2 else None, done.stdout + done.stderr


def start_triage(*arguments):
    argv = [BIN / "reducer", "triage", *map(str, arguments)]
    return subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def members(summary):
    return [group["members"] for group in summary["groups"]]
