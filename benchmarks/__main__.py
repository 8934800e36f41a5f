"""Runs us beside the other reducers over a folder of cases, one at a time, and prints a table."""

import argparse
import json
import math
import shutil
import statistics
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks import cases, measured, peers

Row = dict[str, Any]
US = "ir-reducer"
PEERS = peers.MLIR_PEERS + peers.ONNX_PEERS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path(__file__).parents[1] / "samples")
    parser.add_argument("--only", default="", help="cases whose names start with one of these, comma-separated")
    parser.add_argument("--peers", default=",".join(PEERS), help="comma-separated")
    parser.add_argument("--cap", type=float, default=600, help="seconds for a peer")
    parser.add_argument("--cap-times", type=float, default=math.inf, help="or this many times ours, if that is less")
    parser.add_argument("--beside", type=Path, action="append", default=[], help="a checkout of another release")
    parser.add_argument("--tools", help="a shell line that prints the folder of the compiler for the case {}")
    parser.add_argument(
        "--out", type=Path, default=Path("build/benchmarks"), help="for results.json, plot.svg and all repros"
    )
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    rows: list[Row] = []
    print("| case | reducer | ops | bytes | runs | seconds | same bug |\n|---|---|--:|--:|--:|--:|---|")
    for spec in sorted(options.folder.glob("*/case.json")):
        if spec.parent.name.startswith(tuple(options.only.split(","))):
            shutil.rmtree(work := options.out.absolute() / spec.parent.name, ignore_errors=True)
            work.mkdir()
            rows += compete(cases.load(spec.parent, options.tools), options, work)
            (options.out / "results.json").write_text(json.dumps(rows, indent=1))
    for release in (US, *(tree.name for tree in options.beside)):
        summarise(release, [row for row in rows if row["reducer"] == release])
    if any(row["reducer"] in PEERS for row in rows):
        from benchmarks import plot

        plot.draw([row for row in rows if row["reducer"] in (US, *PEERS)], options.out / "plot.svg")


def release_row(case: cases.Case, release: str, out: Path, env: dict[str, str]) -> tuple[Row, dict[str, Any]] | None:
    """With the report."""
    run = measured.reduce(case.file, out, case.arguments, env)
    if run.status:
        print(f"{case.name}, {release}: {run.log.strip()}", file=sys.stderr)
        return None
    report, after = run.report, run.report["after"]
    startup = run.seconds - report["seconds"]
    history = [(gain["seconds"] + startup, gain["ops"]) for gain in report["history"]]
    found = peers.Finding(after["ops"], after["bytes"], report["runs"], run.seconds, report["verified"], history)
    return row(case, release, found, report) | {
        "runs_to_goal": next((gain["runs"] for gain in report["history"] if gain["ops"] <= case.max_ops), None),
        "is_at_core": case.core_ops is not None and after["ops"] <= case.core_ops,
        "cause_checked": report.get("cause_checked"),
        "runs_before_locating": run.runs_before_locating,
        "own_cpu": run.own_cpu,
        "all_cpu": run.all_cpu,
        "own_bytes": run.own_bytes,
        "is_iree_compile": report["command"][0] == "iree-compile",
    }, report


def compete(case: cases.Case, options: argparse.Namespace, work: Path) -> list[Row]:
    out = work / f"ours{case.file.suffix}"
    if not (ours := release_row(case, US, out, case.env)):
        return []
    rows, report = [ours[0]], ours[1]
    for tree in options.beside:
        env = case.env | {"PYTHONPATH": str(tree.absolute())}
        if other := release_row(case, tree.name, out.with_stem(tree.name), env):
            rows.append(other[0])
    cap = min(options.cap, options.cap_times * rows[0]["seconds"])
    for peer in peers.ONNX_PEERS if case.is_onnx else peers.MLIR_PEERS:
        if peer not in options.peers.split(","):
            continue
        if peers.program(peer, case):
            found = peers.run(peer, case, out.with_suffix(".json"), report, work / peer, cap)
            rows.append(row(case, peer, found, report))
        else:
            print(f"{peer} is not on PATH, and is left out", file=sys.stderr)
    return rows


def row(case: cases.Case, reducer: str, found: peers.Finding, report: dict[str, Any]) -> Row:
    seconds = f"{found.seconds:.1f} ({found.ending})".removesuffix(" ()")
    cells = case.name, reducer, found.ops, found.bytes, found.runs, seconds, "yes" if found.survived else "no"
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    return {"case": case.name, "reducer": reducer, "before": report["before"]["ops"], "goal": case.max_ops} | asdict(
        found
    )


def summarise(release: str, ours: list[Row]) -> None:
    if not ours:
        sys.exit(f"{release} reduced no case.")
    to_goal = statistics.median(row["runs_to_goal"] or float("inf") for row in ours)
    print(f"\n{release}")
    print(f"Median runs: {to_goal:g} to reach max_ops, {statistics.median(row['runs'] for row in ours):g} in all.")
    print(f"Median runs before locating: {statistics.median(row['runs_before_locating'] for row in ours):g}.")
    causes = Counter(row["cause_checked"] for row in ours)
    print(f"{sum(row['is_at_core'] for row in ours)} at core_ops. Cause check: {dict(causes)}.")
    print(f"Median seconds: {statistics.median(row['seconds'] for row in ours):.1f}.")
    if iree := [row for row in ours if row["is_iree_compile"]]:
        shares = [row["own_cpu"] / row["all_cpu"] for row in iree]
        total = sum(row["own_cpu"] for row in iree) / sum(row["all_cpu"] for row in iree)
        print(f"Our share of the CPU under iree-compile: {total:.1%} in all, {min(shares):.1%} to {max(shares):.1%}.")


if __name__ == "__main__":
    main()
