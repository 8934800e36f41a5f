"""Tells by its name what a word of a command is: a compiler, an interpreter, or something that launches one."""

import re
from collections.abc import Sequence

_OPT = re.compile(r"[^=-][^=]*-opt(?:-\d+)?")
_COMPILER = re.compile(rf"{_OPT.pattern}|iree-compile|iree-import-onnx|onnx-mlir|[^=-][^=]*-translate(?:-\d+)?")
_INTERPRETER = re.compile(r"python[\d.]*|(?:ba|da|z)?sh|perl|ruby|node|java|make|cargo|bazel(?:isk)?|uv")
_LAUNCHER = re.compile(r"env|timeout|nice|time|exec|stdbuf|not|!|docker|podman|ssh|sudo|conda|micromamba|srun")


def _is(kind: re.Pattern[str], word: str) -> bool:
    return not word.startswith("-") and bool(kind.fullmatch(word.rpartition("/")[2]))


def is_opt(word: str) -> bool:
    return _is(_OPT, word)


def is_compiler(word: str) -> bool:
    return _is(_COMPILER, word)


def is_interpreter(word: str) -> bool:
    return _is(_INTERPRETER, word)


def runs_passes(words: Sequence[str]) -> bool:
    return any(is_opt(word) or word.rpartition("/")[2] == "iree-compile" for word in words)


def without_launchers(words: Sequence[str]) -> list[str]:
    """A command from its own program on."""
    own = (n for n, word in enumerate(words) if not (_is(_LAUNCHER, word) or re.match(r"-|\w+=|[\d.]+[smh]?$", word)))
    return list(words[next(own, len(words) - 1) :])


def first_argument(words: Sequence[str]) -> int:
    """What comes before the compiler, or before an interpreter's script, is not the compiler's."""
    if found := next((n + 1 for n, word in enumerate(words) if is_compiler(word)), 0):
        return found
    if is_interpreter(words[0]):
        return next((n + 1 for n, word in enumerate(words) if n and not word.startswith("-")), len(words))
    return len(words) if _is(_LAUNCHER, words[0]) else 1
