"""Tells whether flags and passes that a file chooses can be run unasked. The file may come from a stranger.

Only what the tool's own `--help` calls a switch, a number or a choice is allowed: free text may name a program to
start, a library to load or a file to read, and confinement stops only writes. Each function returns why the user has
to be asked, or nothing.
"""

import mmap
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from oracles.opt_help import Help, Option
from strategies.base import ReadError
from strategies.command import parts, pipeline
from strategies.command.parts import PartKind

# Without quotes, escapes and tabs, MLIR splits a pipeline exactly where we do.
_PLAIN_PIPELINE = re.compile(r"[\w .,=(){}+-]{0,100000}", re.ASCII)
_REPRODUCER = re.compile(rb'mlir_reproducer: \{\s*pipeline: "([^"\\]*)"(?:,\s*\w+: (?:true|false))*\s*\}')
_APPLIED_PASS = re.compile(
    rb'registered_pass\s+"([\w.-]+)"|registered_pass"\([^()"]*\) <\{[^\n]*pass_name = "([\w.-]+)"'
)


def of_flags(words: Iterable[str], help: Help) -> str:
    return next(filter(None, (_of_flag(word, help) for word in words)), "")


def of_contents(file: Path, commands: Sequence[Sequence[str]], help_of_tool: Callable[[], Help]) -> str:
    """Vets the passes that a file holds itself: in a crash reproducer's pipeline, or in a transform script."""
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as text:
        reproducers = [_REPRODUCER.match(text, at) for at in _places(text, "mlir_reproducer")]
        pipelines = [found[1].decode(errors="replace") if found else None for found in reproducers]
        applied = [_APPLIED_PASS.match(text, at) for at in _places(text, "registered_pass")]
        names = [(found[1] or found[2]).decode() if found else None for found in applied]
        has_options = bool(names and _places(text, "options"))
    # Up to MLIR 16 there is no such flag, and the tool runs any reproducer that it reads.
    is_asked = any("run-reproducer" in word for words in commands for word in words)
    runs_pipelines = pipelines and (is_asked or "run-reproducer" not in help_of_tool().flags)
    if runs_pipelines:
        for each in pipelines:
            why = "we can't read it" if each is None else _of_pipeline(each, help_of_tool())
            if why:
                return f"it holds a reproducer's pipeline, and {why}"
    for name in names if has_options else ():
        options = help_of_tool().passes.get(name or "")
        if options is None or any(option.takes_text for option in options.values()):
            return f"its transform script runs {name or 'a pass'}, perhaps with options that take free text"
    return ""


def _places(text: mmap.mmap, word: str) -> list[int]:
    """The offsets of a word. In a string, MLIR also takes any character as a backslash and two hex digits."""
    if text.find(b"\\") < 0 and text.find(word.encode()) < 0:
        return []
    spellings = "".join(rf"(?:{char}|\\(?i:{ord(char):x}))" for char in word)
    return [found.start() for found in re.finditer(spellings.encode(), text)]


def _of_flag(word: str, help: Help) -> str:
    if not re.match(r"--?[A-Za-z]", word):
        return f"{word[:80]} is not a flag"
    name, _, value = word.lstrip("-").partition("=")
    if name in ("pass-pipeline", "p") and value:
        return _of_pipeline(value, help)
    if name in help.passes:
        return _of_pipeline(f"{name}{{{value}}}", help)
    return _of_option(word.lstrip("-"), help.flags)


def _of_pipeline(text: str, help: Help) -> str:
    try:
        passes = [part for part in parts.walk(pipeline.parse(text)) if part.kind is PartKind.PASS]
    except (ReadError, RecursionError):
        return f"{text[:80]} is not a pipeline that we can read"
    for each in passes:
        if each.name not in help.passes:
            return f"the tool's --help lists no pass {each.name[:80]}"
        for option in each.children:
            why = _of_option(option.words[0], help.passes[each.name])
            if why:
                return why
    return "" if _PLAIN_PIPELINE.fullmatch(text) else f"{text[:80]} holds quotes or other special characters"


def _of_option(given: str, known: dict[str, Option]) -> str:
    name, equals, value = given.partition("=")
    if name not in known:
        return f"the tool's --help lists no option {name[:80]}"
    if known[name].is_plain(value if equals else None):
        return ""
    return f"{given[:80]} is free text, which may name a file or a program"
