"""The `attach` command."""

from reducer.errors import InputError


def attach() -> None:
    """Write a repro that a maintainer can replay."""
    raise InputError("attach is not built yet.")
