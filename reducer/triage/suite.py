"""`triage -- COMMAND`: takes the models from a test suite or a build, and says which tests each group explains."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from oracles import warm
from oracles.kinds import table as kinds
from oracles.spec import Bug, Tool
from reducer.capture import keeping, replaying, suspects
from reducer.capture import recording as recordings
from reducer.capture.record import Ending, Record, Recording
from reducer.capture.suspects import Suspect
from reducer.errors import InputError, NotReproduced
from reducer.triage import layout
from reducer.triage.summary import FailedTest, Summary
from reducer.triage.tasks import ModelVerdict
from reducer.triage.zoo import Options
from reducer.wording import counted


@dataclass(frozen=True)
class Suite:
    """What is left of a command's run once its programs are files in the triage's folder."""

    recording: Recording  # Its own files are gone.
    tools: dict[Path, Tool]
    records: dict[Path, Record]
    unreadable: dict[Path, str]  # The programs of which no file could be made, with the reason.

    def vetted(self, path: Path, finding: ModelVerdict, bug: Bug) -> ModelVerdict:
        """A failure that only the replay has is no cause of any test's, and a pass does not clear a failed call."""
        record = self.records[path]
        if finding.verdict == "passed" and bug.is_unnamed and record.ending is not Ending.PASSED:
            had = record.error.partition("\n")[0] or "It failed"
            return ModelVerdict("untested", f"It passes when we run it, but not in the command: {had[:300]}")
        if finding.verdict != "failed" or finding.failure is None:
            return finding
        objection = suspects.objection(record, finding.failure, bug)
        return ModelVerdict("untested", objection) if objection else finding

    def add_to(self, summary: Summary) -> None:
        recording = self.recording
        for group in summary.groups:
            group.tests = sorted({test for member in group.members for test in self.records[Path(member)].tests})
        explained = {test for group in summary.groups for test in group.tests}
        reached = {test for record in recording.records.values() for test in record.tests}
        reached |= {test for _, test in recording.problems}
        for test, error in sorted(recording.failed_tests.items()):
            if test not in explained:
                apart = summary.tests_unexplained if test in reached else summary.tests_without_compiler
                apart.append(FailedTest(test, error))
        summary.command = f"{recording.ending}."
        summary.not_recorded = list(dict.fromkeys(text for text, _ in recording.problems))
        has_no_account = recording.status != 0 and not (summary.groups or recording.failed_tests)
        summary.is_cut_short = recording.is_cut_short or (has_no_account and not recording.stopped)


def captured(command: Sequence[str], bug: Bug, typed: Tool, options: Options, note: Callable[[str], None]) -> Suite:
    if options.cluster:
        raise InputError("The programs of a command are replayed in its own environment, so --cluster takes PATHs.")
    home = options.out / layout.CAPTURED
    longest_call = kinds.asked_by(bug).wait(bug) or options.timeout
    with recordings.of(command, bug, options.steps, longest_call) as recording, warm.idle_workers_kept():
        wanted = [each for each in suspects.of(recording, bug) if _is_wanted(each, recording, bug)]
        note(f"{recording.ending}. We took {counted(len(wanted), 'program')} from it.")
        home.mkdir(parents=True, exist_ok=True)
        for earlier in home.iterdir():
            keeping.clear(earlier)
        suite = Suite(recording, {}, {}, {})
        for number, (name, suspect) in enumerate(_named(wanted, recording)):
            try:
                work = recording.folder / f"replay{number}"
                replay = replaying.of(suspect, recording, bug, typed, work, options.timeout)
            except (NotReproduced, InputError) as error:
                suite.unreadable[home / name] = str(error)
                continue
            replay = keeping.kept(replay, home / name)
            suite.tools[replay.file] = replay.tool
            suite.records[replay.file] = suspect.record
    return suite


def _is_wanted(suspect: Suspect, recording: Recording, bug: Bug) -> bool:
    """A graph's backward ops would make a second group for the bug that its `--backward` run shows."""
    if suspect.is_backward_alone:
        return False
    return suspects.may_show_in_a_passing_call(bug) or not suspects.was_expected(recording, suspect.record)


def _named(wanted: list[Suspect], recording: Recording) -> list[tuple[str, Suspect]]:
    """A name follows the test, so that it is the same from night to night, whichever process runs that."""
    order = {name: number for number, name in enumerate(recording.records)}
    counts = Counter[str]()
    named = []
    for suspect in sorted(wanted, key=lambda each: order[each.record.name]):
        record = suspect.record
        origin = min(record.tests, default="") or Path(record.where).name or "program"
        counts[origin] += 1
        digest = hashlib.sha256(f"{origin} {counts[origin]}".encode(errors="replace")).hexdigest()[:8]
        readable = re.sub(r"[^A-Za-z0-9_]+", "-", origin.rpartition("::")[2]).strip("-")[:60]
        named.append((f"{readable or 'program'}-{digest}", suspect))
    return named
