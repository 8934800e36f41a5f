"""A program as the engine and the run service see it, whatever its format."""

import contextlib
import hashlib
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reducer import files
from reducer.runs.copies import LARGEST_HASHED, OnDisk

if TYPE_CHECKING:
    from strategies.data import Array


@dataclass(frozen=True, eq=False)
class Candidate:
    """A program, measured and ready to be written."""

    program: Any
    ops: int
    bytes: int
    size: tuple[int, ...]  # compared as a tuple, so the first number matters most; lower is smaller
    skeleton: tuple[int, ...]  # the coarse part of `size`; an edit that failed is not tried again until it changes
    key: str  # equal for equal files
    write: Callable[[Path], None]
    inputs: "Mapping[str, Array] | None" = None
    op_at_line: dict[int, int] = field(default_factory=dict)  # the id of the op on each line of the written file
    suffix: str = ""  # of the file that a tool is given
    names: Callable[[], frozenset[str]] = frozenset  # the names that it defines, which a message may quote
    # For a program with heavy weights: writes it for a tool, with references to weights that are on disk already.
    referring: Callable[[], contextlib.AbstractContextManager[Path]] | None = None
    made_up: int = 0  # how many of its inputs have data that we made up

    def save(self, file: Path) -> Path | None:
        """Write the file, and the inputs beside it. Returns the path of the inputs, if it has any."""
        self.write(file)
        return self._saved_inputs(file)

    @contextlib.contextmanager
    def placed(self, may_be_written: bool = True) -> Iterator[tuple[Path, Path | None]]:
        """Writes the file and its inputs to a temporary place for one run, and gives their paths."""
        with scratch(self.suffix) as file:
            if not self.referring:
                yield file, self.save(file)
                return
            with self.referring() as light:
                yield light, self._saved_inputs(file)

    @property
    def identity(self) -> Hashable:
        """Equal for equal bytes and inputs, so that the run service can reuse an answer."""
        if self.referring or self.bytes > LARGEST_HASHED:
            return self.key
        with self.placed() as paths:
            return OnDisk(*paths).identity

    def _saved_inputs(self, file: Path) -> Path | None:
        if self.inputs is None:
            return None
        from oracles.standalone import arrays

        arrays.save(files.inputs_of(file), self.inputs)
        return files.inputs_of(file)


def key_of(content: bytes, inputs: "dict[str, Array] | None" = None) -> str:
    """A hash of a program and its input data."""
    digest = hashlib.blake2b(content, digest_size=16)
    for array in (inputs or {}).values():
        digest.update(repr(array.shape).encode() + array.tobytes())
    return digest.hexdigest()


@contextlib.contextmanager
def scratch(suffix: str) -> Iterator[Path]:
    """The path of a file in a private folder, which is removed afterwards with all that is in it."""
    with files.work_folder() as folder:
        yield folder / f"candidate{suffix}"
