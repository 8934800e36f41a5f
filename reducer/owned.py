"""The one way to write or delete a file in a folder of the user's.

We replace or delete only a path that the user named, and files that we wrote for the same OUT and that nobody has
edited. A hidden ledger beside OUT says which those are. It notes each file before that file takes its place, so it is
right however a run ends.

The ledger may come from a stranger. So it never supplies a path: it only answers for the paths that our own code asks
about, and it can claim a file only by its very contents. A link is never ours.
"""

import contextlib
import enum
import filecmp
import itertools
import json
import os
import shutil
import stat
import threading
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from reducer import files
from reducer.errors import InputError

FORMAT = 1
# A larger file is known by its size and time of change, since weights may take minutes to hash.
LARGEST_HASHED = 32 << 20
_LARGEST_LEDGER = 16 << 20
_LEDGER_RESTART_BYTES = 16 << 10
# The steps of a reduction write from several threads. Other processes are kept out by `files.locked`.
_ledger_lock = threading.RLock()


class FileState(enum.Enum):
    """What lies at a path. Where that is in our way, the value says why."""

    ABSENT = enum.auto()
    OURS = enum.auto()
    PRESUMED = enum.auto()  # It is ours by every sign, but nothing proves that it is unedited.
    EDITED = "has changed since ir-reducer wrote it"
    FOREIGN = "is not known to be ir-reducer's"
    LINK = "is a link"

    @property
    def is_free(self) -> bool:
        return self in (FileState.ABSENT, FileState.OURS, FileState.PRESUMED)


class InTheWay(InputError):
    """A file that may be the user's lies where we would write."""


@dataclass(frozen=True)
class _Version:
    """The contents that a file had when we wrote it."""

    size: int
    sha256: str | None = None
    mtime_ns: int | None = None  # of a file that is too large to hash
    is_presumed: bool = False

    @staticmethod
    def of(path: Path) -> "_Version":
        status = path.stat()
        if status.st_size > LARGEST_HASHED:
            return _Version(status.st_size, mtime_ns=status.st_mtime_ns)
        return _Version(status.st_size, sha256=files.digest(path))


_Ledger = dict[str, list[_Version]]  # by the name of the file


