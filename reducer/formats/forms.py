"""The part of an opened file that offers its program to a search.

A *form* is one way to hold the program: a `Format`, and the program in that format's data structure. An MLIR file,
for example, can be held as a parsed module or as lines of text. A form may lose the bug, so a file offers several,
and the search starts from the first one that still shows it.
"""

from collections.abc import Callable, Iterator
from typing import Any

from oracles.standalone.failure import Failure
from reducer.formats.candidate import Candidate
from reducer.formats.format import Format

# Runs a search on a program of text, and returns the smallest text that shows the bug.
ReduceText = Callable[[Format, Any], Any]


class Forms:
    """The ways in which a file's program can be held for a search."""

    # Completes "The bug may depend ...", for a bug that the file shows and none of its forms does.
    unlike_copies = "has another name, and is printed anew"

    def starts(self, failure: Failure, reduce_text: ReduceText) -> Iterator[tuple[Format, Any]]:
        """The program in each form that we could reduce, the best form first. `failure` is that of the file."""
        raise NotImplementedError

    def likely_start(self) -> Candidate | None:
        """The first of `starts` on the first input set, if that can be told before the failure is known.

        Its run can then start beside the first run of the file.
        """
        raise NotImplementedError

    def whole(self) -> tuple[Format, Any] | None:
        """The program with all its weights, if it is one that can be taken apart op by op."""
        raise NotImplementedError

    def as_on(self, start: Candidate, failure: Failure) -> Failure | None:
        """The file's failure as `start` would give it, with its line numbers. None if it takes a run to tell."""
        return None if failure.lines else failure
