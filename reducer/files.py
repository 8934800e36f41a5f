"""File names that go together, and writes that leave a file either old or new."""

import contextlib
import hashlib
import mmap
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from oracles.errors import InputError

_PACKED = (
    (0, b"\x1f\x8b", "compressed with gzip", "gzip -dc"),
    (0, b"\xfd7zXZ\0", "compressed with xz", "xz -dc"),
    (0, b"\x28\xb5\x2f\xfd", "compressed with zstd", "zstd -dc"),
    (4, b"1AY&SY", "compressed with bzip2", "bzip2 -dc"),
    (0, b"PK\x03\x04", "a zip archive", "unzip"),
    (257, b"ustar\0", "a tar archive", "tar -xf"),
    (257, b"ustar  \0", "a tar archive", "tar -xf"),
)


def report_of(file: Path) -> Path:
    return file.with_suffix(".json")


def inputs_of(file: Path) -> Path:
    return file.with_suffix(".inputs.npz")


def digest(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def holds(file: Path, text: bytes) -> bool:
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(text) >= 0


def require_readable(file: Path) -> bytes:
    """Gives its first bytes."""
    if not file.exists():
        raise InputError(f"{file} does not exist.")
    if not file.is_file():
        raise InputError(f"{file} is not a file.")
    if not os.access(file, os.R_OK):
        raise InputError(f"{file} can't be read: permission denied.")
    with file.open("rb") as opened:
        head = opened.read(512)
    if not head:
        raise InputError(f"{file} is empty.")
    return head


def require_plain(head: bytes, name: str) -> None:
    """`head` is the start of what should be a model."""
    if head.startswith(b"version https://git-lfs"):
        raise InputError(f"{name} is a Git LFS pointer, not the model. Fetch it with `git lfs pull`.")
    for offset, magic, what, command in _PACKED:
        if head.startswith(magic, offset):
            raise InputError(f"{name} is {what}. Unpack it first, with `{command}`.")


@contextlib.contextmanager
def work_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="reduce-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@contextlib.contextmanager
def staging_folder(target: Path, shown_as: Path | None = None) -> Iterator[Path]:
    """An empty folder beside `target`, from which a file can take its place in one step.

    Its name is fixed, so that the next run clears away what a killed one left in it.
    """
    folder = target.with_name(f".{target.name}.partial")
    try:
        shutil.rmtree(folder, ignore_errors=True)  # It follows no link, and then `mkdir` fails.
        folder.mkdir()
        yield folder
    except OSError as error:
        raise InputError(f"Can't write {shown_as or target}: {error.strerror}.") from None
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a file to write, which takes the place of `path` once it is whole. A link is replaced, not followed.

    This asks no questions, so it is only for folders of our own. Those of the user go through `owned.OwnedFiles`.
    """
    with staging_folder(path) as folder:
        partial = folder / path.name
        yield partial
        for companion in set(folder.iterdir()) - {partial}:
            companion.replace(path.with_name(companion.name))
        partial.replace(path)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, "utf-8")


@contextlib.contextmanager
def locked(out: Path) -> Iterator[None]:
    """The system drops the lock with its process, so a run that was killed blocks no other."""
    from filelock import FileLock, Timeout

    path = out.resolve().with_name(f".{out.resolve().name}.lock")
    # Taking the lock empties the file, and with it any file that this one is a link to.
    if path.is_symlink() or (path.exists() and (not path.is_file() or path.stat().st_nlink > 1)):
        raise InputError(f"{path} should be our lock, but it is a link or no plain file. Move it away.")
    lock = FileLock(path, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is writing {out}. Wait for it, or give -o another name.") from None
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
        lock.release()
