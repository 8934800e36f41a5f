"""Puts what `reduce` found out about a bug, such as the failing pass or a workaround, into a bundle and its issue.

Some findings have files beside the repro. Such a file goes into the bundle only if it is still as `reduce` wrote it.
"""

import re
import shlex
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from oracles.tools import lookup, projects, table
from oracles.tools.projects import Project
from reducer import files
from reducer.bundle.case import CheckedRepro
from reducer.bundle.markdown import block, code
from reducer.bundle.privacy import Redactor
from reducer.formats.mlir.row import copy_ir
from reducer.reports import located, slowdown
from reducer.stored.report import Report
from reducer.wording import counted

FOLDER = "located"
# The suffixes of the files that are text, each with its language in Markdown.
_LANGUAGES = {".mlir": "mlir", ".diff": "diff", ".ll": "llvm", ".txt": ""}


@dataclass(frozen=True, kw_only=True)
class IssueFindings:
    """The findings as Markdown, cleaned of what is private."""

    # The pass, optimiser or dispatch to name in the title.
    culprit: str = ""
    # The start of the title, where the usual "{tool} gives wrong results" would claim too much.
    headline: str = ""
    # The project to report to, if the findings blame another than that of the tool under test.
    project: Project | None = None
    sentences: tuple[str, ...] = ()
    # Files to show in the issue, each as a heading and a text.
    listings: tuple[tuple[str, str], ...] = ()


def unchanged_file(case: CheckedRepro, name: str, sha256: str, note: Callable[[str], None]) -> Path | None:
    """A file that `reduce` wrote beside the repro. If either has changed since, the user is told and gets None."""
    file = case.file.with_name(Path(name).name)
    if not case.is_changed and file.is_file() and files.digest(file) == sha256:
        return file
    note(f"{file.name} is left out of the bundle: it is missing, or it or the repro has been edited.")
    return None


def gather(case: CheckedRepro, stage: Path, redactor: Redactor, note: Callable[[str], None]) -> IssueFindings:
    """Copies the findings' files into `stage`, the folder of the bundle, and words the findings."""
    if case.is_changed:
        return IssueFindings()
    places = _copy_files(case, stage, redactor, note)
    report = _without_missing_files(case.report, places)

    def as_code(text: str) -> str:
        return code(redactor.text(redactor.without_paths(_without_name_of_original(text, report))))

    sentences = located.sentences(report, located.Style(as_code, places.__getitem__))
    sentences[:0] = _about_slowdown(report, as_code)
    opinions = report.location.opinions
    blamed_reference = opinions.reference if opinions and _is_reference_outvoted(report) else ""
    if blamed_reference:
        sentences.append(f"In the message above, *expected* is the result of {as_code(blamed_reference)}.")
    return IssueFindings(
        culprit=redactor.text(located.culprit(report)),
        headline=_headline(case, as_code),
        project=_blamed_project(report, blamed_reference),
        sentences=tuple(sentences),
        listings=tuple(_listings(report, stage, places, redactor)),
    )


def _about_slowdown(report: Report, as_code: Callable[[str], str]) -> list[str]:
    """The profile is the repro's, since the original's has the user's names in it."""
    measured = report.slowdown
    if measured is None:
        return []
    threads = f" on {counted(measured.threads, 'thread')}" if measured.threads else ""
    paragraphs = [
        f"The reference is {as_code(measured.reference)}. "
        f"Both were measured{threads}, on {as_code(measured.processor)}. "
        f"For the model that this was reduced from, {as_code(measured.original.text)}."
    ]
    if report.location.repro_profile:
        paragraphs.append("These rows of the two profiles differ the most:")
        paragraphs.append(block("\n".join(slowdown.table(report.location.repro_profile))))
    return paragraphs


def _copy_files(case: CheckedRepro, stage: Path, redactor: Redactor, note: Callable[[str], None]) -> dict[str, str]:
    """Returns each copy's path within the bundle, by the name that the report has for the file."""
    report = case.report
    places = {}
    for name, sha256 in (report.location.located_files or {}).items():
        source = unchanged_file(case, name, sha256, note)
        if source is None or not _can_be_shared(source, report, redactor):
            continue
        # The file is named after the repro, and so after the user's model. Only the rest of its name is kept.
        places[name] = f"{FOLDER}/{source.name.removeprefix(Path(report.output).stem).lstrip('.')}"
        target = stage / places[name]
        target.parent.mkdir(exist_ok=True)
        if source.suffix in _LANGUAGES:
            copy_ir(source, target, redactor)
        else:
            shutil.copyfile(source, target)
    return places


def _can_be_shared(file: Path, report: Report, redactor: Redactor) -> bool:
    """Text can be cleaned and arrays need no cleaning, but binary IR has to be clean as it is."""
    if file.suffix in _LANGUAGES or file.suffix == ".npz":
        return True
    # An exported model was made from the repro, which has none of the user's names. The exporter may add a path.
    return file.name == report.location.exported and not redactor.leak_in(file.read_bytes())


