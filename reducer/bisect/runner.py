"""Runs the repro on one version of the tool after another, always with the same data."""

from dataclasses import replace
from pathlib import Path

from oracles.deadline import OutOfTime
from oracles.job import Shortcuts
from oracles.oracle import Oracle
from oracles.outcome import Outcome
from oracles.process import End
from reducer.bisect.question import BisectQuestion
from reducer.bisect.search import drift
from reducer.bisect.search.evidence import VersionRun
from reducer.diagnose.confirm import input_sets, prepared
from reducer.runs.service import OUT_OF_TIME, Question


class ReproRunner:
    """Holds the question's file and its input sets, which are made when the first version is run."""

    def __init__(self, question: BisectQuestion, work: Path) -> None:
        self._question = question
        self._work = work
        self._runs = question.runs()
        self._prepared: prepared.PreparedFile | None = None

    @property
    def file(self) -> Path:
        """The file as tools are given it."""
        return self._prepared.on_disk.file if self._prepared else self._question.file

    def run(self, oracle: Oracle, form: Path | None = None) -> Outcome:
        """Look for the bug under one version's oracle. `form` is the same program, written in another way."""
        if self._prepared is None:
            self._prepared = self._prepare(oracle)
        self._prepared.rewind()
        # The report's failure was read without the lines that frame every failure, so each version's is too.
        oracle = replace(oracle, framing=self._question.framing)
        on_disk = replace(self._prepared.on_disk, file=form or self.file)

        def question_on(inputs: Path | None) -> Question:
            return Question("bisect", oracle, replace(on_disk, inputs=inputs), Shortcuts())

        def run_on(inputs: Path | None) -> Outcome:
            outcome = self._runs.ask(question_on(inputs))
            # A run that --max-time has cut short must not be stored as a skip, or as a hang.
            if outcome.reason == OUT_OF_TIME or self._runs.seconds_left <= 0:
                raise OutOfTime
            return outcome

        file = input_sets.FileUnderTest(oracle, self._runs, self._prepared, run_on, question_on)
        outcome, _ = input_sets.look_for_bug(file, trust_first_set=True)
        return outcome

    def _prepare(self, oracle: Oracle) -> prepared.PreparedFile:
        question = self._question
        format = question.format
        needs_clean_copy = format.can_run_code and not oracle.tool.trust_run_line
        needs_reading = needs_clean_copy or format.is_text_form(question.file) or format.companions(question.file)
        if not (needs_reading or oracle.runner.needs_inputs):
            return prepared.as_it_is(question.file, question.inputs)
        reader = prepared.FileReader(
            question.file, question.inputs, oracle.tool, self._runs, oracle.env, is_reduced=question.tool_is_stored
        )
        return prepared.prepare(reader, self._work, all_sets=oracle.runner.needs_inputs)


def sample_of(outcome: Outcome) -> VersionRun:
    """What a bisection keeps of a run."""
    failure = outcome.failure
    if failure is None:
        advice = " (--timeout sets the limit)" if outcome.run.end is End.TIMED_OUT else ""
        return VersionRun(outcome.verdict, text=outcome.reason + advice)
    names = [failure.op, failure.source, *(frame.name for frame in failure.frames[:6])]
    return VersionRun(outcome.verdict, drift.signature(failure), failure.summary, tuple(filter(None, names)))
