"""The Python API: a function for each verb. `docs/api.md` has the details."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oracles.machine import cores
from oracles.spec import Bug, Tool
from reducer import files
from reducer.errors import CannotTell, InputError, NotReproduced, ToolPasses
from reducer.reduce import session
from reducer.search.output import Output
from reducer.search.settings import Settings
from reducer.stored import report as reports
from reducer.terminal.progress import Progress

PathLike = str | os.PathLike[str]
__all__ = [
    "Bisection",
    "Bug",
    "Bundle",
    "CannotTell",
    "Fix",
    "InputError",
    "NotReproduced",
    "Result",
    "Tool",
    "ToolPasses",
    "Triage",
    "attach_file",
    "bisect_file",
    "fix_file",
    "reduce_file",
    "reduce_module",
    "triage_files",
]


@dataclass(frozen=True)
class Result:
    """Of `reduce_file`."""

    output: Path
    report_path: Path
    report: dict[str, Any]
    text: str | None  # the repro, where it is small enough to read


@dataclass(frozen=True)
class Bisection:
    """Of `bisect_file`. Each version is a full hash or a release."""

    first_bad: str | None
    first_fixed: str | None
    summary: str
    report: dict[str, Any]


@dataclass(frozen=True)
class Bundle:
    """Of `attach_file`."""

    folder: Path
    archive: Path
    issue: str  # in Markdown, with its title on the first line


@dataclass(frozen=True)
class Triage:
    """Of `triage_files`."""

    page: Path
    repros: list[Path]  # of the groups that have one, the largest group first
    report: dict[str, Any]


@dataclass(frozen=True)
class Fix:
    """Of `fix_file`."""

    output: Path | None  # a model that was seen to work
    report_path: Path
    report: dict[str, Any]


def reduce_file(
    file: PathLike,
    bug: Bug | Callable[[Path], bool] | None = None,
    tool: Tool | None = None,
    *,
    output: PathLike | None = None,
    report_path: PathLike | None = None,
    inputs: PathLike | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    max_time: float | None = None,
    skip: Sequence[str] = (),
    file_only: bool = False,
    resume: bool = False,
    all_bugs: bool = False,
    list_each: bool = False,
) -> Result:
    """Reduce `file`, and write the repro and its report."""
    if callable(bug):
        jobs = jobs or 1  # it need not be safe to call from threads
    settings = Settings(cores() if jobs is None else jobs, timeout, max_time, None, tuple(skip), file_only, resume)
    settings = replace(settings, all=all_bugs, lists_each=list_each)
    places = Output(Path(file), _path(output), _path(report_path), _path(inputs))
    report, text = session.reduce(Path(file), bug or Bug(), tool or Tool(), _path(inputs), places, settings, Progress())
    return Result(places.out, places.report, reports.as_dict(report), text)


def reduce_module(
    model: Any,
    args: Sequence[Any],
    bug: Bug | Callable[[Path], bool] | None = None,
    tool: Tool | None = None,
    *,
    kwargs: dict[str, Any] | None = None,
    dynamic_shapes: Any = None,
    output: PathLike = "model.reduced.pt2",
    **options: Any,
) -> Result:
    """Export a `torch.nn.Module` and reduce it, under this Python's tools. `options` are those of `reduce_file`."""
    torch = sys.modules.get("torch")  # whoever has a module has imported it
    if not (torch and isinstance(model, torch.nn.Module) and isinstance(args, tuple | list)):
        raise InputError("reduce_module takes a torch.nn.Module, and a tuple of its arguments.")
    tool = tool or Tool()
    with files.work_folder() as work:
        try:
            # torch can't save most classes of results, not even its own, such as that of topk.
            with model.register_forward_hook(lambda _, __, results: tuple(torch.utils._pytree.tree_leaves(results))):
                program = torch.export.export(model, tuple(args), kwargs, dynamic_shapes=dynamic_shapes)
            torch.export.save(program, file := work / "model.pt2")
        except Exception as error:
            raise InputError(f"torch.export can't take the model: {type(error).__name__}: {error}") from error
        trusting = replace(tool, python=tool.python or sys.executable, trust_run_line=True)
        return reduce_file(file, bug, trusting, output=output, **options)