def _without_missing_files(report: Report, places: dict[str, str]) -> Report:
    """The report without the findings that would point to a file that the bundle lacks."""

    def has_all(*names: str | None) -> bool:
        return all(name is None or name in places for name in names)

    dispatch = report.location.failing_dispatch
    if dispatch and not has_all(dispatch.file, dispatch.inputs, dispatch.expected):
        report = report.updated(failing_dispatch=None)
    stage = report.location.failing_stage
    if stage and not has_all(stage.input):
        report = report.updated(failing_stage=replace(stage, input=None))
    change = report.location.change
    if change and not has_all(change.before, change.after, change.diff):
        report = report.updated(change=None)
    if not has_all(report.location.exported):
        report = report.updated(exported=None)
    return report


def _listings(report: Report, stage: Path, places: dict[str, str], redactor: Redactor) -> list[tuple[str, str]]:
    def text_of(name: str) -> str:
        file = stage / places[name]
        return block(file.read_text("utf-8", "replace"), _LANGUAGES[file.suffix])

    location = report.location
    listings = []
    if location.change and location.change.diff:
        listings.append(("What the culprit changes", text_of(location.change.diff)))
    if location.failing_dispatch:
        listings.append(("That dispatch, as a program of its own", text_of(location.failing_dispatch.file)))
        command = location.failing_dispatch.command.replace(f"{Path(report.output).with_suffix('')}.", f"{FOLDER}/")
        listings.append(("How to run that dispatch", block(redactor.text(redactor.without_paths(command)), "sh")))
    if location.failing_stage and location.failing_stage.input:
        listings.append(("The input of that stage", text_of(location.failing_stage.input)))
    return listings


def _without_name_of_original(text: str, report: Report) -> str:
    """A workaround's command names the user's model. That name is private, so it becomes `model`."""
    original = Path(report.input)
    if not original.name:
        return text
    for suffix in (original.suffix, Path(report.output).suffix, f".transformed{original.suffix}"):
        path = str(original.with_suffix(suffix))
        neutral = f"model{suffix}"
        # The path may be a string in Python, or a word of a shell line.
        text = text.replace(repr(path), repr(neutral))
        text = re.sub(rf"(?<![\w./-]){re.escape(shlex.quote(path))}(?![\w.])", neutral, text)
    return text


def _may_be_rounding(report: Report) -> bool:
    return bool(report.location.precision and report.location.precision.is_rounding)


def _differs_from_framework(report: Report) -> bool:
    """Whether the results differ from those of the framework that defines the program, which is right by definition.

    Only a framework's tools have a failing step, and that framework is their reference unless the user names another.
    """
    return bool(report.bug.mismatch and report.location.failing_step and not report.bug.names_reference)


def _is_reference_outvoted(report: Report) -> bool:
    """Whether other runtimes agree with the tool under test, so that the reference is the likelier to be wrong."""
    if _may_be_rounding(report) or _differs_from_framework(report):
        return False
    return bool(report.location.opinions and report.location.opinions.blames_reference)


def _headline(case: CheckedRepro, as_code: Callable[[str], str]) -> str:
    """The start of the title for wrong results that may not be the tool's fault, or "" for the usual one."""
    report = case.report
    if _may_be_rounding(report):
        precision = report.location.precision
        cause = "rounding" if precision and precision.moved is not None else "overflow"
        return f"{{tool}} differs from its reference, perhaps only by {cause}"
    if _differs_from_framework(report):
        framework = case.oracle.reference_runner.as_reference if case.oracle.reference_runner else ""
        return f"{{tool}} differs from {framework or 'its reference'}"

    opinions = report.location.opinions
    if not opinions:
        # A pass or an optimiser that changes the results is at fault, whichever side is right.
        has_culprit = report.location.failing_pass or report.location.guilty_optimizers
        return "{tool} and its reference disagree" if report.bug.mismatch and not has_culprit else ""

    tool = as_code(opinions.tool[:40])
    reference = as_code(opinions.reference[:50])
    if opinions.blames_reference:
        return f"{reference} differs from {tool} and {as_code(opinions.siding_with('tool')[0].runtime)}"
    if opinions.is_of_transform:
        return "{tool} changes a model's results"
    has_dissent = opinions.siding_with("tool") or opinions.siding_with("neither")
    is_tool_outvoted = opinions.siding_with("reference") and not has_dissent
    return "" if is_tool_outvoted else f"{tool} and {reference} disagree"


def _blamed_project(report: Report, blamed_reference: str) -> Project | None:
    step = report.location.failing_step
    # A step of one tool can be a tool in its own right, such as the runtime that runs an exporter's model.
    if step and step.name in table.BUILT_IN:
        return lookup.row(step.name).project
    return projects.of_name(blamed_reference) if blamed_reference else None
