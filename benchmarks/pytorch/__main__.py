"""Reduces real bugs of PyTorch's tools, with PyTorch's own minifier beside us."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import measured
from benchmarks.pytorch import bugs, published


def ours(case: bugs.Case, file: Path) -> str:
    bug = ["--oracle", case.error] if case.error else ["--mismatch"]
    done = measured.reduce(file, file.with_suffix(".reduced.pt2"), ["--with", case.tool, *bug])
    if done.status:
        return f"exit {done.status}: {done.log[-200:]!r} | | | | | "
    report = done.report
    doubt = "" if report["cause_checked"] and not report["script"]["problem"] else " (in doubt)"
    before, after = report["before"]["ops"], report["after"]["ops"]
    last_cut = next(each["seconds"] for each in report["history"] if each["ops"] == after)
    return (
        f"{before} | {after}{doubt} | {report['runs']} | {last_cut:.0f} | {done.seconds:.0f} | {done.own_bytes >> 20}"
    )


def minifiers(case: bugs.Case, file: Path, cap: float) -> str:
    """It starts with empty caches, as we do."""
    argv, start = (
        [sys.executable, Path(__file__).with_name("minifier.py"), file, case.tool, case.error],
        time.monotonic(),
    )
    with tempfile.TemporaryDirectory() as caches:
        env = os.environ | {"TMPDIR": caches, "TORCHINDUCTOR_CACHE_DIR": caches}
        try:
            done = subprocess.run(argv, env=env, capture_output=True, text=True, timeout=cap)
        except subprocess.TimeoutExpired:
            return f" | | {cap:.0f} (cap)"
    if done.returncode:
        return f"{done.stderr.strip().splitlines()[-1][:80]} | | "
    calls, checks = json.loads(done.stdout.splitlines()[-1])
    return f"{len(calls)} | {checks} | {time.monotonic() - start:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pytorch", description=__doc__)
    parser.add_argument("names", nargs="*", default=list(bugs.CASES), help=f"also {', '.join(published.CASES)}")
    parser.add_argument("--cap", type=float, default=600, help="seconds for the minifier. 0 leaves it out")
    parser.add_argument("--out", type=Path, default=Path("build/pytorch"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    print("| case | known | ops before | ops | runs | s to the last cut | s in all | MB | minifier: ops | runs | s |")
    print("|---|" + "--:|" * 10)
    for name in options.names:
        case, file = (bugs.CASES | published.CASES)[name], options.out.absolute() / f"{name}.pt2"
        if not file.exists():
            bugs.write(case.trigger, file) if case.trigger else published.write(name, file)
        cells = ours(case, file), minifiers(case, file, options.cap) if options.cap else " | | "
        print(f"| {name} | {case.known} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
