"""Reads and writes the JSON report that lies beside a reduced file."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from reducer.owned import OwnedFiles
from reducer.stored import json_files
from reducer.stored.report.records import Report

FORMAT = 1
# The JSON has these fields even when they are null. It leaves out any other field that is null.
_ALWAYS_WRITTEN = ("inputs", "rate", "caveat", "weights_left", "resume", "cause_checked")


def read(path: Path) -> Report:
    stored = json_files.load(path, "a report", FORMAT)
    known = json_files.keys_of(Report)
    report = json_files.from_json({name: stored[name] for name in known & stored.keys()}, Report, f"The report {path}")
    return replace(report, rest={name: value for name, value in stored.items() if name not in known})


def as_dict(report: Report) -> dict[str, Any]:
    """What the report's file holds."""
    stored: dict[str, Any] = {"format": FORMAT}
    for name, value in json_files.to_json(report).items():
        is_written = value is not None or name in _ALWAYS_WRITTEN
        if is_written and name != "rest":
            stored[name] = value
    return stored | report.rest


def amend(path: Path, stored: dict[str, Any], *, is_named: bool, note: Callable[[str], None]) -> None:
    """Writes a report to which a later step, such as a bisection, has added fields.

    If nobody had edited the report, it still counts as our own file, which the next reduction may replace.
    `is_named` says that the user gave this path on the command line.
    """
    # The list of the files that we own is kept beside the reduced file, and is named after it.
    reduced_name = Path(str(stored.get("output") or "")).name
    reduced = path if reduced_name in ("", "..") else path.parent / reduced_name
    owned = OwnedFiles(reduced, named=(path,) if is_named else (), note=note)
    owned.amend(path, json_files.file_text(stored), loses_a_part=not _keeps_every_field(path, stored))


def _keeps_every_field(path: Path, stored: dict[str, Any]) -> bool:
    """Whether `stored` has every field that the file has now, with the same value."""
    if not path.is_file():
        return False
    try:
        return all(stored[name] == value for name, value in json.loads(path.read_bytes()).items())
    except (OSError, ValueError, KeyError, AttributeError):
        return False
