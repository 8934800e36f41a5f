"""Finds the programs in a log of IR dumps, as `--mlir-print-ir-after-all` and similar flags write it.

Each dump becomes a `Reading`: a part of the user's file that may be the program with the bug.
"""

import codecs
import hashlib
import mmap
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from reducer.formats import pasted
from reducer.formats.pasted import Reading
from reducer.wording import counted

# A header starts a line, or follows a byte order mark, whose last byte is 0xbf.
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
        if not headers or _is_a_single_dump(log, headers):
            return
        copy = work / "dump" / file.name
        copy.parent.mkdir(exist_ok=True)
        ends = [*(start for start, _ in headers[1:]), len(log)]
        seen = set()
        for number in reversed(range(len(headers))):
            start, title = headers[number]
            body = _ir_of(log[start : ends[number]])
            digest = hashlib.sha256(body.strip()).digest()
            if not body.strip() or digest in seen:
                continue
            seen.add(digest)
            copy.write_bytes(body + b"".join(_missing_callees(body)))
            note = f"dump {number + 1} ({_HEADER_END.sub('', title)})"
            why = f"is a log of {counted(len(headers), 'IR dump')}"
            yield Reading(copy, note, why, must_parse=True, must_verify=True)


def _is_a_single_dump(log: mmap.mmap, headers: list[tuple[int, str]]) -> bool:
    """Such a file is a valid program as it is, since a header is a comment."""
    first_header_at, _ = headers[0]
    starts_with_header = first_header_at <= len(codecs.BOM_UTF8)
    return len(headers) == 1 and starts_with_header and not _OTHER_OUTPUT.search(log)


def _ir_of(dump: bytes) -> bytes:
    """The dump without its header line, and without what else the tool printed after it."""
    body = dump.partition(b"\n")[2]
    other_output = _OTHER_OUTPUT.search(body)
    return body[: other_output.start()] if other_output else body


def _missing_callees(dump: bytes) -> Iterator[bytes]:
    """Declarations of the functions that a dump calls and lacks, since a function pass dumps its function alone."""
    is_whole_module = re.search(rb'(?m)^(?:module|"builtin\.module")', dump)
    if is_whole_module:
        return
    defined = re.findall(rb'\bfunc (?:\w+ )?@(%b)|sym_name = "([^"]*)"' % _NAME, dump)
    known = {name.strip(b'"') for pair in defined for name in pair}
    for call in _CALL.finditer(dump):
        dialect, name_in_custom_form, name_in_generic_form, type_and_location = call.groups()
        name = name_in_custom_form or name_in_generic_form
        if name.strip(b'"') in known:
            continue
        known.add(name.strip(b'"'))
        # A call has the very type that the declaration of its callee needs.
        type = type_and_location.partition(b" loc(")[0].rstrip()
        yield b"\n%b.func private @%b%b\n" % (dialect or b"func", name, type)


def readings_of_any(file: Path, work: Path) -> Iterator[Reading]:
    """The programs in pasted text, in a log, or in a log within pasted text."""
    piece = None
    for piece in pasted.readings(file, work):
        dump = None
        for dump in readings(piece.file, work):
            yield replace(dump, why=f"{piece.why} and {dump.why}")
        if not dump:
            yield piece
    if not piece:
        yield from readings(file, work)
