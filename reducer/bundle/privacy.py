"""Keeps the user's folders and account name out of a bundle: the repro, scripts and issue for a maintainer."""

import getpass
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from oracles.tools import messages, projects

# An absolute path. What comes before it tells it from a part of a URL, of a relative path, of a variable or of a
# division.
_PATH = re.compile(r"(?<![\w./+*>)}$~-])/[\w.+@~-]+(?:/[\w.+@~-]+)+")
# Paths under these top-level folders are the same on every machine.
_SYSTEM = ("usr", "lib", "lib64", "bin", "sbin", "dev", "etc", "proc", "sys")
_HOMES = ("home", "Users")
# These account names identify nobody, and replacing them would garble ordinary words in messages and IR.
_NOBODY = ("root", "user", "admin", "test", "build", "runner", "ubuntu", "dev", "ci", "app", *projects.ACCOUNT_NAMES)
# Free text in IR is a string, a comment or a symbol. But a string is an op's name if "(" follows it, as in MLIR's
# generic form, or if it is the `"onnx.Add"` of a `torch.operator`.
_FREE_TEXT = re.compile(r'"(?:[^"\\\n]++|\\.)*+(?:"\(?)?|//.*|@[\w$.-]+')
_OP_NAME = re.compile(rf'"[\w.]+"\(|{messages.WRAPPED_OP_NAME}')
# `_PATH` stops at a space, so each known private folder is first replaced by this path. It is then cut like any other.
_HIDDEN = "/home/hidden"


@dataclass(frozen=True)
class Redactor:
    """Knows what is private on this machine, and takes it out of text."""

    # The private folders, longest first. They may hold spaces, so no pattern could find where they end.
    folders: tuple[str, ...]
    # The user's account name, or "" if it need not be hidden.
    user: str

    @staticmethod
    def of(folders: Iterable[Path]) -> "Redactor":
        """One that hides these folders, the home folder and the working folder."""
        known = set()
        for folder in (Path.home(), Path.cwd(), *folders):
            known |= {str(folder.absolute()), str(folder.resolve())}
        private = [folder for folder in known if folder != "/" and Path(folder).parts[1] not in _SYSTEM]
        try:
            user = getpass.getuser()
        except (KeyError, OSError):  # A container's user may have no name.
            user = ""
        if user in _NOBODY or len(user) < 3:
            user = ""
        return Redactor(tuple(sorted(private, key=len, reverse=True)), user)

    def text(self, text: str) -> str:
        """Cleans text that people will read: each private path is cut to its last name, and the user's name goes."""
        return self.without_user(self.without_paths(text))

    def ir(self, text: str) -> str:
        """Cleans only the strings, comments and symbols of IR, so that the user `max` does not rename an op `max`."""
        return _FREE_TEXT.sub(lambda found: found[0] if _OP_NAME.fullmatch(found[0]) else self.text(found[0]), text)

    def without_paths(self, text: str) -> str:
        for folder in self.folders:
            text = re.sub(rf"(?:file://|(?<![\w.-])){re.escape(folder)}(?![\w.+-])", _HIDDEN, text)
        return _PATH.sub(lambda path: _last_name(path[0]) if _is_private(path[0]) else path[0], text)

    def without_user(self, text: str, stand_in: str = "user") -> str:
        if not self.user:
            return text
        return re.sub(rf"(?<![A-Za-z0-9]){re.escape(self.user)}(?![A-Za-z0-9])", stand_in, text)

    def leak_in(self, content: bytes) -> str:
        """The first private path in a file's content, or "" if it has none."""
        text = content.decode(errors="replace")
        start_of_path = r"(?<![\w.-])"
        patterns = []
        for folder in self.folders:
            # A top-level folder, such as /src, is also a part of many other paths, so it counts only at their start.
            is_top_level = "/" not in folder[1:]
            patterns.append((start_of_path if is_top_level else "") + re.escape(f"{folder}/"))
        patterns.append(rf"{start_of_path}/(?:{'|'.join(_HOMES)})/[\w.-]+")
        found = re.search("|".join(patterns), text)
        return found[0] if found else ""


def _is_private(path: str) -> bool:
    """Whether it is a path of this machine. Any other is from the compiler's own build, and helps its maintainers."""
    top = path.split("/")[1]
    return top in _HOMES or (top not in _SYSTEM and os.path.exists(f"/{top}"))


def _last_name(path: str) -> str:
    is_home = path.count("/") == 2 and path.split("/")[1] in _HOMES
    return "." if is_home else path.rpartition("/")[2]
