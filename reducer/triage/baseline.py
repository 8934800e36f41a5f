"""Compares a triage with an earlier one: which groups are new, which are still there, and which are fixed."""

import re
import shlex
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from oracles.kinds import table as kinds
from oracles.standalone.failure import Failure
from oracles.tools import lookup as tools
from reducer.errors import InputError
from reducer.stored.migrations import signatures as old_wording
from reducer.triage import grouping, layout
from reducer.triage import summary as summaries
from reducer.triage.summary import Gone, GroupSummary, Summary
from reducer.triage.tasks import ModelVerdict

NEW, STILL_THERE, FIXED, NOT_SEEN = "new", "still there", "fixed", "not seen"
UNCOVERED = "uncovered"  # by --all, which the baseline was made without
_WORDS = {
    "passed": "passing",
    "failed": "failing in another way",
    "other": "failing in another way",
    "once": "failing only once",
    "like empty": "failing as an empty program does",
}


class Baseline:
    """The summary of an earlier triage."""

    def __init__(self, path: Path) -> None:
        path = path / layout.SUMMARY if path.is_dir() else path
        self._path, self._old = path, summaries.read(path)
        if not self._old.finished:  # it may be the very file that a stopped run was writing
            if not (last := path.parent / layout.LAST_SUMMARY).exists():
                raise InputError(f"{path} is of a triage that did not finish, so it can't say what is new.")
            self._old = summaries.read(last)
        self.replayed: dict[Path, ModelVerdict] = {}  # today's verdicts on the old repros
        self.findings: Mapping[Path, ModelVerdict] = {}  # today's, on the models
        self._is_old_wording = self._old.wording < summaries.WORDING

    def repros_to_replay(self, now: Summary) -> list[Path]:
        """Of the groups that are gone although none of their models passes: another bug may hide them."""
        gone = (old for old in self._gone(now) if set(old.members).isdisjoint(now.passed))
        return [path for old in gone if (path := self._repro(old)) and path.is_file()]

    def mark(self, now: Summary, out: Path) -> None:
        for group in now.groups:
            is_new = not any(self._is_same(group, old) for old in self._old.groups)
            group.status = STILL_THERE if not is_new else UNCOVERED if group.hidden and self._old.fixes is None else NEW
            if group.status == NEW:
                group.bisect, group.bisect_note = self._bisect(group, now, out)
        now.baseline, passed = str(self._path), {Path(model).resolve() for model in self._old.passed}
        failing = (path for path, finding in self.findings.items() if finding.verdict != "passed")
        now.regressed = sorted(str(path) for path in failing if path.resolve() in passed)
        now.gone = [self._fate(old) for old in self._gone(now)] if now.finished else []

    def _is_same(self, ours: GroupSummary, theirs: GroupSummary) -> bool:
        if ours.tool != theirs.tool:
            return False
        shared = set(ours.members).intersection(theirs.members)
        if shared and self._gist(ours.failure) == self._gist(theirs.failure):
            return True
        if self._is_old_wording and any(self._went_by_first_line(theirs, Path(member)) for member in shared):
            return True
        if ours.failure.frames:
            return kinds.is_same_elsewhere(ours.failure, theirs.failure)
        if grouping.is_vague(ours.failure) and not (ours.repro and theirs.repro):
            return False
        mine, others = ({re.sub(r" \(\d+\)$", "", name) for name in (g.signature, *g.merged)} for g in (ours, theirs))
        reworded = {name.replace(grouping.gist(ours.failure), self._gist(ours.failure), 1) for name in mine}
        return not others.isdisjoint(mine | reworded)

    def _gist(self, failure: Failure) -> str:
        """In the baseline's wording, and without a stack, since another build has other ones."""
        return grouping.gist(failure, old_wording.signature) if self._is_old_wording else grouping.gist(failure)

    def _went_by_first_line(self, old: GroupSummary, model: Path) -> bool:
        """That release took a tool's first line for its failure, even one that it prints for any input."""
        found, said = self.findings.get(model), old.failure.message
        return bool(
            found and not old.failure.op and old_wording.normalise(found.first_line) == old_wording.normalise(said)
        )

    def _gone(self, now: Summary) -> list[GroupSummary]:
        return [old for old in self._old.groups if not any(self._is_same(new, old) for new in now.groups)]

    def _repro(self, old: GroupSummary) -> Path | None:
        """Only in the baseline's own folder of groups: it may come from a stranger, and name any file."""
        if not old.repro or "\0" in old.repro:
            return None
        path = self._path.parent / old.repro
        groups = self._path.parent.resolve() / layout.GROUPS
        return path if path.resolve().is_relative_to(groups) else None

    def _fate(self, old: GroupSummary) -> Gone:
        verdicts = [found.verdict if (found := self.findings.get(Path(member))) else "" for member in old.members]
        counts = Counter(_WORDS.get(verdict, "not tested" if verdict else "missing") for verdict in verdicts)
        why = f"Its models: {', '.join(f'{count} {word}' for word, count in sorted(counts.items()))}."
        status, replayed = FIXED if "passed" in verdicts else NOT_SEEN, self.replayed.get(self._repro(old) or Path())
        if replayed and replayed.verdict == "passed":
            status, why = FIXED, f"{why} Its repro passes."
        elif replayed and replayed.failure and self._gist(old.failure) == self._gist(replayed.failure):
            why += " Its repro still fails."
        return Gone(old.signature, sorted(old.members), status, why)

    def _bisect(self, group: GroupSummary, now: Summary, out: Path) -> tuple[str, str | None]:
        """The command, and what the user has to fill in."""
        file = shlex.quote(str(out / group.repro) if group.repro else group.members[0])
        todo = [] if group.repro else ["There is no repro, so add your BUG and TOOL options."]
        before, after = self._old.packages, now.packages
        names = [name for name in tools.row(group.tool).packages or after if name in after]
        changed = [name for name in names if before.get(name, after[name]) != after[name]]
        commits = [re.findall(r"@ ([0-9a-f]{7,40})\b", str(each.versions)) for each in (self._old, now)]
        if changed:
            line = f"{shlex.quote(f'{before[changed[0]]}..{after[changed[0]]}')} {file} --package {changed[0]}"
        elif all(commits) and commits[0][0] != commits[1][0]:
            line = f"{commits[0][0]}..{commits[1][0]} {file} --repo REPO --build BUILD"
            todo.append("Put your clone for REPO, and its build command for BUILD.")
        elif names:
            line = f"{shlex.quote(f'OLD..{after[names[0]]}')} {file} --package {names[0]}"
            todo.append("The baseline has no other release of it, so put one that may be good for OLD.")
        else:
            line = f"OLD..NEW {file} --repo REPO --build BUILD"
            todo.append("Put the commits of the two runs for OLD..NEW, your clone for REPO, and its build for BUILD.")
        return f"reducer bisect {line}", " ".join(todo) or None
