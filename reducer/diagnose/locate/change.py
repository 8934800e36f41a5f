"""Saves the program as it is just before and after the culprit (a pass, rewrite or optimiser), with a diff."""

import difflib
from pathlib import Path

from reducer.diagnose.locate.finished import FinishedReduction
from reducer.stored.findings import BeforeAndAfter

_LARGEST_DIFFED = 1 << 20  # bytes


def keep(before: Path, after: Path | None, reduction: FinishedReduction) -> BeforeAndAfter:
    """Copies the files beside the repro. `after` is None where the tool failed before it could write it."""
    before_name = reduction.keep(before, f"before{before.suffix}")
    if after is None:
        return BeforeAndAfter(before_name)
    after_name = reduction.keep(after, f"after{after.suffix}")
    if max(before.stat().st_size, after.stat().st_size) > _LARGEST_DIFFED:
        return BeforeAndAfter(before_name, after_name)

    def lines_of(file: Path) -> list[str]:
        text = reduction.best.format.text(file) or ""
        return text.splitlines(keepends=True)

    diff = after.with_name("change.diff")
    diff.write_text("".join(difflib.unified_diff(lines_of(before), lines_of(after), "before", "after")), "utf-8")
    return BeforeAndAfter(before_name, after_name, reduction.keep(diff, diff.name))
