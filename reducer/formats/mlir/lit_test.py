"""The command in a lit test's `// RUN:` line. The file may come from a stranger, so no shell ever sees the line."""

import itertools
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from oracles.environment import Environment
from reducer.formats.base import OwnCommand

_RUN = re.compile(r"(?m)^[ \t]*//[ \t]*RUN:(.*)")
_HEAD = 1 << 16
_KNOWN = re.compile(
    r"(?:mlir|iree|torch-mlir|onnx-mlir|stablehlo|mlir-hlo|sdy|tf|triton|circt|fir|heir|buddy|tpp)-opt(?:-\d+)?"
)
_FLAG = re.compile(r"--?[A-Za-z][\w.-]*(?:=[\w .,:;=+(){}<>\[\]'\"*?-]*)?", re.ASCII)
# Flags and pass options whose value is a file to read or write, a library to load, or a program to start.
_REACHES_OUT = re.compile(
    r"(?:load|plugin|path|file|dir|dump|reproducer|output|tool|command|cmd|librar|link|-with\b|-(?:to|out|from)(?==))"
    r"[\w-]*=|run-reproducer|snapshot|\.\."
)
_HARMLESS = re.compile(r"--?(?:split-input-file|compile-to|compile-from)\b")


def commands(file: Path, env: Environment) -> Iterator[OwnCommand]:
    with file.open("rb") as opened:
        head = opened.read(_HEAD).decode("utf-8-sig", "replace")
    joined = "\n".join(line.strip() for line in _RUN.findall(head)).replace("\\\n", " ")
    for line in filter(None, (" ".join(line.split()) for line in joined.split("\n"))):
        try:
            yield OwnCommand(line, _argv(line, env))
        except ValueError as reason:
            yield OwnCommand(line, refusal=str(reason))


def _argv(line: str, env: Environment) -> tuple[str, ...]:
    """The first command of the pipe, without its output."""
    lexer = shlex.shlex(line.replace("2>&1", " "), posix=True, punctuation_chars="|")
    lexer.whitespace_split, lexer.commenters = True, ""
    program, *words = list(itertools.takewhile(lambda word: word != "|", lexer)) or [""]
    if not _KNOWN.fullmatch(program):
        raise ValueError("it does not start a known *-opt tool by its bare name")
    argv, rest = list[str](), iter(words)
    for word in rest:
        if word in ("-o", ">", "2>"):
            next(rest, None)
        elif word in ("%s", "<%s"):
            argv.append("{}")
        elif word.lstrip("-") == "pass-pipeline":
            argv.append(_vetted(f"{word}={next(rest, '')}", env))
        elif word != "<":
            argv.append(_vetted(word, env))
    if argv.count("{}") != 1:
        raise ValueError("it does not read the test itself")
    return (_installed(program, env), *argv)


def _vetted(word: str, env: Environment) -> str:
    if len(word) > 4000 or not _FLAG.fullmatch(word) or re.match(r"--?o=", word):
        raise ValueError(f"{word[:80]} is not a plain flag")
    values = re.findall(r"=['\"]?([\w.+-]{1,200})", word)
    if not _HARMLESS.match(word) and (_REACHES_OUT.search(word) or any((env.cwd / v).is_file() for v in values)):
        raise ValueError(f"{word[:80]} may name a file or a program")
    return word


def _installed(program: str, env: Environment) -> str:
    """Debian puts the release in the name."""
    numbered = (path.name for folder in env.path.split(":") for path in Path(folder).glob(f"{program}-[1-9][0-9]"))
    if not (name := program if env.find(program) else max(numbered, default="")):
        raise ValueError(f"{program} is not on PATH")
    return name
