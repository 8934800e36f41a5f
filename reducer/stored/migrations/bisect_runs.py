"""Reads the runs that an earlier release put in a bisection's cache."""

from typing import Any

_FIRST_COMPARISON = 1


def upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    """The fields of one run, with the version of the rules by which its failure was told from others.

    A run that does not name that version is of the first. The search then knows not to rely on its signature.
    """
    return {"comparison": _FIRST_COMPARISON} | stored
