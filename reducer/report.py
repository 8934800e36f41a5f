"""The JSON report beside a reduced file. `docs/reports.md` describes its fields."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

from oracles.errors import InputError
from oracles.failure import Failure
from oracles.spec import Bug, Tool
from reducer import files

FORMAT = 1
Spec = TypeVar("Spec", Bug, Tool)


def read(path: Path) -> dict[str, Any]:
    try:
        report = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Can't read the report {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not a report: {error}.") from None
    if not isinstance(report, dict) or not isinstance(report.get("format"), int):
        raise InputError(f"{path} is not a report of ir-reducer: it has no format number.")
    if report["format"] > FORMAT:
        raise InputError(
            f"{path} has format {report['format']}, and this release reads up to {FORMAT}. Upgrade ir-reducer."
        )
    return report


def write(path: Path, report: dict[str, Any]) -> None:
    with files.replacing(path) as partial:
        partial.write_text(json.dumps({"format": FORMAT, **report}, indent=2) + "\n")


def bug_of(report: dict[str, Any]) -> Bug:
    return _spec(Bug, report.get("bug"))


def tool_of(report: dict[str, Any]) -> Tool:
    return _spec(Tool, report.get("tool"))


def failure_of(report: dict[str, Any]) -> Failure | None:
    try:
        return Failure.from_json(report["failure"]) if report.get("failure") else None
    except TypeError as error:
        raise InputError(f"The report's failure is damaged: {error}.") from None


def _spec(kind: type[Spec], stored: dict[str, Any] | None) -> Spec:
    try:
        return kind(**{f.name: stored[f.name] for f in fields(kind) if stored and f.name in stored})
    except TypeError as error:
        raise InputError(f"The report's {kind.__name__.lower()} is damaged: {error}.") from None
