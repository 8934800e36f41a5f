"""`python -m benchmarks.false_claims [healthy|look-alikes]` counts the answers that are wrong.

A healthy model must give no bug. A file with two bugs that look alike must be reduced to the one that it shows.
`delicate-onnx`, `delicate-mlir`, `nodes` and `mlir` each name one part of `healthy`.
"""

import itertools
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import onnx
import onnxruntime
from onnx.backend.test.loader import load_model_tests

from benchmarks import delicate
from oracles import warm
from oracles.oracle import Oracle
from reducer.api import Bug, InputError, NotReproduced, Tool, reduce_file
from reducer.diagnose.confirm import prepared
from reducer.errors import CannotTell
from reducer.formats import table as formats
from reducer.reduce import session
from reducer.runs.copies import OnDisk
from reducer.runs.service import Question, Runs
from reducer.search.output import Output
from reducer.search.settings import Settings
from reducer.terminal.progress import Progress

NODE_TESTS = 300
PAIRS_OF_A_FAMILY = 12
ORT, MLIR_OPT = Tool(builtin="onnxruntime"), "mlir-opt-22"
T = "tensor<4xf32>"
# By family: the tool, the text of BUG, and for each bug its word in the message and its ops, from IN to OUT.
FAMILIES: dict[str, tuple[Tool, str, dict[str, str]]] = {
    "no bufferization": (
        Tool(command=(MLIR_OPT, "{}", "--one-shot-bufferize=bufferize-function-boundaries")),
        "not bufferized",
        {f'"tosa.{op}"': f"%OUT = tosa.{op} %IN : ({T}) -> {T}" for op in ("abs", "ceil", "floor", "exp")},
    ),
    "no lowering": (
        Tool(shell=f"{MLIR_OPT} {{}} --convert-to-llvm | mlir-translate-22 --mlir-to-llvmir"),
        "not found for custom op",
        {f"'math.{op}'": f"%OUT = math.{op} %IN : f32" for op in ("erf", "erfc", "cbrt", "asinh")},
    ),
    "no C": (
        Tool(command=(MLIR_OPT, "{}", "--convert-math-to-emitc")),
        "failed to legalize",
        {
            f"'math.{op}'": f"%$d = arith.truncf %IN : f32 to f16 %$r = math.{op} %$d : f16 %OUT = arith.extf %$r : f16 to f32"
            for op in ("sin", "cos", "exp", "floor")
        },
    ),
    "no kernel": (
        ORT,
        "Could not find an implementation",
        {
            f"for {op}(": f"$d = Cast<to = 11>(IN) $r = {op}($d) OUT = Cast<to = 1>($r)"
            for op in ("Acosh", "Asinh", "Atanh", "Cosh")
        },
    ),
    "a bad value": (
        ORT,
        "Invalid direction",
        {
            f"'{to}'": f'$d = Cast<to = 2>(IN) $r = BitShift<direction = "{to}">($d, $d) OUT = Cast<to = 1>($r)'
            for to in ("UP", "DOWN", "ROUND", "BACK")
        },
    ),
    "an index out of range": (
        ORT,
        "Non-zero status code",
        {
            f"running {op} node": f"$i = Constant<value = int64{shape} {{0, 1, 2, 9}}>() OUT = {op}(IN, $i{more})"
            for op, shape, more in (
                ("Gather", "[4]", ""),
                ("GatherElements", "[4]", ""),
                ("GatherND", "[4,1]", ""),
                ("ScatterElements", "[4]", ", IN"),
            )
        },
    ),
    "an unknown attribute": (
        Tool(builtin="onnx-checker"),
        "Unrecognized attribute",
        {f": {name} for": f"OUT = Relu<{name} = 1>(IN)" for name in ("slope_1", "limit_1", "inplace", "alpha")},
    ),
    "a wrong type": (
        Tool(builtin="onnx-checker"),
        "unsupported type",
        {
            f"tensor({name})": f"$d = Cast<to = {to}>(IN) $r = Sin($d) OUT = Cast<to = 1>($r)"
            for name, to in (("int8", 3), ("int16", 5), ("int32", 6), ("bool", 9))
        },
    ),
    "an unknown op": (
        Tool(builtin="onnx-reference"),
        "is unknown",
        {f"'{op}'": f"OUT = mine.{op}(IN)" for op in ("Swirl", "Twist", "Fold_2", "Warp_2")},
    ),
}


def answer(file: Path, bug: Bug, tool: Tool) -> tuple[str, str]:
    """What `reduce` makes of it, and its words unless the tool passes."""
    output, settings = Output(file, None, None, None), Settings(file_only=True, tries=1)
    try:
        return "a claim", session.reduce(file, bug, tool, None, output, settings, Progress())[0].summary
    except (CannotTell, InputError) as error:
        return "can't tell", str(error)
    except NotReproduced:
        return "no bug", ""


def node_tests(work: Path) -> Iterator[tuple[Path, Bug, Tool]]:
    """Those that onnxruntime runs on the test's own data."""
    cases, taken = load_model_tests(kind="node"), 0
    for case in random.Random(0).sample(cases, len(cases)):
        onnx.save(case.model, file := work / f"{case.name}.onnx")
        try:
            inputs = dict(zip((each.name for each in case.model.graph.input), case.data_sets[0][0], strict=True))
            onnxruntime.InferenceSession(file).run(
                None, {k: v if isinstance(v, list) else v[...] for k, v in inputs.items()}
            )
        except Exception:
            continue
        yield from ((file, bug, ORT) for bug in (Bug(), Bug(mismatch=True)))
        if (taken := taken + 1) == NODE_TESTS:
            return


