"""What travels to a cluster's worker and back, and what runs there. No disk is shared."""

import json
import shlex
import tempfile
import threading
from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from oracles.spec import Bug, Tool
from reducer.errors import InputError
from reducer.stored import fingerprint
from reducer.stored.json_files import from_json, to_json
from reducer.stored.report import Report
from reducer.triage import group_folder
from reducer.triage.agent import Agents
from reducer.triage.tasks import GroupRepro, Reduce, Task
from reducer.triage.toolchain import Toolchain

T = TypeVar("T")
Files = dict[str, tuple[bytes, bool]]  # by relative name: the content, and whether it is executable
_LARGEST_NAMED = 16 << 20
_agents: dict[str, Agents] = {}  # on a worker, by visit
_lock = threading.Lock()


@dataclass(frozen=True)
class Visit:
    """One triage run. It gets agents of its own, since the compiler may have been replaced since the last."""

    id: str
    named: Files  # the scripts and flag files that the command names


@dataclass(frozen=True)
class Parcel:
    """A task with the files of its model."""

    visit: Visit
    task: Task
    model: Files

    @staticmethod
    def of(visit: Visit, task: Task) -> "Parcel":
        names = (Path(task.model.path.name), *task.model.companions)
        return Parcel(visit, task, _packed(task.model.path.parent, names))


def packed_files(named: Iterable[Path]) -> Files:
    """Those below the working directory. Any other has to be on the worker already."""
    below = (path for path in named if not path.is_absolute() and ".." not in path.parts)
    return _packed(Path(), (path for path in below if path.stat().st_size <= _LARGEST_NAMED))


def release() -> str:
    return f"{version('ir-reducer')} ({fingerprint.of_own_code()[:8]})"


def identify(visit: Visit, bug: Bug, tool: Tool, formats: tuple[str, ...], clients: str) -> dict[str, Toolchain]:
    if release() != clients:
        raise InputError(f"its ir-reducer is {release()}, and ours is {clients}")
    with tempfile.TemporaryDirectory(prefix="reduce-") as cwd:
        _unpack(visit.named, Path(cwd))
        found = {format: _agents_of(visit).do((bug, tool, format), Path(cwd)) for format in formats}
    for each in found.values():
        if isinstance(each, InputError):
            raise each
    return found


def perform(parcel: Parcel) -> tuple[Any, Files]:
    """The result, and the files of a reduction. Both name places as the client knows them."""
    task = parcel.task
    with tempfile.TemporaryDirectory(prefix="reduce-", ignore_cleanup_errors=True) as root:
        cwd, home, out = (Path(root, name) for name in ("cwd", "model", "out"))
        _unpack(parcel.visit.named, cwd)
        _unpack(parcel.model, home)
        moved = replace(task, model=replace(task.model, path=home / task.model.path.name))
        if not isinstance(moved, Reduce) or not isinstance(task, Reduce):
            return _agents_of(parcel.visit).do(moved, cwd), {}
        repro: GroupRepro = _agents_of(parcel.visit).do(replace(moved, folder=out), cwd)
        places = {str(out): str(task.folder), str(home): str(task.model.path.parent)}
        if (report := out / "repro.json").exists():
            report.write_text(json.dumps(_renamed(json.loads(report.read_bytes()), places), indent=2) + "\n")
        made = _packed(out, (path.relative_to(out) for path in out.rglob("*") if path.is_file()))
        renamed = repro.report and from_json(_renamed(to_json(repro.report), places), Report, "The report")
        return replace(repro, report=renamed, problem=_renamed(repro.problem, places)), made


def unpacked(task: Task, result: T, made: Files) -> T | GroupRepro:
    if not isinstance(task, Reduce) or not made:
        return result
    with tempfile.TemporaryDirectory(prefix="reduce-") as work:
        _unpack(made, Path(work))
        try:
            group_folder.take_in(Path(work), group_folder.repro_output(task.model.path, task.out, None))
        except InputError as error:
            return GroupRepro(problem=str(error), is_lasting=False)
    return result


def leave(visit: str) -> None:
    with _lock:
        agents = _agents.get(visit)
    if agents:
        agents.close()  # and it stays, so that a task that was on its way starts no other


def _agents_of(visit: Visit) -> Agents:
    from distributed import get_worker

    with _lock:
        if visit.id not in _agents:
            _agents[visit.id] = Agents(get_worker().state.nthreads)
        return _agents[visit.id]


def _packed(folder: Path, names: Iterable[Path]) -> Files:
    return {str(name): ((folder / name).read_bytes(), bool((folder / name).stat().st_mode & 0o100)) for name in names}


def _unpack(files: Files, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, (content, is_executable) in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        path.chmod(0o755 if is_executable else 0o644)


def _renamed(value: Any, places: dict[str, str], is_shell: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _renamed(each, places, key == "paste") for key, each in value.items()}
    if isinstance(value, list):
        return [_renamed(each, places) for each in value]
    for old, new in places.items() if isinstance(value, str) else ():
        value = value.replace(old, shlex.quote(new) if is_shell else new)
    return value
