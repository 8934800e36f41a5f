"""Compares what two commands print: numbers as numbers, and the words between them as they are."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

DEFAULT_TOLERANCE = 1e-3
HUGE = 1e30  # stands for an infinite excess, which JSON can't hold
_NUMBER = re.compile(r"(?<![\w.])([-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf))(?![\w.])", re.I)
_ADDRESS = re.compile(r"\b0x[0-9a-f]{8,}\b")


@dataclass(frozen=True)
class Difference:
    """One result that is not the reference's."""

    index: int  # of the result
    text: str
    excess: float = HUGE  # the worst difference, in tolerances
    gap: float = math.inf  # the largest absolute difference
    is_of_form: bool = False  # of count, shape or type, and not of values
    manner: str = ""  # in which the worst value is wrong


def differences(got: str, want: str, rtol: float | None, atol: float | None) -> list[Difference]:
    ours, theirs = (_NUMBER.split(_ADDRESS.sub("", text)) for text in (got, want))
    if [word.split() for word in ours[::2]] != [word.split() for word in theirs[::2]]:
        lines = zip([*got.splitlines(), ""], [*want.splitlines(), ""])
        a, b = next(((a, b) for a, b in lines if a.split() != b.split()), (got, want))
        return [Difference(0, f"output: expected {b[:200]!r}, got {a[:200]!r}")]
    whole = all(re.fullmatch(r"[-+]?\d{1,18}", number) for number in ours[1::2] + theirs[1::2])
    relative, absolute = ((0 if whole else DEFAULT_TOLERANCE) if given is None else given for given in (rtol, atol))
    pairs = [(int(a), int(b)) if whole else (float(a), float(b)) for a, b in zip(ours[1::2], theirs[1::2])]
    wrong = {n: _excess(a, b, absolute + relative * abs(b)) for n, (a, b) in enumerate(pairs)}
    if not (wrong := {n: excess for n, excess in wrong.items() if excess > 1}):
        return []
    at = max(wrong, key=wrong.__getitem__)
    place, count = (f"[{at}]", f" ({len(wrong)} of {len(pairs)} elements differ)") if pairs[1:] else ("", "")
    return [Difference(0, f"output{place}: expected {pairs[at][1]}, got {pairs[at][0]}{count}", wrong[at])]


def all_finite(text: str) -> bool:
    return all(math.isfinite(float(number)) for number in _NUMBER.findall(text))


def _excess(got: float, want: float, allowed: float) -> float:
    if got == want or (math.isnan(got) and math.isnan(want)):
        return 0
    return min(HUGE, abs(got - want) / allowed) if allowed and math.isfinite(got - want) else HUGE
