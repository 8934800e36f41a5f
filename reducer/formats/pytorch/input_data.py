"""Gives an exported PyTorch program's inputs their values: the user's `--inputs`, or its own example inputs."""

from collections.abc import Iterator
from pathlib import Path

from oracles.standalone import arrays
from reducer.formats.input_data import InputData
from reducer.formats.pytorch.file import TorchFile
from reducer.formats.pytorch.program import Inputs


class TorchInputData(InputData):
    """The file brings its own data, so there is only one input set."""

    def __init__(self, file: TorchFile) -> None:
        self._file = file

    def input_sets(self) -> Iterator[Path | None]:
        file = self._file
        if not file.is_fed:
            yield None
            return
        names = [each.name for each in file.program.inputs if each.role == "input"]
        path = file.opening.work / "first.npz"
        arrays.save(path, dict(zip(names, Inputs(file.program).values(), strict=True)))
        yield path
