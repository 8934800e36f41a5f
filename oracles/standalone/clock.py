"""Under `--hang`, times the tool alone: not the interpreter's start, nor imports, nor our reading of inputs.

When the time is up, the kernel ends the process with SIGALRM, however deep it is in a library.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .wrappers import unwrapped

VARIABLE = "REDUCER_HANG_SECONDS"  # Without it, nothing is timed.
START_UP_SECONDS = 300  # All that is not timed gets this long, after which the run says nothing.
TIME_IS_UP = 128 + signal.SIGALRM  # The exit status, as a shell reports it.
# An ONNX model of one Identity node.
_SMALLEST_MODEL = (
    b'\x08\x07:/\n\x10\n\x01x\x12\x01y"\x08Identity\x12\x01gZ\x0b\n\x01x\x12\x06\n\x04\x08\x01\x12\x00'
    b"b\x0b\n\x01y\x12\x06\n\x04\x08\x01\x12\x00B\x02\x10\r"
)


def is_on() -> bool:
    return VARIABLE in os.environ


@contextlib.contextmanager
def turned_off() -> Iterator[None]:
    """For a run of the tool on a program of our own. The clock must be on."""
    seconds = os.environ.pop(VARIABLE)
    try:
        yield
    finally:
        os.environ[VARIABLE] = seconds


@contextlib.contextmanager
def timing_the_tool() -> Iterator[None]:
    """The block is the tool's work. The clock stands still while a module is imported, as many are at first use."""
    if not is_on():
        yield
        return
    # Every import of a module that is not yet loaded goes through this function, and there is no public hook.
    machinery: Any = importlib.import_module("importlib._bootstrap")
    find_and_load = machinery._find_and_load

    def import_off_the_clock(name: str, *arguments: Any) -> Any:
        seconds_left = signal.setitimer(signal.ITIMER_REAL, 0)[0]
        try:
            module = find_and_load(name, *arguments)
            if name == "onnxruntime":
                _start_onnxruntime()
            return module
        finally:
            if seconds_left:  # It is zero within another import.
                signal.setitimer(signal.ITIMER_REAL, seconds_left)

    _start_onnxruntime()
    machinery._find_and_load = import_off_the_clock
    _start()
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        machinery._find_and_load = find_and_load


def run(name: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    """Runs a program on PATH, with the clock on for it alone, and captures what it prints."""
    if not is_on():
        return subprocess.run([name, *arguments], capture_output=True, text=True, errors="replace")
    argv = [str(unwrapped(_found(name))), *arguments]
    return subprocess.run(argv, capture_output=True, text=True, errors="replace", preexec_fn=_start)


def become(name: str, *arguments: str) -> None:
    """A job for a bundle's script. This process turns into a program on PATH, and the clock goes with it."""
    binary = unwrapped(_found(name))
    python = binary.with_name("python")
    if name == "iree-import-onnx" and python.exists():
        # The importer is written in Python, so it is run as a job, by the interpreter that it was installed for.
        os.execv(python, [str(python), "-m", __package__ or "", "onnx_jobs.import_model", *arguments])
    _start()
    os.execv(binary, [str(binary), *arguments])


def _start() -> None:
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, float(os.environ[VARIABLE]))


def _found(name: str) -> Path:
    path = shutil.which(name)
    if path is None:
        raise ImportError(f"{name} is not on PATH")
    return Path(path)


def _start_onnxruntime() -> None:
    """Its first session registers all of its ops, which takes many times as long as a small model does."""
    library = sys.modules.get("onnxruntime")
    if library is None:
        return
    with contextlib.suppress(Exception):  # The job's own session will meet any fault again, and report it.
        options = library.SessionOptions()
        options.intra_op_num_threads = 1
        library.InferenceSession(_SMALLEST_MODEL, options, ["CPUExecutionProvider"])
