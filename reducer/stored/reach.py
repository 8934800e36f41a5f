"""What a command takes from the folder in which it runs. `./tool.sh` is another program in every folder."""

import contextlib
import os
import re
import shlex
import shutil
import stat
from collections.abc import Iterable, Iterator
from importlib.machinery import all_suffixes
from pathlib import Path

from oracles.programs import is_compiler, is_interpreter
from reducer import files
from reducer.stored import fingerprint

_LARGEST_HASHED = 8 << 20
_MOST_FILES = 200
_PATH_LIKE = re.compile(r"[\w./+*-]+")
_FIRST_WORD = re.compile(r"(?m)(?:^|[|&;`]|[\s$]\(|\bexec )[ \t]*([\w./+-]+)(?=$|[ \t]+[^= \t])")
_PATTERN = re.compile(r"(?:[\w.+-]+/)+\*[\w.+-]*|\*\.\w+")  # such as checks/* and *.sh
_PYTHON = re.compile(r"python[\d.]*")
_SHELL = re.compile(r"(?:ba|da|z)?sh")


def identity(path: Path) -> str:
    """Equal for a plain file and its copy. Anything else keeps it only when it is renamed.

    A binary or a link is no plain file here, since it loads what lies beside it, as `venv/bin/python` does.
    """
    try:
        status = path.lstat()
        is_small_file = stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_HASHED
        is_binary = is_small_file and os.access(path, os.X_OK) and fingerprint.script_text(path) is None
        if is_small_file and not is_binary:
            return files.digest(path)
    except OSError:
        return "unreadable"
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def in_folder(texts: Iterable[str], folder: Path) -> dict[str, str]:
    """The identity of each file that these words and shell lines, or the scripts that they name, may use there.

    It errs towards too many. Where the files can't be listed, the folder itself is one of them.
    """
    found: set[Path] = set()
    script_folders = {folder}
    pending = [(text, folder) for text in texts]
    # The names of those that may be started. In a command, one may follow a launcher such as `timeout`.
    programs = {os.path.basename(word) for text, _ in pending if "\n" not in text for word in text.split()}
    for word in {word for text, _ in pending for word in _words(text)}:
        # A script outside the folder is the user's own, but it may call something in the folder.
        pending += [(_code(script), folder) for script in _installed(word)]
    while pending and len(found) <= _MOST_FILES:
        text, home = pending.pop()
        programs |= {os.path.basename(word) for word in _FIRST_WORD.findall(text)}
        if _PYTHON.search(text):
            programs.add("python")
        for path in {path for word in _words(text) for path in _local_files(word, folder, home)} - found:
            found.add(path)
            code = _code(path)
            if code:
                pending.append((code, path.parent))
                script_folders.add(path.parent)
    if "python" in programs:
        # Python looks for every module, even of its own library, in the script's folder or the working one first.
        found |= {path for each in script_folders for path in _importable(each)}
    if len(found) > _MOST_FILES or any(map(_reads_the_folder, programs)):
        return {".": str(folder)}
    return {os.path.relpath(path, folder): identity(path) for path in found}


def _words(text: str) -> set[str]:
    words = {text, *_PATH_LIKE.findall(text)}
    # A path with a space in it is a word only to the shell, or between its quotes.
    words.update(re.findall(r'"([^"\n]+)"', text), re.findall(r"'([^'\n]+)'", text))
    if len(text) < 4096:
        with contextlib.suppress(ValueError):
            words.update(shlex.split(text))
    words |= {word.rpartition("=")[2].removeprefix("@") for word in words}
    return {word for word in words if word and "\0" not in word and len(word) < 4096}


def _local_files(word: str, folder: Path, home: Path) -> list[Path]:
    """`home` is the folder of the script that holds the word, as in `$(dirname $0)/helper.sh`."""
    relative = word.lstrip("/")
    if not relative.strip("./*"):
        return []
    if _PATTERN.fullmatch(relative):
        return [path for base in (folder, home) for path in base.glob(relative)]
    return [Path(os.path.normpath(base / relative)) for base in (folder, home) if os.path.exists(base / relative)]


def _installed(word: str) -> list[Path]:
    """The file that a word names by an absolute path, or on PATH."""
    if is_compiler(word) or is_interpreter(word):
        return []
    if os.path.isabs(word):
        return [Path(word)]
    program = None if os.sep in word else shutil.which(word)
    return [Path(program)] if program else []


def _code(path: Path) -> str:
    """The text of a file that may be a script or a list of flags."""
    try:
        return (path.is_file() and fingerprint.script_text(path)) or ""
    except OSError:
        return ""


def _importable(folder: Path) -> Iterator[Path]:
    suffixes = all_suffixes()
    with contextlib.suppress(OSError):
        for path in folder.iterdir():
            module = path.name.partition(".")[0]
            is_module = path.name.removeprefix(module) in suffixes
            is_package = any(os.path.exists(path / f"__init__{suffix}") for suffix in suffixes)
            if module.isidentifier() and (is_module or is_package or path.name == "__pycache__"):
                yield path


def _reads_the_folder(name: str) -> bool:
    """`make` or `cargo` runs what it finds in the folder, without being told any file's name."""
    return is_interpreter(name) and not (_PYTHON.fullmatch(name) or _SHELL.fullmatch(name))
