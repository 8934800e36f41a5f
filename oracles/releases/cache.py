"""The folder that holds environments, worktrees, verdicts and logs, and its bounds."""

import contextlib
import fcntl
import hashlib
import json
import math
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from oracles.errors import InputError

ENVIRONMENTS, WORKTREES, SEARCHES = KINDS = ("environments", "worktrees", "searches")
DEFAULT_GB = 10.0
# Worktrees are counted, not weighed: one build of LLVM would push everything else out.
KEPT_WORKTREES = 2


def size(entry: Path) -> int:
    total = 0
    for folder, _, names in os.walk(entry):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                total += os.lstat(os.path.join(folder, name)).st_size
    return total


def root() -> Path:
    folder = os.environ.get("REDUCER_CACHE_DIR") or platformdirs.user_cache_dir("ir-reducer")
    return Path(folder).resolve() / "bisect"


def bound() -> int:
    text = os.environ.get("REDUCER_CACHE_GB") or str(DEFAULT_GB)
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return int(float(text) * 1e9)
    raise InputError(f"REDUCER_CACHE_GB={text} is not a number of gigabytes, such as 10.")


def place(kind: str, label: str, *key: object) -> Path:
    """The entry for `key`, under a name that a person can recognise."""
    digest = hashlib.sha256(json.dumps(key, sort_keys=True, default=str).encode()).hexdigest()
    return root() / kind / f"{re.sub(r'[^A-Za-z0-9.]+', '-', label)[:60]}-{digest[:12]}"


@contextlib.contextmanager
def using(path: Path) -> Iterator[None]:
    """Keeps an entry from being removed. Any number of searches may use one at once."""
    with _locked(path, fcntl.LOCK_SH):
        path.mkdir(exist_ok=True)
        os.utime(path)
        yield


def entries(kind: str) -> dict[Path, float]:
    """With the time of their last use, the latest first."""
    found = {}
    for path in (root() / kind).glob("*/"):
        with contextlib.suppress(FileNotFoundError):
            found[path] = path.stat().st_mtime
    return dict(sorted(found.items(), key=lambda entry: -entry[1]))


def remove(entry: Path) -> bool:
    """False if a running search uses it."""
    with contextlib.suppress(BlockingIOError), _locked(entry, fcntl.LOCK_EX | fcntl.LOCK_NB):
        # Renamed first, so that a removal that is cut short leaves nothing that looks whole.
        renamed = entry.with_name(f"removed-{entry.name.removeprefix('removed-')}")
        if renamed != entry:
            shutil.rmtree(renamed, ignore_errors=True)
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(entry.rename(renamed), ignore_errors=True)
        return True
    return False


def require_room(output: str) -> None:
    """A full disk says nothing about the version that met it, so it must not become a skip."""
    if re.search(r"No space left on device|Disk quota exceeded", output):
        raise InputError(
            f"The disk that holds {root()} is full. Free some room, or set REDUCER_CACHE_DIR, and run again to go on."
        )


def trim() -> None:
    for entry in list(entries(WORKTREES))[KEPT_WORKTREES:]:
        remove(entry)
    room = bound()
    # Verdicts are small and took the longest to get, so environments go first.
    for entry in entries(SEARCHES) | entries(ENVIRONMENTS):
        room -= size(entry)
        if room < 0:
            remove(entry)


@contextlib.contextmanager
def _locked(path: Path, mode: int) -> Iterator[None]:
    # filelock has no shared locks.
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f"{path.name}.lock").open("a") as file:
        fcntl.flock(file, mode)
        yield
