"""Finds the models under the paths that the user named, and fingerprints each with the files that it needs."""

import errno
import hashlib
import mmap
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from reducer import files
from reducer.errors import InputError
from reducer.triage import layout
from strategies.base import ReadError

SUFFIXES = (*files.ONNX_SUFFIXES, ".mlir", ".mlirbc")
_EXTERNAL = b"\x0a\x08location\x12"  # how protobuf writes the key under which a tensor names its file


@dataclass(frozen=True)
class Model:
    path: Path
    key: str  # equal for equal files of one name
    bytes: int
    companions: tuple[Path, ...] = ()  # its external data and its inputs, relative to its folder

    @property
    def is_onnx(self) -> bool:
        return files.is_onnx(self.path)


def find(paths: Sequence[Path], note: Callable[[str], None]) -> tuple[list[Path], dict[str, str]]:
    """The files, each once; and the folders that can't be listed, with the reason."""
    found: dict[str, Path] = {}
    closed: dict[str, str] = {}
    seen: set[Path] = set()

    def under(top: Path) -> Iterator[Path]:
        def refused(error: OSError) -> None:
            closed[error.filename] = f"This folder can't be read: {error.strerror}."

        for name, folders, names in os.walk(top, onerror=refused, followlinks=True):
            folder = Path(name)
            if (real := folder.resolve()) in seen:
                if any(real == parent.resolve() for parent in folder.parents if parent.is_relative_to(top)):
                    note(f"{folder} is a link loop: it leads back to {real}, and is not followed.")
                folders.clear()
                continue
            seen.add(real)
            ours = [layout.GROUPS] if layout.CACHE in folders or layout.SUMMARY in names else []
            # Real folders first, so that a model goes by its own name and not by a link's.
            folders[:] = sorted(
                (each for each in folders if not each.startswith(".") and each not in ours),
                key=lambda each: ((folder / each).is_symlink(), each),
            )
            for path in (folder / each for each in sorted(names) if not each.startswith(".")):
                if path.suffix.lower() in SUFFIXES:
                    yield path
                elif _is_loop(path):
                    note(f"{path} is a link loop, and is not followed.")

    for path in paths:
        if _is_loop(path):
            raise InputError(f"{path} is a link loop: it never leads to a file or folder.")
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        inside = list(under(path)) if path.is_dir() else [path]
        for file in inside:
            found.setdefault(os.path.join(file.parent.resolve(), file.name), file)
        if found and not inside:
            note(f"{path} adds no models.")
    if not found:
        why = "".join(f" {folder}: {reason}" for folder, reason in closed.items())
        raise InputError(
            f"There are no models in {', '.join(map(str, paths))}: no file's name ends in {', '.join(SUFFIXES)}.{why}"
        )
    return list(found.values()), closed


def fingerprinted(path: Path) -> Model:
    if _is_loop(path):
        raise InputError(f"{path} is a link loop: it never leads to a file.")
    files.require_readable(path)
    companions = _external(path) + [Path(files.inputs_of(path).name)] * files.inputs_of(path).is_file()
    parts = [path, *(path.parent / name for name in companions)]
    key = hashlib.sha256(b"/".join([os.fsencode(path.name), *(files.digest(part).encode() for part in parts)]))
    return Model(path, key.hexdigest(), sum(part.stat().st_size for part in parts), tuple(companions))


def _external(path: Path) -> list[Path]:
    if path.suffix.lower() != ".onnx":
        return []
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data.find(_EXTERNAL) < 0:
            return []
    from strategies.onnx import storage

    try:
        return storage.external_files(path)
    except ReadError as error:
        raise InputError(f"Can't read {path}: {error}.") from None


def _is_loop(path: Path) -> bool:
    try:
        path.stat()
    except OSError as error:
        return error.errno == errno.ELOOP
    return False
