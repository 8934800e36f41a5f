"""What commits and releases share: one version is at hand, its runs are stored, and progress is shown."""

import contextlib
import math
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from oracles.oracle import Oracle, Outcome, Verdict
from reducer.bisect import cache
from reducer.bisect.evidence import Mark, Reading, Sample, Unavailable
from reducer.bisect.programs import WrongTool
from reducer.bisect.question import Asker, Question, sample_of
from reducer.bisect.search import Step
from reducer.bisect.verdicts import Verdicts


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def verdict_on(version: str, reading: Reading) -> str:
    runs, typical = reading.runs[version], reading.typical(version)
    count = counted(len(runs), "run")
    if reading.mark(version) is Mark.BAD:
        return f"bug in {reading.hits(version)} of {count}"
    if not typical.tested:
        return f"skipped, {typical.text}"
    if reading.mark(version) is Mark.SKIP:
        return f"skipped, it fails in another way: {typical.text}"
    return f"no bug in {count}" + (f", but fails in another way: {typical.text}" if typical.text else "")


class Workbench(ABC):
    unit: str  # "commit" or "release"

    def __init__(self, question: Question, label: str, *key: object) -> None:
        self.question = question
        self.folder = cache.place(cache.SEARCHES, f"{label}-{question.file.name}", question.key, *key)
        self.left: Sequence[str] = ()  # as of the last step
        self._resources, self._at_hand = contextlib.ExitStack(), contextlib.ExitStack()
        self._version = self._obstacle = ""
        self._oracle: Oracle | None = None

    def __enter__(self) -> Self:
        self._resources.callback(cache.trim)
        self._resources.enter_context(cache.using(self.folder))
        self._verdicts = Verdicts(self.folder)
        self.work = Path(self._resources.enter_context(tempfile.TemporaryDirectory(prefix="reducer-bisect-")))
        self.asker = Asker(self.question, self.work)
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, WrongTool):
            self._verdicts.forget()
        with self._resources:
            self._at_hand.close()

    @abstractmethod
    def prepare(self, version: str, resources: contextlib.ExitStack) -> Oracle:
        """Make a version ready to run, or raise `Unavailable`."""

    @abstractmethod
    def describe(self, version: str) -> str: ...

    def short(self, version: str) -> str:
        return self.describe(version).split()[0]

    def key(self, version: str) -> str:
        """The name under which a version's runs are stored."""
        return version

    def checked(self, outcome: Outcome) -> Outcome:
        return outcome

    @property
    def oracle_at_hand(self) -> Oracle | None:
        return self._oracle

    def oracle(self, version: str) -> Oracle | None:
        if version != self._version:
            self._at_hand.close()
            self._version, self._oracle = version, None
            try:
                self._oracle = self._at_hand.enter_context(self.prepare(version, self._at_hand))
            except Unavailable as error:
                self._obstacle = str(error)
        return self._oracle

    def run(self, version: str) -> Sample:
        if oracle := self.oracle(version):
            sample = sample_of(self.checked(self.asker.ask(oracle)))
        else:
            sample = Sample(Verdict.COULD_NOT_TEST, text=self._obstacle)
        self._verdicts.add(self.key(version), sample)
        return sample

    def stored(self, version: str) -> Sequence[Sample]:
        return self._verdicts.earlier.get(self.key(version), ())

    def begin(self, step: Step) -> None:
        self.left = step.left or self.left
        why = {"end": "an end", "window": "looking for a window", "confirm": "to confirm"}.get(step.purpose)
        if not why and step.left:
            steps = max(1, math.ceil(math.log2(len(step.left))))
            first, last = (self.short(step.left[n]) for n in (0, -1))
            why = f"{len(step.left)} {self.unit}s left, {first} to {last}, about {counted(steps, 'step')}"
        say(f"Testing {self.describe(step.version)}" + (f" ({why})" if why else ""))

    def end(self, step: Step, reading: Reading) -> None:
        say(f"  {verdict_on(step.version, reading)}")
