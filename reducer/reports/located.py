"""Words what was found out about where a bug arises, once for the screen, the page and the issue.

The *repro* is the reduced file, and the *original* is the file that the user gave.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from oracles import placeholders
from oracles.kinds import table as kinds
from oracles.standalone.measurement import amount_text
from reducer.stored.findings import Opinion, Opinions, Precision
from reducer.stored.report import Report
from reducer.wording import joined

Row = tuple[str, str]  # A label, and the line that follows it.

WORKAROUND_LABEL = "Avoid it"
# An issue has no labels, so each line is made a sentence. The line of any other label is one already.
_SENTENCE_BY_LABEL = {
    "Fault": "At fault is {}",
    "Part": "Within that step, it comes down to {}",
    "Exported": "The exported model is {}",
    "Stage": "Command {}",
    "Given": "Its input is {}",
    "Pass": "The pass {}",
    "Pattern": "Within that pass, {}",
    "Guilty": "At fault is {}",
    "Level": "The level {}",
    "Phase": "The {}",
    "Dispatch": "The dispatch {}",
    "Change": "It turns {}",
    WORKAROUND_LABEL: "Workaround: {}",
    "Size": "The size {}",
    "Others": "Other runtimes: {}",
    "Float64": "In higher precision: {}",
}
# The keys of these two say whether a finding holds for the original. None means that it could not be tested.
_WORKAROUND_ON_ORIGINAL = {
    True: "checked on the original too",
    False: "it helps the repro, but not the original",
    None: "checked on the repro, and not tested on the original",
}
_PASS_ON_ORIGINAL = {True: ", on the original too", False: ", but not on the original", None: ""}


@dataclass(frozen=True)
class Style:
    """How the findings are written for one medium."""

    # Marks a name or a command as code.
    code: Callable[[str], str] = str
    # Gives the path that the reader needs for a file that lies beside the repro.
    place: Callable[[str], str] = str

    def file(self, name: str) -> str:
        return self.code(self.place(name))


def rows(report: Report, style: Style) -> Iterator[Row]:
    """A label and a line for each finding."""
    for part in (_step, _stage, _pass, _optimisers, _dispatch, _slowest, _change, _workarounds, _thresholds):
        yield from part(report, style)
    if report.location.opinions:
        yield from _opinions(report.location.opinions, style.code)
    if report.location.precision:
        yield "Float64", _precision(report.location.precision)


def sentences(report: Report, style: Style) -> list[str]:
    """The same findings for the text of an issue."""
    return [_SENTENCE_BY_LABEL.get(label, "{}").format(line) + "." for label, line in rows(report, style)]


def misses(report: Report) -> Iterator[Row]:
    """For each thing that we looked for in vain, the reason."""
    for label, reason in (report.location.not_located or {}).items():
        yield label, f"none: {reason}"


def culprit(report: Report) -> str:
    """The one name that belongs in a title."""
    location = report.location
    dispatch = location.failing_dispatch.name if location.failing_dispatch else ""
    return location.failing_pass or " and ".join(location.guilty_optimizers or ()) or dispatch


def _step(report: Report, style: Style) -> Iterator[Row]:
    step = report.location.failing_step
    if step:
        yield "Fault", f"{step.name}: {step.evidence}"
    part = report.location.failing_part
    if part:
        yield "Part", f"{part.name}: {part.evidence}"
    if report.location.exported:
        yield "Exported", style.file(report.location.exported)


def _stage(report: Report, style: Style) -> Iterator[Row]:
    """The command of a pipe that fails, and what it was given."""
    stage = report.location.failing_stage
    if stage is None:
        return
    yield "Stage", f"{stage.number} of {stage.of} is the one that fails: {style.code(stage.command)}"
    if not stage.input:
        return
    line = style.file(stage.input)
    if stage.reduced_by:
        line += f", reduced further by {stage.reduced_by}"
    if stage.alone:
        command = placeholders.fill_shell(stage.alone, style.place(stage.input))
        line += f". It shows the bug under {style.code(command)}"
    yield "Given", line


def _pass(report: Report, style: Style) -> Iterator[Row]:
    location = report.location
    if location.failing_pass:
        role = kinds.asked_by(report.bug).role_of_pass
        yield "Pass", f"{style.code(location.failing_pass)} {role}{_PASS_ON_ORIGINAL[location.same_pass_on_original]}"
    rewrite = location.failing_rewrite
    if rewrite is None:
        return
    line = f"the result goes wrong at rewrite number {rewrite.number}"
    if rewrite.pattern:
        line += f", which is {style.code(rewrite.pattern)}"
    if rewrite.pattern and rewrite.op:
        line += f" on {style.code(rewrite.op)}"
    if rewrite.is_confirmed:
        line += ". With only that pattern off, the result is right"
    yield "Pattern", line


def _optimisers(report: Report, style: Style) -> Iterator[Row]:
    names = [style.code(name) for name in report.location.guilty_optimizers or ()]
    if len(names) == 1:
        yield "Guilty", f"the optimiser {names[0]}: with it off, the bug is gone"
    elif names:
        yield "Guilty", f"the optimisers {joined(names)}: with these off, the bug is gone"
    level = report.location.optimization_level
    if level:
        what = "is slower" if report.slowdown else "fails"
        yield "Level", f"{style.code(level)} is the lowest optimisation level at which it {what}"


def _dispatch(report: Report, style: Style) -> Iterator[Row]:
    phase = report.location.failing_phase
    if phase:
        yield "Phase", f"results first go wrong in the phase {style.code(phase)}, also with the reference's backend"
    dispatch = report.location.failing_dispatch
    if dispatch is None:
        return
    difference = style.code(dispatch.summary)
    yield "Dispatch", f"{style.code(dispatch.name)} is the first to give other results on the same inputs: {difference}"
    program = style.file(dispatch.file)
    yield "Alone", f"{program} runs on {style.file(dispatch.inputs)}, and should give {style.file(dispatch.expected)}"


def _slowest(report: Report, style: Style) -> Iterator[Row]:
    rows = report.location.repro_profile
    if rows and rows[0].seconds > rows[0].reference_seconds:
        times = f"{amount_text(rows[0].seconds)} against {amount_text(rows[0].reference_seconds)}"
        yield "Slowest", f"{style.code(rows[0].name)} loses the most time in the repro's profile: {times}"


def _change(report: Report, style: Style) -> Iterator[Row]:
    """The program before and after the guilty pass or optimiser."""
    change = report.location.change
    if change is None:
        return
    before = style.file(change.before)
    if not change.after:
        yield "Before", f"{before} is the model without the culprit. With it, the tool fails before it writes a model"
        return
    line = f"{before} into {style.file(change.after)}"
    if change.diff:
        line += f", as {style.file(change.diff)} shows"
    yield "Change", line


def _workarounds(report: Report, style: Style) -> Iterator[Row]:
    for each in report.location.workarounds or ():
        yield WORKAROUND_LABEL, f"{style.code(each.line)} ({_WORKAROUND_ON_ORIGINAL[each.works_on_original]})"


def _thresholds(report: Report, _: Style) -> Iterator[Row]:
    for each in report.location.thresholds or ():
        line = f"{each.was:,} was lowered to {each.now:,}"
        if each.passes_at is not None:
            line += f". At {each.passes_at:,} the bug is gone"
        yield "Size", line


def _opinions(opinions: Opinions, code: Callable[[str], str]) -> Iterator[Row]:
    """What further runtimes make of wrong results."""

    def names_of(runtimes: Sequence[Opinion]) -> str:
        return joined([code(f"{each.runtime} {each.version}".strip()) for each in runtimes])

    tool = code(opinions.tool)
    reference = code(opinions.reference)
    sides = {"tool": tool, "reference": reference, "both": "both, within the tolerance", "neither": "neither"}
    votes = []
    for side, words in sides.items():
        runtimes = opinions.siding_with(side)
        if runtimes:
            verb = "agrees" if len(runtimes) == 1 else "agree"
            votes.append(f"{names_of(runtimes)} {verb} with {words}")
    if votes:
        yield "Others", f"{'; '.join(votes)}; so {_conclusion(opinions, tool, reference)}"
    else:
        yield "Others", f"none gave results, so we know only that {tool} and {reference} disagree"
    for each in opinions.siding_with(None):
        yield "Others", f"{names_of([each])} can't run the repro: {code(each.detail)}"


def _conclusion(opinions: Opinions, tool: str, reference: str) -> str:
    if opinions.blames_reference:
        role = "" if opinions.is_of_transform else "the reference, "
        return f"the fault may well lie with {role}{reference}"
    if opinions.siding_with("reference") and not opinions.siding_with("tool"):
        return "the transform changes the results" if opinions.is_of_transform else f"only {tool} differs"
    return "we can't tell which side is wrong"


def _precision(found: Precision) -> str:
    if found.is_rounding is None:
        return "the two sides agree in float64, so it is rounding or a fault in the code for the narrower type"
    if found.moved is None and found.is_rounding:
        return "the right result is finite in only one precision: it may be only overflow"
    if found.moved is None:
        return "the two sides differ in float64 too, so it is not rounding"
    gap = "not finite" if found.gap is None else f"{found.gap:.3g}"
    facts = f"float64 changes the reference's result by {found.moved:.3g}, and the two sides differ by {gap}"
    return f"{facts}: it may be only rounding" if found.is_rounding else f"{facts}: rounding does not explain it"
