"""Splits a tool's output into messages, without the source lines that diagnostics echo."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_DIAGNOSTIC = re.compile(r"(?:(.*?):(\d+)(?::\d+)?: |loc\(.*?\): )?(error|warning|note|remark): ?(.*)")
_CARET = re.compile(r"[ \t~]*\^[ ~]*")
_TOOL_ERROR = re.compile(r"(?:\S+: (?:fatal )?error: |LLVM ERROR: |ERROR: |Error: )(.*)")
_EXCEPTION = re.compile(r"(?=[\w.]{1,200}: )[\w.]*(?:Error|Exception|Fail|Invalid\w+|NotImplemented): .*")
_STATUS = re.compile(r"\S+:\d+: ([A-Z_]{7,}; .*)")  # IREE's runtime
_CHAINED = ("During handling of the above exception", "The above exception was the direct cause")
_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_PLACE = re.compile(rf"{_STRING}:\d+:\d+: ")  # as MLIR's Python bindings print it
_LOCATION_PART = re.compile(rf"{_STRING}|[()]")
_LOG_PREFIX = re.compile(r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d[.\d]* ")
LONGEST_LINE = 20_000


@dataclass
class Message:
    """A diagnostic with its notes, or any other line of output."""

    text: str
    is_error: bool = False
    is_diagnostic: bool = False
    file: str = ""
    line: int = 0
    echo: str = ""
    details: list[str] = field(default_factory=list)  # further lines, and notes
    notes_at: list[tuple[str, int]] = field(default_factory=list)
    printed: str = ""  # the whole line, with its location
    is_exception: bool = False
    is_handled: bool = False  # an exception from which a later one was raised

    @property
    def current_operation(self) -> list[str]:
        """The lines of the op that failed, in generic form."""
        for n, line in enumerate(self.details):
            if line.startswith("see current operation:"):
                return _operation([line.partition(":")[2], *self.details[n + 1 :]])
        inline = re.search(r': ((?:%\S{1,400} = )?"[\w.]{1,400}"\(.*)', self.text)
        return _operation([inline[1], *self.details]) if inline else []


def plain(output: str) -> str:
    return _COLOUR.sub("", output).replace("\r\n", "\n")


def is_error_line(line: str) -> bool:
    """Whether a line calls itself an error, as an exception or a diagnostic does."""
    diagnostic = _DIAGNOSTIC.fullmatch(line)
    return bool(_EXCEPTION.fullmatch(line) or _TOOL_ERROR.fullmatch(line) or (diagnostic and diagnostic[3] == "error"))


def without_location(text: str) -> str:
    """MLIR prints a location that is no line of a file, such as `loc("layer/name")`, at the start of the message."""
    depth = 0
    for part in _LOCATION_PART.finditer(text) if text.startswith("loc(") else ():
        depth += {"(": 1, ")": -1}.get(part[0], 0)
        if not depth:
            return text[part.end() + 2 :] if text.startswith(": ", part.end()) else text
    return text[place.end() :] if (place := _PLACE.match(text)) else text


def messages(output: str) -> list[Message]:
    """Each diagnostic with its notes, and every other line as a message of its own."""
    lines = [line[:LONGEST_LINE] for line in plain(output).split("\n")]
    found: list[Message] = []
    current: Message | None = None
    in_traceback = False
    for line, following in zip(lines, [*lines[1:], ""]):
        if not line.strip() or _CARET.fullmatch(line):
            continue
        match = _DIAGNOSTIC.fullmatch(line) if ": " in line and not line[0].isspace() else None
        if not match and _CARET.fullmatch(following):
            if current and not current.echo:
                current.echo = line.strip()
        elif line.startswith("Traceback (most recent call last)"):
            in_traceback, current = True, None
        elif line.startswith(_CHAINED):
            for earlier in found:
                earlier.is_handled = earlier.is_exception
        elif in_traceback and line[0].isspace():
            continue
        elif match and match[3] == "note" and current:
            current.details.append(without_location(match[4]))
            current.notes_at.append((match[1] or "", int(match[2] or 0)))
        elif match:
            current = Message(without_location(match[4]), match[3] == "error", True, match[1] or "", int(match[2] or 0))
            current.printed = line
            found.append(current)
        elif in_traceback or _EXCEPTION.fullmatch(line) or _TOOL_ERROR.fullmatch(line):
            # MLIR's bindings raise every failure under one heading, and list the diagnostics below it.
            is_heading = "MLIRError: " in line and line.endswith(":") and following.startswith("error: ")
            found.append(Message(line, not is_heading, printed=line, is_exception=in_traceback and not is_heading))
            in_traceback, current = False, None
        elif status := _STATUS.fullmatch(line):
            found.append(Message(status[1], True, printed=line))
        elif current and re.match(r'[\s%"^}#!]', line):
            current.details.append(line)
        elif "Program arguments:" not in line:
            found.append(Message(_LOG_PREFIX.sub("", line).strip(), printed=line))
    return found


def _operation(lines: list[str]) -> list[str]:
    lines = [line for line in lines if line.strip()]
    if not lines or not lines[0].rstrip().endswith("({"):
        return [line.strip() for line in lines[:1]]
    last = next((line for line in lines[1:] if line.startswith("})")), "")
    return [lines[0].strip(), last]
