"""Writes the program before and after the culprit beside OUT, with a diff."""

import difflib
from pathlib import Path

from reducer.diagnose.locate.finished import FinishedReduction
from reducer.stored.findings import BeforeAndAfter

_LARGEST_DIFFED = 1 << 20


def keep(before: Path, after: Path | None, reduction: FinishedReduction) -> BeforeAndAfter:
    first = reduction.keep(before, f"before{before.suffix}")
    if after is None:
        return BeforeAndAfter(first)
    second = reduction.keep(after, f"after{after.suffix}")
    if max(before.stat().st_size, after.stat().st_size) > _LARGEST_DIFFED:
        return BeforeAndAfter(first, second)
    old, new = ((reduction.best.format.text(file) or "").splitlines(keepends=True) for file in (before, after))
    (diff := after.with_name("change.diff")).write_text(
        "".join(difflib.unified_diff(old, new, "before", "after")), "utf-8"
    )
    return BeforeAndAfter(first, second, reduction.keep(diff, diff.name))
