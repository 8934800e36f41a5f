"""The private folder in which the runs of this process share what they compile.

Compilers write their output in place, and Inductor takes any file that exists for a finished build. So a run that we
kill must not leave behind what it was writing: every later run of the same kernel would fail on that.
"""

import contextlib
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

# It is deleted when this process ends.
_folder: tempfile.TemporaryDirectory[str] | None = None


def folder() -> str:
    """It is made at the first call."""
    global _folder
    if _folder is None or not os.path.isdir(_folder.name):
        _folder = tempfile.TemporaryDirectory(prefix="torch-", ignore_cleanup_errors=True)
    return _folder.name


def is_in_use() -> bool:
    return _folder is not None


def delete_unfinished(writers: "Iterable[psutil.Process]") -> None:
    """Deletes the files there that these processes have open for writing.

    The processes must be suspended but alive, so that they still hold the locks which keep other runs off those files.
    """
    cache = Path(folder()).resolve()
    for writer in writers:
        for path in _open_for_writing(writer):
            # A lock's file may be another run's, for which this one only waits.
            if path.is_relative_to(cache) and path.suffix != ".lock":
                with contextlib.suppress(OSError):
                    path.unlink()


def _open_for_writing(writer: "psutil.Process") -> list[Path]:
    """Only Linux tells how a file was opened, so the list is empty elsewhere."""
    import psutil

    with contextlib.suppress(psutil.Error):
        return [Path(file.path) for file in writer.open_files() if getattr(file, "mode", "r") != "r"]
    return []
