"""What `reduce` located, for the issue and the bundle. A file goes in only if it is as `reduce` wrote it."""

import re
import shlex
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from reducer import files
from reducer.attach.case import CheckedRepro
from reducer.attach.markdown import block, code
from reducer.attach.privacy import Privacy
from reducer.formats.mlir.row import copy_ir
from reducer.reports import located as wording
from reducer.stored.report import Report

FOLDER = "located"
_TEXT = {".mlir": "mlir", ".diff": "diff", ".ll": "llvm", ".txt": ""}
_SENTENCES = {  # by the label that a finding has on the screen
    "Fault": "At fault is {}",
    "Exported": "The exported model is {}",
    "Pass": "The pass {}",
    "Pattern": "Within it, {}",
    "Stage": "Stage {}",
    "Given": "Its input is {}",
    "Guilty": "At fault is {}",
    "Level": "The level {}",
    "Phase": "In IREE, {}",
    "Dispatch": "The dispatch {}",
    "Change": "It turns {}",
    "Avoid it": "Workaround: {}",
    "Others": "Other runtimes: {}",
    "Float64": "In higher precision: {}",
}


@dataclass(frozen=True)
class Located:
    """Markdown, cleaned of what is private."""

    culprit: str = ""  # for the title
    headline: str = ""  # where "{tool} gives wrong results" would claim too much
    blamed: str = ""  # the runtime that stands alone, where that is not the tool under test
    findings: tuple[str, ...] = ()
    listings: tuple[tuple[str, str], ...] = ()  # a title and a text


def gather(case: CheckedRepro, stage: Path, privacy: Privacy, note: Callable[[str], None]) -> Located:
    if case.is_changed:
        return Located()
    report, places = case.report, dict[str, str]()
    for name, digest in (report.location.located_files or {}).items():
        source = case.file.with_name(Path(name).name)
        if not source.is_file() or files.digest(source) != digest:
            note(f"{source.name} is left out: it is missing, or no longer goes with the repro.")
        elif source.suffix in (*_TEXT, ".npz") or _is_clean_export(
            source, report, privacy
        ):  # binary IR can't be cleaned
            places[name] = f"{FOLDER}/{source.name.removeprefix(Path(report.output).stem).lstrip('.')}"
            (target := stage / places[name]).parent.mkdir(exist_ok=True)
            copy_ir(source, target, privacy) if source.suffix in _TEXT else shutil.copyfile(source, target)
    told = _as_told(report, places)

    def marked(text: str) -> str:
        return code(privacy.text(privacy.without_paths(_without_file(text, report))))

    rows = wording.rows(told, wording.Style(marked, places.__getitem__))
    findings = [f"{_SENTENCES.get(label, '{}').format(text)}." for label, text in rows]
    shown = {
        "What the culprit changes": report.location.change and report.location.change.diff,
        "That dispatch, as a program of its own": told.location.failing_dispatch
        and told.location.failing_dispatch.file,
        "The input of that stage": told.location.failing_stage and told.location.failing_stage.input,
    }
    texts = {title: stage / places[name] for title, name in shown.items() if name and name in places}
    listings = [(title, block(file.read_text("utf-8", "replace"), _TEXT[file.suffix])) for title, file in texts.items()]
    if told.location.failing_dispatch:
        command = told.location.failing_dispatch.command.replace(
            f"{Path(report.output).with_suffix('')}.", f"{FOLDER}/"
        )
        listings.append(("How to run that dispatch", block(privacy.text(privacy.without_paths(command)), "sh")))
    headline, blamed = _headline(report, marked)
    if blamed:
        findings.append(f"In the message above, *expected* is the result of {marked(blamed)}.")
    blamed = (
        "onnxruntime" if report.location.failing_step and report.location.failing_step.name == "onnxruntime" else blamed
    )
    return Located(privacy.text(wording.culprit(told)), headline, blamed, tuple(findings), tuple(listings))


def _is_clean_export(file: Path, report: Report, privacy: Privacy) -> bool:
    """It was made from a repro that has no names of the user's, but an exporter may note its own folder."""
    return file.name == report.location.exported and not privacy.leak_in(file.read_bytes())


def _as_told(report: Report, places: dict[str, str]) -> Report:
    """Without what names a file that is not in the bundle."""
    dispatch, stage, change = report.location.failing_dispatch, report.location.failing_stage, report.location.change
    if dispatch and not {dispatch.file, dispatch.inputs, dispatch.expected} <= places.keys():
        report = report.updated(failing_dispatch=None)
    if stage and stage.input not in places:
        report = report.updated(failing_stage=replace(stage, input=None))
    if change and not {change.before, change.after, change.diff} - {None} <= places.keys():
        report = report.updated(change=None)
    return report if report.location.exported in places else report.updated(exported=None)


def _without_file(text: str, report: Report) -> str:
    """A workaround names the user's model, which is their own business."""
    file = Path(report.input)
    suffix = Path(report.output).suffix
    for ending in (file.suffix, suffix, f".transformed{file.suffix}") if file.name else ():
        path, plain = file.with_suffix(ending), f"model{ending}"
        text = text.replace(repr(str(path)), repr(plain))
        text = re.sub(rf"(?<![\w./-]){re.escape(shlex.quote(str(path)))}(?![\w.])", plain, text)
    return text


def _headline(report: Report, marked: Callable[[str], str]) -> tuple[str, str]:
    opinions = report.location.opinions
    if report.location.precision and report.location.precision.is_rounding:
        return "Results differ from the reference's, perhaps only by rounding", ""
    if report.bug.mismatch and report.location.failing_step and not (report.bug.reference or report.bug.reference_with):
        return "{tool} differs from eager PyTorch", ""
    if not opinions:  # a pass or an optimiser that changes the results is at fault, whoever is right
        is_open = report.bug.mismatch and not (report.location.failing_pass or report.location.guilty_optimizers)
        return "{tool} and its reference disagree" if is_open else "", ""
    is_alone = opinions.siding_with("reference") and not any(map(opinions.siding_with, ("tool", "neither")))
    if is_alone or (opinions.is_of_transform and not opinions.blames_reference):
        return "{tool} changes a model's results" if opinions.is_of_transform else "", ""
    tool, reference = marked(opinions.tool[:40]), marked(opinions.reference[:50])
    if not opinions.blames_reference:
        return f"{tool} and {reference} disagree", ""
    return f"{reference} differs from {tool} and {marked(opinions.siding_with('tool')[0].runtime)}", opinions.reference
