"""Reduces a trigger in each program of each toolchain, once with a reader and once with none."""

import argparse
import json
import random
import re
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.wide import mlir_cases, worker
from benchmarks.wide.__main__ import ROOT, Row, reduced
from oracles.environment import unwrapped

HERE = Path(__file__).parent
NO_READER = {"opt_tool": "false"}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide.toolchains", description=__doc__)
    for name, package in (("jax", "jax"), ("triton", "triton"), ("circt", "pycde")):
        parser.add_argument(f"--{name}", metavar="PYTHON", help=f"a Python that has {package}")
    parser.add_argument("--flang", metavar="PROGRAM", help="such as flang-22, with fir-opt beside it")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tree", type=Path, default=ROOT, help="a checkout of the release to measure")
    parser.add_argument("--out", type=Path, default=Path("build/toolchains"), help="an earlier run there is continued")
    options = parser.parse_args()
    print("| toolchain | reader | cases | at the known size | within twice that | bugs lost | median runs |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name in ("jax", "triton", "circt", "flang"):
        if given := getattr(options, name):
            cases = corpus(name, shutil.which(given) or given, options.seed, options.out.absolute() / name)
            for reader, tool in (("found", {}), ("none", {"tool": NO_READER})):
                results = options.out / name / f"{options.tree.name}-{reader}.jsonl"
                rows = reduced([case | tool for case in cases], options.tree, results)
                print(f"| {name} | {reader} | {summary(rows)} |", flush=True)


def corpus(name: str, program: str, seed: int, work: Path) -> list[Row]:
    """The first trigger of each program that has a known form."""
    if (index := work / "cases.json").exists():
        return list(json.loads(index.read_text()))
    (made := work / "programs").mkdir(parents=True, exist_ok=True)
    if name == "flang":
        compile_fortran(program, made)
        opt = str(Path(program).resolve().with_name("fir-opt"))
    else:
        subprocess.run([program, HERE / f"{name}_programs.py", made], check=True)
        opt = str(unwrapped(Path(sys.executable).with_name("iree-opt"))) if name == "jax" else f"{name}:{program}"
    tool, cases = {"python": program} if ":" in opt else {"opt_tool": opt}, []
    for file in sorted(made.iterdir()):
        generic = file.stem, worker.printed(opt, file.read_text(), worker.GENERIC), opt
        drawn = mlir_cases.cases(iter([generic]), 1, random.Random(f"{seed}{file.stem}"), work, by_dialect=False)
        cases += [case | {"file": str(file), "tool": tool} for case in drawn if case["known"]]
    index.write_text(json.dumps(cases, indent=1))
    return cases


def compile_fortran(flang: str, out: Path) -> None:
    parts = re.split(r"! PROGRAM (\w+) (\w+)\n", (HERE / "programs.f90").read_text())
    for name, stage, source in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        (out.parent / f"{name}.f90").write_text(source)
        flags = [f"-emit-{stage}", *(["-fopenmp"] if "!$omp" in source else [])]
        subprocess.run([flang, "-fc1", *flags, f"{name}.f90", "-o", out / f"{name}.fir"], cwd=out.parent, check=True)


def summary(rows: list[Row]) -> str:
    small = (sum(row["kept"] and row["ops"] <= times * row["known"] for row in rows) for times in (1, 2))
    lost, runs = sum(not row["kept"] for row in rows), statistics.median(row["runs"] for row in rows)
    return " | ".join(f"{each:g}" for each in (len(rows), *small, lost, runs))


if __name__ == "__main__":
    main()
