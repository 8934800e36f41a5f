"""What is named for each wrong-number and onnxruntime case, in how many runs, and whether a run of our own agrees."""

import argparse
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import cases, measured
from oracles.standalone import printed

# Exits 0 if the model gives its unoptimised results with these optimisers off, and does not with them on.
_WITHOUT_OPTIMISERS = """
import sys, numpy as np, onnxruntime as ort
model, inputs, *names = sys.argv[1:]
def results(level, off):
    options = ort.SessionOptions()
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
    try:
        session = ort.InferenceSession(model, options, disabled_optimizers=set(off))
        return session.run(None, dict(np.load(inputs))) if inputs else []
    except Exception:
        return None
want = results("ORT_DISABLE_ALL", [])
def is_right(got):
    return got is not None and all(np.allclose(a, b, 1e-3, 1e-3) for a, b in zip(got, want))
sys.exit(not is_right(results("ORT_ENABLE_ALL", names)) or is_right(results("ORT_ENABLE_ALL", [])))
"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.locating", description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path(__file__).parents[1] / "samples")
    parser.add_argument("--only", default="", help="cases whose names start with one of these, comma-separated")
    parser.add_argument("--tools", help="a shell line that prints the folder of the compiler for the case {}")
    parser.add_argument("--out", type=Path, default=Path("build/locating"), help="for the repros")
    options, added = parser.parse_args(), []
    print("| case | named | confirmed | workaround on the original | runs to locate | runs in all |")
    print("|---|---|---|---|--:|--:|")
    for spec in sorted(options.folder.glob("*/case.json")):
        is_wanted = spec.parent.name.startswith(tuple(options.only.split(",")))
        if not (is_wanted and any(word in spec.read_text() for word in ('"--mismatch"', '"onnxruntime",'))):
            continue
        shutil.rmtree(work := options.out.absolute() / spec.parent.name, ignore_errors=True)
        work.mkdir(parents=True)
        case = cases.load(spec.parent, options.tools)
        done = measured.reduce(case.file, work / f"repro{case.file.suffix}", case.arguments, case.env)
        if done.status:
            print(f"| {case.name} | not reduced: {done.log.strip()[-200:]} |")
            continue
        report = done.report
        works = any(each["works_on_original"] for each in report.get("workarounds", ()))
        added.append(report.get("locating_runs", 0))
        cells = case.name, *culprit(report, case, work), "yes" if works else "none", added[-1], report["runs"]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    if added:
        print(f"\nMedian runs to locate: {statistics.median(added):g}.")


def culprit(report: dict[str, Any], case: cases.Case, work: Path) -> tuple[str, str]:
    def run(*argv: object) -> subprocess.CompletedProcess[str]:
        return subprocess.run(list(map(str, argv)), cwd=work, env=case.env, capture_output=True, text=True)

    def said(is_confirmed: bool) -> str:
        return "yes" if is_confirmed else "NO"

    if names := report.get("guilty_optimizers"):
        script = (case.tools / "python", "-c", _WITHOUT_OPTIMISERS, report["output"], report["inputs"] or "", *names)
        return f"`{', '.join(names)}`", said(run(*script).returncode == 0)
    if name := report.get("failing_pass"):
        line = report["bug"]["reference"] or report["tool"]["shell"]
        files = (report["output"], report["change"]["before"], report["change"]["after"])
        want, before, after = (run("bash", "-c", line.replace("{}", f"'{file}'")).stdout for file in files)
        differs = [bool(printed.differences(each, want, None, None)) for each in (before, after)]
        pattern = ((report.get("failing_rewrite") or {}).get("pattern") or "").rpartition("::")[2]
        return f"`{name}`" + (f", `{pattern}`" if pattern else ""), said(differs == [False, True])
    if found := report.get("failing_dispatch"):
        expected = next(iter(np.load(work / found["expected"]).values()))
        agree = []
        with tempfile.TemporaryDirectory() as folder:
            for name, array in (given := dict(np.load(work / found["inputs"]))).items():
                np.save(f"{folder}/{name}", array)
            for backend in ("vmvx", "llvm-cpu"):
                run("iree-compile", found["file"], f"--iree-hal-target-backends={backend}", "-o", f"{folder}/m.vmfb")
                inputs = (f"--input=@{folder}/{name}.npy" for name in given)
                run("iree-run-module", f"--module={folder}/m.vmfb", *inputs, f"--output=@{folder}/{backend}.npy")
                agree.append(np.allclose(np.load(f"{folder}/{backend}.npy"), expected, 1e-3, 1e-3))
        return f"`{found['name']}`", said(agree == [True, False])
    if phase := report.get("failing_phase"):
        return f"the phase `{phase}`", "not tried: it can't be left out"
    return f"nothing: {next(iter(report.get('not_located', {}).values()), 'the tool has no parts to name')}", ""


if __name__ == "__main__":
    main()
