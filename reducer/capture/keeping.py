"""Moves a replay's files to a folder of the user's, where they outlast the record. Only the user may read them."""

import itertools
import os
import shutil
from dataclasses import replace
from pathlib import Path

from reducer.capture.replaying import Replay
from reducer.owned import FileState, OwnedFiles


def kept(replay: Replay, folder: Path) -> Replay:
    """If something of the user's is in `folder`, a number is added to its name."""
    names = (folder.with_name(f"{folder.name}-{number}") for number in itertools.count(2))
    folder = next(name for name in itertools.chain([folder], names) if clear(name))
    folder.mkdir(mode=0o700)
    owned = _owned(folder)
    for source in sorted(replay.file.parent.iterdir()):
        if source.is_dir():  # Such weights can't be listed as ours, so this folder will never be cleared.
            shutil.copytree(source, folder / source.name)
            continue
        with owned.replacing(folder / source.name) as partial:
            shutil.move(source, partial)
    return replace(replay, file=folder / replay.file.name)


def clear(folder: Path) -> bool:
    """Removes the folder if all in it is ours and unedited. Returns whether its name is free."""
    if not os.path.lexists(folder):
        return True
    owned = _owned(folder)
    if folder.is_symlink() or not owned.ledger.is_file():
        return False
    paths = set(folder.iterdir()) - {owned.ledger}
    if not all(owned.state(path) is FileState.OURS for path in paths):
        return False
    for path in paths:
        owned.remove(path)
    owned.ledger.unlink(missing_ok=True)
    folder.rmdir()
    return True


def _owned(folder: Path) -> OwnedFiles:
    return OwnedFiles(folder / "captured")
