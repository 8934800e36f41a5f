"""Bisects real regressions and fixes in clones of public repositories, and prints a table.

Each true commit is first established without the search, by running it and its parent in a plain checkout.
"""

import argparse
import json
import math
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path
from typing import Any

import onnx

from oracles.spec import Bug, Tool
from reducer.bisect.history import clues, suspects
from reducer.bisect.history.repository import History
from reducer.bisect.question import BisectQuestion

FOLDER = Path(__file__).with_name("histories")
Case = dict[str, Any]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.bisect_histories", description=__doc__)
    parser.add_argument("clones", type=Path, help="a folder with a clone of each repository, under its own name")
    parser.add_argument("--only", default="", help="cases whose names start with one of these, comma-separated")
    parser.add_argument("--python", default=sys.executable, help="one with the Python projects' dependencies")
    parser.add_argument("--build", action="append", default=[], metavar="NAME=CMD", help="builds the clone NAME")
    parser.add_argument("--rank-only", action="store_true", help="rank the suspects, and run nothing")
    options = parser.parse_args()
    builds = dict(each.split("=", 1) for each in options.build)
    print("| case | commits | answer | builds | log2(n) + 4 | rank among suspects | seconds |")
    print("|---|--:|---|--:|--:|--:|--:|")
    right = []
    for name, case in tomllib.loads((FOLDER / "cases.toml").read_text()).items():
        if not name.startswith(tuple(options.only.split(","))):
            continue
        clone = options.clones.absolute() / Path(case["repo"]).name
        if case.get("needs_build") and clone.name not in builds and not options.rank_only:
            parser.error(f"{name} needs --build '{clone.name}=CMD'")
        history = History(clone)
        line = history.line(*map(history.resolve, case["range"].split("..")))
        key = "first_bad" if "first_bad" in case else "first_fixed"
        commits, place = len(line) - 1, rank(case, history, line, key)
        if options.rank_only:
            print(f"| {name} | {commits} | | | | {place} | |", flush=True)
            continue
        command = [options.python if word == "python" else word for word in shlex.split(case["command"])]
        if not truth_holds(case, key, clone, command, builds.get(clone.name)):
            sys.exit(f"{name}: its commit and that one's parent do not differ as the case says. Check --python.")
        started = time.monotonic()
        report = bisect(case, clone, command, builds.get(clone.name))
        # With no build, each commit that is run stands for one.
        count = max(report.get("steps", 0), report.get("bisection", {}).get("builds", 0))
        bound, is_right = math.log2(commits) + 4, report.get(key) == case[key]
        right.append(is_right and count <= bound)
        cells = [name, commits, "right" if is_right else "WRONG", count, f"{bound:.1f}", place]
        print(f"| {' | '.join(map(str, cells))} | {time.monotonic() - started:.0f} |", flush=True)
    sys.exit(not all(right))


def rank(case: Case, history: History, line: list[str], key: str) -> str:
    """From the file and the text alone, before anything is built or run."""
    bug = Bug(texts=(case["text"],))
    question = BisectQuestion(FOLDER / case["file"], bug, Tool(command=tuple(shlex.split(case["command"]))))
    found = clues.gather(question, [], [], "")
    ranked = [
        each.commit for each in suspects.rank(history, line, found, "fix" if key == "first_fixed" else "regression")
    ]
    return str(ranked.index(case[key]) + 1) if case[key] in ranked else "none"


def truth_holds(case: Case, key: str, clone: Path, command: list[str], build: str | None) -> bool:
    with tempfile.TemporaryDirectory() as work:
        tree, file = Path(work, "tree"), FOLDER / case["file"]
        subprocess.run(["git", "clone", "-q", "--shared", "--no-checkout", clone, tree], check=True)
        if (sparse := clone / ".git/info/sparse-checkout").exists():
            shutil.copy(sparse, tree / ".git/info")
            subprocess.run(["git", "config", "core.sparseCheckout", "true"], cwd=tree, check=True)
        if file.suffix == ".onnxtxt":
            onnx.save(onnx.parser.parse_model(file.read_text()), file := Path(work, "model.onnx"))
        argv = [file if word == "{}" else FOLDER / word if (FOLDER / word).is_file() else word for word in command]
        variables = os.environ | {"PYTHONPATH": str(tree), "PYTHONDONTWRITEBYTECODE": "1"}
        seen = []
        for commit in (f"{case[key]}^", case[key]):
            subprocess.run(["git", "checkout", "-qf", commit], cwd=tree, check=True)
            subprocess.run(build or "true", shell=True, cwd=tree, check=True, stdout=subprocess.DEVNULL)
            run = subprocess.run(argv, cwd=tree, env=variables, capture_output=True, text=True, errors="replace")
            seen.append("bug" if case["text"] in run.stdout + run.stderr else "other" if run.returncode else "passes")
    return seen == (["passes", "bug"] if key == "first_bad" else ["bug", "passes"])


def bisect(case: Case, clone: Path, command: list[str], build: str | None) -> Case:
    with tempfile.TemporaryDirectory() as work:
        report = Path(work, "report.json")
        flags = ["--repo", clone, "--json", report, "--oracle", case["text"]]
        argv = ["reducer", "bisect", case["range"], case["file"], *flags, *(["--build", build] if build else [])]
        subprocess.run(
            [*argv, "--", *command], cwd=FOLDER, env=os.environ | {"REDUCER_CACHE_DIR": work}, stdout=sys.stderr
        )
        return json.loads(report.read_text()) if report.exists() else {}


if __name__ == "__main__":
    main()
