"""Writes the `reducer bisect` command that would find what brought a bug that is new since an earlier triage."""

import re
import shlex
from pathlib import Path

from oracles.tools import lookup as tools
from reducer.triage.summary import GroupSummary, Summary

# A tool may give its version as in "3.2.0 @ 35bb2a6".
_COMMIT_IN_VERSION = re.compile(r"@ ([0-9a-f]{7,40})\b")


def for_new_group(group: GroupSummary, old: Summary, now: Summary, out: Path) -> tuple[str, str | None]:
    """The command, and a note on what the user has to fill in, if anything. `out` is the folder of today's triage."""
    file = str(out / group.repro) if group.repro else group.members[0]
    span, options, to_fill_in = _versions_to_search(group, old, now)
    notes = [] if group.repro else ["There is no repro, so add the options that name your bug and your tool."]
    if to_fill_in:
        notes.append(to_fill_in)
    return f"reducer bisect {shlex.quote(span)} {shlex.quote(file)} {options}", " ".join(notes) or None


def _versions_to_search(group: GroupSummary, old: Summary, now: Summary) -> tuple[str, str, str]:
    """The range of versions, the options that say where to get them, and what the user has to fill in."""
    of_tool = tools.row(group.tool).packages or now.packages
    packages = [name for name in of_tool if name in now.packages]
    for name in packages:
        if name in old.packages and old.packages[name] != now.packages[name]:
            return f"{old.packages[name]}..{now.packages[name]}", f"--package {name}", ""
    from_repo = "--repo REPO --build BUILD"
    fill_in_repo = "Replace REPO with your clone of the tool, and BUILD with the command that builds it."
    old_commit = _commit(old)
    new_commit = _commit(now)
    if old_commit and new_commit and old_commit != new_commit:
        return f"{old_commit}..{new_commit}", from_repo, fill_in_repo
    if packages:
        name = packages[0]
        fill_in = f"The baseline names no other release of {name}, so replace OLD with one that may not have the bug."
        return f"OLD..{now.packages[name]}", f"--package {name}", fill_in
    return "OLD..NEW", from_repo, f"Replace OLD and NEW with the tool's commits in the two runs. {fill_in_repo}"


def _commit(summary: Summary) -> str | None:
    found = _COMMIT_IN_VERSION.search(str(summary.versions))
    return found[1] if found else None
