"""Finds the program in text that was copied from an issue, a chat or a terminal."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

Lines = list[tuple[int, str]]  # each with its number
LARGEST = 8 << 20
_FENCE = re.compile(r"[ \t]*(`{3,}|~{3,})([^`]*)")
# `$ cmd`, `(venv) me@host:~/src$ cmd`, `[me@host src]# cmd`, `me@mac src % cmd`, `PS C:\src> cmd`
_PROMPT = re.compile(
    r"(?:\([\w.-]+\) )?(?:\[?[\w.-]+@[\w.-]+(?:[: ][^\s$#%]*+ ?)?[$#%]"
    r"|(?:~[^\s$]*+ ?)?[$%\u276f\u279c]|PS [A-Z]:[^>]*+>)(?: .*)?"
)
_SPACE = "\u00a0\u2000-\u200a\u202f\u205f\u3000"
_NOTHING = "\u200b-\u200d\u2060\ufeff"
_ODD = re.compile(f"[{_SPACE}{_NOTHING}]")
_ODD_IN_CODE = re.compile(rf'"(?:[^"\\\n]++|\\.)*+"?|//.*|([{_SPACE}])|([{_NOTHING}])')


@dataclass(frozen=True)
class Reading:
    """One way to take a file. It is only valid until the next one is asked for."""

    file: Path
    note: str = ""  # what was taken, as in "lines 3 to 40". Nothing for the file as it is
    why: str = ""  # what is the matter with the file as it is, as in "holds a Markdown fence"
    must_parse: bool = False  # it is one of several guesses, so its own syntax error is no bug
    must_verify: bool = False  # nor is its own invalidity


def readings(file: Path, work: Path) -> Iterator[Reading]:
    """Each piece of the file that may be the program, cleaned. Nothing for a clean file."""
    if file.stat().st_size > LARGEST or b"\0" in (content := file.read_bytes())[: 1 << 16]:
        return
    text = content.removeprefix(codecs.BOM_UTF8).decode(errors="surrogateescape")
    plain = _ODD_IN_CODE.sub(_with_plain_space, text) if not text.isascii() and _ODD.search(text) else text
    lines = list(enumerate(plain.split("\n"), 1))
    blocks = _blocks(lines)
    pieces = [piece for block in blocks or [lines] for piece in _between_prompts(block) if piece]
    causes = {
        "a Markdown fence": bool(blocks),
        "a shell prompt": any(_is_prompt(line) for _, line in lines),
        "no-break or invisible spaces": plain != text,
    }
    if not (found := [cause for cause, is_there in causes.items() if is_there]):
        return
    why, copy = f"holds {' and '.join(found)}", work / "pasted" / file.name
    copy.parent.mkdir(exist_ok=True)
    for piece in pieces:
        copy.write_bytes("".join(f"{line}\n" for _, line in piece).encode(errors="surrogateescape"))
        span = f"lines {piece[0][0]} to {piece[-1][0]}"
        yield Reading(copy, f"{span}, with plain spaces" if plain != text else span, why, must_parse=len(pieces) > 1)


def _with_plain_space(match: re.Match[str]) -> str:
    return " " if match[1] else "" if match[2] else match[0]


def _is_prompt(line: str) -> bool:
    return bool(_PROMPT.fullmatch(line[:400].rstrip()))


def _blocks(lines: Lines) -> list[Lines]:
    """What the fences hold. A copy may have missed the first fence, or the last."""
    parts, opening = [Lines()], ""
    for number, line in lines:
        fence = _FENCE.fullmatch(line)
        if fence and (not opening or (fence[1].startswith(opening) and not fence[2].strip())):
            parts.append([])
            opening = "" if opening else fence[1]
        else:
            parts[-1].append((number, line))
    return parts[::-1] if len(parts) == 2 else parts[1::2]


def _between_prompts(lines: Lines) -> list[Lines]:
    parts, goes_on = [Lines()], False
    for number, line in lines:
        if goes_on or _is_prompt(line):
            parts.append([])
            goes_on = line.rstrip().endswith("\\")
        else:
            parts[-1].append((number, line))
    return [_trimmed(part) for part in parts]


def _trimmed(lines: Lines) -> Lines:
    filled = [n for n, (_, line) in enumerate(lines) if line.strip()]
    return lines[filled[0] : filled[-1] + 1] if filled else []