@dataclass(frozen=True)
class OwnedFiles:
    """The files that belong to one OUT. All that is known of them is on disk, so any two instances agree."""

    out: Path
    named: tuple[Path, ...] = ()  # The user named these as outputs, so they are replaced whatever they hold.
    keeps_copy_of_out: bool = False  # An OUT that is not ours is renamed to make room, where other files are refused.
    read: tuple[Path, ...] = ()  # The command reads these, so they stay even if we once wrote them.
    note: Callable[[str], None] = field(default=lambda _: None, compare=False)

    @property
    def ledger(self) -> Path:
        return self.out.with_name(f".{self.out.name}.written")

    def state(self, path: Path) -> FileState:
        return self._look_up(path, self._load())[0]

    def is_listed(self, path: Path) -> bool:
        """Whether we have written a file of this name, whatever lies there now."""
        return self._is_beside(path) and path.name in self._load()

    def is_free(self, path: Path) -> bool:
        return not self._objection(path, self.state(path))

    def require_free(self, paths: Iterable[Path]) -> None:
        """Names every file that is in the way, so that the user need not find them one run at a time."""
        ledger = self._load()
        objections = [self._objection(path, self._look_up(path, ledger)[0]) for path in paths]
        _refuse([each for each in objections if each])

    @contextlib.contextmanager
    def replacing(self, path: Path) -> Iterator[Path]:
        """Yields a file to write, which takes the place of `path` once it is whole.

        Files that are written beside it, such as its weights, move too. If one of them may not, none does.
        """
        is_named = path in self.named
        if is_named and path.exists() and not path.is_file():  # /dev/null, say
            yield path
            return
        target = path.resolve() if is_named else path
        with files.staging_folder(target, shown_as=path) as stage:
            partial = stage / path.name
            yield partial
            moves = {path.with_name(each.name): each for each in sorted(stage.iterdir()) if each != partial}
            moves[path] = partial
            with _ledger_lock:
                self._make_room(moves)
                for place, written in moves.items():
                    if place == path:
                        written.replace(target)
                    elif target.parent.samefile(place.parent):
                        written.replace(place)
                    else:  # OUT is a link, which may lead to another file system.
                        place.unlink(missing_ok=True)
                        shutil.move(written, place)

    def write_text(self, path: Path, text: str) -> None:
        # Two threads may write one script, and would then share its staging folder.
        with _ledger_lock, self.replacing(path) as partial:
            partial.write_text(text, "utf-8")

    def copy(self, source: Path, path: Path) -> None:
        with self.replacing(path) as partial:
            shutil.copyfile(source, partial)

    def amend(self, path: Path, text: str, loses_a_part: bool) -> None:
        """Writes a text that was made from what the file holds. A file that was not ours does not become so."""
        with _ledger_lock:
            state = self.state(path)
            if state is FileState.OURS:
                self.write_text(path, text)
                return
            if path in self.named:
                if path.exists() and not path.is_file():  # /dev/stdout, say
                    path.write_text(text, "utf-8")
                else:
                    files.write_text(path.resolve(), text)
                return
            if state is FileState.LINK:
                _refuse([f"{path} {state.value}"])
            if state is FileState.EDITED and loses_a_part:
                self._set_aside(path)
            files.write_text(path, text)
            if state is FileState.PRESUMED:
                self.adopt(path, is_proven=False)

    def remove(self, path: Path) -> None:
        """Deletes the file if it is ours. Any other stays, also at a path that the user named."""
        with _ledger_lock:
            ledger = self._load()
            state, _ = self._look_up(path, ledger)
            if state not in (FileState.OURS, FileState.PRESUMED) or self.is_read(path):
                return
            if state is FileState.PRESUMED:
                self._set_aside(path)
            else:
                path.unlink()
            self._store(ledger)

    def adopt(self, path: Path, is_proven: bool) -> None:
        """Takes a file as ours on other evidence. Without proof, it is kept under another name once it has to go."""
        with _ledger_lock:
            ledger = self._load()
            if self._look_up(path, ledger)[0] in (FileState.FOREIGN, FileState.EDITED) and _is_plain_file(path):
                ledger[path.name] = [replace(_Version.of(path), is_presumed=not is_proven)]
                self._store(ledger)

    def _make_room(self, moves: dict[Path, Path]) -> None:
        """`moves` has the file that is to go to each place."""
        ledger = self._load()
        found = {place: self._look_up(place, ledger) for place in moves}
        objections = [self._objection(place, state) for place, (state, _) in found.items()]
        _refuse([each for each in objections if each])
        for place, written in moves.items():
            state, old_version = found[place]
            may_hold_work = state not in (FileState.ABSENT, FileState.OURS) and place not in self.named
            if may_hold_work and not filecmp.cmp(place, written, shallow=False):
                self._set_aside(place)
            if self._is_beside(place):
                # The old version stays listed, since we may be killed before the new one takes its place.
                ledger[place.name] = [_Version.of(written), *([old_version] if old_version else [])]
        self._store(ledger, coming={place.name for place in moves})

    def _objection(self, path: Path, state: FileState) -> str:
        if self.is_read(path):
            return f"{path} is read by this command"
        if state.is_free or path in self.named:
            return ""
        if path == self.out and self.keeps_copy_of_out and _is_plain_file(path):
            return ""
        return f"{path} {state.value}"

    def _set_aside(self, path: Path) -> None:
        """Renames it as `cp --backup=numbered` would."""
        names = (path.with_name(f"{path.name}.~{number}~") for number in itertools.count(1))
        backup = next(name for name in names if not os.path.lexists(name))
        path.rename(backup)
        self.note(f"The earlier {path} may hold edits of yours, so it is kept as {backup.name}.")

    def _look_up(self, path: Path, ledger: _Ledger) -> tuple[FileState, _Version | None]:
        if path.is_symlink():
            return FileState.LINK, None
        if not path.exists():
            return FileState.ABSENT, None
        versions = ledger.get(path.name) if self._is_beside(path) else None
        if not versions or not path.is_file() or not os.access(path, os.R_OK):
            return FileState.FOREIGN, None
        actual = _Version.of(path)
        for version in versions:
            if replace(version, is_presumed=False) == actual:
                return FileState.PRESUMED if version.is_presumed else FileState.OURS, version
        return FileState.EDITED, None

    def _is_beside(self, path: Path) -> bool:
        return path.parent == self.out.parent or path.parent.resolve() == self.out.parent.resolve()

    def is_read(self, path: Path) -> bool:
        return path.exists() and any(each.exists() and path.samefile(each) for each in self.read)

    def _load(self) -> _Ledger:
        """Each line is a whole ledger, and the last that can be read counts. A kill may have cut one short."""
        if not _is_plain_file(self.ledger) or self.ledger.stat().st_size > _LARGEST_LEDGER:
            return {}
        try:
            lines = self.ledger.read_bytes().splitlines()
        except OSError:
            return {}
        for line in reversed(lines):
            with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
                stored = json.loads(line)
                if stored["format"] == FORMAT:
                    return {name: [_Version(**each) for each in listed] for name, listed in stored["files"].items()}
        return {}

    def _store(self, ledger: _Ledger, coming: Container[str] = ()) -> None:
        """Forgets the files that are gone. The ledger goes with the last of them."""
        folder = self.out.parent
        kept = {name for name in ledger if name in coming or os.path.lexists(folder / name)}
        if not kept:
            self.ledger.unlink(missing_ok=True)
            return
        listed = {name: [vars(version) for version in ledger[name]] for name in sorted(kept)}
        line = "\n" + json.dumps({"format": FORMAT, "files": listed})
        # A report is rewritten after every run, and adding a line costs far less than replacing a file.
        if self._may_append():
            with self.ledger.open("a", encoding="utf-8") as opened:
                opened.write(line)
        else:
            files.write_text(self.ledger, line)

    def _may_append(self) -> bool:
        """Not through a link of either kind, which may lead to a file of the user's."""
        if not _is_plain_file(self.ledger) or not os.access(self.ledger, os.W_OK):
            return False
        status = self.ledger.stat()
        return status.st_nlink == 1 and status.st_size < _LEDGER_RESTART_BYTES


def _is_plain_file(path: Path) -> bool:
    try:
        return stat.S_ISREG(path.lstat().st_mode)
    except OSError:
        return False


def _refuse(objections: list[str]) -> None:
    if len(objections) == 1:
        raise InTheWay(f"{objections[0]}, so we won't overwrite or delete it. Move it away, or give -o another name.")
    if objections:
        lines = "".join(f"\n  {each}" for each in objections)
        raise InTheWay(f"We won't overwrite or delete these files. Move them away, or give -o another name.{lines}")
