"""Tells a broken input file from a bug in the compiler. Each opened file (`Source`) has a `Validity` of its format."""

from pathlib import Path

from oracles.standalone.failure import Failure


class Validity:
    """Whether a file is a well-formed program. By default, nothing is known against it."""

    @property
    def is_truncated(self) -> bool:
        """Whether the file seems to end before its program does."""
        return False

    def fault(self) -> str:
        """Why the file is not a valid program, in sentences for the user. Empty if no fault is known."""
        return ""

    def is_rejected(self, failure: Failure, or_by_verifier: bool) -> bool:
        """Whether the failure only says that the file does not parse or, with `or_by_verifier`, does not verify."""
        return False

    def new_complaint(self, repro: Path) -> str:
        """The verifier's complaint about a repro, if it has none about this, the original file. Otherwise empty."""
        return ""
