"""A tool may write to its input, so it is never given the user's file or OUT itself."""

import contextlib
import itertools
import shutil
import threading
from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from reducer import files

LARGEST_HASHED = 32 << 20


class SharedWeights:
    """The one private copy of a model's external data. Each model that refers to it is written beside it.

    A link would not do: onnx and onnxruntime refuse external data that lies behind one.
    """

    def __init__(self, home: Path, names: Sequence[Path], folder: Path) -> None:
        """`names` are the paths of the weight files, from the model's folder `home`. They are copied to `folder`."""
        self.home = home
        self.names = names
        self.folder = folder
        self._stamps: dict[Path, Hashable] = {}
        self._taken: set[str] = set()
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def beside(self, name: str) -> Iterator[Path]:
        """A free path in the folder, with that name if it can be."""
        with self._lock:
            for each in self.names:
                copy = self.folder / each
                # The copy is made at first use, and again if a tool has written to it.
                if self._stamps.get(each, ()) != _stamp(copy):
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    self._stamps[each] = _stamp(shutil.copyfile(self.home / each, copy))
            names = (f"{n}-{name}" if n else name for n in itertools.count())
            free = next(n for n in names if n not in self._taken and Path(n) not in self.names)
            self._taken.add(free)
        try:
            yield self.folder / free
        finally:
            (self.folder / free).unlink(missing_ok=True)
            self._taken.remove(free)


@dataclass(frozen=True)
class OnDisk:
    """A file that is not ours to change, with its inputs."""

    file: Path
    inputs: Path | None = None
    weights: SharedWeights | None = None  # for external data that `reduce` did not write itself
    names: Callable[[], Container[str]] = frozenset

    @contextlib.contextmanager
    def placed(self, may_be_written: bool) -> Iterator[tuple[Path, Path | None]]:
        if not may_be_written:
            yield self.file, self.inputs
        elif self.weights:
            with self.weights.beside(self.file.name) as copy:
                yield shutil.copyfile(self.file, copy), self.inputs
        else:
            with files.work_folder() as folder:
                data = self.file.with_name(f"{self.file.name}.data")
                if data.is_file():
                    shutil.copyfile(data, folder / data.name)
                yield shutil.copyfile(self.file, folder / self.file.name), self.inputs

    @property
    def identity(self) -> Hashable:
        is_large = self.file.stat().st_size > LARGEST_HASHED
        content = (self.file, _stamp(self.file)) if is_large else files.digest(self.file)
        return content, self.inputs and files.digest(self.inputs)


def _stamp(file: Path) -> Hashable:
    return (file.stat().st_size, file.stat().st_mtime_ns) if file.exists() else None