def fix_file(
    file: PathLike,
    bug: Bug | None = None,
    tool: Tool | None = None,
    *,
    output: PathLike | None = None,
    report_path: PathLike | None = None,
    inputs: PathLike | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    max_time: float | None = None,
    resume: bool = False,
    cosine: float | None = None,
    try_newest: bool = False,
    file_only: bool = False,
) -> Fix:
    """Write a model that works under the tool, if one is found, and a report."""
    from reducer.diagnose.reducing.task import ReductionTask
    from reducer.fix import report, session

    settings = Settings(cores() if jobs is None else jobs, timeout, max_time, file_only=file_only, resume=resume)
    places = session.places(Path(file), _path(output), _path(report_path), _path(inputs))
    task = ReductionTask(Path(file), _path(inputs), places, settings, Progress(), settings.runs())
    found = session.fix(task, bug or Bug(), tool or Tool(), session.FixOptions(cosine, try_newest))
    return Fix(_path(found.output), places.report, report.as_dict(found))


def bisect_file(
    span: str,
    file: PathLike,
    bug: Bug | None = None,
    tool: Tool | None = None,
    *,
    repo: PathLike | None = None,
    build: str | None = None,
    package: str | None = None,
    find_links: Sequence[str] = (),
    report_path: PathLike | None = None,
    inputs: PathLike | None = None,
    timeout: float = 600,
    builds: str | None = None,
    max_time: float | None = None,
    original: PathLike | None = None,
    trust: bool = False,
) -> Bisection:
    """Search `OLD..NEW` for the version that brought the bug or fixed it, and add that to the file's report."""
    from reducer.bisect import session
    from reducer.bisect.job import VersionScope
    from reducer.bisect.question import build_question

    tool = tool or Tool()
    if trust:
        tool = replace(tool, trust_run_line=True)
    question = build_question(Path(file), bug or Bug(), tool, _path(report_path), _path(inputs), timeout)
    scope = VersionScope(_path(repo), build, package, find_links, None, builds, max_time, _path(original))
    result = session.bisect(span, question, scope, lambda _: None, None)
    fields = result.fields()
    return Bisection(fields["first_bad"], fields["first_fixed"], result.summary, fields)


def attach_file(
    file: PathLike,
    *,
    output: PathLike | None = None,
    report_path: PathLike | None = None,
    all_bugs: bool = False,
    trust: bool = False,
) -> Bundle:
    """Write the bundle of a reduced file, after replaying it. Nothing is posted."""
    from reducer.attach import bundle, tracking
    from reducer.stored.trust import Consent

    maker = tracking if all_bugs else bundle
    made = maker.make(Path(file), _path(report_path), _path(output), consent=Consent(is_given=trust))
    return Bundle(made.folder, made.archive, (made.folder / "issue.md").read_text("utf-8"))


def triage_files(
    paths: Iterable[PathLike],
    bug: Bug | None = None,
    tool: Tool | None = None,
    *,
    output: PathLike = "triage",
    jobs: int | None = None,
    timeout: float = 600,
    max_time: float = 1800,
    top: int | None = None,
    file_only: bool = False,
    baseline: PathLike | None = None,
    all_bugs: bool = False,
) -> Triage:
    """Run the models in these files and folders, group their failures, and reduce one for each bug."""
    from reducer.triage import layout, session, terminal, zoo

    out, listed = Path(output), [paths] if isinstance(paths, str | os.PathLike) else paths
    options = zoo.Options(out, timeout, max_time, top=top, file_only=file_only, jobs=jobs, baseline=_path(baseline))
    options = replace(options, all=all_bugs)
    summary = session.run(list(map(Path, listed)), bug or Bug(), tool or Tool(), options, terminal.Watcher())
    repros = [out / group.repro for group in summary.groups if group.repro]
    return Triage(out / layout.PAGE, repros, json.loads((out / layout.SUMMARY).read_bytes()))


def _path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)
