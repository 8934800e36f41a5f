"""Finds the models under the paths that the user named, and fingerprints each with the files that it needs."""

import errno
import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from reducer import files
from reducer.errors import InputError
from reducer.formats import table as formats
from reducer.stored import fingerprint
from reducer.triage import layout


@dataclass(frozen=True)
class ModelFile:
    """A file to triage."""

    path: Path
    key: str  # equal for equal files of one name
    bytes: int
    companions: tuple[Path, ...] = ()  # its external data and its inputs, relative to its folder

    @property
    def format(self) -> str:
        return formats.of(self.path).name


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
            ours = [layout.GROUPS, layout.CAPTURED] if layout.CACHE in folders or layout.SUMMARY in names else []
            # Real folders first, so that a model goes by its own name and not by a link's.
            folders[:] = sorted(
                (each for each in folders if not each.startswith(".") and each not in ours),
                key=lambda each: ((folder / each).is_symlink(), each),
            )
            for path in (folder / each for each in sorted(names) if not each.startswith(".")):
                if path.suffix.lower() in formats.SUFFIXES:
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
        ends = ", ".join(formats.SUFFIXES)
        raise InputError(f"There are no models in {', '.join(map(str, paths))}: no file's name ends in {ends}.{why}")
    return list(found.values()), closed


def fingerprinted(path: Path) -> ModelFile:
    if _is_loop(path):
        raise InputError(f"{path} is a link loop: it never leads to a file.")
    formats.require_model(path)
    companions = formats.of(path).companions(path)
    if files.inputs_of(path).is_file():
        companions.append(Path(files.inputs_of(path).name))
    parts = [path, *(path.parent / name for name in companions)]
    key = hashlib.sha256(b"/".join([os.fsencode(path.name), *map(str.encode, fingerprint.of_files(parts))]))
    return ModelFile(path, key.hexdigest(), sum(part.stat().st_size for part in parts), tuple(companions))


def _is_loop(path: Path) -> bool:
    try:
        path.stat()
    except OSError as error:
        return error.errno == errno.ELOOP
    return False
