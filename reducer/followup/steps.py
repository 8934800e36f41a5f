"""Runs the follow-up steps in turn, and words their results for the screen."""

from collections.abc import Iterator
from typing import Any

from reducer.progress import Progress
from reducer.reduction import Reduction, Settings


def run(reduction: Reduction, settings: Settings, progress: Progress) -> Iterator[dict[str, Any]]:
    """Report fields, each as soon as it is verified, so that an interrupt keeps what is done."""
    yield from ()


def rows(report: dict[str, Any]) -> list[tuple[str, str]]:
    return []
