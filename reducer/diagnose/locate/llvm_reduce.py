"""Reduces LLVM IR with llvm-reduce, where that IR is the input of the failing stage of a pipe.

llvm-reduce calls a test script for each candidate. Ours passes the candidate's path to this process through a named
pipe, and exits with the status that it is sent back. So our own oracle decides, and the bug stays the same.
"""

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

NAME = "llvm-reduce"
SUFFIXES = (".ll", ".bc")
_LABEL = "Smaller"  # The summary shows why this step failed under this label.
_TEST_SCRIPT = """#!/bin/sh
printf '%s\\n' "$1" >{questions}
read status <{answers}
exit $status
"""
_HANG_SECONDS = 2.0  # for each candidate. The final result gets the user's full wait.


def reduce(repro: FailingFile, reduction: FinishedReduction, work: Path) -> str:
    """Reduces `repro.file` in place, and gives the name of the program that did it."""
    if reduction.oracle.bug.control is not None:
        raise CannotLocate("your --control command takes your own format, and can't check LLVM IR", _LABEL)
    program = _find_program(repro.tool.shell or "", reduction.oracle.env)
    if program is None:
        raise CannotLocate("llvm-reduce is not installed. It would cut that LLVM IR down further", _LABEL)
    best = work / f"best{repro.file.suffix}"
    final = work / f"reduced{repro.file.suffix}"
    # This oracle runs only the failing stage, and accepts only the failure that the stage has shown.
    with reduction.oracle.under(repro.tool, repro.bug).pinned(repro.failure) as oracle:
        question = reduction.question(NAME, oracle, repro)
        quick = replace(question, shortcuts=replace(reduction.shortcuts, wait=_HANG_SECONDS))

        def shows_bug(candidate: Path) -> bool:
            reduction.show(NAME)
            outcome = reduction.runs.ask(replace(quick, file=OnDisk(candidate, repro.inputs)))
            if outcome.shows_bug:
                # Each accepted candidate is the smallest so far. The copy serves if time runs out.
                shutil.copyfile(candidate, best)
            return outcome.shows_bug

        run = _run_llvm_reduce(program, repro.file, final, shows_bug, reduction)
        if not best.exists():
            first_line = run.output.strip().partition("\n")[0][:200]
            raise CannotLocate(f"llvm-reduce fails: {first_line or run.end.value}", _LABEL)
        for result in (final, best):
            if not result.exists():
                continue
            # An essential run may go on a little past --max-time.
            last_check = replace(question, file=OnDisk(result, repro.inputs), is_essential=True)
            if reduction.runs.ask(last_check).shows_bug:
                shutil.copyfile(result, repro.file)
                return program.name
    raise CannotLocate("the result of llvm-reduce was not seen to show the bug", _LABEL)


def _find_program(stage_line: str, env: Environment) -> Path | None:
    """Prefers an llvm-reduce of the same LLVM as the stage: one in its folder, or one with its version suffix."""
    first_command = without_launchers(placeholders.shell_commands(stage_line)[0])
    stage_program = env.find(first_command[0])
    names = []
    if stage_program:
        names.append(str(stage_program.resolve().with_name(NAME)))
        version_suffix = re.search(r"-\d+$", stage_program.name)
        if version_suffix:
            names.append(NAME + version_suffix[0])
    names.append(NAME)
    return next(filter(None, map(env.find, names)), None)


def _run_llvm_reduce(
    program: Path, file: Path, out: Path, shows_bug: Callable[[Path], bool], reduction: FinishedReduction
) -> process.Run:
    """Runs llvm-reduce in another thread, and answers its test script in this one."""
    work = out.parent
    questions = work / "questions"
    answers = work / "answers"
    os.mkfifo(questions)
    os.mkfifo(answers)
    script = work / "test.sh"
    script.write_text(_TEST_SCRIPT.format(questions=shlex.quote(str(questions)), answers=shlex.quote(str(answers))))
    script.chmod(0o755)

    cancel = threading.Event()
    limits = process.Limits(min(reduction.runs.longest, reduction.runs.seconds_left), cancel=cancel)
    argv: list[str | Path] = [program, f"--test={script}", "-j=1", "-o", out, file]
    variables = reduction.oracle.env.variables(TMPDIR=str(work))
    # Opened for both reading and writing, a named pipe neither blocks nor ends between one test and the next.
    with (
        questions.open("r+b", buffering=0) as question_pipe,
        answers.open("r+b", buffering=0) as answer_pipe,
        ThreadPoolExecutor(1) as pool,
    ):
        running = pool.submit(process.run, argv, limits, cwd=work, env=variables)
        try:
            while not running.done():
                readable, _, _ = select.select([question_pipe], [], [], 0.05)
                if readable:
                    candidate = work / os.fsdecode(question_pipe.readline().rstrip(b"\n"))
                    answer_pipe.write(b"0\n" if shows_bug(candidate) else b"1\n")
        finally:
            cancel.set()
    return running.result()
