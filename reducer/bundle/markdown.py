"""Puts any text into GitHub's Markdown so that it stays text: no markup, no HTML and no mentions."""

import re

from reducer.wording import printable


def code(text: str) -> str:
    """Inline code, on one line."""
    text = " ".join(printable(text).split())
    ticks = "`" * (_most_backticks_in_a_row(text) + 1)
    # Without the spaces, a backtick at either end of the text would merge with the delimiters.
    return f"{ticks} {text} {ticks}" if "`" in text or not text else f"`{text}`"


def block(text: str, language: str = "") -> str:
    """A block of code, with a fence that nothing in the text can close."""
    text = printable(text).strip("\n")
    fence = "`" * max(3, _most_backticks_in_a_row(text) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def link(text: str, url: str | None) -> str:
    """A link. It is only the text unless the address is a plain https one, which can't break out of the link."""
    is_plain = url and re.fullmatch(r"https://[\w.-]+(?:/[\w./+%~=!-]*)?", url)
    return f"[{code(text)}]({url})" if is_plain else code(text)


def folded(heading: str, markdown: str) -> str:
    """A part that opens on a click. The heading must be our own words, and `markdown` already safe."""
    return f"<details><summary>{heading}</summary>\n\n{markdown}\n\n</details>"


def _most_backticks_in_a_row(text: str) -> int:
    return max(map(len, re.findall(r"`+", text)), default=0)
