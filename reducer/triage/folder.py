"""What is ours in a triage's folder, where the user may keep files too."""

import filecmp
import os
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path

from reducer.errors import InputError
from reducer.owned import FileState, InTheWay, OwnedFiles
from reducer.search import earlier_outputs
from reducer.triage import layout
from reducer.triage import summary as summaries

DEFAULT = Path("triage")


def require_free(out: Path, note: Callable[[str], None]) -> OwnedFiles:
    """Gives the means to write the summary and the page."""
    if os.path.lexists(out) and not out.is_dir():
        raise InputError(f"-o {out} is not a folder.")
    _require_no_links(out)
    summary, page = out / layout.SUMMARY, out / layout.PAGE
    owned = OwnedFiles(summary, note=note)
    if owned.state(summary) is FileState.FOREIGN:
        _adopt_summary(owned, out)
    earlier_outputs.adopt_page(owned, page)
    if owned.state(page) is FileState.FOREIGN:
        raise InTheWay(f"Writing in {out} would overwrite your own {layout.PAGE}. Name another folder with -o.")
    owned.require_free([summary, page])
    return owned


def _require_no_links(out: Path) -> None:
    """We write and delete in these folders, so a stranger's link would send us elsewhere."""
    ours = [out] if out == DEFAULT else []
    ours += [out / layout.CACHE, out / layout.GROUPS]
    for pattern in (f"{layout.CACHE}/*", f"{layout.GROUPS}/{layout.GROUP_NAMES}"):
        ours += out.glob(pattern)
    ours += [folder / layout.BUNDLE for folder in out.glob(f"{layout.GROUPS}/{layout.GROUP_NAMES}")]
    for path in ours:
        if path.is_symlink():
            raise InTheWay(f"{path} is a link, so we won't write through it. Name another folder with -o.")


def _adopt_summary(owned: OwnedFiles, out: Path) -> None:
    """Of a run that left no ledger. If it finished, the cache has a copy that proves the summary unedited."""
    summary, copy = out / layout.SUMMARY, out / layout.LAST_SUMMARY
    summaries.read(summary)
    stored = earlier_outputs.stored_json(summary) or {}
    known = {"format", *(each.name for each in fields(summaries.Summary))}
    if copy.is_file() and filecmp.cmp(summary, copy, shallow=False):
        owned.adopt(summary, is_proven=True)
    elif stored.keys() <= known and earlier_outputs.is_as_we_print_it(summary, stored):
        owned.adopt(summary, is_proven=False)
