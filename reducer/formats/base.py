"""The interfaces of a file format that the rest of the product uses, gathered from the files that define them."""

from reducer.formats.format import SCRIPT_HEAD, Format, PythonScript
from reducer.formats.row import Bundled, FileFormat, OwnCommand, Scrubber
from reducer.formats.source import Opening, Source

__all__ = [
    "SCRIPT_HEAD",
    "Bundled",
    "FileFormat",
    "Format",
    "Opening",
    "OwnCommand",
    "PythonScript",
    "Scrubber",
    "Source",
]
