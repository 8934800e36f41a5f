"""A tool may write to its input, so it is never given the user's file or OUT itself."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from reducer.formats.base import scratch


@contextlib.contextmanager
def private(file: Path) -> Iterator[Path]:
    """A copy under the same name, with the external data that `reduce` writes beside a model."""
    with scratch("") as place:
        if (data := file.with_name(f"{file.name}.data")).is_file():
            shutil.copyfile(data, place.with_name(data.name))
        yield Path(shutil.copyfile(file, place.with_name(file.name)))
