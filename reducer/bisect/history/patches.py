"""The lines that commits add and remove."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from oracles import deadline
from reducer.bisect.history.repository import History

MOST_LINES = 20_000  # of one commit: the rest of a generated file or a mass edit adds nothing
Change = tuple[str, bool, str]  # a file, whether the line is added, and its text
# Whatever the user's configuration says, the output must look the same.
_PLAIN = (
    "--format=%x00%H",
    "-p",
    "-U0",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--no-renames",
    "--no-prefix",
    "--no-relative",
    "--submodule=short",
    "--ignore-submodules=none",
    "--full-diff",
)


@dataclass
class Patch:
    """What one commit changes."""

    commit: str
    changes: set[Change] = field(default_factory=set)
    scopes: set[str] = field(default_factory=set)  # the functions that git names above each hunk

    @property
    def files(self) -> list[str]:
        return sorted({file for file, _, _ in self.changes})

    @property
    def inverse(self) -> set[Change]:
        return {(file, not added, text) for file, added, text in self.changes}

    def without_moves(self) -> "Patch":
        """Lines that were only moved or indented would make a patch its own inverse."""
        return Patch(self.commit, self.changes - self.inverse, self.scopes)


def read(history: History, *selection: str) -> Iterator[Patch]:
    """The patches of `git log`, one at a time. A merge is compared with its first parent."""
    process = history.git.log(*_PLAIN, "--diff-merges=first-parent", *selection, as_process=True)
    patch, file, in_hunk = None, "", False
    for raw in process.stdout:
        line = raw[:1000].decode(errors="replace").rstrip()
        if line.startswith("\0"):
            deadline.check()
            if patch:
                yield patch.without_moves()
            patch, in_hunk = Patch(line[1:]), False
        elif patch is None or len(patch.changes) >= MOST_LINES:
            continue
        elif line.startswith("diff --git "):
            in_hunk = False
        elif line.startswith("@@"):
            in_hunk = True
            patch.scopes.add(line.rpartition("@@")[2])
        elif not in_hunk:
            if line.startswith(("--- ", "+++ ")) and line[4:] != "/dev/null":
                file = line[4:]
        elif line[:1] in ("+", "-") and (text := line[1:].strip()):
            patch.changes.add((file, line[0] == "+", text))
    process.wait()
    if patch:
        yield patch.without_moves()
