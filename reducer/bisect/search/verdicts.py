"""The stored runs of one question, so that an interrupted search goes on where it stopped."""

from pathlib import Path

from filelock import FileLock

from reducer import report
from reducer.bisect.search.evidence import Sample
from reducer.errors import InputError

FORMAT = 1


class Verdicts:
    """The runs of each version, in one file that several searches may share."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / "verdicts.json"
        self.earlier = self._read()
        self._now: dict[str, list[Sample]] = {}

    def add(self, version: str, sample: Sample) -> None:
        """A version's new runs take the place of its earlier ones."""
        self._now.setdefault(version, []).append(sample)
        with FileLock(self._file.with_suffix(".lock")):
            report.store(self._file, {"format": FORMAT, "runs": report.to_json(self._read() | self._now)})

    def forget(self) -> None:
        self._file.unlink(missing_ok=True)

    def _read(self) -> dict[str, list[Sample]]:
        """A file that is missing, damaged or of another format only means more work."""
        try:
            return report.from_json(
                report.load(self._file, "a cache", FORMAT).get("runs"), dict[str, list[Sample]], "It"
            )
        except InputError:
            return {}
