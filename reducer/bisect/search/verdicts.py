"""Stores the runs that a bisection has made, so that an interrupted search goes on where it stopped."""

from pathlib import Path

from filelock import FileLock

from reducer.bisect.search.evidence import VersionRun
from reducer.errors import InputError
from reducer.stored import json_files
from reducer.stored.migrations import bisect_runs

FORMAT = 1


class Verdicts:
    """The runs of one repro on each commit or release. Several searches may share the file that holds them."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / "verdicts.json"
        self.earlier = self._read()
        self._new_runs: dict[str, list[VersionRun]] = {}

    def add(self, version: str, sample: VersionRun) -> None:
        """Stores a run. A version's new runs take the place of its earlier ones."""
        self._new_runs.setdefault(version, []).append(sample)
        with FileLock(self._file.with_suffix(".lock")):
            # Another search may have added runs since we last read the file.
            runs = self._read() | self._new_runs
            json_files.store(self._file, {"format": FORMAT, "runs": json_files.to_json(runs)})

    def forget(self) -> None:
        self._file.unlink(missing_ok=True)

    def _read(self) -> dict[str, list[VersionRun]]:
        try:
            stored = json_files.load(self._file, "a cache", FORMAT)["runs"]
            runs = {version: [bisect_runs.upgraded(run) for run in each] for version, each in stored.items()}
            return json_files.from_json(runs, dict[str, list[VersionRun]], "The cache")
        except (InputError, KeyError, TypeError, AttributeError):
            # A file that is missing, damaged or too new only means that the runs are made again.
            return {}
