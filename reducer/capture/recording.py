"""Runs the user's command once, with its own input and output, while the hooks and the tracer record it."""

import contextlib
import json
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from oracles import placeholders, process
from oracles.errors import InputError
from oracles.spec import Bug
from reducer import files
from reducer.capture import record, suspects
from reducer.capture.record import Recording

_HOOKS = Path(__file__).with_name("hooks")


@contextlib.contextmanager
def of(command: Sequence[str], bug: Bug, steps: int | None, longest_call: float | None) -> Iterator[Recording]:
    """The record lasts as long as the block.

    The command is stopped once a program has run `steps` times, or a call of a compiler has lasted `longest_call`.
    """
    _require_runnable(command, steps)
    with files.work_folder() as folder:
        _prepare(folder, bug, steps)
        watch = _Watch(folder, longest_call)
        tracer = [sys.executable, "-P", "-m", "reducer.capture.tracer", str(folder), *command]
        process.run_in_foreground(tracer, watch.must_stop)
        yield record.read(folder, command, watch.reason)


def _require_runnable(command: Sequence[str], steps: int | None) -> None:
    if steps is not None and steps < 1:
        raise InputError("--steps takes a positive number.")
    if "{}" in command or any(placeholders.has_any(word) and word.endswith("={}") for word in command):
        raise InputError("The command has {} for a file, so name that file before --.")
    if not shutil.which(command[0]):
        is_script = command[0].lower().endswith(".py")
        advice = f"Give its interpreter too: -- python {command[0]}" if is_script else "Is it on PATH, and executable?"
        raise InputError(f"Can't run {command[0]}. {advice}")


def _prepare(folder: Path, bug: Bug, steps: int | None) -> None:
    for name in ("files", "inputs", "calls"):
        (folder / name).mkdir()
    shutil.copytree(_HOOKS, folder / "site" / "_ir_reducer_hooks", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copyfile(_HOOKS / "start.py", folder / "site" / "sitecustomize.py")
    options = {
        "steps": steps,
        "keeps_passing": suspects.may_show_in_a_passing_call(bug),
        "bytes_to_leave": shutil.disk_usage(folder).free // 2,
    }
    (folder / "options.json").write_text(json.dumps(options))
    (folder / "events.jsonl").touch()


class _Watch:
    def __init__(self, folder: Path, longest_call: float | None) -> None:
        self._folder = folder
        self._longest_call = longest_call
        self._next_look = 0.0
        self.reason = ""  # why the command was stopped

    def must_stop(self) -> bool:
        if (self._folder / "stop").exists():
            self.reason = record.AFTER_STEPS
        elif self._longest_call and time.monotonic() > self._next_look:
            started = time.monotonic()
            if record.age_of_oldest_call(self._folder) > self._longest_call:
                self.reason = f"when a call of a compiler had lasted {self._longest_call:g} s"
            # Reading a large record again and again must not take a core from the command.
            self._next_look = started + 50 * (time.monotonic() - started)
        return bool(self.reason)
