"""The other reducers, each called as its manual says, on all cores where it can use them."""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.cases import Case
from oracles import process
from oracles.machine import cores
from oracles.placeholders import fill_command

MLIR_PEERS = ("mlir-reduce", "cvise", "shrinkray")
ONNX_PEERS = ("polygraphy",)
_CHECK = Path(__file__).with_name("check.py")
_GENERIC_OP = re.compile(r'(?m)^\s*(?:%.*? = )?"([\w.]+)"\(')
_SCAFFOLD = {"builtin.module", "func.func", "func.return", "util.func", "util.return"}


@dataclass(frozen=True)
class Finding:
    ops: int | None  # None if the result can't be read
    bytes: int
    runs: int
    seconds: float
    survived: bool
    history: list[tuple[float, int]]  # seconds and ops
    ending: str = ""  # "cap" or "error", if it did not end by itself


def program(peer: str, case: Case) -> str | None:
    """The case's own mlir-reduce reads its syntax best. Debian's is the fallback."""
    path = case.env["PATH"]
    return shutil.which(peer, path=path) or shutil.which(f"{peer}-22", path=path)


def arguments(peer: str, test: Path, file: Path, out: Path, jobs: int) -> list[str]:
    by_peer: dict[str, list[Any]] = {
        "mlir-reduce": [file, f"-reduction-tree=traversal-mode=0 test={test}", "-o", out],
        "cvise": ["--not-c", "--tidy", "--n", jobs, test, file.name],
        "shrinkray": ["--ui=basic", "--input-type=arg", f"--parallelism={jobs}", test, file],
        "polygraphy": ["debug", "reduce", file, "-o", out, "--mode=bisect", "--check", test],
    }
    return list(map(str, by_peer[peer]))


def run(peer: str, case: Case, ours: Path, report: dict[str, Any], work: Path, cap: float) -> Finding:
    """`ours` is the path of `report`, from which the peer's test is made."""
    (log := work / "log").mkdir(parents=True)
    file, out = Path(shutil.copyfile(case.file, work / f"case{case.file.suffix}")), work / f"out{case.file.suffix}"
    given = {"cvise": file.name, "polygraphy": "polygraphy_debug.onnx"}.get(peer, '"$1"')
    # mlir-reduce and Polygraphy want a test that fails where the bug is.
    test = _script(work, given, _test_line(case, ours, report), inverted=peer in ("mlir-reduce", "polygraphy"))
    start = time.time()
    argv = [program(peer, case) or peer, *arguments(peer, test, file, out, cores())]
    done = process.run(argv, process.Limits(cap), cwd=work, env={**case.env, "TMPDIR": str(work)})
    (work / "output.txt").write_text(done.output)
    hits = sorted(log.glob("*.hit"))
    if peer in ("cvise", "shrinkray"):
        out = file
    if not (
        out.exists() and out.stat().st_size
    ):  # it was stopped, and is credited with the smallest file that passed its test
        out = Path(shutil.copyfile(min(hits, key=lambda hit: hit.stat().st_size, default=file), out))
    survived = subprocess.run([sys.executable, _CHECK, ours, out], env=case.env, capture_output=True).returncode == 0
    history = [(float(hit.stem) - start, ops) for hit in _gains(hits) if (ops := count(case, report, hit)) is not None]
    runs = len((log / "runs").read_text()) if (log / "runs").exists() else 0
    ending = "cap" if done.end is process.End.TIMED_OUT else "error" * (not done.ok)
    return Finding(count(case, report, out), out.stat().st_size, runs, done.seconds, survived, history, ending)


def count(case: Case, report: dict[str, Any], file: Path) -> int | None:
    if case.is_onnx:
        from onnx import ModelProto

        from strategies.onnx import graphs

        return sum(1 for _ in graphs.all_nodes(ModelProto.FromString(file.read_bytes())))
    done = subprocess.run([_opt(report), file, "--mlir-print-op-generic"], env=case.env, capture_output=True)
    names = _GENERIC_OP.findall(done.stdout.decode(errors="replace"))
    return None if done.returncode else sum(name not in _SCAFFOLD for name in names)


def _opt(report: dict[str, Any]) -> str:
    first: str = report["command"][0]
    return first if "-opt" in first else "mlir-opt" if "mlir-opt" in report["paste"] else "iree-opt"


def _test_line(case: Case, ours: Path, report: dict[str, Any]) -> str:
    """Plain shell where that can say it, so that no peer waits for our Python to start."""
    texts, frames = report["bug"]["texts"], [frame["name"] for frame in report["failure"]["frames"] if frame["name"]]
    if case.is_onnx or not (texts or report["bug"]["crash"]):
        return f'{shlex.join([sys.executable, str(_CHECK), str(ours)])} "$file"'
    command = shlex.join(fill_command(report["command"], "THE_FILE")).replace("THE_FILE", '"$file"')
    # The very top of a stack varies where memory is corrupt, so any of three frames will do.
    wanted = [[text] for text in texts] or [["Stack dump"], frames[:3] or [""]]
    options = (" ".join(f"-e {shlex.quote(text)}" for text in any_of) for any_of in wanted)
    matches = " && ".join(f'grep -qF {each} <<< "$said"' for each in options)
    parses = f'{_opt(report)} "$file" -o /dev/null 2> /dev/null'
    return f"! said=$(LLVM_DISABLE_SYMBOLIZATION=1 {command} 2>&1) && {matches} && {parses}"


def _script(work: Path, given: str, line: str, inverted: bool) -> Path:
    (test := work / "test.sh").write_text(
        f"#!/bin/bash\nfile={given}\necho >> {work}/log/runs\n"
        f'if {line}; then cp "$file" {work}/log/$EPOCHREALTIME.hit; exit {int(inverted)}; fi\n'
        f"exit {int(not inverted)}\n"
    )
    os.chmod(test, 0o755)
    return test


def _gains(hits: list[Path], most: int = 30) -> list[Path]:
    gains: list[Path] = []
    for hit in hits:
        with contextlib.suppress(OSError):
            if not gains or hit.stat().st_size < gains[-1].stat().st_size:
                gains.append(hit)
    return [*gains[: -1 : 1 + len(gains) // most], *gains[-1:]]
