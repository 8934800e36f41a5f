"""Turns a suspect into what `reduce FILE` takes: a file, its inputs, and a tool."""

import contextlib
import json
import os
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from oracles.environment import Environment
from oracles.formats import table as tool_formats
from oracles.kinds import table as kinds
from oracles.process import Limits
from oracles.spec import Bug, Tool
from oracles.tools.base import Setup
from oracles.tools.eager import Eager
from reducer import files
from reducer.capture.hooks import arrays as hook_arrays
from reducer.capture.hooks.program import settings
from reducer.capture.record import Record, Recording
from reducer.capture.suspects import Suspect
from reducer.errors import CannotTell
from reducer.formats import table as formats

_GRAPH = "graph.json"
_WITHOUT_CHANCE = "Dropout and other random ops were made constant, so that results can be compared."


@dataclass(frozen=True)
class Replay:
    """The file lies in a folder of its own, with its weights and its inputs."""

    file: Path
    tool: Tool
    note: str = ""  # how it differs from what the command ran

    @property
    def inputs(self) -> Path | None:
        path = files.inputs_of(self.file)
        return path if path.exists() else None


def of(suspect: Suspect, recording: Recording, bug: Bug, typed: Tool, folder: Path, seconds: float) -> Replay:
    """Writes the files to the new `folder`. The options that the user `typed` take the place of the recorded ones."""
    record = suspect.record
    folder.mkdir()
    tool = _recorded_tool(record, bug)
    if record.file.name == _GRAPH:
        replay = _exported(suspect, recording, bug, tool, folder, seconds)
    else:
        replay = Replay(_linked(record, folder), tool)
        inputs = recording.inputs(record, suspect.inputs)
        if inputs:
            _write_npz(inputs, files.inputs_of(replay.file))
    return replace(replay, tool=_with_typed(replay.tool, typed))


def label(suspect: Suspect) -> str:
    """For the user, as in "a program for onnxruntime from app.py:12"."""
    record = suspect.record
    words = record.tool.get("command", ())
    tool = record.tool.get("builtin") or Path(words[2 if words[0] == "env" else 0]).name
    what = "the backward pass of a program" if suspect.is_backward_alone else "a program"
    origin = f" from {record.where}" if record.where else ""
    return f"{what} for {tool}{origin}{', on its latest inputs' if suspect.inputs == 'latest' else ''}"


def _recorded_tool(record: Record, bug: Bug) -> Tool:
    tool = Tool(**record.tool)
    if not record.is_command:
        return tool
    command = (Environment().spelled(Path(tool.command[0])), *tool.command[1:])
    if kinds.asked_by(bug).needs_a_run:
        return _giving_results(command)
    # Its flags may name files of the build, which the runs of a reduction must not overwrite.
    return Tool(command=command, is_confined=True)


def _giving_results(command: tuple[str, ...]) -> Tool:
    """A compiler's command alone computes nothing that could be compared."""
    dropped = {n + step for n, word in enumerate(command) if word in ("-o", "--o") for step in (0, 1)}
    words = [word for n, word in enumerate(command) if n not in dropped and not word.startswith(("-o=", "--o="))]
    program = Path(words[0])
    if program.name == "iree-compile":
        python = program.with_name("python")
        flags = tuple(word for word in words[1:] if word != "{}")
        return Tool(
            builtin="iree",
            compile_flags=flags,
            python=str(python) if python.is_absolute() and python.exists() else None,
        )
    return Tool(transform=" ".join(word if word == "{}" else shlex.quote(word) for word in words) + " -o {out}")


def _with_typed(recorded: Tool, typed: Tool) -> Tool:
    if typed.is_named:
        return replace(typed, python=typed.python or recorded.python)
    blank = Tool()
    given = {each.name: getattr(typed, each.name) for each in fields(Tool)}
    given = {name: value for name, value in given.items() if value != getattr(blank, name)}
    if typed.settings:
        given["settings"] = (*recorded.settings, *typed.settings)
    if typed.implied_builtin not in (None, recorded.builtin):
        raise CannotTell(f"An option that you gave is for --with {typed.implied_builtin}.")
    return replace(recorded, **given)


