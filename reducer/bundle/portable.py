"""Rewrites a command for another machine: tools go by name, and the files that it reads go into the bundle."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from oracles import placeholders
from oracles.environment import Environment
from oracles.tools import weight_archives
from reducer.bundle.privacy import Redactor
from reducer.errors import InputError

# The folder, within a bundle, of the files that its command reads.
FOLDER = "files"
_LARGEST_COPY = 8 << 20
_LIBRARY = re.compile(r"\.(?:so|dylib)(?:\.|$)")
# pip installs a package's commands as scripts of this shape.
_ENTRY_POINT = re.compile(rb"(?s)#!.*\nfrom [\w.]+ import (\w+)\n.*sys\.argv\[0\].*sys\.exit\(\1\(\)\)\s*")
_OUTPUT_FLAGS = ("-o", "--o", ">", ">>")
# These find paths within a longer text, such as a script. Only a quoted path may hold spaces.
_BARE_PATH = re.compile(r"""(?<![\w./$}-])(?:/|\./|\.\./|~/|\$HOME/|\$\{HOME\}/)[\w.+@/-]+""")
_QUOTED_PATH = re.compile(r"""(?<=["'])/[^"'\n$]+(?=["'])""")


class Portable:
    """Rewrites the commands of one bundle, and copies the files that they read to `stage`, the bundle's folder."""

    def __init__(self, env: Environment, redactor: Redactor, stage: Path) -> None:
        self._env = env
        self._redactor = redactor
        self._stage = stage
        # The folders of the tools and libraries that now go by name. A replay on this machine has to search them.
        self.folders: list[Path] = []
        # Each file that was copied, with its path within the bundle.
        self.copies: dict[Path, str] = {}
        # The same for archives of weights. They only get a name here, since no archive is copied whole.
        self.archives: dict[Path, str] = {}

    def command(self, argv: Sequence[str]) -> list[str]:
        """Rewrites an argument list."""
        rewritten = []
        for index, word in enumerate(argv):
            previous = argv[index - 1] if index else ""
            rewritten.append(self._word(word, previous, is_program=index == 0))
        return rewritten

    def shell(self, line: str) -> str:
        """Rewrites a shell line, and leaves its operators and spacing as they are."""
        # The first word is a program, like one that follows a pipe.
        last_word = "|"
        # A file that one command writes must have the same new name where a later command reads it.
        outputs: dict[str, str] = {}

        def rewrite(match: re.Match[str]) -> str:
            nonlocal last_word
            previous = last_word
            word = placeholders.unquoted(match[0])
            last_word = word
            is_operator = match[0][0] in "|&;<>()"
            if is_operator:
                return match[0]
            new = outputs.get(word) or self._word(word, previous, is_program=previous[:1] in "|&;(")
            if previous in _OUTPUT_FLAGS:
                outputs[word] = new
            if new == word:
                return match[0]
            must_expand = re.search(r"\$|\{\}", new)
            return new if must_expand else shlex.quote(new)

        return placeholders.SHELL_WORD.sub(rewrite, line)

    def _word(self, word: str, previous: str, *, is_program: bool) -> str:
        """Rewrites one word, which may have the form `flag=value` or be the value of the `previous` word."""
        flag, equals, value = word.partition("=") if re.match(r"-*[\w-]+=", word) else ("", "", word)
        is_found_on_path = is_program and not equals and "/" not in word
        if is_found_on_path or value.startswith("/dev/"):
            return word
        if (flag or previous) in _OUTPUT_FLAGS:
            return f"{flag}{equals}{self._redactor.text(Path(value).name)}" if value else word
        # The file may follow a further `=`, as in `--parameters=scope=w.irpa` or `--input=4xf32=@x.bin`.
        for name in (value.removeprefix("@"), value.rpartition("=")[2].removeprefix("@")):
            # A bare word, such as the `main` of `-e main`, is no file even if one has that name.
            path = self._existing(name) if re.search(r"[./]", name) else None
            if path and path.is_file():
                return word.removesuffix(name) + self._new_name(path, flag or previous)
        is_account_name = value and value == self._redactor.user
        if equals and is_account_name:
            return f"{flag}=user"
        return self._redactor.without_paths(self._rewrite_paths_in(word))

    def _rewrite_paths_in(self, text: str) -> str:
        """Gives each tool and private file that a text names its name in the bundle."""

        def rewrite(match: re.Match[str]) -> str:
            path = self._existing(match[0])
            if path is None or not path.is_file():
                return match[0]
            return self._new_name(path) if _is_tool(path) or self._is_private(str(path)) else match[0]

        return _BARE_PATH.sub(rewrite, _QUOTED_PATH.sub(rewrite, text))

    def _is_private(self, text: str) -> bool:
        return self._redactor.text(text) != text

    def _existing(self, name: str) -> Path | None:
        path = self._env.cwd / os.path.expanduser(re.sub(r"^\$(HOME|\{HOME\})/", "~/", name))
        return path if name and os.path.exists(path) else None

    def _new_name(self, path: Path, flag: str = "") -> str:
        """What the bundle's command calls this file, which is copied if need be. `flag` is the one that names it."""
        if _is_tool(path):
            self.folders.append(path.parent)
            return path.name
        if weight_archives.is_archive(path, flag):
            return self.archives.setdefault(path, f"{FOLDER}/weights{len(self.archives)}{weight_archives.SUFFIX}")
        if path in self.copies:
            return self.copies[path]
        if path.stat().st_size > _LARGEST_COPY or _LIBRARY.search(path.name):
            return self._name_without_copy(path)
        name = re.sub(r"[^\w.+-]", "_", self._redactor.text(path.name))
        if f"{FOLDER}/{name}" in self.copies.values():
            name = f"{len(self.copies)}-{name}"
        self.copies[path] = f"{FOLDER}/{name}"
        self._copy(path, self._stage / self.copies[path])
        return self.copies[path]

    def _name_without_copy(self, path: Path) -> str:
        """For a large file, or a library, which belongs to one build of the tool. The system's keep their paths."""
        if not self._is_private(str(path)):
            return str(path)
        if not _LIBRARY.search(path.name):
            raise InputError(f"The command reads {path}, which is too large for a bundle (over 8 MB).")
        self.folders.append(path.parent)
        return path.name

    def _copy(self, path: Path, target: Path) -> None:
        target.parent.mkdir(exist_ok=True)
        content = path.read_bytes()
        is_text = b"\0" not in content
        if is_text:
            content = self._rewrite_text(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        target.write_bytes(content)
        shutil.copymode(path, target)

    def _rewrite_text(self, text: str) -> str:
        """A text file may be a script, which names an interpreter and further files."""
        first_line, newline, rest = text.partition("\n")
        shebang = re.fullmatch(r"#! ?(/\S+)", first_line)
        if shebang and self._is_private(first_line):
            interpreter = Path(shebang[1])
            self.folders.append(interpreter.parent)
            first_line = f"#!/usr/bin/env {interpreter.name}"
        elif not first_line.startswith("#!"):
            first_line = self._rewrite_paths_in(first_line)
        return self._redactor.text(first_line + newline + self._rewrite_paths_in(rest))


def _is_tool(path: Path) -> bool:
    """Whether it is a binary or a package's command, which a maintainer has too, and not the user's own script."""
    if not os.access(path, os.X_OK) or _LIBRARY.search(path.name):
        return False
    with path.open("rb") as file:
        head = file.read(2048)
    return b"\0" in head or bool(_ENTRY_POINT.fullmatch(head))
