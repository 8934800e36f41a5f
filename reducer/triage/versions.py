"""Says between which versions of a tool a bug came that is new since an earlier triage, and how to bisect them."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from oracles.tools import lookup as tools
from reducer.triage.summary import GroupSummary, Summary

# A tool may give its version as in "3.2.0 @ 35bb2a6".
_COMMIT_IN_VERSION = re.compile(r"@ ([0-9a-f]{7,40})\b")
_FROM_REPO = "--repo REPO --build BUILD"
_FILL_IN_REPO = "Replace REPO with your clone of the tool, and BUILD with the command that builds it."


@dataclass(frozen=True)
class Span:
    """Two releases of `package`, or else two commits."""

    old: str
    new: str
    package: str | None = None

    def __str__(self) -> str:
        return f"{self.old}..{self.new}"


def of_releases(group: GroupSummary, old: Summary, now: Summary) -> Span | None:
    for name in _packages(group, now):
        # An index lists "2.13.0+cpu" as "2.13.0".
        before, after = (each.packages.get(name, "").partition("+")[0] for each in (old, now))
        if before and before != after:
            return Span(before, after, name)
    return None


def of_commits(old: Summary, now: Summary) -> Span | None:
    before, after = _commit(old), _commit(now)
    return Span(before, after) if before and after and before != after else None


def command_for(group: GroupSummary, old: Summary, now: Summary, out: Path) -> tuple[str, str | None]:
    """The `reducer bisect` command, and a note on what the user has to fill in. `out` is today's folder."""
    file = str(out / group.repro) if group.repro else group.members[0]
    span, options, to_fill_in = _words(group, old, now)
    notes = [] if group.repro else ["There is no repro, so add the options that name your bug and your tool."]
    if to_fill_in:
        notes.append(to_fill_in)
    return f"reducer bisect {shlex.quote(span)} {shlex.quote(file)} {options}", " ".join(notes) or None


def _words(group: GroupSummary, old: Summary, now: Summary) -> tuple[str, str, str]:
    """The range of versions, the options that say where to get them, and what the user has to fill in."""
    releases = of_releases(group, old, now)
    if releases:
        return str(releases), f"--package {releases.package}", ""
    commits = of_commits(old, now)
    if commits:
        return str(commits), _FROM_REPO, _FILL_IN_REPO
    for name in _packages(group, now):
        fill_in = f"The baseline names no other release of {name}, so replace OLD with one that may not have the bug."
        return f"OLD..{now.packages[name]}", f"--package {name}", fill_in
    return "OLD..NEW", _FROM_REPO, f"Replace OLD and NEW with the tool's commits in the two runs. {_FILL_IN_REPO}"


def _packages(group: GroupSummary, now: Summary) -> list[str]:
    return [name for name in tools.row(group.tool).packages or now.packages if name in now.packages]


def _commit(summary: Summary) -> str | None:
    """The tool's own word counts for more than what was checked out. A baseline may come from a stranger."""
    found = _COMMIT_IN_VERSION.search(f"{summary.versions} @ {summary.commit}")
    return found[1] if found else None
