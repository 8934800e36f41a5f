"""Reads what MLIR's pass manager writes about a run: its crash reproducer, and its IR dumps."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from oracles.standalone import diagnostics, wording
from oracles.standalone.failure import Failure

# `Before CSE (cse)` up to MLIR 22, and `Before CSEPass: cse{options}` since.
_HEADER = re.compile(
    rb"(?m)^// -----// IR Dump (Before|After) (.+?)(?: \(([\w.-]+)\)|: (\S.*?))?( Failed)?"
    rb" \('([\w.]+)' operation(?:: @(.*))?\) //----- //\n"
)
_NOT_IR = re.compile(rb'(?m)^(?![\s#!}]|module[ {]|"builtin\.module"|\{-#)')
_TRIED = re.compile(r'(.*?) \((?!anonymous namespace)(?:%[^=]+= )?"?([\w.]+)')
_REPRODUCER = re.compile(r'\n  external_resources: \{\s*mlir_reproducer: \{\s*pipeline: "(.*)",[^{}]*\}\s*\}')


@dataclass(frozen=True)
class Dump:
    """The whole module just before one pass."""

    name: str  # as a pipeline has it, with options where the tool prints them
    op: str  # what the pass ran on
    symbol: str
    ir: bytes


@dataclass(frozen=True)
class PassRun:
    """A pass changes the module. One that runs pipelines of its own may take several steps."""

    before: Dump
    after: bytes
    within: tuple[str, ...]  # the passes that ran it

    @property
    def name(self) -> str:
        return self.before.name.partition("{")[0]


def steps(log: bytes) -> list[PassRun]:
    found, running, last = list[PassRun](), list[re.Match[bytes]](), b""
    for header in _HEADER.finditer(log):
        ir = _ir(log, header)
        if running and ir.strip() != last.strip():
            outer = tuple(_dump(each, b"").name.partition("{")[0] for each in running[:-1])
            found.append(PassRun(_dump(running[-1], last), ir, outer))
        last = ir
        if header[1] == b"Before":
            running.append(header)
        elif running:
            running.pop()
    return found


def place_of_difference(log: bytes, other: bytes) -> int | None:
    """The start of the first dump whose IR is another in the other log."""
    pairs = zip(_HEADER.finditer(log), _HEADER.finditer(other), strict=False)
    return next((ours.start() for ours, theirs in pairs if _ir(log, ours) != _ir(other, theirs)), None)


def tried_patterns(actions: str) -> list[tuple[str, str]]:
    """From the log of `--log-actions-to`: the name of each pattern that was tried, and of its op."""
    tries = (
        line.partition("`apply-pattern pattern: ")[2] for line in actions.splitlines() if "`apply-pattern pa" in line
    )
    return [(found[1], found[2]) if (found := _TRIED.match(each)) else ("", "") for each in tries]


def split_reproducer(text: str) -> tuple[str, str] | None:
    """A crash reproducer's IR, and its pipeline. The tool writes that last: any like it before is the file's own."""
    if not (found := next(reversed(list(_REPRODUCER.finditer(text))), None)):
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
    return [_dump(header, _ir(log, header)) for header in reversed(running)]


def failed_passes(log: bytes) -> list[str]:
    """By their names in a pipeline, from the log of `--mlir-print-ir-after-failure`."""
    found = re.findall(rb"(?m)^// -----// IR Dump After .+? Failed(?: \(([\w.-]+)\)|: ([\w.-]+))", log)
    return list(dict.fromkeys(_text(old or new) for old, new in found))


def place_of_error(log: bytes, wanted: Failure) -> int | None:
    key = wording.key(wanted.message, wanted.names)
    for line in _lines_outside_ir(log):
        if any(wording.key(said.text, wanted.names) == key for said in diagnostics.messages(_text(line[0]))):
            return line.start()
    return None


def place_of_text(log: bytes, text: str) -> int | None:
    """The start of the first dump that holds `text`."""
    return next((header.start() for header in _HEADER.finditer(log) if text.encode() in _ir(log, header)), None)


def _dump(header: re.Match[bytes], ir: bytes) -> Dump:
    return Dump(_text(header[3] or header[4] or header[2]), _text(header[6]), _text(header[7] or b""), ir)


def _lines_outside_ir(log: bytes) -> Iterator[re.Match[bytes]]:
    return re.finditer(rb"(?m)^(?![\s#!}]|module[ {]|// -----).+", log)


def _ir(log: bytes, header: re.Match[bytes]) -> bytes:
    end = _NOT_IR.search(log, header.end())
    return log[header.end() : end.start() if end else len(log)]


def _text(raw: bytes) -> str:
    return raw.decode(errors="replace")
