"""Takes up an unfinished reduction from OUT and its report, and keeps two runs off one OUT."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from oracles.errors import InputError
from oracles.failure import Failure
from oracles.oracle import Oracle
from reducer import files, report
from reducer.output import Output


@dataclass(frozen=True)
class Earlier:
    """What an unfinished run had found out."""

    report: dict[str, Any]
    pin: Failure
    needs_working_reference: bool
    missed: set[str]
    best_key: str  # of what it last wrote to OUT, which failed as below
    failure: Failure
    limit: float  # the seconds that a candidate got, or 0 if the report does not say


def state(oracle: Oracle, missed: set[str], best_key: str, limit: float) -> dict[str, Any]:
    assert oracle.pin
    return {
        "pin": asdict(oracle.pin),
        "needs_working_reference": oracle.needs_working_reference,
        "best": best_key,
        "missed": list(missed),
        "limit": limit,
    }


def fingerprint(file: Path, inputs: Path | None) -> str:
    return "+".join(map(files.digest, filter(None, (file, inputs))))


def earlier(output: Output) -> Earlier | None:
    if not (output.report.is_file() and output.out.is_file()):
        return None
    stored = report.read(output.report)
    if not (kept := stored.get("resume")):
        return None
    try:
        pin, failure = Failure.from_json(kept["pin"]), Failure.from_json(stored["failure"])
        missed, limit = set(kept["missed"]), float(kept.get("limit", 0))
        return Earlier(stored, pin, kept["needs_working_reference"], missed, kept["best"], failure, limit)
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{output.report} is damaged. Drop --resume to start afresh.") from None


def require_same(before: Earlier, fingerprint: str, oracle: Oracle) -> None:
    stored = before.report
    for what, then, now in (
        ("FILE or its inputs have", stored["resume"].get("input"), fingerprint),
        ("BUG has", asdict(report.bug_of(stored)), asdict(oracle.bug)),
        ("The command has", asdict(report.tool_of(stored)), asdict(oracle.tool)),
        ("The tool's version has", stored.get("versions"), oracle.runner.versions()),
        ("The tool has", stored["resume"].get("programs"), programs(oracle)),
    ):
        if json.dumps(then, sort_keys=True) != json.dumps(now, sort_keys=True):
            raise InputError(f"{what} changed since the run that was stopped. Drop --resume to start afresh.")


def programs(oracle: Oracle) -> dict[str, list[int]]:
    """Sizes and times of the programs that run: a rebuilt compiler or an edited script keeps its version."""
    found = filter(None, (oracle.env.find(words[0]) for words in oracle.runner.programs()))
    return {program.name: [(stat := program.stat()).st_size, stat.st_mtime_ns] for program in found}


@contextlib.contextmanager
def locked(out: Path) -> Iterator[None]:
    """The system drops the lock with its process, so a run that was killed blocks no other."""
    path = out.resolve().with_name(f".{out.resolve().name}.lock")
    lock = FileLock(path, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is writing {out}. Wait for it, or give -o another name.") from None
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
        lock.release()