def _linked(record: Record, folder: Path) -> Path:
    """Gives the file, and the weights beside it, a second name. What came from a pipe gets a suffix by its contents."""
    shutil.copytree(record.file.parent, folder, copy_function=os.link, dirs_exist_ok=True)
    file = folder / record.file.name
    if file.suffix in formats.SUFFIXES:
        return file
    with file.open("rb") as opened:
        suffix = formats.suffix_for(opened.read(4096))
    return file.rename(file.with_suffix(suffix))


def _entries(path: Path) -> Iterator[dict[str, Any]]:
    """What the header of a file of arrays says of each, with the place of its bytes."""
    with path.open("rb") as file:
        length = int.from_bytes(file.read(hook_arrays.LENGTH_BYTES), "little")
        try:
            header = json.loads(file.read(min(length, path.stat().st_size)))
        except ValueError:
            raise CannotTell("The command ended while its inputs were being recorded.") from None
    offset = hook_arrays.LENGTH_BYTES + length
    for entry in header:
        if "file" in entry:
            weight = path.parent.parent / entry["file"]
            yield entry | {"file": str(weight), "offset": 0, "bytes": weight.stat().st_size}
        else:
            yield entry | {"file": str(path), "offset": offset}
            offset += entry.get("bytes", 0)
    if offset > path.stat().st_size:
        raise CannotTell("The command ended while its inputs were being recorded.")


def _write_npz(recorded: Path, npz: Path) -> None:
    import ml_dtypes
    import numpy as np

    from oracles.standalone import arrays

    found = {}
    for entry in list(_entries(recorded)):
        raw = np.fromfile(recorded, np.uint8, entry["bytes"], offset=entry["offset"])
        dtype = getattr(ml_dtypes, entry["dtype"], entry["dtype"])
        found[entry["name"]] = np.ndarray(entry["shape"], dtype, raw)
    arrays.save(npz, found)


def _exported(suspect: Suspect, recording: Recording, bug: Bug, tool: Tool, folder: Path, seconds: float) -> Replay:
    """A graph of Dynamo's becomes a `.pt2`, in a worker that has the script's own torch."""
    record = suspect.record
    inputs = recording.inputs(record, suspect.inputs)
    gradients = recording.inputs(record, "gradients") if suspect.is_backward_alone else None
    if inputs is None:
        raise CannotTell("Its inputs were not recorded.")
    asked = {
        "graph": str(record.file),
        "inputs": list(_entries(inputs)),
        "gradients": list(_entries(gradients)) if gradients else [],
        "compares": kinds.asked_by(bug).compares,
    }
    file = folder / "graph.pt2"
    with files.work_folder() as work:
        request = work / "request.json"
        request.write_text(json.dumps(asked))
        format = formats.of(file).name
        env = tool_formats.of(format).environment(Environment(tool.python), tool).for_tool(tool)
        with contextlib.closing(Eager(Setup(Bug(), Tool(), env, format))) as eager:
            run = eager.pool.run(("dynamo_jobs.export", request, work / file.name), Limits(seconds), work, work)
        if not run.ok:
            said = next((line for line in run.stderr.splitlines() if line.strip()), f"it {run.end.value}")
            raise CannotTell(f"torch.export can't take the graph: {said[:300]}")
        shutil.move(work / file.name, file)
    answer = json.loads(run.stdout.splitlines()[-1])
    is_backward = record.has_backward and not suspect.is_backward_alone
    tool = replace(tool, settings=tuple(settings(answer["settings"])), backward=is_backward)
    return Replay(file, tool, _WITHOUT_CHANCE if answer["was_random"] else "")
