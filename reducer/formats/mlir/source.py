"""Opens an MLIR file, and puts together the objects that work on it."""

from pathlib import Path

from reducer.formats.mlir.contents import MlirContents
from reducer.formats.mlir.file import MlirFile
from reducer.formats.mlir.forms import MlirForms
from reducer.formats.mlir.input_data import MlirInputData
from reducer.formats.mlir.validity import MlirValidity
from reducer.formats.source import Opening, Source


def open_source(path: Path, opening: Opening) -> Source:
    file = MlirFile(path, opening)
    data = MlirInputData(file)
    forms = MlirForms(file, data)
    return Source(file, data, forms, MlirContents(file, forms), MlirValidity(file))
