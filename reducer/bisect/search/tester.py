"""What commits and releases share: one version is ready to run, its runs are stored, and progress is shown."""

import contextlib
import math
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from oracles.errors import VersionUnavailable
from oracles.oracle import Oracle
from oracles.outcome import Outcome, Verdict
from oracles.releases import cache
from reducer.bisect.job import BisectJob
from reducer.bisect.programs import WrongTool
from reducer.bisect.question import BisectQuestion
from reducer.bisect.search.algorithm import NextVersion
from reducer.bisect.search.evidence import Mark, RunEvidence, VersionRun
from reducer.bisect.search.sampler import VersionSampler
from reducer.bisect.search.verdicts import Verdicts
from reducer.stored.bisection import Version

_PURPOSES = {
    "end": "an end",
    "window": "looking for a window",
    "edge": "looking for a good version that can be tested",
    "confirm": "to confirm",
}


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def verdict_on(version: str, evidence: RunEvidence) -> str:
    runs, typical = evidence.runs[version], evidence.typical(version)
    count = counted(len(runs), "run")
    if evidence.mark(version) is Mark.BAD:
        return f"bug in {evidence.hits(version)} of {count}"
    if not typical.tested:
        return f"skipped, {typical.text}"
    if evidence.mark(version) is Mark.SKIP:
        return f"skipped, it fails in another way: {typical.text}"
    return f"no bug in {count}" + (f", but fails in another way: {typical.text}" if typical.text else "")


class Tester(ABC):
    """Runs the repro on one version after another, for a `Bisector`."""

    unit: str  # "commit" or "release"

    def __init__(self, question: BisectQuestion, job: BisectJob, resources: contextlib.ExitStack, *key: object) -> None:
        """`key` names the source of versions, starting with a label. `resources` ends the tester's life."""
        self.question, self.job, self.progress = question, job, job.progress
        self.folder = cache.place(cache.SEARCHES, f"{key[0]}-{question.file.name}", question.key, *key[1:])
        resources.callback(cache.trim)
        resources.enter_context(cache.using(self.folder))
        self._verdicts = Verdicts(self.folder)
        resources.push(self._forget_runs_of_wrong_tool)
        self.work = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="reducer-bisect-")))
        self.sampler = VersionSampler(question, self.work, self.checked)
        self.left: Sequence[str] = ()  # as of the last step
        self.current_oracle: Oracle | None = None
        self._current = resources.enter_context(contextlib.ExitStack())
        self.current_version = self.why_unavailable = ""

    def _forget_runs_of_wrong_tool(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, WrongTool):
            self._verdicts.forget()

    @abstractmethod
    def prepare(self, version: str, resources: contextlib.ExitStack) -> Oracle:
        """Make a version ready to run, or raise `VersionUnavailable`."""

    def describe(self, version: str) -> str:
        return version

    @abstractmethod
    def details(self, version: str) -> Version: ...

    def short(self, version: str) -> str:
        return self.describe(version).split()[0]

    def key(self, version: str) -> str:
        """The name under which a version's runs are stored."""
        return version

    def time_for(self, steps: int) -> str:
        """An estimate to show after a number of steps, where they take long."""
        return ""

    def checked(self, outcome: Outcome) -> Outcome:
        return outcome

    def oracle(self, version: str) -> Oracle | None:
        self.job.require_time()
        if version != self.current_version:
            self._current.close()
            self.current_version, self.current_oracle = version, None
            try:
                self.current_oracle = self._current.enter_context(self.prepare(version, self._current))
            except VersionUnavailable as error:
                self.why_unavailable = str(error)
        return self.current_oracle

    def run(self, version: str) -> VersionRun:
        if oracle := self.oracle(version):
            sample = self.sampler.sample(version, oracle)
        else:
            sample = VersionRun(Verdict.COULD_NOT_TEST, text=self.why_unavailable)
        self._verdicts.add(self.key(version), sample)
        return sample

    def stored(self, version: str) -> Sequence[VersionRun]:
        return self._verdicts.earlier.get(self.key(version), ())

    def begin(self, step: NextVersion) -> None:
        self.left = step.left or self.left
        why = _PURPOSES.get(step.purpose)
        if not why and step.left:
            steps = max(1, math.ceil(math.log2(len(step.left))))
            first, last = (self.short(step.left[n]) for n in (0, -1))
            why = f"{len(step.left)} {self.unit}s left, {first} to {last}, about {counted(steps, 'step')}"
            why += self.time_for(steps)
        self.progress(f"Testing {self.describe(step.version)}" + (f" ({why})" if why else ""))

    def end(self, step: NextVersion, evidence: RunEvidence) -> None:
        self.progress(f"  {verdict_on(step.version, evidence)}")
