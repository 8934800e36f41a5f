"""`python -m benchmarks.all_bugs [FIRST LAST]` plants 2 to 5 bugs in one model for each seed, and has `--all` find them.

The runs are compared with those of reducing each bug alone, in the same model without the others.
"""

import random
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import onnx

from oracles import warm
from reducer.api import Bug, NotReproduced, Tool, reduce_file

LAYOUTS = ("series", "side by side", "nested")
T = "tensor<5xf32>"
# Each takes the value IN and gives OUT. `$` makes a name its own.
MLIR_BUGS = {
    "Yield operand .* not equivalent": f"""
%$b = linalg.exp ins(%IN : {T}) outs(%other : {T}) -> {T}
%OUT, %$unused = scf.for %$i = %s to %n step %s iter_args(%$p = %IN, %$q = %$b) -> ({T}, {T}) {{
  scf.yield %$q, %$p : {T}, {T}
}}""",
    "SIGSEGV": f"""
%$a, %$b = func.call @pair() : () -> (memref<6xf32>, memref<6xf32>)
%$v = memref.load %$b[%s] : memref<6xf32>
%OUT = tensor.insert %$v into %IN[%s] : {T}""",
    "not bufferized": f"%OUT = tosa.abs %IN : ({T}) -> {T}",
    "Condition arg .* not equivalent": f"""
%OUT = scf.while (%$p = %IN) : ({T}) -> {T} {{
  %$e = bufferization.alloc_tensor() : {T}
  scf.condition(%c) %$e : {T}
}} do {{
^bb0(%$q: {T}):
  scf.yield %$q : {T}
}}""",
    "without `restrict`": f"""
%$t = bufferization.to_tensor %m : memref<5xf32> to {T}
%OUT = linalg.abs ins(%$t : {T}) outs(%IN : {T}) -> {T}""",
}
PAIR = """func.func private @pair() -> (memref<6xf32>, memref<6xf32>) {
  %m = memref.alloc() : memref<6xf32>
  return %m, %m : memref<6xf32>, memref<6xf32>
}
"""
PIPELINE = (
    "--pass-pipeline=builtin.module(one-shot-bufferize{bufferize-function-boundaries "
    "function-boundary-type-conversion=identity-layout-map},buffer-results-to-out-params{hoist-static-allocs})"
)
ONNXRUNTIME_BUGS = {
    "is not a graph input|Missing Input": """
$p = Constant<value = float {2}>()  $e = Constant<value = float {0.001}>()
$g = Constant<value = float[4] {0.5, 1.5, 2.5, 3.5}>()
$sq = Pow(IN, $p)  $ms = ReduceMean($sq, last)  $sum = Add($ms, $e)  $rms = Sqrt($sum)  $unit = Div(IN, $rms)
OUT = Mul($g, $unit)""",
    "re-use buffer": """
$a = Sin(rows)  $b = ReduceMax($a, first)  grown = Concat<axis = 0>(rows, $b)
$c = ReduceMin<keepdims = 0>(grown, first)  OUT = Add(IN, $c)""",
    "implementation for Acosh": "$d = Cast<to = 11>(IN)  $r = Acosh($d)  OUT = Cast<to = 1>($r)",
    "implementation for (Relu|Max)": "$d = Cast<to = 5>(IN)  $r = Relu($d)  OUT = Cast<to = 1>($r)",
    "Invalid direction": """
$d = Cast<to = 2>(IN)  $r = BitShift<direction = "UP">($d, $d)  OUT = Cast<to = 1>($r)""",
}
IREE_BUGS = {
    "onnx.Loop": """
$n = Constant<value = int64 {3}>()  $go = Constant<value = bool {1}>()
$end, $all = Loop($n, $go, IN) <body = $step (int64 $i, bool $c, float[4] $s) => (bool $c2, float[4] $s2, float[4] $each) {
  $c2 = Identity($c)  $s2 = Tanh($s)  $each = Identity($s) }>
OUT = Tanh($end)""",
    "onnx.Resize": """
$to = Constant<value = int64[4] {1, 1, 2, 2}>()  $back = Constant<value = int64[1] {1}>()
$k = Constant<value = float[4] {1, 1, 0.5, 0.5}>()
$image = Reshape(IN, $to)  $small = Resize<mode = "linear", antialias = 1>($image, "", $k)
$flat = Reshape($small, $back)  OUT = Add(IN, $flat)""",
}


def placed(snippet: str, source: str, target: str) -> str:
    return snippet.replace("$", f"{target}_").replace("IN", source).replace("OUT", target)


