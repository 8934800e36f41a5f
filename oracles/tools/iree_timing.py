"""Times a module with `iree-benchmark-module`, as a whole and dispatch by dispatch."""

import re
from collections.abc import Callable
from pathlib import Path

from oracles.process import Run
from oracles.profile import ProfileRow

BENCHMARK = "iree-benchmark-module"
# Each dispatch is compiled once more for each side, so a large program is halved sooner than it is profiled.
_MOST_DISPATCHES = 48
_EXPORT = re.compile(r'hal\.executable\.export public @"?([^\s"]+)')
_LINE = re.compile(r'":(\d+):\d')
_NUMBERED = re.compile(r".*_dispatch_\d+_?")

Program = Callable[[list[str]], Run]  # Runs one of IREE's programs with these arguments.


def dispatch_profile(mlir: Path, compile: Program, benchmark: Program, work: Path, quantity: str) -> list[ProfileRow]:
    """IREE writes a benchmark of its own for each dispatch that has static sizes."""
    from oracles.standalone import iree_run

    folder = work / "dispatches"
    module = work / "dispatch.vmfb"
    dumping = [f"--iree-hal-dump-executable-benchmarks-to={folder}", "--mlir-print-debuginfo"]
    compile([str(mlir), *dumping, "-o", str(module)])
    files = sorted(folder.glob("*.mlir"))
    rows = []
    for file in files if len(files) <= _MOST_DISPATCHES else ():
        text = file.read_text("utf-8", "replace")
        export = _EXPORT.search(text)
        if export is None or not compile([str(file), "-o", str(module)]).ok:
            continue
        run = benchmark([f"--module={module}", *iree_run.BENCHMARK_FLAGS])
        times = iree_run.benchmark_times(run.stdout) if run.ok else {}
        location = _LINE.search(text, export.end())
        seconds = sum(each[quantity] for each in times.values())
        rows.append(ProfileRow(export[1], _NUMBERED.sub("", export[1]), seconds, int(location[1]) if location else 0))
    return rows
