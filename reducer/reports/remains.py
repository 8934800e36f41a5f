"""Words what a repro still holds of its original, for the last lines of `reduce` and `attach`."""

from collections.abc import Iterator, Sequence

from reducer.stored.report import Report

_SHOWN = 40
_LOOK = "Look at it before you share it"


def rows(report: Report, is_edited: bool = False) -> Iterator[tuple[str, str]]:
    """Only a report with `names_left` holds a comparison. The `weights_left` of any other is a guess."""
    if is_edited or report.privacy.names_left is None or report.privacy.weights_left is None:
        why = "the file was edited" if is_edited else "the repro was not compared with its original"
        yield "Weights", f"not known, nor which names remain: {why}. {_LOOK}"
        return
    values, names = _listed(report.privacy.weights_left), _listed(report.privacy.names_left)
    yield "Weights", f"original values remain: {values}" if values else "none of the original values remain"
    yield "Names", f"these remain: {names}" if names else "no names or strings of the original remain"


def _listed(items: Sequence[str]) -> str:
    more = [f"and {len(items) - _SHOWN} more, which the report lists"] if items[_SHOWN:] else []
    return "; ".join([*items[:_SHOWN], *more])
