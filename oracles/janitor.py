"""Cleans up after us even after `kill -9`: a small process that ends our tools and removes our temporary files.

It reads the ids of process groups as they start and end, and acts when that pipe closes.
"""

import contextlib
import os
import shutil
import signal
import sys
from collections.abc import Iterator

RUN_FOLDER = "reduce-run-"
_pipe: int | None = None


@contextlib.contextmanager
def on_duty() -> Iterator[None]:
    """Until the end of this block, all temporary files go into one folder, and all tools are watched."""
    import subprocess
    import tempfile

    global _pipe
    before, root = tempfile.tempdir, tempfile.mkdtemp(prefix="reduce-")
    with subprocess.Popen(
        [sys.executable, "-I", "-S", __file__, root],
        start_new_session=True,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as child:
        assert child.stdin
        tempfile.tempdir, _pipe = root, child.stdin.fileno()
        try:
            yield
        finally:
            tempfile.tempdir, _pipe = before, None


@contextlib.contextmanager
def watching(group: int) -> Iterator[None]:
    _tell(group)
    try:
        yield
    finally:
        _tell(-group)


def _tell(number: int) -> None:
    if _pipe is not None:
        with contextlib.suppress(OSError):
            os.write(_pipe, b"%d\n" % number)


def _strays(root: str) -> Iterator[int]:
    """Daemons that our tools left in groups of their own. They still have the TMPDIR that we gave them."""
    mark = b"\0TMPDIR=" + os.fsencode(os.path.join(root, RUN_FOLDER))
    for name in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else ()):
        with contextlib.suppress(OSError), open(f"/proc/{name}/environ", "rb") as file:
            if mark in b"\0" + file.read():
                yield int(name)


def _clean_up(root: str) -> None:
    groups: set[int] = set()
    for number in map(int, sys.stdin):
        groups = groups | {number} if number > 0 else groups - {-number}
    for target in (*(-group for group in groups), *_strays(root)):
        with contextlib.suppress(OSError):
            os.kill(target, signal.SIGKILL)
    for _ in range(3):  # a tool may write once more as it dies
        shutil.rmtree(root, ignore_errors=True)


if __name__ == "__main__":
    _clean_up(sys.argv[1])
