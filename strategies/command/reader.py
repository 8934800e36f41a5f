"""Takes a command's words apart, and holds on to those that say what runs, on what, and where it writes."""

import re
from collections.abc import Sequence

from strategies.base import ReadError
from strategies.command import pipeline
from strategies.command.parts import Kind, Part

_OPT = re.compile(r"(?:.*/)?[^/=]+-opt(?:-\d+)?")
_COMPILER = re.compile(rf"{_OPT.pattern}|(?:.*/)?(?:iree-compile|iree-import-onnx|onnx-mlir|[^/=]+-translate(?:-\d+)?)")
_INTERPRETER = re.compile(r"(?:.*/)?(?:python[\d.]*|(?:ba|da|z)?sh|perl|node)")
_LAUNCHER = re.compile(r"(?:.*/)?(?:env|timeout|nice|docker|podman|ssh|sudo|uv|conda|micromamba|bazel|srun)")
_FLAG = re.compile(r"--?[A-Za-z]")
# Without one of these a tool may write, or act, where the user did not mean it to.
_HELD = re.compile(r"o|out(?:put)?(?:[-_]?(?:file|dir|path))?|.*[-_]dir|dry[-_]?run")
_OPEN = re.compile(r"(?<!\w)\{\}|[$`]")  # filled in later, by us or by a shell


def parse(argv: Sequence[str]) -> tuple[Part, ...]:
    at = _first_argument(argv)
    takes_passes = any(map(is_opt, argv[:at]))
    parts, rest = [Part(Kind.FIXED, tuple(argv[:at]))], list(argv[at:])
    while rest:
        words = [rest.pop(0)]
        if words == ["--"]:
            return (*parts, Part(Kind.FIXED, (*words, *rest)))
        takes_value = _FLAG.match(words[0]) and "=" not in words[0]
        if takes_value and rest and not (_FLAG.match(rest[0]) or rest[0] in ("{}", "--")):
            words += [rest.pop(0)] if rest[0] != "-" or words[0] == "-o" else []
        parts.append(_part(tuple(words), takes_passes))
    return tuple(parts)


def is_compiler(word: str) -> bool:
    return not word.startswith("-") and bool(_COMPILER.fullmatch(word))


def is_opt(word: str) -> bool:
    return not word.startswith("-") and bool(_OPT.fullmatch(word))


def _first_argument(argv: Sequence[str]) -> int:
    """What comes before the compiler, or before an interpreter's script, is not the compiler's."""
    if found := next((n + 1 for n, word in enumerate(argv) if is_compiler(word)), 0):
        return found
    if _INTERPRETER.fullmatch(argv[0]):
        return next((n + 1 for n, word in enumerate(argv) if n and not word.startswith("-")), len(argv))
    return len(argv) if _LAUNCHER.fullmatch(argv[0]) else 1


def _part(words: tuple[str, ...], takes_passes: bool) -> Part:
    flag = Part(Kind.FLAG, words)
    if not _FLAG.match(words[0]) or _HELD.fullmatch(flag.name) or any(map(_OPEN.search, words)):
        return Part(Kind.FIXED, words)
    value = words[1] if words[1:] else words[0].partition("=")[2]
    try:
        if flag.name.endswith("pass-pipeline") or (takes_passes and flag.name == "p"):
            return Part(Kind.PIPELINE, words, pipeline.parse(value))
        return Part(Kind.FLAG, words, pipeline.options(value)) if takes_passes and not words[1:] else flag
    except ReadError:
        return flag
