"""The errors that end a command with a message and no traceback."""

from oracles.errors import InputError

__all__ = ["CannotTell", "InputError", "NotReproduced", "ToolPasses", "UnknownDim", "Untrusted"]


class NotReproduced(Exception):
    """The bug does not show. The text says what happened instead."""


class ToolPasses(NotReproduced):
    """The tool ran to its end, and all was well."""


class CannotTell(NotReproduced):
    """The run ended at another failure or at a limit, so the file may well have the bug."""


class UnknownDim(InputError):
    """A `--dim` that does not fit the file."""

    def __init__(self, text: str, name: str = "") -> None:
        super().__init__(text)
        self.name = name


class Untrusted(InputError):
    """The file chooses something to run that may start a program, or write a file."""

    def __init__(self, file: object, why: str, flag: str = "--trust") -> None:
        super().__init__(f"{file} was not run: {why}. If you trust the file, give {flag}.")
        self.why = why
