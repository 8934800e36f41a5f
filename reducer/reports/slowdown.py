"""Words what was measured of a slowdown, once for the screen, the page and the issue."""

from collections.abc import Iterator, Sequence

from oracles.standalone.measurement import amount_text
from reducer.stored.bisection import TimeStep, VersionTime
from reducer.stored.findings import ProfileDifference
from reducer.stored.report import Report
from reducer.wording import counted, shortened

Row = tuple[str, str]
_NAME_WIDTH = 56
_BAR_WIDTH = 40


def rows(report: Report) -> Iterator[Row]:
    """The repro's own measurement is the report's summary, and is not among these."""
    slowdown = report.slowdown
    if slowdown is None:
        return
    yield "Original", slowdown.original.text
    threads = f", on {counted(slowdown.threads, 'thread')}" if slowdown.threads else ""
    pairs = counted(slowdown.repro.pairs, "pair")
    yield "Measured", f"against {slowdown.reference}, in {pairs} of runs{threads}, on {slowdown.processor}"


def profile_rows(report: Report) -> Iterator[Row]:
    """The profiles of the original, or those of the repro if there are none."""
    of_original = report.slowdown.profile if report.slowdown else []
    differences = of_original or report.location.repro_profile
    if differences:
        yield "Profile", f"where the {'original' if of_original else 'repro'} differs most from its reference"
        yield from (("", line) for line in table(differences))


def table(differences: Sequence[ProfileDifference]) -> list[str]:
    """Lines with aligned columns."""
    cells = [("", "tool", "reference")]
    for each in differences:
        cells.append(
            (shortened(each.name, _NAME_WIDTH), amount_text(each.seconds), amount_text(each.reference_seconds))
        )
    width = max(len(name) for name, _, _ in cells)
    return [f"{name:{width}}  {ours:>10}  {theirs:>10}" for name, ours, theirs in cells]


def plot(timings: Sequence[VersionTime]) -> list[str]:
    """A bisection's times, as a bar for each version."""
    highest = max(each.ratio for each in timings)
    width = max(len(each.version.short) for each in timings)
    lines = []
    for each in timings:
        bar = "#" * max(1, round(_BAR_WIDTH * each.ratio / highest))
        interval = "" if each.low == each.high else f" ({each.low:.3g} to {each.high:.3g})"
        ratio = "1, the reference" if each.is_reference else f"{each.ratio:.3g}{interval}"
        lines.append(f"{each.version.short:{width}}  {bar:{_BAR_WIDTH}}  {ratio}")
    return lines


def about_step(step: TimeStep) -> str:
    measured = step.measurement
    before = step.change.before.short
    after = step.change.after.short
    slower, faster = (after, before) if step.is_rise else (before, after)
    return (
        f"In {slower}, {measured.quantity} is {measured.ratio_text} that of {faster}: {measured.amounts_text}. "
        f"That is {step.share:.0%} of the whole difference."
    )
