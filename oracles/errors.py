"""The errors that mean: the user has to change something."""

from oracles.standalone.errors import InputError

__all__ = ["InputError", "MissingTool", "VersionUnavailable"]


class MissingTool(InputError):
    """A tool is not installed where it is looked for, or can't start."""


class VersionUnavailable(Exception):
    """A version of a tool can't be checked out, built, installed or run. The text says why."""
