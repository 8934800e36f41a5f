"""How we fare at the limits: many ops, large weights, flaky bugs and kills. Name parts to run only those."""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper

from benchmarks import measured
from reducer import reduce_file

REDUCE = Path(sys.executable).with_name("reduce")


def script(work: Path, body: str) -> list[str]:
    (path := work / "test.sh").write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return ["--test", str(path)]


def mlir_graph(file: Path, count: int, weights: int = 0) -> Path:
    """Each op reads the last one and an earlier one. One, at 61%, is `arith.remf`."""
    rng, t = random.Random(0), "tensor<1048576xf32>" if weights else "f32"
    with file.open("w") as out:
        out.write(f"func.func @main(%0: {t}) -> {t} {{\n")
        for n in range(count):
            other = f"%{rng.randint(max(0, n - 50), n)}"
            if n < weights:
                out.write(f'  %w{n} = arith.constant dense<"0x{rng.randbytes(4 << 20).hex()}"> : {t}\n')
                other = f"%w{n}"
            kind = "remf" if n == count * 61 // 100 else rng.choice(["addf", "mulf", "subf"])
            out.write(f"  %{n + 1} = arith.{kind} %{n}, {other} : {t}\n")
        out.write(f"  return %{count} : {t}\n}}\n")
    return file


def onnx_graph(file: Path, count: int, weights: int = 0) -> Path:
    """The same, with one `PRelu`. Each weight is 64 MB of external data."""
    rng, shape, nodes, tensors = random.Random(0), [4096, 4096] if weights else [4], [], []
    with file.with_suffix(".bin").open("wb") as data:
        for n in range(count):
            other = f"v{rng.randint(max(0, n - 50), n)}"
            if n < weights:
                tensor = TensorProto(name=(other := f"w{n}"), dims=shape, data_type=1, data_location="EXTERNAL")
                for key, value in (("location", f"{file.stem}.bin"), ("offset", data.tell()), ("length", 64 << 20)):
                    tensor.external_data.add(key=key, value=str(value))
                tensors.append(tensor)
                data.write(np.full(shape, n + 1, np.float32).tobytes())
            kind = "PRelu" if n == count * 61 // 100 else rng.choice(["Add", "Mul", "Sub"])
            nodes.append(helper.make_node(kind, [f"v{n}", other], [f"v{n + 1}"]))
    ends = [[helper.make_tensor_value_info(f"v{n}", TensorProto.FLOAT, shape)] for n in (0, count)]
    graph = helper.make_graph(nodes, "g", ends[0], ends[1], tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    file.write_bytes(model.SerializeToString())
    return file


def show(label: str, file: Path, work: Path, arguments: list[str]) -> measured.Measured:
    run = measured.reduce(file, work / f"out{file.suffix}", arguments)
    if run.status:
        sys.exit(run.log)
    before, after = run.report["before"], run.report["after"]
    print(
        f"{label}: {before['bytes'] / 1e6:.0f} MB to {after['ops']} ops and {after['bytes']} bytes in "
        f"{run.report['runs']} runs and {run.seconds:.1f} s; "
        f"ours: {run.own_cpu:.1f} s CPU, {run.own_bytes / 1e6:.0f} MB",
        flush=True,
    )
    return run


def scale(work: Path) -> None:
    for write, suffix, trigger in ((mlir_graph, ".mlir", "arith.remf"), (onnx_graph, ".onnx", "PRelu")):
        test = script(work, f'grep -q {trigger} "$1"')
        a, b = (show(f"{n:,} ops, {suffix}", write(work / f"in{suffix}", n), work, test) for n in (10_000, 100_000))
        print(
            f"  growth: runs {b.report['runs'] / a.report['runs']:.2f}, "
            f"own time {b.own_cpu / a.own_cpu:.1f}, own memory {b.own_bytes / a.own_bytes:.1f}"
        )


def weights(work: Path) -> None:
    show(
        "MLIR text with weights", mlir_graph(work / "in.mlir", 200, 120), work, script(work, 'grep -q arith.remf "$1"')
    )
    show("ONNX with external data", onnx_graph(work / "in.onnx", 200, 45), work, script(work, 'grep -q PRelu "$1"'))


def kokoro(work: Path) -> None:
    from huggingface_hub import hf_hub_download

    file = Path(hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"))
    show("Kokoro", file, work, ["--with", "onnx-checker", "--oracle", "must have rank 3"])


def flaky(work: Path) -> None:
    good, runs = 0, []
    for seed in range(20):
        chance = random.Random(seed).random

        def shows_bug(path: Path, chance: Callable[[], float] = chance) -> bool:
            return "arith.remf" in path.read_text() and chance() < 0.3

        result = reduce_file(mlir_graph(work / "in.mlir", 200), shows_bug)
        good += result.report["after"]["ops"] == 1 and "arith.remf" in result.output.read_text()
        runs.append(result.report["runs"])
    print(
        f"A bug in 30% of runs: {good} of 20 seeds end at the trigger, in a median of {statistics.median(runs):g} runs"
    )


def kills(work: Path) -> None:
    """Kill, look at OUT, resume. A run that ends before its kill is not counted, and the next starts afresh."""
    rng, file, out = random.Random(0), mlir_graph(work / "in.mlir", 3000), work / "out.mlir"
    argv = [REDUCE, file, "-o", out, "--resume", *script(work, 'sleep 0.05; grep -q arith.remf "$1"')]
    killed = lost = finished = 0
    best = float("inf")
    while killed < 50:
        with subprocess.Popen(list(map(str, argv)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
            time.sleep(rng.uniform(0.2, 2.6))
            child.kill()
        killed += child.returncode == -9
        if out.exists():
            parses = subprocess.run([REDUCE.with_name("iree-opt"), out], capture_output=True).returncode == 0
            ops = out.read_text().count("arith.")
            lost += not (parses and "arith.remf" in out.read_text() and ops <= best and child.returncode in (0, -9))
            best = ops
        if (report := out.with_suffix(".json")).exists() and json.loads(report.read_text())["finished"]:
            finished, best = finished + 1, float("inf")
            out.unlink()
            report.unlink()
    print(f"{killed} kills over {finished} whole reductions: {lost} left OUT broken, larger or without the bug")


def startup(work: Path) -> None:
    (empty := work / "empty.py").write_text("import typer\ntyper.run(lambda: None)\n")

    def seconds(*argv: str | Path) -> float:
        start = time.monotonic()
        subprocess.run([*argv, "--help"], capture_output=True, check=True)
        return time.monotonic() - start

    ours, theirs = map(
        statistics.median, zip(*((seconds(REDUCE), seconds(sys.executable, empty)) for _ in range(15)), strict=True)
    )
    print(f"--help: {ours:.3f} s, an empty typer app {theirs:.3f} s, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    for part in (scale, weights, kokoro, flaky, kills, startup):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder))
