"""What a script can know a failure by: extended regular expressions, for `grep -E`, drawn from one run."""

import re
from collections.abc import Iterator
from pathlib import Path

from oracles import diagnostics, stack
from oracles.failure import Failure
from oracles.spec import Bug
from reducer.attach.privacy import Privacy

_ANY = "\0"
# What changes with the place or the build: paths, addresses, value names and numbers.
_VARYING = re.compile(r"(\0|(?:[\w.+@~-]*/)+[\w.+@~-]+|0x[0-9a-f]+|%[\w#]+)|(?<![\w.])(\d+)(?!\w)")
_INLINE_OP = re.compile(r': (?:%\S+ = )?"[\w.]+"\(.*')
_LONGEST = 400


def of_error(failure: Failure, bug: Bug, output: str, file: Path, privacy: Privacy) -> list[str]:
    """Each must match a line: the message, the op that it is about, and what the user asked for."""
    output = diagnostics.plain(output)
    said = next((m for m in diagnostics.messages(output) if m.text == failure.message), None)
    found = []
    if said:
        message = _INLINE_OP.sub("", failure.message).rstrip()
        # The prefix keeps an echo of the source from matching.
        start, end = "error:.*" * (said.is_diagnostic and said.is_error), "(: .*)?[ \r]*$"
        if failure.op and failure.op not in message and failure.op in failure.message:
            end = f': [^{{]*([{{][^{{]*)?"{escaped(failure.op)}"'
        pattern = start + loose(message[:_LONGEST], file, privacy) + end * (len(message) <= _LONGEST)
        found.append(pattern if _matches(pattern, output) else start + loose(message[:_LONGEST], file, privacy))
    if failure.op and failure.op not in failure.message:
        choices = (f'current operation:.*"{escaped(failure.op)}"', escaped(failure.op))
        found += [pattern for pattern in choices if _matches(pattern, output)][:1]
    return found + list(_asked_for(failure, bug, output, file, privacy))


def of_crash(failure: Failure, bug: Bug, output: str, file: Path, privacy: Privacy) -> list[str]:
    """The assertion, without the program's name and the function's signature."""
    assertion = stack.assertion(output)
    core = re.search(r"(?:Assertion |UNREACHABLE|LLVM ERROR|Check failed|what\(\)|SUMMARY).*", assertion)
    found = [loose(core[0][:_LONGEST], file, privacy)] if core else []
    return found + list(_asked_for(failure, bug, diagnostics.plain(output), file, privacy))


def places(failure: Failure) -> tuple[list[str], list[str]]:
    """Runs of three frames, of which the stack must hold one: by address, which needs no symbols, and by name."""
    starts = range(stack.distinctive(failure.frames)) if failure.frames else ()
    runs = [failure.frames[start : start + 3] for start in starts]
    offsets = [" ".join(f"{frame.offset:03x}" for frame in run) for run in runs]
    # A stripped library names only some of its frames.
    named = [[f.name for f in failure.frames[start:] if f.name][:3] for start in starts if failure.frames[start].name]
    names = [".*".join(escaped(name[:80]) for name in run) for run in named if len(run) == 3]
    return offsets, list(dict.fromkeys(names))


def loose(text: str, file: Path, privacy: Privacy) -> str:
    for varying in (*privacy.folders, file.name):
        text = text.replace(varying, _ANY)
    pieces = _VARYING.split(privacy.without_user(text, _ANY))
    forms = [escaped(p) if n % 3 == 0 else (".*", "[0-9]+")[n % 3 - 1] for n, p in enumerate(pieces) if p]
    return re.sub(r"(?<!\\)(\.\*)+", ".*", "".join(forms))


def escaped(text: str) -> str:
    return re.sub(r"[\\.\[(){*+?|^$]", r"\\\g<0>", text)


def _asked_for(failure: Failure, bug: Bug, output: str, file: Path, privacy: Privacy) -> Iterator[str]:
    for pattern in bug.patterns:
        if not pattern.search(failure.message):
            match = next(filter(None, map(pattern.search, output.splitlines())), None)
            if match and match[0]:
                yield loose(match[0][:_LONGEST], file, privacy)


def _matches(pattern: str, output: str) -> bool:
    """Python reads these patterns as grep does."""
    return any(re.search(pattern, line[: diagnostics.LONGEST_LINE]) for line in output.splitlines())
