"""Runs the follow-up steps in turn, and words their results for the screen."""

import contextlib
import shlex
import shutil
import tempfile
from collections.abc import Generator, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from oracles import placeholders
from oracles.iree import Iree
from oracles.oracle import Oracle
from oracles.spec import Tool
from reducer import files
from reducer.errors import InputError
from reducer.followup import imported, minimal, one_pass
from reducer.followup.budget import Budget, Unavailable
from reducer.followup.minimal import Repro
from reducer.progress import Progress
from reducer.reduction import Reduction, Settings

Fields = dict[str, Any]


def run(reduction: Reduction, settings: Settings, progress: Progress) -> Iterator[Fields]:
    """Report fields, each as soon as it is verified, so that an interrupt keeps what is done."""
    output, oracle, best, outcome = reduction.output, reduction.oracle, reduction.saved, reduction.outcome
    if settings.file_only or not (best and outcome and outcome.failure and output.out.is_file()):
        return
    budget = Budget(reduction, settings, progress)
    with tempfile.TemporaryDirectory(prefix="reduce-", ignore_cleanup_errors=True) as folder:
        repro = Repro(output.out, oracle.bug, oracle.tool, outcome.failure)
        repro = replace(repro, inputs=None if best.inputs is None else output.inputs)
        search, smallest = None, repro.tool
        try:
            made = yield from _as_mlir(repro, budget, Path(folder))
            search = one_pass.Search(made, budget, Path(folder))
        except (Unavailable, InputError) as reason:
            yield {"no_one_pass": str(reason)}
        with contextlib.suppress(Unavailable):
            smallest = _smallest(repro, budget, search.guess if search else "")
        if smallest != repro.tool:
            with Oracle(repro.bug, smallest, is_onnx=files.is_onnx(repro.file), env=oracle.env) as smaller:
                yield {"minimal_command": smaller.runner.template(), "minimal_tool": asdict(smallest)}
        kept = None
        try:
            for name, found in search.results(smallest) if search else ():
                kept = found and _kept(found, budget)
                yield {"failing_pass": name} | ({"one_pass": kept} if kept else {})
        except (Unavailable, InputError) as reason:
            yield {} if kept else {"no_one_pass": str(reason)}


def rows(report: Fields) -> list[tuple[str, str]]:
    found = []
    out = Path(report["output"])
    if report["minimal_command"] != report["command"]:
        shell = report["minimal_tool"]["shell"]
        line = placeholders.fill_shell(shell, out) if shell else _pasted(report["minimal_command"], out)
        found.append(("Minimal", line))
    if name := report.get("failing_pass"):
        found.append(("Pass", f"{name} first makes the text appear" if report["bug"]["emits"] else name))
    for label, key in (("Imported", "imported"), ("One pass", "one_pass")):
        if made := report.get(key):
            file = out.with_name(made["file"])
            found.append((label, _pasted(made["command"], file) if made["failure"] else str(file)))
    if reason := report.get("no_one_pass"):
        found.append(("One pass", f"none: {reason}"))
    return found


def _as_mlir(repro: Repro, budget: Budget, work: Path) -> Generator[Fields, None, Repro]:
    """The repro as MLIR under a plain command, in which the failing pass can be looked for."""
    runner, is_compiled = budget.reduction.oracle.runner, imported.shows_in_compiler(repro)
    if files.is_onnx(repro.file) and (made := imported.make(repro, budget, work / "imported.mlir")):
        yield {"imported": _kept(repro := made, budget, is_compiled)}
    elif isinstance(runner, Iree):
        repro = replace(repro, tool=imported.compiling(runner, repro))
    elif repro.bug.test is not None:
        raise Unavailable("a test hides its command")
    elif repro.tool.builtin:
        raise Unavailable(f"{repro.tool.builtin} runs no MLIR passes")
    if not is_compiled:
        raise Unavailable("every pass succeeds, and the bug shows only when the program runs")
    return repro


def _smallest(repro: Repro, budget: Budget, failing_pass: str) -> Tool:
    if repro.holds_text:
        return repro.tool
    pin, original = budget.reduction.oracle.pin, None
    if pin and pin.is_unhandled_op and pin.lines and minimal.has_passes(repro.tool):
        original = Repro(budget.reduction.source.file, replace(repro.bug, control=None), repro.tool, pin)
    return minimal.shrink(repro, budget, failing_pass, original)


def _kept(repro: Repro, budget: Budget, shows_bug: bool = True) -> Fields:
    """Copies a repro to its place beside OUT, and describes it."""
    target = budget.reduction.output.out.with_suffix(f".{repro.file.name}")
    if target.exists() and target.samefile(budget.reduction.source.file):
        raise Unavailable(f"it would overwrite your own {target}")
    with files.replacing(target) as partial:
        shutil.copyfile(repro.file, partial)
    return {
        "file": target.name,
        "sha256": files.digest(target),
        "command": list(repro.tool.command),
        "failure": asdict(repro.failure) if shows_bug else None,
    }


def _pasted(command: list[str], file: Path) -> str:
    return shlex.join(placeholders.fill_command(command, file))
