"""Tells a failure that our confinement caused from one of the tool's own. The kernel keeps no record for us."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from oracles.job import Job
from oracles.opt import BYTECODE_MAGIC
from oracles.outcome import Outcome, Verdict, refusal

_STRING_ATTRIBUTE = re.compile(rb'(?<![\w.])([\w.]{1,80}) ?= ?"((?:[^"\\\n]|\\.){1,1024})"')
_NAME_FOR_A_PATH = re.compile(rb"(?i)(?:^|[._])(?:output|path|file|filename|dir|directory)$")
_LARGEST_SEARCHED = 1 << 20  # Of a larger file, we see only the attributes that the diagnostic prints.


def unless_refused(outcome: Outcome, job: Job, see: Callable[[Job], Outcome]) -> Outcome:
    """The outcome of a confined run on MLIR, or *could not test* if it failed at a path that the IR names.

    A tool need not say that a write failed: IREE says only "static library generation failed". So the run is
    repeated by `see`, on IR whose paths lead into the private folder, where the tool shows whether it writes to them.
    """
    printed = outcome.run.output.encode()
    is_small = job.file.stat().st_size <= _LARGEST_SEARCHED
    paths = _paths_in(printed) | (_paths_in(job.file.read_bytes()) if is_small else set())
    if not paths:
        return outcome
    named = ", ".join(sorted(path.decode(errors="replace") for path in paths))[:300]
    ir = job.file.read_bytes()
    if ir.startswith(BYTECODE_MAGIC):
        # Bytecode can't be edited for a second run, so we can't tell.
        reason = refusal(f"the IR names {named}, and the tool may have failed to write there")
        return Outcome(Verdict.COULD_NOT_TEST, run=outcome.run, reason=reason)

    work = job.work / "redirected"
    targets = work / "targets"
    targets.mkdir(parents=True, exist_ok=True)
    for number, path in enumerate(paths):
        ir = ir.replace(b'"%b"' % path, b'"%b"' % _escaped(targets / f"{number}.out"))
    copy = work / f"input{job.file.suffix}"
    copy.write_bytes(ir)
    second = see(replace(job, file=copy, work=work))
    has_written = any(targets.iterdir())
    fails_alike = bool(second.failure and outcome.failure and second.failure.wording == outcome.failure.wording)
    if fails_alike or not has_written:
        return outcome
    reason = refusal(f"the IR has the tool write to {named}")
    return Outcome(Verdict.COULD_NOT_TEST, run=outcome.run, reason=reason)


def _paths_in(ir: bytes) -> set[bytes]:
    """The values of string attributes that may be paths. Names such as "/encoder/Conv" lead to no folder."""
    paths = set()
    for name, value in set(_STRING_ATTRIBUTE.findall(ir)):
        folder = value.rpartition(b"/")[0]
        leads_to_folder = bool(folder) and _is_folder(folder)
        if leads_to_folder or _NAME_FOR_A_PATH.search(name):
            paths.add(value)
    return paths


def _is_folder(literal: bytes) -> bool:
    unescaped = re.sub(rb"\\([0-9A-Fa-f]{2})", lambda escape: bytes.fromhex(escape[1].decode()), literal)
    return os.path.isdir(unescaped)


def _escaped(path: Path) -> bytes:
    """For a string in MLIR, which takes any byte as a backslash and two hex digits."""
    return b"".join(b"\\%02X" % byte for byte in bytes(path))
