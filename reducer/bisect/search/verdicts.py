"""The stored runs of one question, so that an interrupted search goes on where it stopped."""

from pathlib import Path

from filelock import FileLock

from reducer.bisect.search.evidence import VersionRun
from reducer.errors import InputError
from reducer.stored import report

FORMAT = 1
_UNSTATED = {"comparison": 1}  # what holds for a run that was stored without these fields


class Verdicts:
    """The runs of each version, in one file that several searches may share."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / "verdicts.json"
        self.earlier = self._read()
        self._now: dict[str, list[VersionRun]] = {}

    def add(self, version: str, sample: VersionRun) -> None:
        """A version's new runs take the place of its earlier ones."""
        self._now.setdefault(version, []).append(sample)
        with FileLock(self._file.with_suffix(".lock")):
            report.store(self._file, {"format": FORMAT, "runs": report.to_json(self._read() | self._now)})

    def forget(self) -> None:
        self._file.unlink(missing_ok=True)

    def _read(self) -> dict[str, list[VersionRun]]:
        """A file that is missing, damaged or of another format only means more work."""
        try:
            stored = report.load(self._file, "a cache", FORMAT)["runs"]
            runs = {version: [_UNSTATED | run for run in each] for version, each in stored.items()}
            return report.from_json(runs, dict[str, list[VersionRun]], "It")
        except (InputError, KeyError, TypeError, AttributeError):
            return {}
