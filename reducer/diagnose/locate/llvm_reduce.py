"""Hands LLVM IR to llvm-reduce. Its test script asks our own oracle, so that the bug stays the same."""

import os
import re
import select
import shlex
import shutil
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from oracles import placeholders, process
from oracles.environment import Environment
from oracles.programs import without_launchers
from reducer.diagnose.locate.finished import CannotLocate, FailingFile, FinishedReduction
from reducer.runs.copies import OnDisk

NAME, _LABEL = "llvm-reduce", "Smaller"
_TEST = """#!/bin/sh
printf '%s\\n' "$1" >{asks}
read status <{answers}
exit $status
"""
_LONGEST_WAIT = 2.0  # for a hang; the result gets the user's


def reduce(repro: FailingFile, reduction: FinishedReduction, work: Path) -> str:
    """Reduces `repro.file` in place, and names the program that did."""
    if reduction.oracle.bug.control is not None:
        raise CannotLocate("--control is written for your own file, and can't guard LLVM IR", _LABEL)
    if not (program := _find(repro.tool.shell or "", reduction.oracle.env)):
        raise CannotLocate("llvm-reduce is not installed. It would cut that LLVM IR down further", _LABEL)
    best, quickly = work / f"best{repro.file.suffix}", replace(reduction.shortcuts, wait=_LONGEST_WAIT)
    with reduction.oracle.under(repro.tool, repro.bug).pinned(repro.failure) as oracle:
        asked = reduction.question(NAME, oracle, repro)

        def shows_bug(file: Path) -> bool:
            reduction.show(NAME)
            if shown := reduction.runs.ask(
                replace(asked, file=OnDisk(file, repro.inputs), shortcuts=quickly)
            ).shows_bug:
                shutil.copyfile(file, best)  # each that it keeps is the smallest so far, even if time runs out
            return shown

        run = _serving(program, repro.file, shows_bug, reduction, work)
        if not best.exists():
            raise CannotLocate(
                f"llvm-reduce fails: {run.output.strip().partition(chr(10))[0][:200] or run.end.value}", _LABEL
            )
        for result in filter(Path.exists, [work / f"reduced{repro.file.suffix}", best]):
            if reduction.runs.ask(replace(asked, file=OnDisk(result, repro.inputs), is_essential=True)).shows_bug:
                shutil.copyfile(result, repro.file)
                return program.name
    raise CannotLocate("the result of llvm-reduce does not show the bug", _LABEL)


def _find(line: str, env: Environment) -> Path | None:
    """Of the same LLVM as the stage, if that can be told."""
    stage = env.find(without_launchers(placeholders.shell_commands(line)[0])[0])
    version = re.search(r"-\d+$", stage.name) if stage else None
    beside = [str(stage.resolve().with_name(NAME))] if stage else []
    return next(filter(None, map(env.find, [*beside, *([NAME + version[0]] if version else []), NAME])), None)


def _serving(
    program: Path, file: Path, shows_bug: Callable[[Path], bool], reduction: FinishedReduction, work: Path
) -> process.Run:
    asks, answers, test = work / "asks", work / "answers", work / "test.sh"
    for pipe in (asks, answers):
        os.mkfifo(pipe)
    test.write_text(_TEST.format(asks=shlex.quote(str(asks)), answers=shlex.quote(str(answers))))
    test.chmod(0o755)
    cancel, out = threading.Event(), work / f"reduced{file.suffix}"
    limits = process.Limits(min(reduction.runs.longest, reduction.runs.seconds_left), cancel=cancel)
    argv: list[str | Path] = [program, f"--test={test}", "-j=1", "-o", out, file]
    # Opened both ways, a named pipe neither blocks nor ends between one test and the next.
    with asks.open("r+b", 0) as asked, answers.open("r+b", 0) as answering, ThreadPoolExecutor(1) as pool:
        running = pool.submit(process.run, argv, limits, cwd=work, env=reduction.oracle.env.variables(TMPDIR=str(work)))
        try:
            while not running.done():
                if select.select([asked], [], [], 0.05)[0]:
                    candidate = work / os.fsdecode(asked.readline().rstrip(b"\n"))
                    answering.write(b"0\n" if shows_bug(candidate) else b"1\n")
        finally:
            cancel.set()
    return running.result()
