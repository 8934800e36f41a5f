"""Verdicts and repros of earlier runs, one small file each, so that a kill loses only what was running."""

import contextlib
import hashlib
import json
import os
import shutil
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

from reducer import files
from reducer.errors import InputError
from reducer.stored.json_files import from_json, to_json
from reducer.triage import group_folder, layout
from reducer.triage.tasks import Blockers, Check, Explanation, GroupRepro, ModelVerdict, Reduce, Survey

FORMAT = 1
KEPT_DAYS = 30


def key_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:32]


class Cache:
    """The hidden folder in a triage's own."""

    def __init__(self, out: Path, is_fresh: bool) -> None:
        self._groups, self._folder, self._is_fresh = out / layout.GROUPS, out / layout.CACHE / str(FORMAT), is_fresh
        self._folder.mkdir(parents=True, exist_ok=True)

    def finding(self, key: str, task: Check) -> ModelVerdict | None:
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError, InputError):
            found = from_json(self._read(key), ModelVerdict, key)
            # Other limits change only the verdicts that met the old ones, or would meet the new.
            if found.limits == [task.timeout, task.memory] or (not found.limits and found.seconds <= task.timeout):
                return found
        return None

    def repro(self, key: str, task: Reduce) -> GroupRepro | None:
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError, InputError):
            stored = self._read(key)
            found = from_json(stored["repro"], GroupRepro, key)
            if found.file and Path(found.file).name != found.file:
                return None  # A cache from a stranger must not lead the summary and the page to a file of its choosing.
            needed = [found.file, f"{layout.BUNDLE}/issue.md"] if found.issue else [found.file]
            is_whole = not found.file or all((task.folder / name).is_file() for name in needed)
            if is_whole and (not found.is_cut_short or stored["max_time"] == task.max_time):
                return found
        return None

    def blockers(self, key: str, task: Survey) -> Blockers | None:
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError, InputError):
            if (found := from_json(self._read(key), Blockers, key)).max_time in (None, task.max_time):
                return found
        return None

    def explanation(self, key: str) -> Explanation | None:
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError, InputError):
            return from_json(self._read(key), Explanation, key)
        return None

    def keep(self, key: str, result: ModelVerdict | Blockers | Explanation) -> None:
        if result.is_lasting:
            self._write(key, to_json(result))

    def keep_repro(self, key: str, task: Reduce, repro: GroupRepro) -> None:
        if repro.is_lasting:
            self._write(key, {"repro": to_json(repro), "max_time": task.max_time})
        if task.folder.is_dir():
            # A file that the user put there before this run must not come to count as ours.
            is_ours = group_folder.holds_only_ours(task.out)
            self._write(task.folder.name, _contents(task.folder) if is_ours else {})

    def tidy(self, in_use: Collection[Path]) -> None:
        """Removes what has long gone unused, and the folders of groups that are gone, unless the user changed them."""
        for group in self._groups.glob(layout.GROUP_NAMES):
            with contextlib.suppress(OSError, ValueError):
                written = self._load(group.name)
                if group not in in_use and written == _contents(group) and all(map(_is_name_of_ours, written)):
                    shutil.rmtree(group)
        for entry in self._folder.glob("*.json"):
            if entry.lstat().st_mtime < time.time() - KEPT_DAYS * 86400:
                entry.unlink()

    def _read(self, key: str) -> Any:
        if self._is_fresh:
            raise KeyError(key)
        return self._load(key)

    def _load(self, key: str) -> Any:
        stored = json.loads((entry := self._folder / f"{key}.json").read_bytes())
        os.utime(entry, follow_symlinks=False)
        return stored

    def _write(self, key: str, fields: dict[str, Any]) -> None:
        files.write_text(self._folder / f"{key}.json", json.dumps(fields))


def _contents(group: Path) -> dict[str, str]:
    """The hash of each file. We write no links, so none gets a hash."""
    paths = (path for path in group.rglob("*") if path.is_symlink() or not path.is_dir())
    return {
        str(path.relative_to(group)): files.digest(path) if path.is_file() and not path.is_symlink() else ""
        for path in paths
    }


def _is_name_of_ours(name: str) -> bool:
    """Earlier releases listed the user's files in a group's folder too, and a cache may come from a stranger."""
    return name.startswith((f"{layout.REPRO}.", f".{layout.REPRO}.", f"{layout.BUNDLE}/", f"{layout.BUNDLE}.zip"))
