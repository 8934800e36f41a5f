"""The errors that end a command with a message and no traceback."""

from oracles.errors import InputError

__all__ = ["InputError", "NotReproduced", "UnknownDim"]


class NotReproduced(Exception):
    """The bug does not show. The text says what happened instead."""


class UnknownDim(InputError):
    """A `--dim` that does not fit the file."""

    def __init__(self, text: str, name: str = "") -> None:
        super().__init__(text)
        self.name = name
