"""`python -m benchmarks.metamorphic [WAY...]` presents real bugs in ways that must not matter.

Each must end at the ops and the findings of its plain form, with a bundle that replays and no false line.
"""

import importlib.util
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import all_bugs, auditor, false_claims
from benchmarks.presentations import LATER_WAYS, WAYS, Shown, Way
from reducer import Tool

BIN = Path(sys.executable).parent
_ONE_EXPORT = threading.Lock()
_FINDINGS = ("cause_checked", "weak_pin", "guilty_optimizers", "optimization_level", "names_left", "failing_step")
_OF_PASSES = "failing_pass", "no_one_pass"  # a wrapper hides the command in which they are looked for


@dataclass(frozen=True)
class Case:
    pattern: str  # of the bug's message
    write: Callable[[Path], Path]
    tool: Tool


def cases() -> Iterator[Case]:
    for family in (all_bugs.MLIR_OPT, all_bugs.ONNXRUNTIME, all_bugs.IREE):
        for pattern, snippet in family.bugs.items():
            pattern = pattern.replace("SIGSEGV", "SIGSEGV|hasRank")  # a wrapper leaves only the stack of a crash
            yield Case(pattern, partial(family.write, snippets=[snippet], layout="series", seed=0), family.tool)
    for tool, text, bugs in false_claims.FAMILIES.values():
        snippet = list(bugs.values())[-1]
        yield Case(text, lambda path, s=snippet: false_claims.with_both(path, [s], random.Random(0)), tool)
    if importlib.util.find_spec("torch"):
        yield Case("No ONNX function found.*cummax", _exported, Tool(builtin="torch-onnx"))


def _exported(path: Path) -> Path:
    from benchmarks.pytorch import bugs

    with _ONE_EXPORT:
        return bugs.write(lambda x: x.cummax(1)[0], path.with_suffix(".pt2"))


def _arguments(tool: Tool) -> list[str]:
    if tool.builtin:
        return ["--with", tool.builtin, *(f"--dim={name}={size}" for name, size in tool.dims.items())]
    return ["--shell", tool.shell] if tool.shell else ["--", *tool.command]


def ending(case: Case, way: Way = id) -> tuple[dict[str, Any], list[str]]:
    """What the reduction ends at, and what is wrong with that."""
    with tempfile.TemporaryDirectory() as folder:
        file = case.write(Path(folder, "model"))
        before, shown = auditor.ops(file), Shown(Path(file.name), Path(folder), _arguments(case.tool))
        way(shown)
        run = partial(subprocess.run, cwd=shown.cwd, env=shown.env, capture_output=True, text=True, errors="replace")
        out = shown.out or Path(f"reduced{file.suffix}")
        done = run([BIN / "reduce", shown.file, "-o", out, "-j", "1", *shown.options, *shown.tool])
        if done.returncode:
            return {}, [f"exit {done.returncode}: {done.stderr[-300:]}"]
        report = json.loads((shown.cwd / out).with_suffix(".json").read_bytes())
        audit = auditor.Audit(shown.cwd / out, before, case.pattern, shown.cwd, shown.env)
        faults = [f"false line: {line[:300]}" for line in audit.false_lines(done.stdout)]
        if (attached := run([BIN / "reducer", "attach", out])).returncode:
            faults.append(f"no bundle: {attached.stderr[-300:]}")
        elif run(["bash", out.with_suffix(".repro") / "repro.sh"], env=_with_ours(shown.env)).returncode:
            faults.append("the bundle does not replay")
        names = (*_FINDINGS, *(_OF_PASSES if shown.tool == _arguments(case.tool) else ()))
        return {"ops": auditor.ops(shown.cwd / out), **{name: report.get(name) for name in names}}, faults


def _with_ours(env: dict[str, str]) -> dict[str, str]:
    return env | {"PATH": f"{BIN}{os.pathsep}{env['PATH']}"}


def faults(case: Case, plain: dict[str, Any], way: Way) -> list[str]:
    found, wrong = ending(case, way)
    return wrong + [f"{key} is {value}, not {plain[key]}" for key, value in found.items() if value != plain.get(key)]


def ways_for(case: Case) -> dict[str, Way]:
    with tempfile.TemporaryDirectory() as folder:
        ways = WAYS[case.write(Path(folder, "model")).suffix] | LATER_WAYS
    # onnx's own loader takes a length of 0 at its word, so to a tool that uses it this is another model.
    return {name: way for name, way in ways.items() if name != "a length of 0" or case.tool.builtin == "onnxruntime"}


def _measured(case: Case) -> list[bool]:
    plain, wrong = ending(case)
    ways = {name: way for name, way in ways_for(case).items() if name in (sys.argv[1:] or [name])}
    results = {"plain": wrong} | {name: faults(case, plain, way) for name, way in ways.items()}
    print(*(f"{case.pattern} | {name}: {each}\n" for name, found in results.items() for each in found), end="", sep="")
    sys.stdout.flush()
    return [not found for found in results.values()]


if __name__ == "__main__":
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        by_case = list(pool.map(_measured, cases()))
    passed = [each for results in by_case for each in results]
    print(f"{len(by_case)} bugs in {len(passed)} presentations: {passed.count(False)} differ, or have a false line.")
    sys.exit(not all(passed))
