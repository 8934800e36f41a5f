"""`check.py REPORT FILE` exits 0 if FILE has the bug of that report: our oracle, for peers and their results."""

import sys
import tempfile
from pathlib import Path

from oracles.oracle import Oracle
from reducer.diagnose.confirm import prepared
from reducer.formats import table as formats
from reducer.runs.copies import OnDisk
from reducer.runs.service import Question, Runs
from reducer.stored import report


def shows_bug(report_path: Path, file: Path) -> bool:
    stored = report.read(report_path)
    tool, pin = stored.tool, stored.failure
    with (
        Oracle.open(stored.bug, tool, formats.of(file).name) as oracle,
        tempfile.TemporaryDirectory() as work,
    ):
        reader = prepared.FileReader(file, None, tool, Runs())
        given = prepared.prepare(reader, Path(work), all_sets=False).on_disk if stored.inputs else OnDisk(file)
        outcome = Runs().ask(Question("check", oracle, given))
    # Not the tight pin: that was taken on our own result.
    return bool(outcome.shows_bug and outcome.failure and pin and outcome.failure.wording == pin.wording)


if __name__ == "__main__":
    sys.exit(0 if shows_bug(Path(sys.argv[1]), Path(sys.argv[2])) else 1)
