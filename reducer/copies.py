"""A tool may write to its input, so it is never given the user's file or OUT itself."""

import contextlib
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from reducer.formats.base import scratch


@contextlib.contextmanager
def private(file: Path, companions: Sequence[Path] = ()) -> Iterator[Path]:
    """A copy under the same name. `companions` hold its external data, if `reduce` did not write that."""
    with scratch("") as place:
        for name in {Path(file.name), Path(f"{file.name}.data"), *companions}:
            if (file.parent / name).is_file():
                (place.parent / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file.parent / name, place.parent / name)
        yield place.with_name(file.name)
