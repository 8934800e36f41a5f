"""Builds the wide corpus, reduces it with each release, and prints the share that ends at the known size."""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.wide import mlir_cases, worker

Row = dict[str, Any]
ROOT = Path(__file__).parents[2]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide", description=__doc__)
    parser.add_argument("--opt", default="mlir-opt-22", help="the verifier of the MLIR programs")
    parser.add_argument("--programs", type=Path, default=mlir_cases.PROGRAMS, help="a folder of .mlir files")
    parser.add_argument("--mlir", type=int, default=170, help="how many MLIR cases")
    parser.add_argument("--onnx", type=int, default=50, help="how many ONNX cases")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first", type=int, help="reduce only so many of them")
    parser.add_argument("--beside", type=Path, action="append", default=[], help="a checkout of another release")
    parser.add_argument("--out", type=Path, default=Path("build/wide"), help="an earlier run there is continued")
    options = parser.parse_args()
    cases = corpus(options)
    known = [case for case in cases if case["known"] is not None][: options.first]
    print(f"{len(known)} cases over {len({case['dialect'] for case in known})} dialects and domains.", end=" ")
    print(f"{sum(case['known'] is None for case in cases)} more triggers have no known form, and are left out.\n")
    print("| release | at the known size | bugs lost | invalid candidates | median runs |\n|---|--:|--:|--:|--:|")
    for tree in (ROOT, *options.beside):
        print(summary(tree.name, reduced(known, tree, options.out / f"{tree.name}.jsonl")), flush=True)


def corpus(options: argparse.Namespace) -> list[Row]:
    if (index := options.out / "cases.json").exists():
        return list(json.loads(index.read_text()))
    if not (opt := shutil.which(options.opt)):
        sys.exit(f"{options.opt} is not on PATH. --opt names another.")
    (work := options.out.absolute() / "cases").mkdir(parents=True, exist_ok=True)
    programs = mlir_cases.programs(options.programs, opt, Path(sys.executable).parent)
    cases = list(mlir_cases.cases(programs, options.mlir, random.Random(options.seed), work))
    if options.onnx:
        from benchmarks.wide import onnx_cases

        cases += onnx_cases.cases(options.onnx, random.Random(options.seed), work)
    random.Random(options.seed).shuffle(cases)
    index.write_text(json.dumps(cases, indent=1))
    return cases


def reduced(cases: list[Row], tree: Path, results: Path) -> list[Row]:
    with results.open("a") as file:
        left = "".join(f"{json.dumps(case)}\n" for case in cases[len(results.read_text().splitlines()) :])
        env = {**os.environ, "PYTHONPATH": str(tree.absolute())}
        subprocess.run([sys.executable, worker.__file__], input=left, stdout=file, text=True, env=env, check=True)
    return [json.loads(line) for line in results.read_text().splitlines()][: len(cases)]


def summary(name: str, rows: list[Row]) -> str:
    small = sum(row["kept"] and row["ops"] <= row["known"] for row in rows)
    invalid = sum(row["invalid"] for row in rows) / max(1, sum(row["checked"] for row in rows))
    lost, runs = sum(not row["kept"] for row in rows), statistics.median(row["runs"] for row in rows)
    return f"| {name} | {small} ({small / len(rows):.1%}) | {lost} | {invalid:.1%} | {runs:g} |"


if __name__ == "__main__":
    main()
