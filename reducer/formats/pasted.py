"""Finds the program in text that was copied from an issue, a chat or a terminal."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

Lines = list[tuple[int, str]]  # each with its line number
LARGEST = 8 << 20  # bytes; nobody pastes more
_FENCE = re.compile(r"[ \t]*(`{3,}|~{3,})([^`]*)")
# `$ cmd`, `(venv) me@host:~/src$ cmd`, `[me@host src]# cmd`, `me@mac src % cmd`, `PS C:\src> cmd`
_PROMPT = re.compile(
    r"(?:\([\w.-]+\) )?(?:\[?[\w.-]+@[\w.-]+(?:[: ][^\s$#%]*+ ?)?[$#%]"
    r"|(?:~[^\s$]*+ ?)?[$%\u276f\u279c]|PS [A-Z]:[^>]*+>)(?: .*)?"
)
_ODD_SPACES = "\u00a0\u2000-\u200a\u202f\u205f\u3000"
_INVISIBLE = "\u200b-\u200d\u2060\ufeff"
_ODD_CHARACTER = re.compile(f"[{_ODD_SPACES}{_INVISIBLE}]")
# Strings and comments match first, so that odd characters within them are left alone.
_ODD_IN_CODE = re.compile(rf'"(?:[^"\\\n]++|\\.)*+"?|//.*|([{_ODD_SPACES}])|([{_INVISIBLE}])')


@dataclass(frozen=True)
class Reading:
    """A file, or a part of it, that may be the program. A part is overwritten when the next reading is asked for."""

    file: Path
    note: str = ""  # what was taken, as in "lines 3 to 40". Empty for the file as it is
    why: str = ""  # what is the matter with the file as it is, as in "holds a Markdown fence"
    must_parse: bool = False  # this is one of several guesses, so a syntax error in it is not the bug
    must_verify: bool = False  # likewise, a verifier error in it is not the bug


def readings(file: Path, work: Path) -> Iterator[Reading]:
    """Each piece of the file that may be the program, cleaned. Nothing for a clean file."""
    if file.stat().st_size > LARGEST:
        return
    content = file.read_bytes()
    is_binary = b"\0" in content[: 1 << 16]
    if is_binary:
        return
    text = content.removeprefix(codecs.BOM_UTF8).decode(errors="surrogateescape")
    has_odd_characters = not text.isascii() and _ODD_CHARACTER.search(text)
    plain = _ODD_IN_CODE.sub(_with_plain_space, text) if has_odd_characters else text
    lines = list(enumerate(plain.split("\n"), 1))
    blocks = _blocks(lines)
    pieces = [piece for block in blocks or [lines] for piece in _between_prompts(block) if piece]
    causes = {
        "a Markdown fence": bool(blocks),
        "a shell prompt": any(_is_prompt(line) for _, line in lines),
        "no-break or invisible spaces": plain != text,
    }
    found = [cause for cause, is_there in causes.items() if is_there]
    if not found:
        return
    why = f"holds {' and '.join(found)}"
    copy = work / "pasted" / file.name
    copy.parent.mkdir(exist_ok=True)
    for piece in pieces:
        copy.write_bytes("".join(f"{line}\n" for _, line in piece).encode(errors="surrogateescape"))
        span = f"lines {piece[0][0]} to {piece[-1][0]}"
        yield Reading(copy, f"{span}, with plain spaces" if plain != text else span, why, must_parse=len(pieces) > 1)


def _with_plain_space(match: re.Match[str]) -> str:
    odd_space, invisible = match.groups()
    if odd_space:
        return " "
    return "" if invisible else match[0]


def _is_prompt(line: str) -> bool:
    return bool(_PROMPT.fullmatch(line[:400].rstrip()))


def _blocks(lines: Lines) -> list[Lines]:
    """What the Markdown fences hold. A copy may have missed the first fence, or the last."""
    parts = [Lines()]
    open_fence = ""
    for number, line in lines:
        fence = _FENCE.fullmatch(line)
        if fence and not open_fence:
            parts.append([])
            open_fence = fence[1]
        elif fence and _closes(fence, open_fence):
            parts.append([])
            open_fence = ""
        else:
            parts[-1].append((number, line))
    if len(parts) == 2:
        # With a single fence, the program may be on either side of it, and more likely follows it.
        return parts[::-1]
    return parts[1::2]


def _closes(fence: re.Match[str], open_fence: str) -> bool:
    """A closing fence is at least as long as the opening one, and names no language."""
    marks, language = fence.groups()
    return marks.startswith(open_fence) and not language.strip()


def _between_prompts(lines: Lines) -> list[Lines]:
    """The stretches of lines that are not shell commands."""
    parts = [Lines()]
    command_continues = False
    for number, line in lines:
        if command_continues or _is_prompt(line):
            parts.append([])
            command_continues = line.rstrip().endswith("\\")
        else:
            parts[-1].append((number, line))
    return [_trimmed(part) for part in parts]


def _trimmed(lines: Lines) -> Lines:
    """The lines without the blank ones at either end."""
    filled = [position for position, (_, line) in enumerate(lines) if line.strip()]
    return lines[filled[0] : filled[-1] + 1] if filled else []
