"""Where a bundle goes. Only an earlier bundle, untouched since, is ever replaced."""

import json
import shutil
import zipfile
from pathlib import Path

from reducer import files
from reducer.errors import InputError

MANIFEST = "bundle.json"
FORMAT = 1


def zip_of(folder: Path) -> Path:
    named = folder if folder.name not in ("", "..") else folder.resolve()
    return named.with_name(f"{named.name}.zip")


def require_free(folder: Path) -> None:
    if folder.resolve() == Path("/") or (folder.exists() and not folder.is_dir()):
        raise InputError(f"{folder} can't be the bundle's folder. Name another with -o.")
    ours = _listed(folder)
    for path in _files(folder):
        name = path.relative_to(folder).as_posix()
        if not (ours and name == MANIFEST) and (path.is_symlink() or ours.get(name) != files.digest(path)):
            what = f"{name}, which has been edited" if name in ours else f"other files, such as {name}"
            raise InputError(f"{folder} holds {what}. Name a new or empty folder with -o.")
    archive = zip_of(folder)
    if archive.exists() and not _is_ours(archive):
        raise InputError(f"{archive} exists, and is not a bundle. Name another folder with -o.")


def write(stage: Path, folder: Path) -> None:
    digests = {path.relative_to(stage).as_posix(): files.digest(path) for path in _files(stage)}
    (stage / MANIFEST).write_text(json.dumps({"format": FORMAT, "files": digests}, indent=2) + "\n")
    require_free(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with files.replacing(zip_of(folder)) as partial, zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in _files(stage):
            archive.write(path, f"repro/{path.relative_to(stage).as_posix()}")
    for old in _files(folder):
        old.unlink()
    shutil.copytree(stage, folder, dirs_exist_ok=True)


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())


def _listed(folder: Path) -> dict[str, str]:
    try:
        return dict(json.loads((folder / MANIFEST).read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _is_ours(archive: Path) -> bool:
    try:
        with zipfile.ZipFile(archive) as opened:
            listed = [MANIFEST, *json.loads(opened.read(f"repro/{MANIFEST}"))["files"]]
            return set(opened.namelist()) == {f"repro/{name}" for name in listed}
    except (OSError, ValueError, KeyError, TypeError, zipfile.BadZipFile):
        return False