def mlir_model(path: Path, snippets: list[str], layout: str, seed: int) -> Path:
    pick, lines, value, ends = random.Random(seed), [], "x", []
    for n, snippet in enumerate(snippets):
        value = "x" if layout == "side by side" else value
        for k in range(12):
            op = pick.choice(["exp", "negf", "sqrt", "tanh", "floor"])
            lines.append(f"%f{n}_{k} = linalg.{op} ins(%{value} : {T}) outs(%{value} : {T}) -> {T}")
            value = f"f{n}_{k}"
        if snippet and layout == "nested":
            inner = f"{placed(snippet, value, f'in{n}')}\nscf.yield %in{n} : {T}"
            lines.append(f"%b{n} = scf.if %c -> {T} {{ {inner} }} else {{ scf.yield %{value} : {T} }}")
        elif snippet:
            lines.append(placed(snippet, value, f"b{n}"))
        value = f"b{n}" if snippet else value
        lines.append(f"%e{n} = tensor.extract %{value}[%s] : {T}")
        ends.append(f"%e{n}")
    types, body = ", ".join(["f32"] * len(ends)), "\n".join(lines)
    arguments = f"%x: {T}, %other: {T}, %m: memref<5xf32>, %n: index, %s: index, %c: i1"
    main = f"func.func @main({arguments}) -> ({types}) {{\n{body}\nreturn {', '.join(ends)} : {types}\n}}\n"
    (path := path.with_suffix(".mlir")).write_text(main + (PAIR if "@pair" in body else ""))
    return path


def onnx_model(path: Path, snippets: list[str], layout: str, seed: int) -> Path:
    pick, lines, value, ends = random.Random(seed), [], "x", []
    for n, snippet in enumerate(snippets):
        value = "x" if layout == "side by side" else value
        for k in range(12):
            lines.append(f"f{n}_{k} = {pick.choice(['Tanh', 'Neg', 'Sigmoid', 'Cos', 'Abs'])}({value})")
            value = f"f{n}_{k}"
        if snippet and layout == "nested" and "rows" not in snippet:
            then = f"t{n} () => (float[4] in{n}) {{ {placed(snippet, value, f'in{n}')} }}"
            other = f"e{n} () => (float[4] same{n}) {{ same{n} = Neg({value}) }}"
            lines.append(f"b{n} = If(c) <then_branch = {then}, else_branch = {other}>")
        elif snippet:
            lines.append(placed(snippet, value, f"b{n}"))
        value = f"b{n}" if snippet else value
        lines.append(f"y{n} = Floor({value})")
        ends.append(f"float[4] y{n}")
    known = "int64[1] first = {0}, int64[1] last = {-1}" + (", float[R,4] grown" if "grown" in str(lines) else "")
    head = f"g (float[4] x, float[R,4] rows, bool c) => ({', '.join(ends)}) <{known}>"
    text = '<ir_version: 8, opset_import: ["" : 18]>\n' + f"{head} {{ {' '.join(lines)} }}"
    onnx.save(onnx.parser.parse_model(text), path := path.with_suffix(".onnx"))
    return path


@dataclass(frozen=True)
class Family:
    """Bugs that share a tool, by a pattern that their failures match."""

    name: str
    bugs: dict[str, str]
    write: Callable[[Path, list[str], str, int], Path]
    tool: Tool


MLIR_OPT = Family("mlir-opt", MLIR_BUGS, mlir_model, Tool(command=("mlir-opt-22", "{}", PIPELINE, "-o", "/dev/null")))
ONNXRUNTIME = Family("onnxruntime", ONNXRUNTIME_BUGS, onnx_model, Tool(builtin="onnxruntime", dims={"R": 5}))
IREE = Family("iree", IREE_BUGS, onnx_model, Tool(builtin="iree"))


def measure(seed: int, work: Path) -> Counter[str]:
    family, layout = IREE if seed % 10 == 9 else (MLIR_OPT, ONNXRUNTIME)[seed % 2], LAYOUTS[seed % 3]
    pick = random.Random(seed)
    patterns = pick.sample(list(family.bugs), pick.randint(2, len(family.bugs)))

    def reduced(name: str, kept: list[str], all_bugs: bool = False) -> dict:
        file = family.write(work / name, [family.bugs[each] if each in kept else "" for each in patterns], layout, seed)
        return reduce_file(file, Bug(), family.tool, jobs=1, file_only=True, all_bugs=all_bugs).report

    def matches(pattern: str, failure: dict) -> bool:
        return bool(re.search(pattern, f"{failure['message']} {failure['op']}"))

    alone, planted = 0, []
    for n, pattern in enumerate(patterns):
        try:
            report = reduced(f"alone{n}", [pattern])
        except NotReproduced:
            report = {}
        if report and matches(pattern, report["failure"]):
            alone += report["runs"]
            planted.append(pattern)
        else:
            print(f"  {pattern!r} does not show alone here, and is left out: {report.get('summary')}")
    report = reduced("all", planted, all_bugs=True)
    found = [each for each in planted if any(matches(each, bug["failure"]) for bug in report["bugs"])]
    extra = len(report["bugs"]) - len(found)
    counts = f"{len(found)} of {len(planted)} found, {extra} more, {report['runs']} runs against {alone}"
    print(f"{seed:2} {family.name:12}{layout:13}{counts}. {report['remainder']['text']}", flush=True)
    return Counter(planted=len(planted), found=len(found), extra=extra, runs=report["runs"], alone=alone)


if __name__ == "__main__":
    warm.keeps_idle_workers = True
    first, last = map(int, sys.argv[1:] or (0, 29))
    total: Counter[str] = Counter()
    for seed in range(first, last + 1):
        with tempfile.TemporaryDirectory() as folder:
            total.update(measure(seed, Path(folder)))
    print(f"{total['found']} of {total['planted']} bugs found, {total['extra']} others listed.")
    print(f"{total['runs']} runs: {total['runs'] / total['alone']:.2f} times those of reducing each alone.")
