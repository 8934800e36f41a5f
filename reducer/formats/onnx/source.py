"""Opens an ONNX model, and puts together the objects that work on it."""

from pathlib import Path

from reducer.formats.onnx.contents import OnnxContents
from reducer.formats.onnx.file import OnnxFile
from reducer.formats.onnx.forms import OnnxForms
from reducer.formats.onnx.input_data import OnnxInputData
from reducer.formats.onnx.validity import OnnxValidity
from reducer.formats.source import Opening, Source


def open_source(path: Path, opening: Opening) -> Source:
    file = OnnxFile(path, opening)
    return Source(file, OnnxInputData(file), OnnxForms(file), OnnxContents(file), OnnxValidity(file))
