"""Reduces and bisects real slowdowns, and counts the claims that noise alone makes.

python -m benchmarks.slowdowns cases [NAME...]
python -m benchmarks.slowdowns noise
"""

import contextlib
import copy
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

from oracles import machine, references
from oracles.oracle import Oracle
from oracles.spec import Bug, Tool
from reducer.runs.copies import OnDisk
from reducer.runs.service import Question, Runs

BIN = Path(sys.executable).parent
IMAGE = "float[1,32,96,96]"
HEALTHY = ("Relu({})", "Add({}, x)", "Abs({})", "Sub({}, x)", "Neg({})")
# It keeps a core busy for a second or so, and then sleeps.
COMES_AND_GOES = """import random, time
while True:
    end = time.time() + random.uniform(0.3, 1.5)
    while time.time() < end: pass
    time.sleep(random.uniform(0.2, 1))"""


@dataclass(frozen=True)
class Case:
    """`nodes` compute `b` from `a`, and are put among healthy ones. Without them, the model is GoogLeNet."""

    name: str
    tool: str
    nodes: str
    ops: str  # The known repro.
    flags: tuple[str, ...] = ("--slower",)
    # The slow release and the fast one, the range to bisect, and the answer as a field of the report.
    releases: tuple[str, str] | None = None
    span: str = ""
    answer: str = ""
    shape: str = IMAGE


def filled(shape: str) -> str:
    return (
        f"s = Constant<value=int64[{shape.count(',') + 1}]{{{shape}}}>() w = ConstantOfShape<value=float[1]{{0.01}}>(s)"
    )


# The true releases come from timing each op alone in every release of the range, apart from the product.
ORT = "1.19.2..1.32.0"
IREE = "3.10.0..3.14.0"
CASES = (
    Case("googlenet", "onnxruntime", "", "LRN", releases=("1.21.0", "1.20.1"), span=ORT, answer="first_bad"),
    Case(
        "prelu", "onnxruntime", "b = PRelu(x, a)", "PRelu", releases=("1.27.0", "1.26.0"), span=ORT, answer="first_bad"
    ),
    Case("atan", "onnxruntime", "b = Atan(a)", "Atan", releases=("1.20.1", "1.21.0"), span=ORT, answer="first_fixed"),
    Case(
        "cumsum",
        "onnxruntime",
        "k = Constant<value=int64{1}>() b = CumSum(a, k)",
        "CumSum",
        releases=("1.19.2", "1.20.0"),
        span=ORT,
        answer="first_fixed",
    ),
    Case("one-channel-conv", "onnxruntime", f"{filled('1,1,1,1')} b = Conv(a, w)", "Conv", shape="float[1,1,720,1280]"),
    Case(
        "matmul", "iree", "b = MatMul(a, x)", "MatMul", releases=("3.11.0", "3.12.0"), span=IREE, answer="first_fixed"
    ),
    Case(
        "sign",
        "openvino",
        "b = Sign(a)",
        "Sign",
        releases=("2025.4.1", "2026.0.0"),
        span="2025.4.0..2026.5.1",
        answer="first_fixed",
    ),
    Case(
        "load-folding",
        "onnxruntime",
        f"{filled('1,32,96,96')} p = Sinh(w) b = Add(a, p)",
        "ConstantOfShape Sinh",
        ("--slower-compile",),
    ),
    Case(
        "compile-data-tiling",
        "iree",
        "b = MatMul(a, x)",
        "MatMul",
        ("--slower-compile", "--compile-flag=--iree-llvmcpu-target-cpu=host", "--compile-flag=--iree-opt-data-tiling"),
    ),
)


def save(graph: str, file: Path) -> Path:
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}')
    onnx.save(onnx.shape_inference.infer_shapes(model, data_prop=True), file)
    return file


def write_model(case: Case, file: Path) -> None:
    if not case.nodes:
        file.write_bytes(Path(onnx.__path__[0], "backend/test/data/light/light_inception_v1.onnx").read_bytes())
        return

    def chain(first: str, last: str) -> str:
        names = [first, *(f"{last}{n}" for n in range(len(HEALTHY) - 1)), last]
        return " ".join(f"{names[n + 1]} = {op.format(names[n])}" for n, op in enumerate(HEALTHY))

    save(f"g ({case.shape} x) => ({case.shape} y) {{ {chain('x', 'a')} {case.nodes} {chain('b', 'y')} }}", file)


