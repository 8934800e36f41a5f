"""The command in a lit test's `// RUN:` line. The file may come from a stranger, so no shell ever sees the line."""

import itertools
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from oracles import confinement, opt_help, placeholders
from oracles.environment import Environment
from reducer.formats.mlir import vetting
from reducer.formats.row import OwnCommand

_RUN = re.compile(r"(?m)^[ \t]*//[ \t]*RUN:(.*)")
_HEAD = 1 << 16
_KNOWN_OPT_TOOL = re.compile(
    r"(?:mlir|iree|torch-mlir|onnx-mlir|stablehlo|mlir-hlo|sdy|tf|triton|circt|fir|heir|buddy|tpp)-opt(?:-\d+)?"
)


def commands(file: Path, env: Environment) -> Iterator[OwnCommand]:
    """The command of each RUN line, with the reason for any that we can't run, or won't run unasked."""
    with file.open("rb") as opened:
        head = opened.read(_HEAD).decode("utf-8-sig", "replace")
    joined = "\n".join(line.strip() for line in _RUN.findall(head)).replace("\\\n", " ")
    for line in filter(None, (" ".join(line.split()) for line in joined.split("\n"))):
        try:
            program, *words = _argv(line, file)
            program = _installed(program, env)
        except ValueError as reason:
            yield OwnCommand(line, doubt=str(reason))
            continue
        yield OwnCommand(line, (program, *words), _doubt(program, words, file, env))


def _doubt(program: str, words: Sequence[str], file: Path, env: Environment) -> str:
    """Why the user has to be asked before this is run, or nothing."""
    if not _KNOWN_OPT_TOOL.fullmatch(program):
        return "it does not start a known *-opt tool by its bare name"
    if env.program(program).parent.samefile(file.absolute().parent):
        return f"PATH leads to a {program} that lies beside the file, and may have come with it"
    flags = [word for word in words if word != "{}"]
    # A flag must run as it was vetted, also after others around it have been dropped, so none may be filled in.
    for flag in flags:
        if placeholders.has_any(flag):
            return f"{flag[:80]} holds braces that we may replace by the path of a file"
    doubt = vetting.of_flags(flags, opt_help.of(env.program(program)))
    if not (doubt or confinement.is_available()):
        return "this system has no Landlock, so we can't keep the run from writing to your files"
    return doubt


def _argv(line: str, file: Path) -> list[str]:
    """The first command of the line, without its output, and without lit's `not`."""
    lexer = shlex.shlex(re.sub(r"^not (?:--crash )?|2>&1", " ", line), posix=True, punctuation_chars="|;&")
    lexer.whitespace_split, lexer.commenters = True, ""
    argv: list[str] = []
    words = itertools.takewhile(lambda word: word.strip("|;&") or not word, lexer)
    for word in words:
        if word in ("-o", ">", "2>"):
            next(words, None)
        elif word in ("%s", "<%s"):
            argv.append("{}")
        elif word.lstrip("-") == "pass-pipeline":
            argv.append(f"{word}={next(words, '')}")
        elif word != "<":
            argv.append(re.sub("%[Sp]", lambda _: str(file.absolute().parent), word))
    if argv[1:].count("{}") != 1:
        raise ValueError("it does not read the test itself")
    return argv


def _installed(program: str, env: Environment) -> str:
    """The program's name on PATH. Debian puts the release in the name, so `mlir-opt-19` serves for `mlir-opt`."""
    folders = env.path.split(":") if _KNOWN_OPT_TOOL.fullmatch(program) else []
    numbered = (path.name for folder in folders for path in Path(folder).glob(f"{program}-[1-9][0-9]"))
    name = program if env.find(program) else max(numbered, default="")
    if not name:
        raise ValueError(f"{program[:80]} is not on PATH")
    return name
