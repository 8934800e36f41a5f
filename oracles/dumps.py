"""Reads what MLIR's pass manager writes about a run: its crash reproducer, and its IR dumps."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from oracles.standalone import diagnostics, wording
from oracles.standalone.failure import Failure

# `Before CSE (cse)` up to MLIR 22, and `Before CSEPass: cse{options}` since.
_HEADER = re.compile(
    rb"// -----// IR Dump (Before|After) (.+?)(?: \(([\w.-]+)\)|: (\S.*?))?( Failed)?"
    rb" \('([\w.]+)' operation(?:: @(.*))?\) //----- //\n"
)
_NOT_IR = re.compile(rb'(?m)^(?![\s#!}]|module[ {]|"builtin\.module"|\{-#)')
_REPRODUCER = re.compile(r'\s*external_resources: \{\s*mlir_reproducer: \{\s*pipeline: "(.*)",[^{}]*\}\s*\}')


@dataclass(frozen=True)
class Dump:
    """The whole module just before one pass."""

    name: str  # as a pipeline has it, with options where the tool prints them
    op: str  # what the pass ran on
    symbol: str
    ir: bytes


def split_reproducer(text: str) -> tuple[str, str] | None:
    """A crash reproducer's IR, and its pipeline."""
    if not (found := _REPRODUCER.search(text)):
        return None
    ir = text[: found.start()].rstrip(",") + text[found.end() :]
    pipeline = re.sub(r"\\([0-9A-F]{2}|\\)", lambda m: m[1] if m[1] == "\\" else chr(int(m[1], 16)), found[1])
    return re.sub(r"\{-#\s*#-\}\s*$", "", ir), pipeline


def running_at(log: bytes, offset: int) -> list[Dump]:
    """The passes that had begun and not ended there, the innermost first. A pass may run pipelines of its own."""
    running: list[re.Match[bytes]] = []
    for header in _HEADER.finditer(log, 0, offset):
        if header[1] == b"Before":
            running.append(header)
        elif running:
            running.pop()
    return [Dump(_text(h[3] or h[4] or h[2]), _text(h[6]), _text(h[7] or b""), _ir(log, h)) for h in reversed(running)]


def place_of_error(log: bytes, wanted: Failure) -> int | None:
    key = wording.key(wanted.message, wanted.names)
    for line in _lines_outside_ir(log):
        if any(wording.key(said.text, wanted.names) == key for said in diagnostics.messages(_text(line[0]))):
            return line.start()
    return None


def place_of_text(log: bytes, text: str) -> int | None:
    """The start of the first dump that holds `text`."""
    return next((header.start() for header in _HEADER.finditer(log) if text.encode() in _ir(log, header)), None)


def _lines_outside_ir(log: bytes) -> Iterator[re.Match[bytes]]:
    return re.finditer(rb"(?m)^(?![\s#!}]|module[ {]|// -----).+", log)


def _ir(log: bytes, header: re.Match[bytes]) -> bytes:
    end = _NOT_IR.search(log, header.end())
    return log[header.end() : end.start() if end else len(log)]


def _text(raw: bytes) -> str:
    return raw.decode(errors="replace")
