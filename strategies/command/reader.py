"""Takes a command's words apart, and holds on to those that say what runs, on what, and where it writes."""

import re
from collections.abc import Sequence

from strategies.base import ReadError
from strategies.command import pipeline
from strategies.command.parts import CommandPart, PartKind

_FLAG = re.compile(r"--?[A-Za-z]")
# Without one of these a tool may write, or act, where the user did not mean it to.
_HELD = re.compile(r"o|out(?:put)?(?:[-_]?(?:file|dir|path))?|.*[-_]dir|dry[-_]?run")
_OPEN = re.compile(r"(?<!\w)\{(?:inputs|outputs|out)?\}|[$`]")  # filled in later, by us or by a shell


def parse(argv: Sequence[str], at: int, takes_passes: bool) -> tuple[CommandPart, ...]:
    """`at` is the place of the compiler's first argument."""
    parts, rest = [CommandPart(PartKind.FIXED, tuple(argv[:at]))], list(argv[at:])
    while rest:
        words = [rest.pop(0)]
        if words == ["--"]:
            return (*parts, CommandPart(PartKind.FIXED, (*words, *rest)))
        takes_value = _FLAG.match(words[0]) and "=" not in words[0]
        if takes_value and rest and not (_FLAG.match(rest[0]) or rest[0] in ("{}", "--")):
            words += [rest.pop(0)] if rest[0] != "-" or words[0] == "-o" else []
        parts.append(_part(tuple(words), takes_passes))
    return tuple(parts)


def _part(words: tuple[str, ...], takes_passes: bool) -> CommandPart:
    flag = CommandPart(PartKind.FLAG, words)
    if not _FLAG.match(words[0]) or _HELD.fullmatch(flag.name) or any(map(_OPEN.search, words)):
        return CommandPart(PartKind.FIXED, words)
    value = words[1] if words[1:] else words[0].partition("=")[2]
    try:
        if flag.name.endswith("pass-pipeline") or (takes_passes and flag.name == "p"):
            return CommandPart(PartKind.PIPELINE, words, pipeline.parse(value))
        return CommandPart(PartKind.FLAG, words, pipeline.options(value)) if takes_passes and not words[1:] else flag
    except ReadError:
        return flag
