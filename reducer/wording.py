"""Numbers, lists and users' text, as they are shown."""

import re
from collections.abc import Sequence

_CONTROL = re.compile(r"(?:\x1b\[|\x9b)[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    return _CONTROL.sub("", text.encode(errors="replace").decode())


def escaped(text: str) -> str:
    """One line that hides nothing, for a person who has to judge it: what can't be seen is spelled out, as `\\x1b`."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def listed(names: Sequence[str], most: int) -> str:
    return ", ".join([*names[:most], "..."] if names[most:] else names)


def joined(phrases: Sequence[str]) -> str:
    """As in a sentence: "a, b and c"."""
    if len(phrases) < 2:
        return "".join(phrases)
    return f"{', '.join(phrases[:-1])} and {phrases[-1]}"


def shortened(text: str, most: int) -> str:
    return f"{text[:most]}..." if text[most:] else text


def size(count: float) -> str:
    for unit in ("bytes", "KB", "MB"):
        if count < 1000:
            return f"{count:.0f} {unit}" if unit == "bytes" else f"{count:.1f} {unit}"
        count /= 1000
    return f"{count:.1f} GB"
