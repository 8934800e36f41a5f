"""Has `fix` cure the real PyTorch bugs, and `fix_judge.py` judge each model and each setting that it hands over."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from benchmarks.pytorch import bugs, published


def judged(tool: str, original: Path, fixed: Path | str, *setting: str) -> str:
    judge = [sys.executable, Path(__file__).with_name("fix_judge.py"), tool, original, fixed, *setting]
    done = subprocess.run(judge, capture_output=True, text=True)
    last_line = (done.stdout or done.stderr).strip().splitlines()[-1][:100]
    return f"FALSE FIX: {last_line}" if done.returncode else last_line


def row(case: bugs.Case, file: Path) -> str:
    fix = [Path(sys.executable).with_name("reducer"), "fix", file, "--with", case.tool, "--mismatch", "--file-only"]
    with file.with_suffix(".log").open("w") as log:
        subprocess.run(fix, stdout=log, stderr=log)
    report = json.loads(file.with_suffix(".fixed.json").read_text())
    changes = ", ".join(each["rewrite"] for each in report["changes"])
    model = f"{changes}: {judged(case.tool, file, report['output'])}" if report["output"] else "none"
    lines = report["settings"] if case.tool == "inductor" else []
    settings = "; ".join(judged(case.tool, file, file, line) for line in lines)
    return f"{model} | {settings} | {report['runs']} | {report['seconds']:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pytorch.fixes", description=__doc__)
    parser.add_argument("names", nargs="*", default=list(bugs.CASES), help=f"also {', '.join(published.REPOSITORIES)}")
    parser.add_argument("--out", type=Path, default=Path("build/pytorch"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    print("| case | model | setting | runs | s |\n|---|---|---|--:|--:|")
    for name in options.names:
        case = bugs.CASES.get(name, bugs.Case("iree", None, 1))
        file = options.out.absolute() / f"{name}.pt2"
        if not file.exists():
            bugs.write(case.trigger, file) if case.trigger else published.write(name, file)
        print(f"| {name} | {row(case, file)} |", flush=True)


if __name__ == "__main__":
    main()
