"""For a shell pipe or `&&` chain: finds the command (the *stage*) in which the bug shows, and saves its input."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from oracles import chain, placeholders
from oracles.chain import Link
from oracles.job import Job
from oracles.kinds import table as kinds
from oracles.opt import BYTECODE_MAGIC
from oracles.programs import is_compiler
from oracles.standalone.failure import Failure
from oracles.tools.command import run_shell
from reducer.diagnose.locate import llvm_reduce
from reducer.diagnose.locate.fields import LocatedFields
from reducer.diagnose.locate.finished import CannotLocate, FailingFile, FinishedReduction
from reducer.stored.findings import FailingStage

_LLVM_TEXT = re.compile(rb"(?m)^(?:; ModuleID = |source_filename = |(?:define|declare) .*@)")
_LLVM_BITCODE_MAGIC = b"BC\xc0\xde"


def find(reduction: FinishedReduction, work: Path) -> Iterator[LocatedFields]:
    repro = reduction.repro
    links = chain.links(repro.tool.shell or "")
    link = _first_failing(links, reduction)
    stage = FailingStage(number=links.index(link) + 1, of=len(links), command=link.text)
    yield {"failing_stage": stage}
    if link is links[0]:
        return  # The input of the first stage is the repro itself.

    saved = reduction.probe("stage", repro, partial(_save_input, link, reduction, work))
    if saved is None:
        return
    file, line = saved
    stage = replace(stage, input=reduction.keep(file, file.name))
    yield {"failing_stage": stage}

    alone = replace(_under_line(line, repro), file=file)
    failure = _same_failure(alone, reduction)
    if failure is None:
        return
    stage = replace(stage, alone=line)
    yield {"failing_stage": stage}

    if file.suffix in llvm_reduce.SUFFIXES:
        program = llvm_reduce.reduce(replace(alone, failure=failure), reduction, work)
        yield {"failing_stage": replace(stage, input=reduction.keep(file, file.name), reduced_by=program)}


def _first_failing(links: list[Link], reduction: FinishedReduction) -> Link:
    """Runs ever longer beginnings of the chain. The whole chain is known to fail, so it is not run again."""
    for link in links[:-1]:
        if _same_failure(_under_line(link.upto, reduction.repro), reduction):
            return link
    return links[-1]


def _under_line(line: str, repro: FailingFile) -> FailingFile:
    return replace(repro, tool=replace(repro.tool, shell=line), bug=replace(repro.bug, control=None))


def _same_failure(repro: FailingFile, reduction: FinishedReduction) -> Failure | None:
    """Runs the file, and gives its failure if that is the bug."""
    with reduction.oracle.under(repro.tool, repro.bug) as oracle:
        outcome = reduction.ask("stage", oracle, repro)
    seen = outcome.failure
    if not outcome.shows_bug or seen is None:
        return None
    # A pipe has the exit status of its last stage that fails. A part of it may have another, so that is not compared.
    wanted = repro.failure
    comparable = replace(seen, status=wanted.status, signal=wanted.signal or seen.signal)
    return seen if kinds.is_same_elsewhere(wanted, comparable) else None


def _save_input(link: Link, reduction: FinishedReduction, work: Path, job: Job) -> tuple[Path, str] | None:
    """Runs the earlier stages. Gives a copy of what they hand to this one, and this stage as a line that reads `{}`.

    None for a stage that reads nothing from the earlier ones.
    """
    env = reduction.oracle.env
    copy = work / "stage-input"
    earlier_stages = link.before
    if link.is_piped:
        earlier_stages += placeholders.with_named(" | tee {out} >/dev/null", {placeholders.OUT: copy})
    reduction.oracle.runs.add()
    if not run_shell(earlier_stages, job, env).ok:
        raise CannotLocate("the earlier stages fail when they run without this one", label="Given")
    if link.is_piped:
        return copy.rename(copy.with_suffix(_suffix_for(copy, link))), f"{link.text} < {{}}"

    # The input is a file that an earlier stage names too, and that is no older than the repro.
    named_earlier = {placeholders.unquoted(word) for word in placeholders.SHELL_WORD.findall(link.before)}
    arguments = list(placeholders.SHELL_WORD.finditer(link.text))[1:]
    for argument in arguments:
        name = placeholders.unquoted(argument[0])
        if name not in named_earlier:
            continue
        for path in (job.outputs / Path(name).name, env.cwd / name):
            if os.path.isfile(path) and path.stat().st_mtime >= job.file.stat().st_mtime:
                kept = shutil.copyfile(path, copy.with_suffix(_suffix_for(path, link)))
                return kept, link.text[: argument.start()] + "{}" + link.text[argument.end() :]
    return None


def _suffix_for(file: Path, reader: Link) -> str:
    """The suffix that suits the file's content. `reader` is the stage that reads it."""
    with file.open("rb") as opened:
        head = opened.read(1 << 16)
    if head.startswith(_LLVM_BITCODE_MAGIC):
        return ".bc"
    if head.startswith(BYTECODE_MAGIC):
        return ".mlirbc"
    if _LLVM_TEXT.search(head):
        return ".ll"
    if file.suffix:
        return file.suffix
    if b"\0" in head:
        return ".bin"
    reads_mlir = any(is_compiler(word) for words in placeholders.shell_commands(reader.text) for word in words)
    return ".mlir" if reads_mlir else ".txt"
