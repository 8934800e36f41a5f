"""Makes a file's input sets once, so that many versions of a tool can be run on the very same data.

An input set is an `.npz` file with a value for each input of the program. It is None where the tool needs no
inputs. The module `input_sets` decides how the sets are tried.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from oracles.environment import Environment
from oracles.oracle import Oracle
from oracles.spec import Bug, Tool
from oracles.standalone.failure import Failure
from reducer import files
from reducer.formats import table as formats
from reducer.formats.base import Opening, Source
from reducer.formats.input_data import InputData
from reducer.runs.copies import OnDisk
from reducer.runs.service import Runs

InputSets = list[Path | None]


@dataclass(frozen=True)
class FileReader:
    """Opens a file in order to make its inputs. The tool under test has no part in that."""

    file: Path
    # The user's own inputs, if there are any.
    inputs: Path | None
    # The tool under test, of which only `--entry`, `--dim` and `--trust` are used.
    tool: Tool
    runs: Runs
    env_under_test: Environment | None = None
    # A reduced file may have lost the dimension that a --dim names, which is then no mistake.
    is_reduced: bool = False

    @contextlib.contextmanager
    def opened(self, work: Path) -> Iterator[Source]:
        format = formats.of(self.file)
        inputs = self.inputs
        if inputs is None and files.inputs_of(self.file).exists():
            inputs = files.inputs_of(self.file)
        reader = Tool(
            builtin=format.reader,
            entry=self.tool.entry,
            dims={} if inputs else self.tool.dims,
            trust_run_line=self.tool.trust_run_line,
        )
        # Our own environment reads the file, since the one under test may lack a reader. The exception is a format
        # that only the library which wrote it can read.
        env = self.env_under_test if format.library else None
        # A source makes inputs only if its oracle needs them. So it gets one that compares results, which is never run.
        with Oracle.open(Bug(mismatch=True), reader, format.name, env) as oracle:
            opening = Opening(oracle, self.runs, work, inputs, checks_dims=not self.is_reduced)
            with contextlib.closing(format.open(self.file, opening)) as source:
                yield source


class PreparedFile(InputData):
    """A file as tools take it, with its input sets on disk. It outlasts the source that made them."""

    def __init__(
        self, on_disk: OnDisk, usual: InputSets, steered: list[InputSets], reader: FileReader | None = None
    ) -> None:
        """`steered` has the sets for each other way through the program's branches."""
        self.on_disk = on_disk
        self._usual = usual
        self._steered = steered
        self._current = usual
        self._reader = reader

    def input_sets(self) -> Iterator[Path | None]:
        yield from self._current

    def other_ways(self, first_too: bool = False) -> Iterator[None]:
        """Makes each steered list of sets the current one in turn. `first_too` is ignored, since the sets are fixed."""
        for sets in self._steered:
            self._current = sets
            yield
        self.rewind()

    def rewind(self) -> None:
        """Go back to the usual sets. Call this before reuse, since a search may have left `other_ways` half-way."""
        self._current = self._usual

    def made_up_parameters(self, failure: Failure) -> list[str]:
        """The inputs whose values we made up, and which give the failing op its sizes, axes or positions."""
        if self._reader is None:
            return []
        # This is seldom asked, so the file is read again and not kept in memory.
        with files.work_folder() as work, self._reader.opened(work) as source:
            return source.data.made_up_parameters(failure)


def as_it_is(file: Path, inputs: Path | None) -> PreparedFile:
    """For a file that a tool can take unread."""
    return PreparedFile(OnDisk(file, inputs), [inputs], [])


def prepare(reader: FileReader, work: Path, *, all_sets: bool = True) -> PreparedFile:
    """Read the file, and write what tools need into `work`. `on_disk` of the result has the first input set."""
    with reader.opened(work) as source:
        sets = source.data.input_sets()
        usual = list(sets) if all_sets else [next(sets)]
        steered = [list(source.data.input_sets()) for _ in source.data.other_ways()] if all_sets else []
        return PreparedFile(OnDisk(source.file, usual[0], source.weights), usual, steered, reader)
