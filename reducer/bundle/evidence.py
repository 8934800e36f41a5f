"""The paragraph of an issue that says how we know that the repro has the same bug as the reporter's original model.

The original is private, so the paragraph names nothing that only the original holds.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from oracles.kinds import table as kinds
from reducer.bundle.case import CheckedRepro
from reducer.bundle.markdown import code
from reducer.wording import joined

# These are the phrases that a format adds to a report's `pinned_by`. Older releases wrote "form of" and the longer
# phrase about loops.
_PHRASE_WITH_NAME = re.compile(r"the (attributes of|form of|op|signature of) (\S+)")
_PHRASES_ABOUT_LOOPS = ("the loop conditions", "the conditions of its loops")
# These stand in for the report's own `cause`, which may quote a message with names from the original.
_CAUSE = {
    True: "These ops cause the original model's failure: it goes away when they are cut out.",
    False: "The original model still fails without these ops, so a fix for this repro may not fix the model.",
    None: "Whether these ops cause the original model's failure could not be checked.",
}


@dataclass(frozen=True)
class IssueEvidence:
    """The paragraph as Markdown, and whether it says that the repro may have another bug."""

    text: str = ""
    is_weak: bool = False


def of(case: CheckedRepro, public_text: str, clean: Callable[[str], str]) -> IssueEvidence:
    """`public_text` is what the issue shows anyway, and `clean` takes private paths and names out of a text."""
    evidence = case.report.evidence
    # What was checked during the reduction says nothing of a file that has been edited since.
    if case.is_changed or not evidence.pinned_by:
        return IssueEvidence()
    sentences = []
    if evidence.weak_pin:
        sentences.append(f"**Not confirmed to be the same bug as in the original:** {_as_text(evidence.weak_pin)}.")
    if not case.report.bug.any_match:
        traits = [*_traits_of_failure(case, clean), *_traits_of_program(evidence.pinned_by, public_text)]
        if traits:
            sentences.append(f"During the reduction, the bug was recognised by {joined(traits)}.")
    if evidence.controls:
        sentences.append(f"Also checked: {'; '.join(map(_as_text, evidence.controls))}.")
    explained = case.report.slowdown.explained if case.report.slowdown else None
    if explained is None:
        sentences.append(_CAUSE[evidence.cause_checked])
    else:
        sentences.append(f"Ops like these account for about {explained:.0%} of the original model's slowdown.")
    return IssueEvidence(" ".join(sentences), is_weak=bool(evidence.weak_pin))


def _traits_of_failure(case: CheckedRepro, clean: Callable[[str], str]) -> list[str]:
    """These are worded afresh from the repro's failure, since the report's phrases may use the original's names."""
    phrases = [clean(phrase) for phrase in kinds.of(case.failure).pinned_by(case.failure)]
    return [phrase if re.fullmatch(r"[a-z\d ,'-]+", phrase) else code(phrase) for phrase in phrases]


def _traits_of_program(phrases: list[str], public_text: str) -> list[str]:
    """The phrases about ops and functions, apart from those with a name that the repro no longer has."""
    traits = []
    for phrase in phrases:
        if phrase in _PHRASES_ABOUT_LOOPS:
            traits.append(phrase)
        match = _PHRASE_WITH_NAME.fullmatch(phrase)
        if match and re.search(rf"{re.escape(match[2])}(?![\w$])", public_text):
            traits.append(f"the {match[1]} {code(match[2])}")
    return traits


def _as_text(phrase: str) -> str:
    """Our own phrases are plain words. Anything else in a report must not become markup, a link or a mention."""
    is_plain = re.fullmatch(r"(?:[A-Za-z\d ,;'()-]|[.:](?= |$))+", phrase)
    return phrase if is_plain else code(phrase)
