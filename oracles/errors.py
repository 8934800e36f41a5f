"""The errors that mean: the user has to change something."""

from oracles.standalone.errors import InputError

__all__ = ["InputError", "MissingTool"]


class MissingTool(InputError):
    """A tool is not installed where it is looked for, or can't start."""
