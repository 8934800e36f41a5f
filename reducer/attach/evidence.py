"""How far a repro is known to be the reporter's bug, for the issue. It names nothing that only the original holds."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from oracles.kinds import table as kinds
from reducer.attach.case import CheckedRepro
from reducer.attach.markdown import code

_OP_PIN = re.compile(
    r"the (attributes of|form of|op|signature of) (\S+)|the loop conditions|the conditions of its loops"
)
# The report's own words for these may quote a message about the original, with its names.
_CAUSE = {
    True: "Running the original with ops cut out confirmed that these ops cause its failure.",
    False: "The original still fails with its ops cut out, so fixing this may not fix the original.",
    None: "Whether its ops are the cause in the original could not be checked.",
}


@dataclass(frozen=True)
class IssueEvidence:
    """In Markdown."""

    text: str = ""
    is_weak: bool = False


def of(case: CheckedRepro, repro: str, clean: Callable[[str], str]) -> IssueEvidence:
    """`repro` is its text, and its failure's. A file that was edited has none."""
    report = case.report
    if case.is_changed or not report.evidence.pinned_by:
        return IssueEvidence()
    parts = []
    if report.evidence.weak_pin:
        parts.append(f"**Not confirmed to be the same bug as in the original:** {_as_text(report.evidence.weak_pin)}.")
    if not report.bug.any_match:
        pins = kinds.of(case.failure).pinned_by(case.failure)  # in the repro's own names
        own = [clean(text) if re.fullmatch(r"[a-z\d ,-]+", text) else code(clean(text)) for text in pins]
        for match in filter(None, map(_OP_PIN.fullmatch, report.evidence.pinned_by)):
            if not match[2]:
                own.append(match[0])
            elif re.search(rf"{re.escape(match[2])}(?![\w$])", repro):
                own.append(f"the {match[1]} {code(match[2])}")
        parts.append(f"While it was reduced, the bug was pinned by {', '.join(own)}.")
    if report.evidence.controls:
        parts.append(f"Controls: {'; '.join(map(_as_text, report.evidence.controls))}.")
    return IssueEvidence(" ".join([*parts, _CAUSE[report.evidence.cause_checked]]), bool(report.evidence.weak_pin))


def _as_text(phrase: str) -> str:
    """Our own phrases are plain words. Anything else in a report must not become markup, a link or a mention."""
    return phrase if re.fullmatch(r"(?:[A-Za-z\d ,;'()-]|[.:](?= |$))+", phrase) else code(phrase)
