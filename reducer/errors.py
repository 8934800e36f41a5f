"""The errors that end a command with a message and no traceback."""

from oracles.errors import InputError

__all__ = ["InputError", "NotReproduced"]


class NotReproduced(Exception):
    """The bug does not show. The text says what happened instead."""
