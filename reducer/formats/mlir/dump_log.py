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
# Diagnostics, stack dumps and timing reports go to the same stream, and follow the dump that came before them.
_OTHER_OUTPUT = re.compile(
    rb"(?m)^(?:(?!//|[\s\"%#!^])[^\n]{0,400}?: )?(?:(?:error|warning|remark|note): |Assertion )"
    rb"|^(?:PLEASE submit|Please report|Stack dump|LLVM ERROR|UNREACHABLE|Segmentation fault|Aborted|===-{20})"
)
_NAME = rb'[\w$.-]+|"[^"\n]*"'
_CALL = re.compile(
    rb'(?:(util)\.|func\.|\s)call(?: @(%b)\(|"\([^()\n]*\) <\{[^\n]*?callee = @(%b))' % (_NAME, _NAME)
    + rb"[^\n]*? : (\([^\n]*)"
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
                copy.write_bytes(body + b"".join(_missing_callees(body)))
                note = f"dump {number + 1} ({_HEADER_END.sub('', title)})"
                why = f"is a log of {counted(len(headers), 'IR dump')}"
                yield Reading(copy, note, why, must_parse=True, must_verify=True)


def _missing_callees(dump: bytes) -> Iterator[bytes]:
    """A function's pass dumps that function alone. Each call has the type that its callee's declaration needs."""
    defined = set(re.findall(rb'\bfunc (?:\w+ )?@(%b)|sym_name = "([^"]*)"' % _NAME, dump))
    known = {name.strip(b'"') for pair in defined for name in pair}
    for call in () if re.search(rb'(?m)^(?:module|"builtin\.module")', dump) else _CALL.finditer(dump):
        if (name := call[2] or call[3]).strip(b'"') not in known:
            known.add(name.strip(b'"'))
            yield b"\n%b.func private @%b%b\n" % (call[1] or b"func", name, call[4].partition(b" loc(")[0].rstrip())


def readings_of_any(file: Path, work: Path) -> Iterator[Reading]:
    """Of pasted text, of a log, and of a log within pasted text. Each reading's file lasts until the next."""
    piece = None
    for piece in pasted.readings(file, work):
        dump = None
        for dump in readings(piece.file, work):
            yield replace(dump, why=f"{piece.why} and {dump.why}")
        if not dump:
            yield piece
    if not piece:
        yield from readings(file, work)
