"""Which commits change what is built, and how long it takes to build one after another."""

import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from reducer.bisect.history.repository import History
from reducer.bisect.search.halving import Costs

_NOT_BUILT = re.compile(
    r"(?i)(?:^|/)(?:tests?|unittests|docs?|examples|\.github|\.ci)/|_test\.\w+$|\.(?:md|rst|png|svg|ipynb)$"
)
_COMPILED = re.compile(r"\.(?:c|cc|cpp|cxx|cu|h|hh|hpp|cuh)$")
_BUILD_FOLDERS = ("", "*/", "*/*/")
FIXED_SECONDS = 5.0  # of any step: the checkout, the link and the runs


class BuildCosts(Costs):
    """Goes by the names of the files that commits change, and by what Ninja has recorded of the builds so far."""

    def __init__(self, history: History, line: Sequence[str], tree: Path) -> None:
        self._tree, self._place = tree, {commit: n for n, commit in enumerate(line)}
        changed = history.changed_files(line[0], line[-1])
        self._files = [changed.get(commit, []) for commit in line]
        self._all_files = {file for files in self._files for file in files}
        self._users: dict[str, set[str]] = defaultdict(set)  # the objects that each file is compiled into
        self._seconds: dict[str, float] = {}
        self._has_record = False

    def learn(self) -> None:
        """To be called after a build."""
        for log in (log for folder in _BUILD_FOLDERS for log in self._tree.glob(f"{folder}.ninja_log")):
            for row in log.read_text(errors="replace").splitlines():
                # Start and end in milliseconds, the output's time, the output, and the command's hash.
                if timed := re.fullmatch(r"(\d+)\t(\d+)\t\d+\t(.+)\t\w+", row):
                    self._seconds[timed[3]] = (int(timed[2]) - int(timed[1])) / 1000
            for file, target in self._dependencies(log.parent):
                self._users[file].add(target)

    def matters(self, version: str) -> bool:
        return version not in self._place or any(map(self._is_built, self._files[self._place[version]]))

    def seconds(self, current: str, versions: Sequence[str]) -> list[float]:
        if not self._users or not all(version in self._place for version in (current, *versions)):
            return super().seconds(current, versions)
        start, cores = self._place[current], os.cpu_count() or 1
        work = {start: 0.0}
        for step, stop in ((1, len(self._files)), (-1, -1)):
            stale, seen, total = set[str](), set[str](), 0.0
            for place in range(start + step, stop, step):
                for file in set(self._files[max(place, place - step)]) - seen:
                    seen.add(file)
                    total += sum(self._seconds.get(each, 0) for each in self._users.get(file, set()) - stale)
                    stale |= self._users.get(file, set())
                work[place] = total
        return [FIXED_SECONDS + work[self._place[version]] / cores for version in versions]

    def _is_built(self, file: str) -> bool:
        if file in self._users:
            return True
        return not _NOT_BUILT.search(file) and not (self._has_record and _COMPILED.search(file))

    def _dependencies(self, folder: Path) -> Iterator[tuple[str, str]]:
        """Each changed file that the compiler read, with the object. LLVM's list is too long to hold, so it streams."""
        known: dict[str, str] = {}
        try:
            ninja = subprocess.Popen(
                ["ninja", "-t", "deps"], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            )
        except OSError:
            return
        with ninja:
            target = ""
            for row in map(os.fsdecode, ninja.stdout or ()):
                if not row.startswith(" "):
                    target = row.partition(": #deps")[0]
                    continue
                if row not in known:
                    known[row] = os.path.relpath(folder / row.strip(), self._tree)
                    self._has_record |= not known[row].startswith("..")
                if known[row] in self._all_files:
                    yield known[row], target
