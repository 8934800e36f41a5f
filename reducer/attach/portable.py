"""Rewrites a command for another machine: tools go by name, and the files that it reads go into the bundle."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from oracles import placeholders
from oracles.environment import Environment
from reducer.attach import archives
from reducer.attach.privacy import Privacy
from reducer.errors import InputError

FOLDER = "files"
_LARGEST = 8 << 20
_LIBRARY = re.compile(r"\.(?:so|dylib)(?:\.|$)")
_ENTRY_POINT = re.compile(rb"(?s)#!.*\nfrom [\w.]+ import (\w+)\n.*sys\.argv\[0\].*sys\.exit\(\1\(\)\)\s*")
_OUTPUT_FLAGS = ("-o", "--o", ">", ">>")
_READS_WEIGHTS = re.compile(r"--parameters|--iree-(?:opt-import-parameters|parameter-import)")
_SCRIPT_PATH = re.compile(r"""(?<![\w./$}-])(?:/|\./|\.\./|~/|\$HOME/|\$\{HOME\}/)[\w.+@/-]+""")
_QUOTED_PATH = re.compile(r"""(?<=["'])/[^"'\n$]+(?=["'])""")


class Portable:
    """Remembers what it has copied, and where the tools were."""

    def __init__(self, env: Environment, privacy: Privacy, stage: Path) -> None:
        self._env, self._privacy, self._stage = env, privacy, stage
        self.folders: list[Path] = []  # where the tools are that lost their paths
        self.copies: dict[Path, str] = {}
        self.archives: dict[Path, str] = {}  # of weights. They only get a name here, since no whole one is copied

    def command(self, argv: Sequence[str]) -> list[str]:
        pairs = zip(["", *argv], argv, strict=False)
        return [self._word(word, before, is_program=not n) for n, (before, word) in enumerate(pairs)]

    def shell(self, line: str) -> str:
        before, written = "|", dict[str, str]()

        def rewritten(match: re.Match[str]) -> str:
            nonlocal before
            word, previous = placeholders.unquoted(match[0]), before
            before = word
            if match[0][0] in "|&;<>()":
                return match[0]
            new = written.get(word) or self._word(word, previous, is_program=previous[:1] in "|&;(")
            if previous in _OUTPUT_FLAGS:
                written[word] = new
            return match[0] if new == word else new if re.search(r"\$|\{\}", new) else shlex.quote(new)

        return placeholders.SHELL_WORD.sub(rewritten, line)

    def _word(self, word: str, before: str, is_program: bool) -> str:
        flag, equals, value = word.partition("=") if re.match(r"-*[\w-]+=", word) else ("", "", word)
        if value.startswith("/dev/") or (is_program and not equals and "/" not in word):
            return word
        if (flag or before) in _OUTPUT_FLAGS:
            return f"{flag}{equals}{self._privacy.text(Path(value).name)}" if value else word
        # The file may follow a further `=`, as in `--parameters=scope=w.irpa` or `--input=4xf32=@x.bin`.
        for name in (value.removeprefix("@"), value.rpartition("=")[2].removeprefix("@")):
            # A bare word, such as the `main` of `-e main`, is no file even if one has that name.
            path = self._existing(name) if re.search(r"[./]", name) else None
            if path and path.is_file():
                is_for_iree = bool(_READS_WEIGHTS.fullmatch(flag or before)) and path.suffix in archives.SUFFIXES
                return word.removesuffix(name) + self._file(path, is_for_iree=is_for_iree)
        if equals and value and value == self._privacy.user:
            return f"{flag}=user"
        return self._privacy.without_paths(self._inner_paths(word))

    def _inner_paths(self, text: str) -> str:
        def moved(match: re.Match[str]) -> str:
            path = self._existing(match[0])
            is_ours = path and path.is_file() and (_is_tool(path) or self._privacy.text(str(path)) != str(path))
            return self._file(path) if path and is_ours else match[0]

        return _SCRIPT_PATH.sub(moved, _QUOTED_PATH.sub(moved, text))

    def _existing(self, value: str) -> Path | None:
        path = self._env.cwd / os.path.expanduser(re.sub(r"^\$(HOME|\{HOME\})/", "~/", value))
        return path if value and os.path.exists(path) else None

    def _file(self, path: Path, *, is_for_iree: bool = False) -> str:
        if _is_tool(path):
            self.folders.append(path.parent)
            return path.name
        if is_for_iree or path.suffix.lower() == ".irpa":
            return self.archives.setdefault(path, f"{FOLDER}/weights{len(self.archives)}.irpa")
        if path not in self.copies:
            if path.stat().st_size > _LARGEST or _LIBRARY.search(path.name):
                return self._library(path)
            name = re.sub(r"[^\w.+-]", "_", self._privacy.text(path.name))
            taken = f"{FOLDER}/{name}" in self.copies.values()
            self.copies[path] = f"{FOLDER}/{len(self.copies)}-{name}" if taken else f"{FOLDER}/{name}"
            self._copy(path, self._stage / self.copies[path])
        return self.copies[path]

    def _library(self, path: Path) -> str:
        """A library belongs to one build of the tool. Those of the system keep their place."""
        if self._privacy.text(str(path)) == str(path):
            return str(path)
        if not _LIBRARY.search(path.name):
            raise InputError(f"The command reads {path}, which is too large for a bundle (over 8 MB).")
        self.folders.append(path.parent)
        return path.name

    def _copy(self, path: Path, target: Path) -> None:
        target.parent.mkdir(exist_ok=True)
        content = path.read_bytes()
        if b"\0" not in content:
            first, newline, rest = content.decode(errors="surrogateescape").partition("\n")
            if (shebang := re.fullmatch(r"#! ?(/\S+)", first)) and self._privacy.text(first) != first:
                self.folders.append(Path(shebang[1]).parent)
                first = f"#!/usr/bin/env {Path(shebang[1]).name}"
            head = first if first.startswith("#!") else self._inner_paths(first)
            content = self._privacy.text(head + newline + self._inner_paths(rest)).encode(errors="surrogateescape")
        target.write_bytes(content)
        shutil.copymode(path, target)


def _is_tool(path: Path) -> bool:
    """A binary or a package's entry point, as opposed to a script of the user's own."""
    if not os.access(path, os.X_OK) or _LIBRARY.search(path.name):
        return False
    with path.open("rb") as file:
        head = file.read(2048)
    return b"\0" in head or bool(_ENTRY_POINT.fullmatch(head))
