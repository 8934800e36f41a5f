"""Compares a triage with an earlier one, its baseline: which groups are new, still there, or fixed.

A "group" is the models that fail by one bug, and its "signature" is its message with names and numbers blanked.
"""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from oracles.kinds import table as kinds
from oracles.standalone import reading
from oracles.standalone.failure import Failure
from reducer.errors import InputError
from reducer.stored.migrations import signatures
from reducer.triage import grouping, layout, versions
from reducer.triage import summary as summaries
from reducer.triage.summary import Gone, GroupSummary, Summary
from reducer.triage.tasks import ModelVerdict
from reducer.wording import counted

# The statuses of today's groups. An uncovered group was found by --all, which the baseline was made without.
NEW = "new"
STILL_THERE = "still there"
UNCOVERED = "uncovered"
# The statuses of the baseline's groups that are gone. A group is fixed only if one of its files was seen to pass.
FIXED = "fixed"
NOT_SEEN = "not seen"

_VERDICTS_IN_WORDS = {
    "passed": "passed",
    "failed": "failed in another way",
    "other": "failed in another way",
    "once": "failed only once",
    "like empty": "failed as an empty program does",
}
# Groups that would have the same signature are numbered, as in "crash: SIGSEGV (2)".
_NUMBER_AT_END = re.compile(r" \(\d+\)$")


class Baseline:
    """The summary of an earlier triage. Set `findings` and `replayed`, and then call `mark`."""

    def __init__(self, path: Path) -> None:
        self._path = path / layout.SUMMARY if path.is_dir() else path
        self._old = _last_finished(self._path)
        self._has_old_signatures = self._old.wording < summaries.WORDING
        # Today's verdicts on the models, and on the baseline's own repros.
        self.findings: Mapping[Path, ModelVerdict] = {}
        self.replayed: dict[Path, ModelVerdict] = {}
        self.passed_tests: set[str] = set()  # of a captured suite, whose programs are not triaged

    def repros_to_replay(self, now: Summary) -> list[Path]:
        """The repros of groups that are gone although none of their models passes. Another bug may be hiding them."""
        repros = [self._repro(old) for old in self._gone(now) if set(old.members).isdisjoint(now.passed)]
        return [path for path in repros if path and path.is_file()]

    def mark(self, now: Summary, out: Path) -> None:
        """Writes the comparison into `now`, which is the summary of the triage in the folder `out`."""
        now.baseline = str(self._path)
        for group in now.groups:
            group.status = self._status(group)
            earlier = self._earlier(group)
            if earlier and not group.bisection:
                group.first_bad = earlier.first_bad
                group.bisection = earlier.bisection
            if group.status == NEW and not group.first_bad:
                group.bisect, group.bisect_note = versions.command_for(group, self._old, now, out)
        passed_before = {Path(model).resolve() for model in self._old.passed}
        not_passing = [path for path, finding in self.findings.items() if finding.verdict != "passed"]
        now.regressed = sorted(str(path) for path in not_passing if path.resolve() in passed_before)
        # Until every model has been checked, a group may only seem to be gone.
        now.gone = [self._describe_gone(old) for old in self._gone(now)] if now.finished else []

    @property
    def summary(self) -> Summary:
        return self._old

    def earlier_repro(self, group: GroupSummary) -> Path | None:
        earlier = self._earlier(group)
        return self._repro(earlier) if earlier else None

    def _earlier(self, group: GroupSummary) -> GroupSummary | None:
        return next((old for old in self._old.groups if self._is_same_bug(group, old)), None)

    def _status(self, group: GroupSummary) -> str:
        if self._earlier(group):
            return STILL_THERE
        baseline_had_all = self._old.fixes is not None
        return UNCOVERED if group.hidden and not baseline_had_all else NEW

    def _is_same_bug(self, new: GroupSummary, old: GroupSummary) -> bool:
        if new.tool != old.tool:
            return False
        shared_models = set(new.members).intersection(old.members)
        if shared_models and self._blanked(new.failure) == self._blanked(old.failure):
            return True
        if self._has_old_signatures and any(self._was_first_line(old, model) for model in shared_models):
            return True
        # An earlier release may have taken the line that frames every failure of the tool for the failure.
        if shared_models and reading.noise_key(old.failure.message) in new.failure.framing:
            return True
        if new.failure.frames:
            return kinds.is_same_elsewhere(new.failure, old.failure)
        # A failure that gives no reason is known only by the ops of its repro, which are then in its signature.
        both_have_repros = bool(new.repro and old.repro)
        if grouping.is_vague(new.failure) and not both_have_repros:
            return False
        new_signatures = _signatures(new)
        today = grouping.gist(new.failure)
        new_signatures |= {each.replace(today, self._blanked(new.failure), 1) for each in new_signatures}
        return not new_signatures.isdisjoint(_signatures(old))

    def _blanked(self, failure: Failure) -> str:
        """The message, blanked by the baseline's rules. It names no stack, since another build has other addresses."""
        if self._has_old_signatures:
            return grouping.gist(failure, signatures.signature)
        return grouping.gist(failure)

    def _was_first_line(self, old: GroupSummary, model: str) -> bool:
        finding = self.findings.get(Path(model))
        return finding is not None and signatures.was_first_line(old.failure, finding.first_line)

    def _gone(self, now: Summary) -> list[GroupSummary]:
        return [old for old in self._old.groups if not any(self._is_same_bug(new, old) for new in now.groups)]

    def _repro(self, old: GroupSummary) -> Path | None:
        """A group's repro. The baseline may come from a stranger, so it must be in the baseline's folder."""
        if not old.repro or "\0" in old.repro:
            return None
        path = self._path.parent / old.repro
        groups = self._path.parent.resolve() / layout.GROUPS
        return path if path.resolve().is_relative_to(groups) else None

    def _describe_gone(self, old: GroupSummary) -> Gone:
        findings = [self.findings.get(Path(model)) for model in old.members]
        counts = Counter(map(_in_words, findings))
        reason = f"Of its models, {', '.join(f'{count} {words}' for words, count in sorted(counts.items()))}."
        is_fixed = any(finding and finding.verdict == "passed" for finding in findings)
        passed_tests = self.passed_tests.intersection(old.tests)
        if passed_tests and not any(findings):
            is_fixed = True
            reason = f"Of its {counted(len(old.tests), 'test')}, {len(passed_tests):,} passed."
        repro = self._repro(old)
        replayed = self.replayed.get(repro) if repro else None
        if replayed and replayed.verdict == "passed":
            is_fixed = True
            reason += " Its repro passes."
        elif replayed and replayed.failure and self._blanked(old.failure) == self._blanked(replayed.failure):
            reason += " Its repro still fails."
        return Gone(old.signature, sorted(old.members), FIXED if is_fixed else NOT_SEEN, reason, old.title)


def _last_finished(path: Path) -> Summary:
    summary = summaries.read(path)
    if summary.finished:
        return summary
    # A run that was stopped has overwritten the summary. The cache keeps a copy of the last finished one.
    copy = path.parent / layout.LAST_SUMMARY
    if not copy.exists():
        raise InputError(
            f"{path} is from a triage that did not finish, so it can't say what is new. Finish that triage first."
        )
    return summaries.read(copy)


def _signatures(group: GroupSummary) -> set[str]:
    return {_NUMBER_AT_END.sub("", signature) for signature in (group.signature, *group.merged)}


def _in_words(finding: ModelVerdict | None) -> str:
    if finding is None:
        return "did not take part in this run"
    return _VERDICTS_IN_WORDS.get(finding.verdict, "could not be tested")
