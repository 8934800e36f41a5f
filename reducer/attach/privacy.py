"""Keeps the user's folders and name out of what is sent."""

import getpass
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

PATH = re.compile(r"(?<![\w.:/+*>)}$~-])/[\w.+@~-]+(?:/[\w.+@~-]+)+")
_SYSTEM = ("usr", "lib", "lib64", "bin", "sbin", "dev", "etc", "proc", "sys")
_HOMES = ("home", "Users")
# Accounts that name nobody, and that are also words of compilers.
_NOBODY = ("root", "user", "admin", "test", "build", "runner", "ubuntu", "dev", "ci", "app", "onnx", "iree", "llvm")
_FREE_TEXT = re.compile(r'"(?:[^"\\\n]++|\\.)*+(?:"\(?)?|//.*|@[\w$.-]+')
_OP_NAME = re.compile(r'"[\w.]+"\(|"onnx\.\w+"')
_HIDDEN = "/home/hidden"


@dataclass(frozen=True)
class Privacy:
    """What is private on this machine."""

    folders: tuple[str, ...]  # longest first. They may hold spaces, so no pattern would find their ends
    user: str

    @staticmethod
    def of(folders: Iterable[Path]) -> "Privacy":
        known = {str(form) for f in (Path.home(), Path.cwd(), *folders) for form in (f.absolute(), f.resolve())}
        private = [folder for folder in known if folder != "/" and Path(folder).parts[1] not in _SYSTEM]
        try:
            user = getpass.getuser()
        except (KeyError, OSError):  # a container's user may have no name
            user = ""
        return Privacy(tuple(sorted(private, key=len, reverse=True)), "" if user in _NOBODY or not user[2:] else user)

    def text(self, text: str) -> str:
        """For what is only read: each private path is cut to its last name."""
        return self.without_user(self.without_paths(text))

    def ir(self, text: str) -> str:
        """Only strings, comments and symbols are free text. An op may well be called `max`."""
        return _FREE_TEXT.sub(lambda m: m[0] if _OP_NAME.fullmatch(m[0]) else self.text(m[0]), text)

    def without_paths(self, text: str) -> str:
        for folder in self.folders:
            text = re.sub(rf"(?:file://|(?<![\w.-])){re.escape(folder)}(?![\w.+-])", _HIDDEN, text)
        return PATH.sub(lambda m: _last_name(m[0]) if _is_private(m[0]) else m[0], text)

    def without_user(self, text: str, stand_in: str = "user") -> str:
        if not self.user:
            return text
        return re.sub(rf"(?<![A-Za-z0-9]){re.escape(self.user)}(?![A-Za-z0-9])", stand_in, text)

    def leak_in(self, content: bytes) -> str:
        """A private path in a file that can't be rewritten, or nothing."""
        text = content.decode(errors="replace")
        # A short one, such as /src, is also a part of many other paths.
        known = (("" if "/" in folder[1:] else r"(?<![\w.-])") + re.escape(f"{folder}/") for folder in self.folders)
        found = re.search("|".join([*known, rf"(?<![\w.-])/(?:{'|'.join(_HOMES)})/[\w.-]+"]), text)
        return found[0] if found else ""


def _is_private(path: str) -> bool:
    """Paths from the machine that built the tool are not ours to hide, and they help its maintainers."""
    top = path.split("/")[1]
    return top in _HOMES or (top not in _SYSTEM and os.path.exists(f"/{top}"))


def _last_name(path: str) -> str:
    is_home = path.count("/") == 2 and path.split("/")[1] in _HOMES
    return "." if is_home else path.rpartition("/")[2]
