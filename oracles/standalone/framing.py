"""Takes the framing out of a tool's output: the lines that it also prints for an unrelated failure.

A *heading* is a line that ends in a colon, and so introduces the lines below it.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable

from . import diagnostics

_MOST_LINES_BELOW = 40
_QUOTE = re.compile(r"""(?<!\w)['"`]""")


def without_framing(stream: str, is_framing: Callable[[str], bool]) -> str:
    """The stream without its framing. An error that is only a heading gives way to the reason below it."""
    lines = diagnostics.plain(stream).split("\n")
    kept = []
    for number, line in enumerate(lines):
        if line[:1].isspace() or not is_framing(line):
            kept.append(line)
        elif _is_heading(line) and diagnostics.is_error_line(line):
            below = lines[number + 1 : number + 1 + _MOST_LINES_BELOW]
            reason = _reason_in(below, is_framing)
            label = line.partition(": ")[0]
            kept += [f"{label}: {reason}"] if reason else []
    return "\n".join(kept)


def _reason_in(lines: list[str], is_framing: Callable[[str], bool]) -> str:
    """The text under the innermost heading says why the tool failed, and one heading above it says what failed.

    The headings from the first one that quotes the program say where, in terms that change with the ops around the
    fault. They are left out.
    """
    unindented = [line for line in lines if line and not line[0].isspace()]
    own = list(itertools.dropwhile(lambda line: is_framing(line) or _is_heading(line), unindented))
    if not own or diagnostics.is_error_line(own[0]):
        return ""
    headings = [line for line in unindented[: len(unindented) - len(own)] if not is_framing(line)]
    text = list(itertools.takewhile(lambda line: not (is_framing(line) or _is_heading(line)), own))
    # A longer text is seldom all reason. It goes on with a dump of the program, or with advice.
    reason = text if len(text) <= 2 else text[:1]
    unquoted = list(itertools.takewhile(lambda line: not _QUOTE.search(line), headings))
    what = unquoted[-1:] or headings[:1]
    return " ".join(line.strip().lstrip("- ") for line in (*what, *reason))


def _is_heading(line: str) -> bool:
    return line.rstrip().endswith(":")
