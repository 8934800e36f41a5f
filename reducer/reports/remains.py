"""Tells the user which weights and names of their original file are still in the repro, before they share it."""

from collections.abc import Iterator, Sequence

from reducer.stored.report import Report

NO_WEIGHTS = "none of the original values remain"
_MOST_SHOWN = 40


def rows(report: Report, *, is_edited: bool = False) -> Iterator[tuple[str, str]]:
    """Labels and lines for the screen. `is_edited` says that the repro has changed since its report was written."""
    weights = report.privacy.weights_left
    names = report.privacy.names_left
    # A report without `names_left` comes from a release that only guessed at `weights_left`.
    if is_edited or names is None or weights is None:
        why = "the file was edited" if is_edited else "the repro was not compared with its original"
        yield "Weights", f"we can't tell which values or names remain, because {why}. Look at it before you share it"
        return
    yield "Weights", f"original values remain: {_listed(weights)}" if weights else NO_WEIGHTS
    yield "Names", f"these remain: {_listed(names)}" if names else "no names or strings of the original remain"


def _listed(items: Sequence[str]) -> str:
    shown = list(items[:_MOST_SHOWN])
    if len(items) > _MOST_SHOWN:
        shown.append(f"and {len(items) - _MOST_SHOWN} more, which the JSON report lists")
    return "; ".join(shown)
