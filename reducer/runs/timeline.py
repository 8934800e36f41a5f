"""`--timeline`: when each process ran, and for which question."""

import contextlib
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from oracles import process
from oracles.process import End, Run
from reducer.runs.service import current_purpose
from reducer.wording import printable, shortened


@contextlib.contextmanager
def printed_at_the_end(started: float) -> Iterator[None]:
    rows: list[tuple[float, float, str]] = []

    def record(argv: Sequence[str | Path], run: Run) -> None:
        words = " ".join(Path(word).name for word in map(str, argv) if "\n" not in word)
        ending = f"exit {run.status}" if run.end is End.EXITED else run.end.value
        text = f"{current_purpose.get() or '-':15} {ending:17} {shortened(printable(words), 100)}"
        rows.append((time.monotonic() - run.seconds - started, run.seconds, text))

    process.listeners.append(record)
    try:
        yield
    finally:
        process.listeners.remove(record)
        lines = [f"{start:8.2f}{seconds:8.2f}  {text}" for start, seconds, text in sorted(rows)]
        total = (
            f"{len(rows)} processes ran for {sum(row[1] for row in rows):.1f} s, within "
            f"{time.monotonic() - started:.1f} s. Our own process took {time.process_time():.1f} s of CPU time."
        )
        print("", f"   Start Seconds  {'For':15} {'End':17} Process", *lines, total, sep="\n", file=sys.stderr)
