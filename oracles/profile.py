"""Where a tool spends its time, and where it loses time against its reference."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

# With these, a tool that runs MLIR passes prints a tree of their times.
PASS_TIMING_FLAGS = ("--mlir-timing", "--mlir-timing-display=tree", "--mlir-disable-threading")
_TIMED_PASS = re.compile(r"(?m)^ +(\d+\.\d+) \( *[\d.]+%\)  ( *)(\S.*)$")
_NO_PASS = re.compile(r"Total$|Rest$|.* Pipeline$|Pipeline Collection|.*Adaptor")


@dataclass(frozen=True)
class ProfileRow:
    """The time of one node, dispatch, kernel or pass."""

    name: str
    op: str  # Its kind, which another build of the tool would call the same.
    seconds: float
    # Where it is in the file, as far as the tool tells: a line, or the rank of a nameless op among those of its kind.
    line: int = 0
    source: str = ""  # The model's op, for a model that was imported.
    ordinal: int = -1


@dataclass(frozen=True)
class Loss:
    """A row of the tool's profile, or the sum of several of one kind, beside the reference's time for the same."""

    label: str
    seconds: float
    reference_seconds: float
    slowest: ProfileRow | None  # None where only the reference has such a row.

    @property
    def added(self) -> float:
        return self.seconds - self.reference_seconds


def losses(ours: Sequence[ProfileRow], theirs: Sequence[ProfileRow]) -> list[Loss]:
    """The largest first. Optimisers rename and merge nodes, so a row with no namesake is compared by its kind."""
    shared = {(row.op, row.name) for row in ours} & {(row.op, row.name) for row in theirs}
    groups: defaultdict[tuple[str, str], tuple[list[ProfileRow], list[ProfileRow]]] = defaultdict(lambda: ([], []))
    for side, rows in enumerate((ours, theirs)):
        for row in rows:
            groups[row.op, row.name if (row.op, row.name) in shared else ""][side].append(row)
    found = []
    for (op, name), (of_tool, of_reference) in groups.items():
        label = op if not name else name if op in name else f"{op} {name}"
        slowest = max(of_tool, key=lambda row: row.seconds, default=None)
        found.append(Loss(label, _total(of_tool), _total(of_reference), slowest))
    return sorted(found, key=lambda loss: -loss.added)


def of_passes(log: str) -> list[ProfileRow]:
    """Reads the tree of `PASS_TIMING_FLAGS`. A pass does not count the time of those that it runs within itself."""
    rows: list[ProfileRow] = []
    enclosing: list[tuple[int, int]] = []  # The depth and the index of each row around the current one.
    for seconds, indentation, name in _TIMED_PASS.findall(log):
        while enclosing and enclosing[-1][0] >= len(indentation):
            enclosing.pop()
        if enclosing:
            outer = enclosing[-1][1]
            rows[outer] = replace(rows[outer], seconds=max(0.0, rows[outer].seconds - float(seconds)))
        enclosing.append((len(indentation), len(rows)))
        # Releases differ in a pass's namespace and suffix.
        rows.append(ProfileRow("", name.rpartition("::")[2].removesuffix("Pass"), float(seconds)))
    return [row for row in rows if not _NO_PASS.match(row.op)]


def _total(rows: Sequence[ProfileRow]) -> float:
    return sum(row.seconds for row in rows)
