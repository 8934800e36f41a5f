"""Where a bundle goes. Only an earlier bundle, untouched since, is ever replaced.

A bundle is handed to others, so it has no hidden ledger. Its manifest serves as one, in the folder and in the zip.
"""

import hashlib
import json
import os
import shutil
import zipfile
import zlib
from pathlib import Path

from reducer import files
from reducer.errors import InputError
from reducer.owned import InTheWay

MANIFEST = "bundle.json"
FORMAT = 1
_DEFAULT_SUFFIXES = (".repro", ".bugs")
_LARGEST_MANIFEST = 16 << 20


def zip_of(folder: Path) -> Path:
    named = folder if folder.name not in ("", "..") else folder.resolve()
    return named.with_name(f"{named.name}.zip")


def require_free(folder: Path) -> None:
    # A stranger can foresee the default name, and leave a link there.
    if folder.is_symlink() and folder.suffix in _DEFAULT_SUFFIXES:
        raise InTheWay(f"{folder} is a link, so we won't write through it. Name another folder with -o.")
    if folder.resolve() == Path("/") or (os.path.lexists(folder) and not folder.is_dir()):
        raise InputError(f"{folder} can't be the bundle's folder. Name another with -o.")
    ours = _listed_in(folder)
    for path in _files(folder):
        name = path.relative_to(folder).as_posix()
        is_plain = path.is_file() and not path.is_symlink()
        if is_plain and name in ours and ours[name] == files.digest(path):
            continue
        what = f"{name}, which has been edited" if name in ours else f"other files, such as {name}"
        raise InTheWay(f"{folder} holds {what}. Name a new or empty folder with -o.")
    archive = zip_of(folder)
    if os.path.lexists(archive) and not _is_ours(archive):
        raise InTheWay(f"{archive} exists, and is not a bundle as we wrote it. Name another folder with -o.")


def write(stage: Path, folder: Path) -> None:
    """At every moment the folder holds only what its manifest lists, so a run that is killed blocks no later one."""
    names = [path.relative_to(stage).as_posix() for path in _files(stage) if path != stage / MANIFEST]
    (stage / MANIFEST).write_bytes(_manifest({name: files.digest(stage / name) for name in names}))
    folder.parent.mkdir(parents=True, exist_ok=True)
    with files.staging_folder(zip_of(folder)) as near:
        with zipfile.ZipFile(near / "bundle.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for path in _files(stage):
                archive.write(path, f"repro/{path.relative_to(stage).as_posix()}")
        shutil.copytree(stage, near / "bundle")
        require_free(folder)  # The replay took time, in which the user may have put a file there.
        (near / "bundle.zip").replace(zip_of(folder))
        for old in _files(folder):
            if old != folder / MANIFEST:
                old.unlink()
        for name in (MANIFEST, *names):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(near / "bundle" / name, folder / name)


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())


def _manifest(digests: dict[str, str]) -> bytes:
    return (json.dumps({"format": FORMAT, "files": digests}, indent=2) + "\n").encode()


def _listed(manifest: bytes) -> dict[str, str]:
    """The hash of each file. The manifest's own is that of the text that we would write for this list."""
    try:
        digests = dict(json.loads(manifest)["files"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return {}
    return {**digests, MANIFEST: hashlib.sha256(_manifest(digests)).hexdigest()}


def _listed_in(folder: Path) -> dict[str, str]:
    path = folder / MANIFEST
    is_readable = path.is_file() and os.access(path, os.R_OK) and path.stat().st_size <= _LARGEST_MANIFEST
    return _listed(path.read_bytes()) if is_readable else {}


def _is_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            with archive.open(f"repro/{MANIFEST}") as member:
                listed = _listed(member.read(_LARGEST_MANIFEST))
            if sorted(archive.namelist()) != sorted(f"repro/{name}" for name in listed):
                return False
            return all(_digest_of_member(archive, f"repro/{name}") == digest for name, digest in listed.items())
    except (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        return False


def _digest_of_member(archive: zipfile.ZipFile, name: str) -> str:
    digest = hashlib.sha256()
    with archive.open(name) as member:
        for chunk in iter(lambda: member.read(1 << 20), b""):
            digest.update(chunk)
    return digest.hexdigest()
