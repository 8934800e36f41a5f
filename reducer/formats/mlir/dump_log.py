"""Takes apart what `--mlir-print-ir-after-all` and its kin wrote."""

import hashlib
import mmap
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from reducer.formats import pasted
from reducer.formats.pasted import Reading
from reducer.wording import counted

_HEADER = re.compile(rb"(?<![^\n\xbf])// (?:-----//|\*\*\*) (IR Dump [^\r\n]{0,300})")
_HEADER_END = re.compile(r" (?://-----|\*\*\*).*")
# Diagnostics and stack dumps go to the same stream, and follow the dump that came before them.
_OTHER_OUTPUT = re.compile(
    rb"(?m)^(?:(?!//|[\s\"%#!^])[^\n]{0,400}?: )?(?:(?:error|warning|remark|note): |Assertion )"
    rb"|^(?:PLEASE submit|Please report|Stack dump|LLVM ERROR|UNREACHABLE|Segmentation fault|Aborted)"
)


def readings(file: Path, work: Path) -> Iterator[Reading]:
    """Each dump that differs from all later ones, the last first. Nothing for a file that is just one dump."""
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as log:
        if log.find(b" IR Dump ") < 0:
            return
        headers = [(found.start(), found[1].decode(errors="replace")) for found in _HEADER.finditer(log)]
        if not headers or (
            len(headers) == 1 and not _OTHER_OUTPUT.search(log) and headers[0][0] <= len("\ufeff".encode())
        ):
            return
        (copy := work / "dump" / file.name).parent.mkdir(exist_ok=True)
        ends, seen = [*(start for start, _ in headers[1:]), len(log)], set()
        for number in reversed(range(len(headers))):
            start, title = headers[number]
            body = log[start : ends[number]].partition(b"\n")[2]
            body = body[: other.start()] if (other := _OTHER_OUTPUT.search(body)) else body
            if body.strip() and (key := hashlib.sha256(body.strip()).digest()) not in seen:
                seen.add(key)
                copy.write_bytes(body)
                note = f"dump {number + 1} ({_HEADER_END.sub('', title)})"
                why = f"is a log of {counted(len(headers), 'IR dump')}"
                yield Reading(copy, note, why, must_parse=True, must_verify=True)


def readings_of_any(file: Path, work: Path) -> Iterator[Reading]:
    """Of pasted text, of a log, and of a log within pasted text."""
    pieces = list(pasted.readings(file, work))
    for piece in pieces:
        yield from [replace(dump, why=f"{piece.why} and {dump.why}") for dump in readings(piece.file, work)] or [piece]
    if not pieces:
        yield from readings(file, work)
