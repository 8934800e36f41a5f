"""The stage of a pipe or `&&` chain in which the bug shows, and what that stage was given."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from oracles import chain, placeholders
from oracles.chain import Link
from oracles.kinds import table as kinds
from oracles.opt import BYTECODE_MAGIC
from oracles.programs import is_compiler
from oracles.standalone.failure import Failure
from oracles.tools.base import Job
from oracles.tools.command import run_shell
from reducer.diagnose.locate import llvm_reduce
from reducer.diagnose.locate.finished import CannotLocate, FailingFile, Fields, FinishedReduction
from reducer.stored.findings import FailingStage

_LLVM_TEXT = re.compile(rb"(?m)^(?:; ModuleID = |source_filename = |(?:define|declare) .*@)")


def find(reduction: FinishedReduction, work: Path) -> Iterator[Fields]:
    repro = reduction.repro
    *earlier, last = links = chain.links(repro.tool.shell or "")
    link = next((each for each in earlier if _seen(_under(each.upto, repro), reduction)), last)
    stage = FailingStage(links.index(link) + 1, len(links), link.text)
    yield {"failing_stage": stage}
    if link is links[0] or not (given := reduction.probe("stage", repro, partial(_input, link, reduction, work))):
        return
    file, line = given
    yield {"failing_stage": (stage := replace(stage, input=reduction.keep(file, file.name)))}
    alone = replace(_under(line, repro), file=file)
    if not (failure := _seen(alone, reduction)):
        return
    yield {"failing_stage": (stage := replace(stage, alone=line))}
    if file.suffix in (".ll", ".bc"):
        program = llvm_reduce.reduce(replace(alone, failure=failure), reduction, work)
        yield {"failing_stage": replace(stage, input=reduction.keep(file, file.name), reduced_by=program)}


def _under(line: str, repro: FailingFile) -> FailingFile:
    return replace(repro, tool=replace(repro.tool, shell=line), bug=replace(repro.bug, control=None))


def _seen(repro: FailingFile, reduction: FinishedReduction) -> Failure | None:
    """A whole pipe has the exit status of its last stage that fails, so that of a part may be another."""
    with reduction.oracle.under(repro.tool, repro.bug) as oracle:
        outcome = reduction.ask("stage", oracle, repro)
    pin, seen = repro.failure, outcome.failure
    if not (outcome.shows_bug and seen):
        return None
    return (
        seen
        if kinds.is_same_elsewhere(pin, replace(seen, status=pin.status, signal=pin.signal or seen.signal))
        else None
    )


def _input(link: Link, reduction: FinishedReduction, work: Path, job: Job) -> tuple[Path, str] | None:
    """A copy of it, and the stage as a line that reads `{}`. None for a stage that reads nothing from the others."""
    file, env, copy = job.file, reduction.oracle.env, work / "stage-input"
    reduction.oracle.runs.add()
    saving = placeholders.with_named(" | tee {out} >/dev/null", {placeholders.OUT: copy}) if link.is_piped else ""
    if not run_shell(link.before + saving, job, env).ok:
        raise CannotLocate("the stages before it fail when they run without it", "Given")
    if link.is_piped:
        return copy.rename(copy.with_suffix(_suffix(copy, link))), f"{link.text} < {{}}"
    written = {placeholders.unquoted(word) for word in placeholders.SHELL_WORD.findall(link.before)}
    for word in list(placeholders.SHELL_WORD.finditer(link.text))[1:]:
        name = placeholders.unquoted(word[0])
        places = (job.outputs / Path(name).name, env.cwd / name) if name in written else ()
        made = [path for path in places if os.path.isfile(path) and path.stat().st_mtime >= file.stat().st_mtime]
        if made:
            kept = shutil.copyfile(made[0], copy.with_suffix(_suffix(made[0], link)))
            return kept, f"{link.text[: word.start()]}{{}}{link.text[word.end() :]}"
    return None


def _suffix(file: Path, link: Link) -> str:
    with file.open("rb") as opened:
        head = opened.read(1 << 16)
    if head.startswith((b"BC\xc0\xde", BYTECODE_MAGIC)):
        return ".bc" if head.startswith(b"BC") else ".mlirbc"
    if _LLVM_TEXT.search(head):
        return ".ll"
    is_mlir = any(is_compiler(word) for words in placeholders.shell_commands(link.text) for word in words)
    return file.suffix or (".bin" if b"\0" in head else ".mlir" if is_mlir else ".txt")
