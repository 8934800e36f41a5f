"""Opens a `.pt2` file, and puts together the objects that work on it."""

from pathlib import Path

from reducer.formats.pytorch.contents import TorchContents
from reducer.formats.pytorch.file import TorchFile
from reducer.formats.pytorch.forms import TorchForms
from reducer.formats.pytorch.input_data import TorchInputData
from reducer.formats.pytorch.validity import TorchValidity
from reducer.formats.source import Opening, Source


def open_source(path: Path, opening: Opening) -> Source:
    file = TorchFile(path, opening)
    return Source(file, TorchInputData(file), TorchForms(file), TorchContents(file), TorchValidity(file))
