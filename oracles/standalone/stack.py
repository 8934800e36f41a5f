"""Reads a crash: its signal, its assertion and the place in its stack dump."""

from __future__ import annotations

import itertools
import re
import signal
from dataclasses import dataclass

_FATAL = {signal.SIGSEGV, signal.SIGABRT, signal.SIGILL, signal.SIGFPE, signal.SIGBUS, signal.SIGTRAP}
# ` #4 0x7f.. name` from LLVM's symbolizer and the sanitizers, `4  libx.so 0x7f.. name + 54` without them.
_FRAME = re.compile(r"(?m)^ *(?:#\d+|\d+ +(\S+)) +0x([0-9a-f]+) ?(.*)")
_ASSERTION = re.compile(
    r"(?m)^.*(?:Assertion .*failed|UNREACHABLE executed|LLVM ERROR:|Check failed|what\(\):"
    r"|SUMMARY: \w+Sanitizer).*"
)
FAILED_ASSERT = re.compile(r": Assertion [`'].*failed\.$|^UNREACHABLE executed")  # as glibc and LLVM word them
_HANDLER = re.compile(r"PrintStackTrace|SignalHandler|libc[.-]|libpthread|libsystem|_sigtramp|__restore_rt")
_RAISING = re.compile(
    r"report_fatal_error|llvm_unreachable|__assert|libstdc\+\+|^(?:__GI_)?(?:abort|g?signal|raise)\b|pthread_kill"
)
# Frames that most crashes share, and that so say nothing about the place.
_DRIVER = re.compile(
    r"PatternApplicator|GreedyPattern|applyPatterns|OperationLegalizer|OpToOpPassAdaptor|PassManager"
    r"|detail::walk|function_ref<|MlirOptMain|OnnxCustomOpConversionPattern::|\bmlir::(?:Op)?ConversionPattern[<:]"
)
_WRAPPER = re.compile(r"_Function_handler<|function_ref<|^_*(?:GI_+)?(?:mem|str)[a-z]{3,4}(?:_\w+)?$")
DEPTH = 16


@dataclass(frozen=True)
class Frame:
    """One function of a stack dump."""

    offset: int  # within its page: the part of an address that is the same in every run
    name: str


def fatal_signal(status: int) -> int:
    """The signal behind an exit status: direct, through a shell (139) or through a pip wrapper (245)."""
    return next((int(n) for n in _FATAL if status in (-n, 128 + n, 256 - n)), 0)


def has_dump(output: str) -> bool:
    return "Stack dump" in output or "SUMMARY: AddressSanitizer" in output


def assertion(output: str) -> str:
    found = _ASSERTION.search(output)
    return found[0].strip()[:2000] if found else ""


def frames(output: str, depth: int = DEPTH) -> tuple[Frame, ...]:
    """The top of the stack, below the frames that handle or raise the signal."""
    rows = [(int(m[2], 16), m[3].strip(), f"{m[3]} {m[1] or ''}") for m in _FRAME.finditer(output)]
    start = max((n + 1 for n, row in enumerate(rows[:5]) if _HANDLER.search(row[2])), default=0)
    while start < len(rows) and (_HANDLER.search(rows[start][2]) or _RAISING.search(rows[start][2])):
        start += 1
    # A symbolizer repeats an address for each function that was inlined there.
    distinct = {address: Frame(address & 0xFFF, _short(name)) for address, name, _ in rows[start:]}
    return tuple(distinct.values())[:depth]


def running_pass(output: str, known: tuple[int, ...] = ()) -> tuple[int, ...]:
    """The offsets of the innermost pass and of its caller. `known` ones are found in a stack without names too."""
    found = frames(output, 256)
    pairs = [((inner.offset, outer.offset), outer.name) for inner, outer in zip(found, found[1:])]
    named = (pair for pair, name in pairs if name.endswith("OpToOpPassAdaptor::run"))
    return known if known in dict(pairs) else next(named, ())


def below_raising(frames: tuple[Frame, ...]) -> tuple[Frame, ...]:
    """A stored stack may start in the C library, where that has debug symbols."""
    return tuple(itertools.dropwhile(lambda frame: _RAISING.search(frame.name), frames))


def place(frames: tuple[Frame, ...]) -> str:
    """The first function with a name that tells something: a wrapper around a lambda does not, nor memcpy."""
    names = [frame.name for frame in frames if frame.name]
    return next((name for name in names if not _WRAPPER.search(name)), "".join(names[:1]))


def same_place(pinned: tuple[Frame, ...], other: tuple[Frame, ...]) -> bool:
    """Whether a frame near the top of `pinned`, with its two callers, is near the top of `other`.

    The very top varies from run to run where memory is corrupt, so any frame above the driver's will do.
    """
    if not pinned or not other:
        return not pinned and not other
    return any(triple in _triples(other) for triple in _triples(pinned)[: distinctive(pinned)])


def distinctive(frames: tuple[Frame, ...]) -> int:
    """How many of the top frames can stand for the place."""
    own = next((n for n, frame in enumerate(frames) if _DRIVER.search(frame.name)), len(frames))
    return max(1, min(own, 3))


def common(pinned: tuple[Frame, ...], other: tuple[Frame, ...]) -> tuple[Frame, ...]:
    """`pinned`, from the first three frames in a row that `other` has too. Nothing if those are outside the pass."""
    for n, frame in enumerate(pinned[:-2]):
        if re.search("OpToOpPassAdaptor|PassManager", frame.name):
            break
        if [f.offset for f in pinned[n : n + 3]] in _triples(other):
            return pinned[n:]
    return ()


def _triples(frames: tuple[Frame, ...]) -> list[list[int]]:
    return [[frame.offset for frame in frames[n : n + 3]] for n in range(min(8, len(frames)))]


def _short(name: str) -> str:
    """A function's name, without its arguments, file or offset."""
    name = name.replace("(anonymous namespace)::", "").removeprefix("in ")
    return re.sub(r" \+ \d+$| \S+:\d+(:\d+)?$", "", name.partition("(")[0][:1000]).strip()[:160]
