"""Keeps what Inductor builds for any program, its CPU probes and precompiled headers, from one reduction to the next.

Each reduction has a private cache, to which runs of the user's program write. Only a worker touches the kept copy, and
only around its first use of the tool, which is on a program of our own. So no file can leave anything there.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

# Each copy takes up to a few hundred megabytes.
_MOST_KEPT = 3
# Each worker leaves a file of this name in the private cache before it builds anything.
_MARK = "worker-"


@contextlib.contextmanager
def reused(home: Path, tool: str) -> Iterator[None]:
    """Fills the private cache from the copy under `home`, or else makes that copy if the block succeeds.

    A cache that others have used is not copied. It may hold the user's kernels, or a build that is still under way.
    """
    private = Path(tempfile.gettempdir())
    kept = home / _key(tool)
    is_kept = kept.is_dir()
    was_unused = not _holds_builds(private)
    Path(private, f"{_MARK}{uuid.uuid4().hex}").touch()
    if is_kept:
        with contextlib.suppress(OSError):
            _copy_missing(kept, private)
            os.utime(kept)
    yield
    if was_unused and not is_kept:
        # A full disk costs only the time to build it all again.
        with contextlib.suppress(OSError):
            _keep(private, kept)


def _holds_builds(private: Path) -> bool:
    """Empty folders do not count."""
    return any(files for folder in private.glob("*inductor*") for _, _, files in os.walk(folder))


def _key(tool: str) -> str:
    """Inductor's own keys cover the C++ compiler and its flags, but not what `-march=native` means on this machine."""
    import torch

    cpu = Path("/proc/cpuinfo")
    features = re.findall(r"(?m)^(?:flags|Features).*", cpu.read_text())[:1] if cpu.exists() else []
    parts = [torch.__version__, torch.version.git_version, sys.version, sys.prefix, tool, *features]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _copy_missing(kept: Path, private: Path) -> None:
    """Another worker may be using the private cache, so a file appears there only whole."""
    for source in filter(Path.is_file, kept.rglob("*")):
        target = private / source.relative_to(kept)
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            partial = target.with_name(f"{target.name}.{os.getpid()}")
            shutil.copy2(source, partial)
            partial.replace(target)


def _keep(private: Path, kept: Path) -> None:
    kept.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=kept.parent, prefix=".new-") as staging:
        copy = Path(staging, "copy")
        for folder in private.glob("*inductor*"):
            shutil.copytree(folder, copy / folder.name, ignore=shutil.ignore_patterns("locks", "*.lock"))
        # This is asked only now, since another worker may have started while we copied.
        has_other_workers = len(list(private.glob(f"{_MARK}*"))) > 1
        if has_other_workers:
            return
        copy.rename(kept)
    copies = sorted(kept.parent.glob("[!.]*"), key=os.path.getmtime, reverse=True)
    for old in copies[_MOST_KEPT:]:
        shutil.rmtree(old, ignore_errors=True)
