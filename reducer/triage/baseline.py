"""Compares a triage with an earlier one: which groups are new, which are still there, and which are fixed."""

import re
import shlex
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oracles import stack
from oracles.failure import Failure
from reducer.errors import InputError
from reducer.triage import grouping, layout
from reducer.triage import summary as summaries
from reducer.triage.summary import Summary
from reducer.triage.tasks import Finding

NEW, STILL_THERE, FIXED, NOT_SEEN = "new", "still there", "fixed", "not seen"
# The packages whose releases `bisect` can search, by built-in tool.
_PACKAGES = {
    "iree": ("iree-base-compiler", "iree-compiler"),
    "onnxruntime": ("onnxruntime",),
    "onnx-checker": ("onnx",),
}


@dataclass(frozen=True)
class Known:
    """A group, as a summary has it."""

    fields: dict[str, Any]
    signature: str
    members: frozenset[str]
    failure: Failure

    @staticmethod
    def of(fields: dict[str, Any]) -> "Known":
        members = frozenset(map(str, fields["members"]))
        return Known(fields, fields["signature"], members, Failure.from_json(fields["failure"]))

    def fails_like(self, other: Failure) -> bool:
        """Loosely, since another build has other stacks."""
        return grouping.gist(self.failure) == grouping.gist(other)

    def is_same(self, other: "Known") -> bool:
        ours, theirs = self.failure, other.failure
        if self.fields.get("tool") != other.fields.get("tool"):
            return False
        if self.fails_like(theirs) and not self.members.isdisjoint(other.members):
            return True
        if ours.kind == "crash" and ours.frames:
            names = [[frame.name for frame in each.frames[:3]] for each in (ours, theirs)]
            is_same_place = stack.same_place(ours.frames, theirs.frames) or (all(names[0]) and names[0] == names[1])
            return self.fails_like(theirs) and is_same_place
        if grouping.is_vague(ours) and not (self.fields.get("repro") and other.fields.get("repro")):
            return False
        return not self._signatures.isdisjoint(other._signatures)

    @property
    def _signatures(self) -> set[str]:
        return {re.sub(r" \(\d+\)$", "", each) for each in (self.signature, *self.fields.get("merged", ()))}


class Baseline:
    def __init__(self, path: Path) -> None:
        path = path / layout.SUMMARY if path.is_dir() else path
        self._path, self._old = path, summaries.read(path)
        if self._old.get("finished") is False:  # it may be the very file that a stopped run was writing
            if not (last := path.parent / layout.LAST_SUMMARY).exists():
                raise InputError(f"{path} is of a triage that did not finish, so it can't say what is new.")
            self._old = summaries.read(last)
        try:
            self._groups = [Known.of(group) for group in self._old["groups"]]
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is damaged: a group has no proper {error}.") from None
        self.replayed: dict[Path, Finding] = {}  # today's verdicts on the old repros

    def repros_to_replay(self, now: Summary) -> list[Path]:
        """Of the groups that are gone although none of their models passes: another bug may hide them."""
        gone = (old for old in self._gone(now) if old.members.isdisjoint(now["passed"]))
        return [path for old in gone if (path := self._repro(old)) and path.is_file()]

    def mark(self, now: Summary, out: Path, findings: Mapping[Path, Finding]) -> None:
        for group in now["groups"]:
            is_new = not any(map(Known.of(group).is_same, self._groups))
            group["status"] = NEW if is_new else STILL_THERE
            if is_new:
                group["bisect"], group["bisect_note"] = self._bisect(group, now, out)
        now["baseline"] = str(self._path)
        now["gone"] = [self._fate(old, findings) for old in self._gone(now)] if now["finished"] else []

    def _gone(self, now: Summary) -> list[Known]:
        groups = [Known.of(group) for group in now["groups"]]
        return [old for old in self._groups if not any(new.is_same(old) for new in groups)]

    def _repro(self, old: Known) -> Path | None:
        return self._path.parent / name if (name := old.fields.get("repro")) else None

    def _fate(self, old: Known, findings: Mapping[Path, Finding]) -> dict[str, Any]:
        words = {"passed": "passing", "failed": "failing in another way", "other": "failing in another way"}
        verdicts = [found.verdict if (found := findings.get(Path(member))) else "" for member in old.members]
        counts = Counter(words.get(verdict, "not tested" if verdict else "missing") for verdict in verdicts)
        why = f"Its models: {', '.join(f'{count} {word}' for word, count in sorted(counts.items()))}."
        status, replayed = FIXED if "passed" in verdicts else NOT_SEEN, self.replayed.get(self._repro(old) or Path())
        if replayed and replayed.verdict == "passed":
            status, why = FIXED, f"{why} Its repro passes."
        elif replayed and replayed.failure and old.fails_like(replayed.failure):
            why += " Its repro still fails."
        return {"signature": old.signature, "members": sorted(old.members), "status": status, "reason": why}

    def _bisect(self, group: dict[str, Any], now: Summary, out: Path) -> tuple[str, str | None]:
        """The command, and what the user has to fill in."""
        file = shlex.quote(str(out / group["repro"]) if group["repro"] else group["members"][0])
        todo = [] if group["repro"] else ["There is no repro, so add your BUG and TOOL options."]
        before, after = self._old.get("packages") or {}, now["packages"]
        names = [name for name in _PACKAGES.get(group["tool"]) or after if name in after]
        changed = [name for name in names if before.get(name, after[name]) != after[name]]
        commits = [re.findall(r"@ ([0-9a-f]{7,40})\b", str(each.get("versions"))) for each in (self._old, now)]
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
