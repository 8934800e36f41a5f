"""Recognises our own output files where no ledger lists them, so that a new run may replace them.

The ledger is a hidden file beside the reduced file, which lists what we wrote there (see `reducer/owned.py`). Releases
up to 5ec2110 kept none, and a user may copy the outputs without it. To adopt a file is to take it as ours all the same.

The evidence is then the report. A file whose hash the report holds is proven to be ours. Any other file, and the report
itself, can at best show no sign of an edit. Those are adopted as unproven: when they have to go, they are renamed.
"""

import filecmp
import json
import os
from pathlib import Path
from typing import Any

from reducer import files
from reducer.owned import FileState, OwnedFiles
from reducer.stored import json_files
from reducer.stored.report import Report

_LARGEST_REPORT = 256 << 20
# A report is written after the files beside it. Copying them all may turn that order round by a moment.
_COPYING_SECONDS = 0.05
_BISECTION_FIELDS = (
    "first_bad",
    "first_fixed",
    "reverted_by",
    "relanded_by",
    "candidates",
    "suspects",
    "steps",
    "bisection",
)
_END_OF_PAGE_TITLE = " · ir-reducer</title>".encode()


def adopt(owned: OwnedFiles, report: Path, suffixes: tuple[str, ...], unhashed: list[Path], is_resumed: bool) -> None:
    """Adopts the report of the reduced file `owned.out`, and the files that were written with it.

    `suffixes` are the file extensions of the reduced file's format. `unhashed` are the files that a run may write
    beside it, and of which a report holds no hash.
    """
    if owned.is_listed(report):
        # `--resume` asks us to go on from this very report, even if it was edited.
        is_edited = owned.state(report) is FileState.EDITED
        if is_resumed and is_edited and stored_json(report):
            owned.adopt(report, is_proven=False)
        return
    stored = stored_json(report)
    if not stored or not _is_report_of(stored, owned.out, suffixes):
        return
    _adopt_hashed_files(owned, stored)
    # A file that is newer than the report has been changed since the run.
    end_of_run = report.stat().st_mtime + _COPYING_SECONDS
    for path in unhashed:
        if not _is_unlisted(owned, path) or not _was_written_with(stored, path, owned.out, suffixes):
            continue
        if is_resumed or path.stat().st_mtime <= end_of_run:
            owned.adopt(path, is_proven=False)
    if _is_unlisted(owned, report) and (is_resumed or _report_shows_no_edit(report, stored)):
        owned.adopt(report, is_proven=False)


def adopt_page(owned: OwnedFiles, page: Path) -> None:
    """Adopts an HTML page by its title. Its time says nothing, since a page is written after its report."""
    is_unknown = _is_unlisted(owned, page) and page.is_file() and page.stat().st_size > 0
    if is_unknown and files.holds(page, _END_OF_PAGE_TITLE):
        owned.adopt(page, is_proven=False)


def adopt_triage_summary(owned: OwnedFiles, summary: Path, *, copy: Path, known_fields: set[str]) -> None:
    """Adopts a `triage.json`. A triage that finished has left a `copy` in its cache, which proves it unedited."""
    if copy.is_file() and filecmp.cmp(summary, copy, shallow=False):
        owned.adopt(summary, is_proven=True)
        return
    stored = stored_json(summary) or {}
    if stored.keys() <= {"format", *known_fields} and _is_as_we_print_it(summary, stored):
        owned.adopt(summary, is_proven=False)


def stored_json(path: Path) -> dict[str, Any] | None:
    """The fields of a JSON file that has a format number as ours do, or None for any other file."""
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_REPORT:
            return None
        stored = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return None
    has_format = isinstance(stored, dict) and isinstance(stored.get("format"), int)
    return stored if has_format else None


def _adopt_hashed_files(owned: OwnedFiles, stored: dict[str, Any]) -> None:
    hashes = _hashes_by_name(stored, owned.out)
    for path in owned.out.parent.iterdir():
        is_claimed = path.name in hashes and _is_unlisted(owned, path) and path.is_file()
        if is_claimed and files.digest(path) == hashes[path.name]:
            owned.adopt(path, is_proven=True)


def _hashes_by_name(stored: dict[str, Any], out: Path) -> dict[str, object]:
    located = stored.get("located_files")
    hashes = dict(located) if isinstance(located, dict) else {}
    for name in ("script", "imported", "one_pass"):
        record = stored.get(name)
        if isinstance(record, dict):
            hashes[str(record.get("file"))] = record.get("sha256")
    hashes[out.name] = stored.get("sha256")
    # The report may come from a stranger, so it can claim only files that are named after the reduced file.
    return {name: digest for name, digest in hashes.items() if name.startswith(f"{out.stem}.")}


def _is_unlisted(owned: OwnedFiles, path: Path) -> bool:
    return owned.state(path) is FileState.FOREIGN


def _is_as_we_print_it(path: Path, stored: dict[str, Any]) -> bool:
    return path.read_bytes() == json_files.file_text(stored).encode()


def _is_fix_report(stored: dict[str, Any]) -> bool:
    return "fingerprint" in stored and "changes" in stored


def _is_report_of(stored: dict[str, Any], out: Path, suffixes: tuple[str, ...]) -> bool:
    if "bug" not in stored or "tool" not in stored:
        return False
    if _is_fix_report(stored) and not stored.get("output"):
        # That run of `fix` wrote no model, so its report names none.
        return Path(str(stored.get("input"))).suffix.lower() in suffixes
    if Path(str(stored.get("output"))).name == out.name:
        return True
    # The reduced file may have been renamed together with its report.
    return out.is_file() and stored.get("sha256") == files.digest(out)


def _was_written_with(stored: dict[str, Any], path: Path, out: Path, suffixes: tuple[str, ...]) -> bool:
    """Whether the run that wrote the report `stored` also wrote a file with the name of `path`."""
    if path.name == f"{out.name}.data":
        # An ONNX model names the file that holds its weights.
        return out.is_file() and out.stat().st_size > 0 and files.holds(out, os.fsencode(path.name))
    if _is_fix_report(stored):
        return False
    is_text_form = path.stem == out.stem and path.suffix in suffixes
    # A run that was killed may have written the script, though its report has no line to paste yet.
    may_be_script = path.name == f"{out.stem}.run.py" and not stored.get("paste")
    is_named_in_report = json.dumps(path.name).strip('"') in json.dumps(stored)
    return is_text_form or may_be_script or is_named_in_report


def _report_shows_no_edit(report: Path, stored: dict[str, Any]) -> bool:
    known = {"format", *json_files.keys_of(Report), *_BISECTION_FIELDS}
    has_only_our_fields = _is_fix_report(stored) or stored.keys() <= known
    return has_only_our_fields and _is_as_we_print_it(report, stored)