def healthy_mlir(work: Path) -> Iterator[tuple[Path, Bug, Tool]]:
    floats = itertools.product(("f16", "bf16", "f32", "f64"), ("addf", "mulf", "maximumf"))
    for element, op in (*floats, *itertools.product(("i8", "i32", "i64"), ("addi", "andi"))):
        type = f"tensor<2x?x{element}>" if op.startswith("add") else f"tensor<8x{element}>"
        body = f"%0 = arith.{op} %a, %b : {type}\n%1 = arith.{op} %0, %a : {type}\nreturn %1 : {type}"
        (file := work / f"{op}-{element}.mlir").write_text(
            f"func.func @main(%a: {type}, %b: {type}) -> {type} {{\n{body}\n}}\n"
        )
        yield file, Bug(mismatch=True), Tool(builtin="iree")
        yield file, Bug(), Tool(command=(MLIR_OPT, "{}", "--canonicalize", "--convert-elementwise-to-linalg"))


def delicate_onnx(work: Path) -> Iterator[tuple[Path, Bug, Tool]]:
    for file in delicate.onnx_models(work):
        for tool in ("onnxruntime", "iree", "openvino"):
            yield file, Bug(mismatch=True), Tool(builtin=tool)


def delicate_mlir(work: Path) -> Iterator[tuple[Path, Bug, Tool]]:
    for file in delicate.mlir_programs(work):
        yield file, Bug(mismatch=True), Tool(builtin="iree")


HEALTHY = {"delicate-onnx": delicate_onnx, "delicate-mlir": delicate_mlir, "nodes": node_tests, "mlir": healthy_mlir}


def healthy(part: str, work: Path) -> None:
    onnxruntime.set_default_logger_severity(4)
    files, counts = set[Path](), Counter[str]()
    for file, bug, tool in HEALTHY[part](work):
        files.add(file)
        kind, said = answer(file, bug, tool)
        counts[kind] += 1
        if said:
            options = f"{' --mismatch' if bug.mismatch else ''} {tool.builtin or tool.command[0]}"
            print(f"{file.name}{options}: {kind}: {said.splitlines()[0][:300]}", flush=True)
    print(f"{part}, {len(files)} healthy programs: {counts['a claim']} bugs claimed. {dict(counts)}", flush=True)


def with_both(path: Path, snippets: list[str], pick: random.Random) -> Path:
    is_mlir, lines = "%" in snippets[0], []
    type = T if T in snippets[0] else "f32"
    fillers = ["OUT = Tanh(IN)", "OUT = Neg(IN)"]
    if is_mlir:
        fillers = [f"%OUT = tensor.insert %f into %IN[%i] : {T}" if type == T else "%OUT = arith.addf %IN, %f : f32"]
    steps = [each for snippet in snippets for each in (*pick.choices(fillers, k=pick.randint(1, 4)), snippet)]
    for n, step in enumerate(steps):
        lines.append(step.replace("$", f"v{n}_").replace("IN", f"v{n}").replace("OUT", f"v{n + 1}"))
    body, last = "\n".join(lines), f"v{len(steps)}"
    if is_mlir:
        text = f"func.func @g(%v0: {type}, %f: f32, %i: index) -> {type} {{\n{body}\nreturn %{last} : {type}\n}}\n"
        (path := path.with_suffix(".mlir")).write_text(text)
    else:
        head = '<ir_version: 8, opset_import: ["" : 18, "mine" : 1]>'
        model = onnx.parser.parse_model(f"{head} g (float[4] v0) => (float[4] {last}) {{ {body} }}")
        for n, node in enumerate(model.graph.node):
            node.name = f"/block_{n}/{node.op_type}" if len(steps) % 2 else ""
        onnx.save(model, path := path.with_suffix(".onnx"))
    return path


def first_word(file: Path, tool: Tool, words: tuple[str, ...], work: Path) -> str:
    """Which bug the tool shows first, going by its raw output and not by our reading of it."""
    with Oracle.open(Bug(), tool, formats.of(file).name) as oracle:
        reader = prepared.FileReader(file, None, tool, Runs())
        given = prepared.prepare(reader, work, all_sets=False).on_disk if oracle.runner.needs_inputs else OnDisk(file)
        output = Runs().ask(Question("check", oracle, given)).run.stderr
    return min((word for word in words if word in output), key=output.find, default="")


def look_alikes(work: Path) -> None:
    counts: Counter[str] = Counter()
    for number, (family, (tool, text, bugs)) in enumerate(FAMILIES.items()):
        for n, words in enumerate(itertools.islice(itertools.permutations(bugs, 2), PAIRS_OF_A_FAMILY)):
            file = with_both(work / f"pair{number}-{n}", [bugs[word] for word in words], random.Random(n))
            if not (shown := first_word(file, tool, words, work)):
                result = "not shown"
            else:
                out = reduce_file(file, Bug(texts=(text,) if n % 2 else ()), tool, jobs=1, file_only=True).output
                kept = first_word(out, tool, words, work)
                result = "kept" if kept == shown else "swapped" if kept else "lost"
            counts[result] += 1
            if result != "kept":
                print(f"{family}, {words}: {result}", flush=True)
    print(
        f"{counts.total() - counts['not shown']} files with two bugs: {counts['swapped']} swaps, {counts['lost']} lost."
    )


def main() -> None:
    warm.keeps_idle_workers = True
    for asked in sys.argv[1:] or ("healthy", "look-alikes"):
        for part in HEALTHY if asked == "healthy" else [asked]:
            with tempfile.TemporaryDirectory() as folder:
                if part == "look-alikes":
                    look_alikes(Path(folder))
                else:
                    healthy(part, Path(folder))


if __name__ == "__main__":
    main()
