"""Saves the program as it is just before and after the culprit (a pass, rewrite or optimiser), with a diff."""

import difflib
from pathlib import Path

from reducer.diagnose.locate.finished import FinishedReduction
from reducer.stored.findings import BeforeAndAfter

# difflib takes quadratic time, so files of more bytes than this get no diff.
_LARGEST_DIFFED = 1 << 20


def save(before: Path, after: Path | None, reduction: FinishedReduction) -> BeforeAndAfter:
    """Copies the files beside the repro. `after` is None where the compiler failed before it could write it."""
    before_name = reduction.keep(before, f"before{before.suffix}")
    if after is None:
        return BeforeAndAfter(before_name)
    after_name = reduction.keep(after, f"after{after.suffix}")
    if max(before.stat().st_size, after.stat().st_size) > _LARGEST_DIFFED:
        return BeforeAndAfter(before_name, after_name)

    # Both files are in the repro's format, which may be binary.
    old = reduction.best.format.text(before)
    new = reduction.best.format.text(after)
    if old is None or new is None:
        return BeforeAndAfter(before_name, after_name)

    diff = after.with_name("change.diff")
    lines = difflib.unified_diff(old.splitlines(keepends=True), new.splitlines(keepends=True), "before", "after")
    diff.write_text("".join(lines), "utf-8")
    return BeforeAndAfter(before_name, after_name, reduction.keep(diff, diff.name))