def command(*words: object, cwd: Path) -> bool:
    done = subprocess.run([BIN / "reducer", *map(str, words)], cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        print(done.stdout + done.stderr, file=sys.stderr)
    return done.returncode == 0


def run_case(case: Case, work: Path) -> str:
    write_model(case, work / "m.onnx")
    flags = ["--with", case.tool, *case.flags]
    if case.releases:
        tool = Tool(builtin=case.tool)
        slow, _ = (references.elsewhere(Bug(slower=True, against=each), tool, "ONNX") for each in case.releases)
        flags += ["--python", str(slow.python), "--against", case.releases[1]]
    started = time.monotonic()
    if not command("reduce", "m.onnx", *flags, cwd=work):
        return f"| {case.name} | no repro |"
    seconds = time.monotonic() - started
    ops = " ".join(node.op_type for node in onnx.load(work / "m.reduced.onnx").graph.node if node.op_type != "Constant")
    package = {"iree": "iree-base-compiler"}.get(case.tool, case.tool)
    if case.span:
        command("bisect", case.span, "m.reduced.onnx", "--package", package, cwd=work)
    report = json.loads((work / "m.reduced.json").read_text())
    slowdown = report["slowdown"]
    found = report.get(case.answer) if case.span else "-"
    true = case.releases[case.answer == "first_fixed"] if case.releases else "-"
    cells = [
        case.name,
        ops if ops == case.ops else f"{ops} (known: {case.ops})",
        f"{slowdown['original_ratio']:.2f}",
        f"{slowdown['ratio']:.2f}",
        slowdown["explained"],
        f"{seconds:.0f}",
        found if found == true else f"{found} (true: {true})",
    ]
    return f"| {' | '.join(map(str, cells))} |"


@contextlib.contextmanager
def load_that_comes_and_goes(is_on: bool) -> Iterator[None]:
    loads = [subprocess.Popen([sys.executable, "-c", COMES_AND_GOES]) for _ in range(is_on * (machine.cores() + 1))]
    try:
        yield
    finally:
        for load in loads:
            load.kill()
            load.wait()


def products(count: int, file: Path) -> Path:
    nodes = " ".join(f"v{n + 1} = MatMul(v{n}, v0)" for n in range(count))
    return save(f"g (float[256,256] v0) => (float[256,256] v{count}) {{ {nodes} }}", file)


def count_claims(work: Path) -> None:
    """The planted slowdown is a model with 12 matrix products, whose reference runs one with 10."""
    ten = products(10, work / "ten.onnx")
    twelve = products(12, work / "twelve.onnx")
    np.savez(work / "inputs.npz", v0=np.full((256, 256), 1 / 256, "f4"))
    rounds = (("itself", ten, None, 85), ("itself", ten, machine.cores(), 15), ("20% more", twelve, None, 50))
    for name, file, threads, count in rounds:
        tool = Tool(builtin="onnxruntime", threads=threads)
        with Oracle.open(Bug(slower=True, against=sys.executable), tool, "ONNX") as oracle:
            real = oracle.reference_runner
            on_ten = copy.copy(real)
            on_ten.measure = lambda job, real=real: real.measure(replace(job, file=ten))
            question = Question("noise", replace(oracle, reference_runner=on_ten), OnDisk(file, work / "inputs.npz"))
            for is_loaded in (False, True):
                with load_that_comes_and_goes(is_loaded):
                    answers = Counter(Runs().ask(question).answer.value for _ in range(count))
                print(f"{name}, {threads or 1} thread(s), {'under load' if is_loaded else 'alone'}: {dict(answers)}")
                sys.stdout.flush()


def main() -> None:
    what, *names = sys.argv[1:] or ["cases"]
    if what == "noise":
        with tempfile.TemporaryDirectory() as work:
            return count_claims(Path(work))
    print("| case | repro | original's ratio | repro's ratio | explained | seconds | bisection |")
    for case in CASES:
        if not names or case.name in names:
            with tempfile.TemporaryDirectory() as work:
                print(run_case(case, Path(work)), flush=True)


if __name__ == "__main__":
    main()
