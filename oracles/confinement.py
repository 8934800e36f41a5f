"""Keeps a run that the user did not type from writing outside its own folders, through Linux's Landlock.

A file from a stranger can name a path for the tool to write, in more ways than we could recognise.
"""

import contextlib
import os
import re
import stat
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import landlock

T = TypeVar("T")

_DEVICES = ("null", "zero", "full", "random", "urandom", "shm", "nvidia*", "dri", "kfd", "accel", "dxg", "mali*")
_CACHE_VARIABLES = ("TRITON_CACHE_DIR", "CUDA_CACHE_PATH", "JAX_COMPILATION_CACHE_DIR")
_CACHES_AT_HOME = (".nv/ComputeCache", ".cache/miopen", ".config/miopen")
_FLAG_FOR_A_FOLDER = re.compile(r"dump-.*-to$|-dir(?:ectory)?$")
_FLAG_FOR_A_FILE = re.compile(r"(?:dump-.*|-to-file|-file|-path|-reproducer|(?:save|log)-.*-to)$")
_FILE_NAME = re.compile(r"[^(){}]*(?:/[^(){}]*|\.[A-Za-z]\w*)")


@cache
def is_available() -> bool:
    """Whether this system can confine a run. Linux can from 5.13 on, unless Landlock is turned off."""
    if sys.platform != "linux":
        return False
    import landlock

    try:
        return bool(landlock.landlock_abi_version() >= 1)
    except (landlock.LandlockError, ValueError):  # The library can't parse the release of every kernel that lacks it.
        return False


@dataclass(frozen=True)
class Confinement:
    """The files and folders that a run may write to, beside devices and caches. It may read anything."""

    writable: tuple[Path, ...]

    def call(self, start: Callable[[], T]) -> T:
        """Calls `start` in a thread of its own that is confined, as is every process that it starts.

        Landlock binds only the thread that asks for it. So no code has to run between fork and exec, which would
        make `subprocess` copy our whole address space for each run.
        """

        def confined_start() -> T:
            with self._ruleset() as ruleset:
                ruleset.apply()
            return start()

        with ThreadPoolExecutor(max_workers=1) as thread:
            return thread.submit(confined_start).result()

    @contextlib.contextmanager
    def descriptor(self) -> Iterator[int]:
        """The rules as a file descriptor, by which a process that lacks the library can confine itself."""
        with self._ruleset() as ruleset:
            yield ruleset._fd

    @contextlib.contextmanager
    def _ruleset(self) -> Iterator["landlock.Ruleset"]:
        import ctypes

        from landlock import FSAccess, Ruleset

        # The library takes any errno for a failure, also one that an earlier call has left.
        ctypes.set_errno(0)
        # `all` has what this kernel knows, with truncation from Linux 6.2 on, and moves between folders from 5.19 on.
        writing = FSAccess.all() & ~(FSAccess.READ_FILE | FSAccess.READ_DIR | FSAccess.EXECUTE | FSAccess.IOCTL_DEV)
        ruleset = Ruleset(writing)
        try:
            for path in (*self.writable, *_devices_and_caches()):
                rights = writing if os.path.isdir(path) else writing & FSAccess.all_file()
                # A path that is missing, or is a pipe, can have no rule and needs none.
                with contextlib.suppress(OSError):
                    ruleset.allow(path, rules=rights)
                ctypes.set_errno(0)
            yield ruleset
        finally:
            os.close(ruleset._fd)  # The library never closes it.


def of_run(words: Iterable[str | Path], writable: Iterable[Path]) -> Confinement | None:
    """For a run with these arguments. It also gets those of our temporary folders that they name.

    None where the system can't confine it.
    """
    if not is_available():
        return None
    return Confinement((*writable, *temporary_folders_in(words)))


def temporary_folders_in(words: Iterable[str | Path]) -> list[Path]:
    """Our own, which are private and have our prefix. A probe is told where to write by a flag, or in a script."""
    pattern = re.escape(os.path.join(tempfile.gettempdir(), "")) + r"(?:reducer?|torch)-[\w-]{8,}"
    named = {Path(found) for word in words for found in re.findall(pattern, str(word))}
    return [folder for folder in named if _is_private(folder)]


def _is_private(folder: Path) -> bool:
    try:
        return stat.S_IMODE(folder.lstat().st_mode) == 0o700 and not Path.cwd().is_relative_to(folder)
    except OSError:
        return False


def paths_named_by(flags: Sequence[str], cwd: Path) -> Iterator[Path]:
    """What a built-in tool needs, if it is to write where the user's own flags say.

    Landlock has rules only for what exists. So a folder for dumps is made here, and a new file takes its folder.
    """
    for previous, word in zip(("", *flags), flags, strict=False):
        if word.startswith("-"):
            flag, _, value = word.partition("=")
        else:
            flag, value = previous, word
        value = value.rpartition("=")[2]  # An archive of parameters is named as SCOPE=FILE.
        is_folder = bool(_FLAG_FOR_A_FOLDER.search(flag))
        is_path = is_folder or bool(_FLAG_FOR_A_FILE.search(flag) or _FILE_NAME.fullmatch(value))
        if not is_path or value in ("", "-", "true", "false"):
            continue
        path = cwd / value
        if is_folder:
            with contextlib.suppress(OSError):
                path.mkdir(parents=True, exist_ok=True)
        yield path if os.path.exists(path) else path.parent


@cache
def _devices_and_caches() -> tuple[Path, ...]:
    paths = [path for pattern in _DEVICES for path in Path("/dev").glob(pattern)]
    if any(path.name.startswith("nvidia") for path in paths):
        paths.append(Path("/proc"))  # CUDA names its threads by writing there, and does not start if it can't.
    paths += [Path(os.environ[name]) for name in _CACHE_VARIABLES if os.environ.get(name)]
    paths += [Path(os.path.expanduser("~"), name) for name in _CACHES_AT_HOME]
    # Some people work in /dev/shm, and their files must be as safe there as elsewhere.
    return tuple(path for path in paths if os.path.exists(path) and not Path.cwd().is_relative_to(path))
