"""The stored runs of one question, so that an interrupted search goes on where it stopped."""

import json
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock

from oracles.oracle import Verdict
from reducer import files
from reducer.bisect.search.evidence import Sample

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
        with FileLock(self._file.with_suffix(".lock")), files.replacing(self._file) as partial:
            runs = {
                each: [asdict(run) | {"verdict": run.verdict.value} for run in samples]
                for each, samples in (self._read() | self._now).items()
            }
            partial.write_text(json.dumps({"format": FORMAT, "runs": runs}))

    def forget(self) -> None:
        self._file.unlink(missing_ok=True)

    def _read(self) -> dict[str, list[Sample]]:
        """A file that is missing, damaged or of another format only means more work."""
        try:
            stored = json.loads(self._file.read_bytes())
            runs = stored["runs"] if stored["format"] == FORMAT else {}
            return {
                version: [Sample(Verdict(r["verdict"]), r["signature"], r["text"], tuple(r["names"])) for r in samples]
                for version, samples in runs.items()
            }
        except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
            return {}
