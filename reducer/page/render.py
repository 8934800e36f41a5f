"""Fills the page's template. Whatever it is given stays text, since the template escapes everything."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from pathlib import Path

import jinja2

from oracles.standalone.measurement import amount_text
from reducer import wording
from reducer.page import chart, drawing, highlight
from reducer.page.overview import Overview
from reducer.reports import located, slowdown, summary
from reducer.stored.report import Report
from strategies.outline import Node

_LONGEST_DIFF = 20_000


@dataclass(frozen=True)
class Card:
    """One bug."""

    title: str
    error: str
    report: Report | None = None  # of its reduction
    text: str | None = None
    outline: Sequence[Node] = ()
    issue: str | None = None
    members: Sequence[str] = ()
    status: str = ""
    facts: Sequence[tuple[str, str]] = ()
    links: Sequence[tuple[str, str]] = ()  # a label, and a path relative to the page
    notes: Sequence[str] = ()
    tests: Sequence[str] = ()


@dataclass(frozen=True)
class Leftovers:
    """A list of things that are in no card: a name and a remark for each."""

    title: str
    rows: Sequence[tuple[str, str]]
    is_open: bool = False
    marks: Mapping[str, Sequence[tuple[int, str]]] = field(default_factory=dict)  # by name: cards, each with a hint


def html(
    title: str,
    headline: str,
    versions: dict[str, str],
    cards: Sequence[Card],
    rest: Sequence[Leftovers] | None = None,
    overview: Overview | None = None,
) -> str:
    """With `rest`, it is the page of a zoo, with a search. With `overview`, the cards are numbered."""
    script, style = (resources.files(__package__).joinpath(name).read_text("utf-8") for name in ("page.js", "page.css"))
    page = _template().render(
        title=title,
        headline=headline,
        versions=versions,
        cards=cards,
        rest=rest,
        script=script,
        style=style,
        overview=overview,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return wording.printable(page)


def _located(report: Report) -> list[tuple[str, str]]:
    return [*located.rows(report, located.Style()), *located.misses(report)]


def _diff(report: Report) -> str:
    """What the guilty pass or optimiser changes, from the file beside the repro."""
    change = report.location.change
    if not (change and change.diff):
        return ""
    file = Path(report.output).with_name(Path(change.diff).name)
    return wording.shortened(file.read_text("utf-8", "replace"), _LONGEST_DIFF) if file.is_file() else ""


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "tokens": highlight.tokens,
        "drawn": drawing.laid_out,
        "charted": chart.of_report,
        "standing": summary.standing,
        "is_verified": summary.is_verified,
        "origins": summary.origins,
        "sizes": summary.sizes,
        "evidence": summary.evidence,
        "counted": wording.counted,
        "slowdown": slowdown.rows,
        "time": amount_text,
        "located": _located,
        "diff": _diff,
    }
    return environment.get_template("page.html")
