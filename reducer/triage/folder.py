"""Checks that a triage can write in its output folder without harming the files that the user keeps there."""

import os
from collections.abc import Callable
from pathlib import Path

from reducer.errors import InputError
from reducer.owned import FileState, InTheWay, OwnedFiles
from reducer.stored import json_files
from reducer.stored.migrations import unlisted_outputs
from reducer.triage import layout
from reducer.triage import summary as summaries

DEFAULT = Path("triage")


def require_free(out: Path, note: Callable[[str], None]) -> OwnedFiles:
    """Raises an error if something of the user's is in the way. Write the summary and the page through the result."""
    if os.path.lexists(out) and not out.is_dir():
        raise InputError(f"-o {out} is not a folder.")
    _require_no_links(out)
    summary = out / layout.SUMMARY
    page = out / layout.PAGE
    owned = OwnedFiles(summary, note=note)
    if owned.state(summary) is FileState.FOREIGN:
        # Reading it raises an error if it is not a triage's summary at all.
        summaries.read(summary)
        known_fields = json_files.keys_of(summaries.Summary)
        unlisted_outputs.adopt_triage_summary(owned, summary, copy=out / layout.LAST_SUMMARY, known_fields=known_fields)
    unlisted_outputs.adopt_page(owned, page)
    if owned.state(page) is FileState.FOREIGN:
        raise InTheWay(f"Writing in {out} would overwrite your own {layout.PAGE}. Name another folder with -o.")
    owned.require_free([summary, page, out / layout.MARKDOWN])
    return owned


def _require_no_links(out: Path) -> None:
    """We write and delete in these folders, so a stranger's link would send us elsewhere."""
    # A folder that the user named with -o may be a link. The default one may not.
    ours = [out] if out == DEFAULT else []
    ours += [out / layout.CACHE, out / layout.GROUPS, out / layout.CAPTURED]
    for pattern in (f"{layout.CACHE}/*", f"{layout.GROUPS}/{layout.GROUP_NAMES}"):
        ours += out.glob(pattern)
    ours += [folder / layout.BUNDLE for folder in out.glob(f"{layout.GROUPS}/{layout.GROUP_NAMES}")]
    for path in ours:
        if path.is_symlink():
            raise InTheWay(f"{path} is a link, so we won't write through it. Name another folder with -o.")
