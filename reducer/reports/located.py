"""Words what was located, once for the screen, the page and the issue."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from oracles import placeholders
from oracles.kinds import table as kinds
from reducer.stored.findings import Opinion, Opinions, Precision
from reducer.stored.report import Report

Row = tuple[str, str]
_AT_FAULT = "so the fault may well be the reference's, "
_ON_ORIGINAL = {
    True: "checked on the original too",
    False: "it helps the repro, but not the original",
    None: "checked on the repro, and not on the original",
}


@dataclass(frozen=True)
class Style:
    """How names and commands are marked, and where the files beside OUT are."""

    code: Callable[[str], str] = str
    place: Callable[[str], str] = str


def rows(report: Report, style: Style) -> Iterator[Row]:
    """A label and a line for each finding. Why a step gave nothing is not among them."""
    for part in (_step, _stage, _pass, _optimisers, _dispatch, _change, _workarounds, _thresholds):
        yield from part(report, style)
    if report.location.opinions:
        yield from _opinions(report.location.opinions, style.code)
    if report.location.precision:
        yield "Float64", _precision(report.location.precision)


def misses(report: Report) -> Iterator[Row]:
    return ((label, f"none: {reason}") for label, reason in (report.location.not_located or {}).items())


def culprit(report: Report) -> str:
    """The one name that belongs in a title."""
    dispatch = report.location.failing_dispatch.name if report.location.failing_dispatch else ""
    return report.location.failing_pass or " and ".join(report.location.guilty_optimizers or ()) or dispatch


def _step(report: Report, style: Style) -> Iterator[Row]:
    if step := report.location.failing_step:
        yield "Fault", f"{step.name}: {step.evidence}"
    if report.location.exported:
        yield "Exported", style.code(style.place(report.location.exported))


def _stage(report: Report, style: Style) -> Iterator[Row]:
    if not (stage := report.location.failing_stage):
        return
    yield "Stage", f"{stage.number} of {stage.of} is where it shows: {style.code(stage.command)}"
    if stage.input:
        file, further = style.place(stage.input), f", after {stage.reduced_by}" if stage.reduced_by else ""
        alone = (
            f". It shows the bug under {style.code(placeholders.fill_shell(stage.alone, file))}" if stage.alone else ""
        )
        yield "Given", f"{style.code(file)}{further}{alone}"


def _pass(report: Report, style: Style) -> Iterator[Row]:
    if report.location.failing_pass:
        original = {True: ", on the original too", False: ", but not on the original", None: ""}
        role = kinds.asked_by(report.bug).role_of_pass
        yield (
            "Pass",
            f"{style.code(report.location.failing_pass)} {role}{original[report.location.same_pass_on_original]}",
        )
    if rewrite := report.location.failing_rewrite:
        on = f" on {style.code(rewrite.op)}" if rewrite.op else ""
        which = f"{style.code(rewrite.pattern)}{on}, at try" if rewrite.pattern else "rewrite"
        confirmed = ". With only that pattern off, the result is right" if rewrite.is_confirmed else ""
        yield "Pattern", f"{which} {rewrite.number} of that pass, makes it wrong{confirmed}"


def _optimisers(report: Report, style: Style) -> Iterator[Row]:
    if names := report.location.guilty_optimizers:
        noun, them = ("optimisers", "these") if names[1:] else ("optimiser", "it")
        yield (
            "Guilty",
            f"the {noun} {_joined([style.code(name) for name in names])}: with {them} off, the bug is gone",
        )
    if report.location.optimization_level:
        yield "Level", f"{style.code(report.location.optimization_level)} is the lowest at which it fails"


def _dispatch(report: Report, style: Style) -> Iterator[Row]:
    if report.location.failing_phase:
        yield (
            "Phase",
            f"the difference comes with the phase {style.code(report.location.failing_phase)}, on vmvx too",
        )
    if found := report.location.failing_dispatch:
        file, inputs, expected = (style.code(style.place(name)) for name in (found.file, found.inputs, found.expected))
        yield (
            "Dispatch",
            f"{style.code(found.name)} is the first to differ on the same inputs: {style.code(found.summary)}",
        )
        yield "Alone", f"{file} runs on {inputs}, and should give {expected}"


def _change(report: Report, style: Style) -> Iterator[Row]:
    if not (change := report.location.change):
        return
    before, after, diff = (
        name and style.code(style.place(name)) for name in (change.before, change.after, change.diff)
    )
    if after:
        yield "Change", f"{before} to {after}{f', as {diff} shows' if diff else ''}"
    else:
        yield "Change", f"{before} is the model without it. With it, the tool fails before it writes one"


def _workarounds(report: Report, style: Style) -> Iterator[Row]:
    for each in report.location.workarounds or ():
        yield "Avoid it", f"{style.code(each.line)} ({_ON_ORIGINAL[each.works_on_original]})"


def _thresholds(report: Report, _: Style) -> Iterator[Row]:
    for each in report.location.thresholds or ():
        passing = f". At {each.passes_at:,} the bug is gone" if each.passes_at is not None else ""
        yield "Size", f"{each.was:,} was lowered to {each.now:,}{passing}"


def _opinions(opinions: Opinions, code: Callable[[str], str]) -> Iterator[Row]:
    def named(others: Sequence[Opinion]) -> str:
        return _joined([code(f"{each.runtime} {each.version}".strip()) for each in others])

    tool, reference = code(opinions.tool), code(opinions.reference)
    sides = {"tool": tool, "reference": reference, "both": "both, within the tolerance", "neither": "neither"}
    said = [
        f"{named(others)} agree{'' if others[1:] else 's'} with {words}"
        for side, words in sides.items()
        if (others := opinions.siding_with(side))
    ]
    if opinions.blames_reference:
        said.append(
            f"so the fault may well lie with {reference}" if opinions.is_of_transform else _AT_FAULT + reference
        )
    elif opinions.siding_with("reference") and not opinions.siding_with("tool"):
        said.append("so the transform changes the results" if opinions.is_of_transform else f"so {tool} stands alone")
    elif said:
        said.append("so it is open who is wrong")
    yield "Others", "; ".join(said) or f"none gave results, so we know only that {tool} and {reference} disagree"
    for each in opinions.siding_with(None):
        yield "Others", f"{named([each])} can't run the repro: {code(each.detail)}"


def _precision(found: Precision) -> str:
    gap = "not finite" if found.gap is None else f"{found.gap:.3g}"
    if found.is_rounding is None:
        return "the two sides agree in float64, so it is rounding or a fault in the code for the narrower type"
    if found.moved is None and found.is_rounding:
        return "the right result is finite in only one precision: it may be only overflow"
    if found.moved is None:
        return "the two sides differ in float64 too, so it is not rounding"
    facts = f"float64 moves the right result by {found.moved:.3g}, and the difference is {gap}"
    return f"{facts}: it may be only rounding" if found.is_rounding else f"{facts}: rounding does not explain it"


def _joined(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if names[1:] else names[0]
