"""Reads what the hooks and the tracer have written. `hooks/journal.py` describes the folder."""

import contextlib
import json
import shlex
import signal
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any

from reducer.capture.hooks.program import CALL
from reducer.wording import shortened

AFTER_STEPS = "after the steps that --steps asks for"


class Ending(Enum):
    """What became of a program's calls."""

    PASSED = auto()
    FAILED = auto()  # One raised an exception, or the compiler exited non-zero.
    UNFINISHED = auto()  # One never returned, since it crashed or was stopped.


@dataclass
class Record:
    """A program, as one test of one process handed it to a tool."""

    name: str
    pid: int
    file: Path
    tool: dict[str, Any]  # fields of `Tool`
    where: str  # the user's line of Python, or the file that a compiler was given
    tests: list[str]
    ancestors: list[int]  # of a compiler that ran as a program of its own
    ending: Ending = Ending.PASSED
    error: str = ""  # the text of the exception, where it has the tool's message
    stage: str = ""  # in which it failed, where there is no such text
    has_backward: bool = False
    is_in_backward: bool = False
    turn: int = 0  # The higher it is, the later the last news of it came.

    @property
    def is_command(self) -> bool:
        return "command" in self.tool


@dataclass
class Recording:
    """All that is known of one run of the user's command."""

    folder: Path
    command: Sequence[str]
    stopped: str = ""  # why we ended it, if we did
    status: int | None = None  # negative for a signal
    records: dict[str, Record] = field(default_factory=dict)
    problems: list[tuple[str, str]] = field(default_factory=list)  # what could not be recorded, and in which test
    statuses: dict[int, int] = field(default_factory=dict)  # of processes that started a compiler, or were killed
    uncaught: dict[int, tuple[str, str]] = field(default_factory=dict)  # by process: an error's text, and its record
    failed_tests: dict[str, str] = field(default_factory=dict)  # with their errors
    passed_tests: set[str] = field(default_factory=set)

    @property
    def is_cut_short(self) -> bool:
        """Whether it ended before its time, and not because --steps asked for that."""
        return self.stopped != AFTER_STEPS and (self.status is None or self.status < 0)

    @property
    def ending(self) -> str:
        """In words."""
        shown = shortened(shlex.join(self.command), 200)
        if self.stopped:
            return f"We stopped `{shown}` {self.stopped}"
        if self.status is None:
            return f"`{shown}` was killed"
        if self.status < 0:
            return f"`{shown}` was ended by a signal ({signal.strsignal(-self.status)})"
        return f"`{shown}` exited with status {self.status}"

    def inputs(self, record: Record, which: str) -> Path | None:
        """`which` is "first", "latest" or "gradients"."""
        path = self.folder / "inputs" / f"{record.name}.{which}"
        return path if path.exists() else None


def read(folder: Path, command: Sequence[str], stopped: str) -> Recording:
    recording = Recording(folder, command, stopped)
    for turn, event in enumerate(_events(folder)):
        if event["event"] == "program":
            recording.records[event["record"]] = _new_record(event, folder)
        record = recording.records.get(event.get("record", ""))
        if record and event["event"] != "uncaught":
            record.turn = turn
            _update(record, event, recording)
        else:
            _note(event, recording)
    for name, _ in _calls_in_progress(folder):
        if name in recording.records:
            recording.records[name].ending = Ending.UNFINISHED
    for record in recording.records.values():
        if record.is_in_backward and record.ending is Ending.PASSED:
            # No hook sees the error of a backward pass as it is raised, but it may have ended the process.
            record.ending = Ending.UNFINISHED
            record.error = recording.uncaught.get(record.pid, ("", ""))[0]
    return recording


def age_of_oldest_call(folder: Path) -> float:
    """In seconds, of the calls of compilers that are going on."""
    import psutil

    starts = dict(_calls_in_progress(folder))
    for event in _events(folder):
        name = event.get("record", "")
        if event["event"] == "backward" or (event["event"] == "program" and "ancestors" in event):
            starts[name] = event["time"]
        elif event["event"] in ("backward ended", "compiler ended"):
            starts.pop(name, None)
    alive = (start for name, start in starts.items() if psutil.pid_exists(int(name.partition("-")[0])))
    return time.time() - min(alive, default=time.time())


def _events(folder: Path) -> Iterator[dict[str, Any]]:
    with (folder / "events.jsonl").open("rb") as file:
        for line in file:
            with contextlib.suppress(ValueError):  # A full disk has cut it short.
                yield json.loads(line)


def _calls_in_progress(folder: Path) -> Iterator[tuple[str, float]]:
    for slot in (folder / "calls").iterdir():
        name, start = CALL.unpack(slot.read_bytes().ljust(CALL.size, b"\0"))
        if start:
            yield name.rstrip(b"\0").decode(), start


def _new_record(event: dict[str, Any], folder: Path) -> Record:
    tests = [event["test"]] if event["test"] else []
    file = folder / event["file"]
    record = Record(
        event["record"], event["pid"], file, event["tool"], event["where"], tests, event.get("ancestors", [])
    )
    if record.is_command:
        record.ending = Ending.UNFINISHED  # It stays so unless the tracer sees it end.
    return record


def _update(record: Record, event: dict[str, Any], recording: Recording) -> None:
    match event["event"]:
        case "failed":
            record.ending = Ending.FAILED
            record.error = event["error"]
            record.stage = event["stage"]
        case "compiler ended":
            record.ending = Ending.FAILED if event["status"] else Ending.PASSED
        case "backward":
            record.has_backward = record.is_in_backward = True
        case "backward ended":
            record.is_in_backward = False
        case "raised" if event["test"] not in record.tests:
            record.tests.append(event["test"])
        case "wrapped" if event["wrapper"] in recording.records:
            record.tool = recording.records.pop(event["wrapper"]).tool
        case "dropped":
            del recording.records[record.name]


def _note(event: dict[str, Any], recording: Recording) -> None:
    match event["event"]:
        case "command ended":
            recording.status = event["status"]
        case "process ended":
            recording.statuses[event["process"]] = event["status"]
        case "uncaught":
            recording.uncaught[event["pid"]] = event["error"], event["record"]
        case "problem":
            recording.problems.append((event["text"], event["test"]))
        case "test failed":
            recording.failed_tests.setdefault(event["test"], event["error"])
        case "passed":
            recording.passed_tests.add(event["test"])
