"""The part of an opened file that tells a broken file from a bug in the tool."""

from pathlib import Path

from oracles.standalone.failure import Failure


class Validity:
    """Whether a file is a well-formed program. By default, nothing is known against it."""

    @property
    def is_truncated(self) -> bool:
        """Whether the file seems to end before its program does."""
        return False

    def fault(self) -> str:
        """Why the file is not a valid program, in sentences for the user. Empty if it is valid."""
        return ""

    def is_rejected(self, failure: Failure, as_invalid: bool) -> bool:
        """Whether the failure only says that the file does not parse or, with `as_invalid`, does not verify."""
        return False

    def new_complaint(self, repro: Path) -> str:
        """What the format's checker has against the repro, if it accepts this file. Empty if we broke nothing."""
        return ""
