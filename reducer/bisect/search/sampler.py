"""Runs the repro once on a version of the tool, and finds out how far the tool got. The result is called a *sample*.

An old version may be unable to read the file. It is then given an *older form* of the same program: MLIR's generic
form, or a model at its lowest IR version. A *trivial* program is one that does nothing, and serves as a control.
"""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from oracles import opt
from oracles.environment import Environment
from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.outcome import Outcome, Verdict
from oracles.process import End
from reducer.bisect import programs
from reducer.bisect.question import BisectQuestion
from reducer.bisect.runner import ReproRunner, sample_of
from reducer.bisect.search import stages
from reducer.bisect.search.evidence import VersionRun
from reducer.bisect.search.stages import RunStage
from reducer.errors import InputError

# The older form is trusted only if it shows the bug in one of this many runs on bad versions.
FORM_TRIES = 3


class VersionSampler:
    """Turns runs into samples. `checked` may overrule an outcome with what only the caller knows."""

    def __init__(
        self, question: BisectQuestion, work: Path, checked: Callable[[Outcome], Outcome] = lambda o: o
    ) -> None:
        self._question = question
        self._work = work
        self._checked = checked
        self._suffix = question.format.suffixes[0]
        self.repro = ReproRunner(question, work)
        self._stages: dict[tuple[str, str], RunStage] = {}
        self._trivial: dict[Path | None, ReproRunner] = {}
        self._older = work / "older-form" / f"repro{self._suffix}"
        self._older.parent.mkdir(exist_ok=True)
        self._asked_for_form: set[str] = set()
        self._form_tries = 0
        self._form_shows_bug = False

    def sample(self, version: str, oracle: Oracle) -> VersionRun:
        sample = self._run(version, oracle, None)
        is_unread = sample.stage is RunStage.READ and not self._question.goal.is_met_by(sample)
        if is_unread and self._has_older_form(version, oracle):
            older = self._run(version, oracle, self._older)
            if older.stage > RunStage.READ:
                return replace(older, needs_older_form=True, older_form_shows_bug=older.verdict is Verdict.SAME_BUG)
        elif sample.verdict is Verdict.SAME_BUG and sample.stage > RunStage.READ:
            is_form_in_doubt = not self._form_shows_bug and self._form_tries < FORM_TRIES
            if is_form_in_doubt and self._has_older_form(version, oracle):
                self._form_tries += 1
                older = sample_of(self._checked(self.repro.run(oracle, self._older)))
                self._form_shows_bug = (older.verdict, older.signature) == (sample.verdict, sample.signature)
            return replace(sample, older_form_shows_bug=self._form_shows_bug)
        return sample

    def _run(self, version: str, oracle: Oracle, form: Path | None) -> VersionRun:
        outcome = self._checked(self.repro.run(oracle, form))
        sample = sample_of(outcome)
        run = outcome.run
        failure = outcome.failure
        # The user may be looking for the very error that keeps the tool from starting.
        is_the_bug = self._question.goal.is_met_by(sample) and oracle.bug.test is None
        exited_with_error = run.status != 0 and run.end is End.EXITED
        start_failure = stages.start_failure(run.stderr) if exited_with_error and not is_the_bug else ""
        if start_failure:
            text = f"the tool did not start: {start_failure}"
            return VersionRun(Verdict.COULD_NOT_TEST, text=text, stage=RunStage.START)
        if failure is None:
            return sample if not sample.tested else replace(sample, stage=RunStage.RESULTS)
        stops_tool = kinds.of(failure).stops_tool
        if run.ok and not stops_tool:
            return replace(sample, stage=RunStage.RESULTS)
        stage = stages.stage_named(failure.message, failure.stage)
        if stage is RunStage.COMPILE and stops_tool:
            key = version, f"{form} {sample.signature}"
            if key not in self._stages:
                self._stages[key] = self._probe_stage(oracle, sample, form or self.repro.file)
            stage = self._stages[key]
        if run.ok and stage is RunStage.START and oracle.bug.is_unnamed:
            # The tool succeeds, and prints the same line for a program that does nothing. It is only a line of its log.
            return replace(sample_of(Outcome(Verdict.NO_BUG, run=run)), stage=RunStage.RESULTS)
        return replace(sample, stage=stage)

    def _probe_stage(self, oracle: Oracle, sample: VersionRun, file: Path) -> RunStage:
        """Find out whether a failure came as the tool started, as it read the file, or as it compiled the file."""
        if self._signature_of_trivial(oracle, None) == sample.signature:
            return RunStage.START
        if self._question.format.has_opt_tool:
            is_unread = self._print_generic(oracle, file, self._work / f"read{self._suffix}") is False
        else:
            is_unread = self._signature_of_trivial(oracle, file) == sample.signature
        return RunStage.READ if is_unread else RunStage.COMPILE

    def _signature_of_trivial(self, oracle: Oracle, like: Path | None) -> str | None:
        """How a program fails that does nothing, and states the same versions as `like`."""
        try:
            if like not in self._trivial:
                folder = self._work / f"trivial-{len(self._trivial)}"
                folder.mkdir(exist_ok=True)
                file = folder / self._older.name
                self._question.format.write_trivial(file, like)
                self._trivial[like] = ReproRunner(replace(self._question, file=file, inputs=None), folder)
            return sample_of(self._checked(self._trivial[like].run(oracle))).signature
        except InputError:  # there is no such program, or the tool needs something to run
            return None

    def _has_older_form(self, version: str, oracle: Oracle) -> bool:
        """The generic form, printed by any version that reads the file; or the model at its lowest IR version."""
        if not self._older.exists() and version not in self._asked_for_form:
            is_first = not self._asked_for_form
            self._asked_for_form.add(version)
            if self._question.format.has_opt_tool:
                if self._print_generic(oracle, self.repro.file, self._older) is False and is_first:
                    self._print_generic(oracle, self.repro.file, self._older, Environment())
            elif is_first:
                self._question.format.write_older_form(self.repro.file, self._older)
        return self._older.exists()

    def _acts_as_opt(self, reader: opt.Opt) -> bool:
        """A script with such a name may wrap the real tool, or may ignore its flags."""
        if not programs.script_text(reader.program):
            return True
        trivial = self._work / f"trivial{self._suffix}"
        printed = self._work / f"printed{self._suffix}"
        self._question.format.write_trivial(trivial)
        printed.write_bytes(b"")
        return reader.run(trivial, printed, [opt.GENERIC]).ok and b'module"(' in printed.read_bytes()

    def _print_generic(self, oracle: Oracle, file: Path, out: Path, users: Environment | None = None) -> bool | None:
        """Whether the version's own `*-opt` (or that of `users`) reads a file. None if there is no such tool."""
        commands = programs.commands(oracle.bug, oracle.tool)
        if not self._question.format.has_opt_tool or not commands:
            return None
        env = users or oracle.env
        with contextlib.suppress(InputError), contextlib.ExitStack() as stack:
            found = [stack.enter_context(contextlib.closing(each)) for each in opt.find(commands, env, None)]
            # Where the command hides its tool, the opt tools that are found are guesses.
            programs_run = [env.find(words[0]) for words in commands]
            beside = {path.parent for path in programs_run if path}
            for reader in found:
                if reader.program.parent in beside and (users or self._acts_as_opt(reader)):
                    run = reader.run(file, out, [opt.GENERIC])
                    if run.ok or (run.end is End.EXITED and not stages.start_failure(run.stderr)):
                        return run.ok
        return None
