"""Puts any text into GitHub's Markdown so that it stays text: no markup, no HTML and no mentions."""

import re

from reducer.wording import printable


def code(text: str) -> str:
    text = " ".join(printable(text).split())
    ticks = "`" * (_longest_run(text) + 1)
    return f"{ticks} {text} {ticks}" if "`" in text or not text else f"`{text}`"


def block(text: str, language: str = "") -> str:
    text = printable(text).strip("\n")
    fence = "`" * max(3, _longest_run(text) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def link(text: str, url: str | None) -> str:
    is_plain = url and re.fullmatch(r"https://[\w.-]+(?:/[\w./+%~=!-]*)?", url)
    return f"[{code(text)}]({url})" if is_plain else code(text)


def _longest_run(text: str) -> int:
    return max(map(len, re.findall(r"`+", text)), default=0)
