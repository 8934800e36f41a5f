"""Recognises our own outputs where they have no ledger: an older release wrote them, or they were copied without it.

The evidence is then the report. It proves the files whose hashes it holds. For the others, and for itself, it can only
fail to show an edit, so those are kept under another name when they have to go.
"""

import json
import os
from pathlib import Path
from typing import Any

from reducer import files
from reducer.owned import FileState, OwnedFiles
from reducer.stored.json_files import keys_of, printed
from reducer.stored.report import Report

_LARGEST_REPORT = 256 << 20
# A report is written after the files beside it. A copy of them all may turn that order round by a moment.
_COPYING_SECONDS = 0.05
_OF_BISECT = ("first_bad", "first_fixed", "reverted_by", "relanded_by", "candidates", "suspects", "steps", "bisection")


def adopt(owned: OwnedFiles, report: Path, suffixes: tuple[str, ...], unhashed: list[Path], is_resumed: bool) -> None:
    """`suffixes` are those of OUT's format, and `unhashed` the files beside OUT that a report has no hashes of."""
    if owned.is_listed(report):
        # `--resume` asks us to go on from this very report, even if it was edited.
        if is_resumed and owned.state(report) is FileState.EDITED and stored_json(report):
            owned.adopt(report, is_proven=False)
        return
    stored = stored_json(report)
    if not stored or not _is_report_of(stored, owned.out, suffixes):
        return
    hashes = _hashes(stored, owned.out)
    for path in owned.out.parent.iterdir():
        is_claimed = path.name in hashes and _is_unlisted(owned, path) and path.is_file()
        if is_claimed and files.digest(path) == hashes[path.name]:
            owned.adopt(path, is_proven=True)
    latest = report.stat().st_mtime + _COPYING_SECONDS
    for path in unhashed:
        if not _is_unlisted(owned, path) or not _is_accounted_for(path, stored, owned.out, suffixes):
            continue
        if is_resumed or path.stat().st_mtime <= latest:
            owned.adopt(path, is_proven=False)
    if _is_unlisted(owned, report) and (is_resumed or _shows_no_edit(report, stored)):
        owned.adopt(report, is_proven=False)


def adopt_page(owned: OwnedFiles, page: Path) -> None:
    """A page is written after its report, so its time says nothing. Its title shows who made it."""
    is_unknown = _is_unlisted(owned, page) and page.is_file() and page.stat().st_size > 0
    if is_unknown and files.holds(page, " · ir-reducer</title>".encode()):
        owned.adopt(page, is_proven=False)


def stored_json(path: Path) -> dict[str, Any] | None:
    """The fields of a JSON file that has our format number."""
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_REPORT:
            return None
        stored = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return None
    return stored if isinstance(stored, dict) and isinstance(stored.get("format"), int) else None


def is_as_we_print_it(path: Path, stored: dict[str, Any]) -> bool:
    return path.read_bytes() == printed(stored).encode()


def _is_unlisted(owned: OwnedFiles, path: Path) -> bool:
    return owned.state(path) is FileState.FOREIGN


def _is_of_fix(stored: dict[str, Any]) -> bool:
    return "fingerprint" in stored and "changes" in stored


def _is_report_of(stored: dict[str, Any], out: Path, suffixes: tuple[str, ...]) -> bool:
    if "bug" not in stored or "tool" not in stored:
        return False
    if _is_of_fix(stored) and not stored.get("output"):  # It wrote no model, so it names none.
        return Path(str(stored.get("input"))).suffix.lower() in suffixes
    if Path(str(stored.get("output"))).name == out.name:
        return True
    # OUT may have been renamed together with its report.
    return out.is_file() and stored.get("sha256") == files.digest(out)


def _is_accounted_for(path: Path, stored: dict[str, Any], out: Path, suffixes: tuple[str, ...]) -> bool:
    """Whether the run that wrote this report has also written a file of this name."""
    if path.name == f"{out.name}.data":
        return out.is_file() and out.stat().st_size > 0 and files.holds(out, os.fsencode(path.name))
    if _is_of_fix(stored):
        return False
    is_text_form = path.stem == out.stem and path.suffix in suffixes
    # A run that was killed may have written the script, though its report has no line to paste yet.
    may_be_script = path.name == f"{out.stem}.run.py" and not stored.get("paste")
    return is_text_form or may_be_script or json.dumps(path.name).strip('"') in json.dumps(stored)


def _shows_no_edit(report: Path, stored: dict[str, Any]) -> bool:
    known = {"format", *keys_of(Report), *_OF_BISECT}
    return is_as_we_print_it(report, stored) and (_is_of_fix(stored) or stored.keys() <= known)


def _hashes(stored: dict[str, Any], out: Path) -> dict[str, object]:
    """By the names of the files. The report may come from a stranger, so only names that start as OUT's count."""
    located = stored.get("located_files")
    found = dict(located) if isinstance(located, dict) else {}
    for record in (stored.get(name) for name in ("script", "imported", "one_pass")):
        if isinstance(record, dict):
            found[str(record.get("file"))] = record.get("sha256")
    found[out.name] = stored.get("sha256")
    return {name: digest for name, digest in found.items() if name.startswith(f"{out.stem}.")}
