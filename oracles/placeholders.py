"""Puts a file into the user's command or shell line, and moves its outputs to a private folder."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from oracles.errors import InputError

# Not `canonicalize{}`, which is a pass with no options.
_HOLE = re.compile(r"(?<![\w$])\{\}")
INPUTS, OUTPUTS, OUT, EXCLUDE = "{inputs}", "{outputs}", "{out}", "{exclude}"
_NAMED = re.compile(r"(?<![\w$])\{(?:inputs|outputs|out|exclude)\}")
Named = Mapping[str, Path | str]  # what stands for some of those
SHELL_WORD = re.compile(r"""(?:[^\s'"\\|&;<>()]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+|[|&;<>()]+""")
_OUTPUT_FLAGS = ("-o", "--o")
_OTHER_MEANING_OF_O = {"grep", "egrep", "rg", "set", "find", "ps", "test", "[", "ssh"}


def command_template(argv: Sequence[str], file: Path, cwd: Path) -> tuple[str, ...]:
    """A pasted command with `{}` where it named FILE."""
    words = [argv[0]]
    for word in argv[1:]:
        is_output = words[-1] in _OUTPUT_FLAGS or word.partition("=")[0] in _OUTPUT_FLAGS
        words.append(word if is_output else _with_hole(word, file, cwd))
    if not any(_HOLE.search(word) for word in words):
        raise InputError(f"The command does not name {file.name}. Put {{}} where the file goes.")
    return tuple(words)


def shell_template(line: str, file: Path, cwd: Path, flag: str) -> str:
    def with_hole(match: re.Match[str]) -> str:
        word = unquoted(match[0])
        changed = _with_hole(word, file, cwd)
        return match[0] if changed == word else changed

    line = SHELL_WORD.sub(with_hole, line)
    if not _HOLE.search(line):
        raise InputError(f"{flag} does not name {file.name}. Put {{}} where the file goes.")
    return line


def holds(name: str, *texts: str | None) -> bool:
    return any(name in _NAMED.findall(text or "") for text in texts)


def has_any(word: str) -> bool:
    """Whether a word of a command holds something that may be replaced by a path."""
    return bool(_HOLE.search(word) or _NAMED.search(word))


def data(inputs: Path | None, folder: Path) -> dict[str, Path]:
    """`{inputs}` and `{outputs}` for one run, which may write in `folder`."""
    return {INPUTS: inputs or folder / "inputs.npz", OUTPUTS: folder / "outputs.npz"}


def fill_command(
    template: Sequence[str], file: Path | str, outputs: Path | None = None, named: Named | None = None
) -> list[str]:
    """The command for one file. Its `-o` goes to the folder `outputs`, if one is given."""
    # Beside a `{}` of its own, a `{}` inside a word is the command's business: a dict in `python -c`, say.
    inside = not any(word == "{}" or word.endswith("={}") for word in template)
    argv: list[str] = []
    for word in template:
        flag, _, value = word.partition("=")
        if named and _NAMED.search(word):
            word = _NAMED.sub(lambda hole: str(named.get(hole[0], hole[0])), word)
            word = _HOLE.sub(lambda _: str(file), word) if inside else word
        elif outputs and argv and argv[-1] in _OUTPUT_FLAGS:
            word = _moved(word, outputs)
        elif outputs and flag in _OUTPUT_FLAGS and value:
            word = f"{flag}={_moved(value, outputs)}"
        elif inside or word == "{}" or word.endswith("={}"):
            word = _HOLE.sub(lambda _: str(file), word)
        argv.append(word)
    return argv


def fill_shell(line: str, file: Path | str, outputs: Path | None = None, named: Named | None = None) -> str:
    """The shell line for one file. What it writes by `-o` or `>` goes to `outputs`, and is read there."""
    if outputs:
        line = _move_shell_outputs(line, outputs)
    return _substitute(line, {hole: shlex.quote(str(path)) for hole, path in {**(named or {}), "{}": file}.items()})


def with_named(line: str, named: Named) -> str:
    """A shell line that keeps its `{}`."""
    return _substitute(line, {hole: shlex.quote(str(path)) for hole, path in named.items()})


def shell_as_command(line: str) -> list[str]:
    return ["bash", "-o", "pipefail", "-c", _substitute(line, {"{}": '"$1"'}), "bash", "{}"]


def _substitute(line: str, words: Mapping[str, str]) -> str:
    """Put a quoted word at each placeholder, also where that stands inside quotes."""
    quote, filled, position = "", [], 0
    for match in re.finditer(rf"""\\.|['"]|{_HOLE.pattern}|{_NAMED.pattern}""", line):
        if match[0] in words:
            filled += [line[position : match.start()], quote, words[match[0]], quote]
            position = match.end()
        elif match[0] in ("'", '"') and quote in ("", match[0]):
            quote = "" if quote else match[0]
    return "".join([*filled, line[position:]])


def shell_commands(line: str) -> list[list[str]]:
    """The words of each simple command in a shell line."""
    commands: list[list[str]] = [[]]
    for word in SHELL_WORD.findall(line):
        if word[0] in "|&;()":
            commands.append([])
        elif commands[-1] or not re.match(r"\w+=", word):
            commands[-1].append(unquoted(word))
    return [words for words in commands if words]


def _move_shell_outputs(line: str, outputs: Path) -> str:
    moved: dict[str, str] = {}
    program = previous = ""

    def move(match: re.Match[str]) -> str:
        nonlocal program, previous
        word, before = unquoted(match[0]), previous
        previous = word
        program = "" if match[0][0] in "|&;()" or match[0] in ("{", "!") else program or word
        flag, _, path = word.partition("=") if word.startswith("-") and "=" in word else ("", "", word)
        by_flag = (flag or before) in _OUTPUT_FLAGS and program not in _OTHER_MEANING_OF_O
        if by_flag or (before == ">" and not path.startswith("/dev/")):
            if re.search(r"[$`]|\{\}", path) or _NAMED.search(path):
                return match[0]
            target = _moved(path, outputs)
            if not path.startswith("/dev/"):
                moved[os.path.normpath(path)] = target
        elif path and os.path.normpath(path) in moved:
            target = moved[os.path.normpath(path)]
        else:
            return match[0]
        return shlex.quote(f"{flag}={target}" if flag else target)

    return SHELL_WORD.sub(move, line)


def _moved(path: str, outputs: Path) -> str:
    return path if path in ("-", "/dev/stdout", "/dev/stderr") else str(outputs / (Path(path).name or "out"))


def _with_hole(word: str, file: Path, cwd: Path) -> str:
    flag, _, value = word.partition("=")
    for prefix, path in (("", word), (f"{flag}=", value)):
        try:
            if path and (cwd / path).samefile(file):
                return prefix + "{}"
        except (OSError, ValueError):
            continue
    return word


def unquoted(word: str) -> str:
    try:
        return "".join(shlex.split(word))
    except ValueError:
        return word
