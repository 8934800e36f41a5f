"""The JSON report beside a reduced file: `records.py` has its dataclasses, and `file.py` reads and writes it."""

from reducer.stored.json_files import file_text, from_json, load, store, to_json
from reducer.stored.report.file import FORMAT, amend, as_dict, read
from reducer.stored.report.records import (
    CauseBaseline,
    DerivedFile,
    Effort,
    Evidence,
    Gain,
    ListedBug,
    Location,
    OtherFailure,
    Privacy,
    Remainder,
    Report,
    ReproCommands,
    SavedRun,
    Size,
)

Commands = ReproCommands

__all__ = [
    "FORMAT",
    "CauseBaseline",
    "Commands",
    "DerivedFile",
    "Effort",
    "Evidence",
    "Gain",
    "ListedBug",
    "Location",
    "OtherFailure",
    "Privacy",
    "Remainder",
    "Report",
    "ReproCommands",
    "SavedRun",
    "Size",
    "amend",
    "as_dict",
    "file_text",
    "from_json",
    "load",
    "read",
    "store",
    "to_json",
]
