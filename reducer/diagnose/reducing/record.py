"""Writes a reduction's report: after every run, so that a killed one can be resumed, and in full at the end.

`stored/report/records.py` explains each field. The *pin* is the failure that the user's file showed, and that every
smaller file had to show too. *Controls* are runs on other files, which must not show it.
"""

from collections.abc import Callable, Hashable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from oracles import deadline
from oracles.kinds import table as kinds
from oracles.tools.base import Placement
from reducer import files
from reducer.diagnose.confirm import unrelated
from reducer.diagnose.reducing import resume, script, slowdown
from reducer.diagnose.reducing.task import ReductionTask
from reducer.runs import flaky, pasted_line
from reducer.search import audit
from reducer.search.journal import Best, Journal
from reducer.search.output import SHOWN_BYTES
from reducer.search.reproduced import Reproduced
from reducer.stored import fingerprint, report, trust
from reducer.stored.findings import PythonRepro, RunLine
from reducer.stored.report import OtherFailure, Remainder, Report, ReproCommands, SavedRun, Size

if TYPE_CHECKING:
    from strategies.remains import Remains

# The report says where the repro's ops are in the original only if there are at most this many.
_MOST_ORIGINS = 100
_MANY_OPS = 5000


class ReportWriter:
    """Turns the journal of a search, which holds its best repro so far, into the JSON report."""

    def __init__(
        self, task: ReductionTask, start: Reproduced, journal: Journal, remainder: Remainder | None = None
    ) -> None:
        self._task = task
        self._start = start
        self._journal = journal
        self._remainder = remainder
        # The hash of the output file and the origins of its ops are kept until the repro, known by its key, changes.
        self._saved_key = ""
        self._sha256 = ""
        self._origins: Any = None
        # The shell lines and Python scripts that were tried, by the key of the repro that each was tried on.
        self._lines: dict[str, RunLine] = {}
        self._scripts: dict[str, PythonRepro | None] = {}

    def checkpoint(self) -> None:
        """Saves the report so far. That of a large repro is slow to write, so it waits until the repro changes."""
        best = self._journal.best
        if best is None:
            return
        if best.candidate.ops < _MANY_OPS or best.candidate.key != self._saved_key:
            self._journal.output.save_report(report.as_dict(self._so_far()))

    def try_script_ahead(self, best: Best) -> None:
        """A Python script takes seconds to start, so it runs beside the last check of the repro."""
        if self._journal.output.python:
            self._start.source.runs.once_ahead(*self._choice_of_script(best))

    def _choice_of_script(self, best: Best) -> tuple[Hashable, Callable[[], script.TriedScript]]:
        """The step that tries the scripts, and the key under which the run service keeps its result."""
        runs = self._start.source.runs
        key = (self, "script", best.candidate.key, best.rate)
        return key, partial(script.chosen, runs, self._start.trials.oracle, best, self._journal.output)

    def try_run_line(self, best: Best) -> None:
        """Finds and tries the shell line with which the user can see the bug on this repro."""
        runs = self._start.source.runs
        oracle = self._start.trials.oracle
        output = self._journal.output
        key = best.candidate.key
        python_repro = None
        if output.python:
            python_repro = script.saved(runs.once(*self._choice_of_script(best)), output)
        self._scripts[key] = python_repro
        script_shows_bug = python_repro is not None and not python_repro.problem
        if script_shows_bug and output.python and oracle.tool.builtin:
            self._lines[key] = script.line(oracle, output.python)
        # The last check may have run that very line already. `finish` then only has to spell it.
        elif not best.is_line_tried:
            tries = max(flaky.tries_of_replay(best.rate), kinds.of(best.failure).least_tries)
            self._lines[key] = pasted_line.tried(runs, oracle, best.failure, self._placement(best), tries)

    def describe_ahead(self, best: Best) -> None:
        """Starts to compare the repro with the original, so that `finish` need not wait for that."""
        self._start.source.runs.once_ahead((self, best.candidate.key, best.ops), partial(self._described, best))

    def _described(self, best: Best) -> "tuple[list[str], Remains | None]":
        """Where the repro's ops are in the user's file, and which of that file's weights and names it still holds."""
        source = self._start.source
        origins = source.user_file.contents.describe(best.ops) if 0 < len(best.ops) <= _MOST_ORIGINS else []
        return origins, source.contents.remains(best.format, best.candidate)

    def finish(self, located: dict[str, Any]) -> tuple[Report, str | None]:
        """Saves the full report, and returns it with the repro's text. `located` has the fields on the culprit."""
        output = self._journal.output
        best = self._journal.best
        oracle = self._start.trials.oracle
        assert best
        text = best.format.text(output.out) if best.candidate.bytes <= SHOWN_BYTES else None
        output.tidy(best.candidate, text)
        python_repro = self._scripts.get(best.candidate.key)
        if python_repro and output.python:
            text = output.python.read_text("utf-8") if output.python.stat().st_size <= SHOWN_BYTES else None
        elif output.python:
            # Any script that lies there belongs to an earlier repro.
            output.owned.remove(output.python)
        # The output file may have been printed anew, so it has to be hashed again.
        self._saved_key = ""
        line = self._lines.get(best.candidate.key) or pasted_line.untried(oracle, self._placement(best))
        try:
            key = (self, best.candidate.key, best.ops)
            origins, remains = self._start.source.runs.once(key, partial(self._described, best))
        except deadline.OutOfTime:
            # --max-time leaves no time to read the original again.
            origins = []
            remains = None
        checked = self._with_evidence(self._so_far(), has_same_pass=bool(located.get("same_pass_on_original")))
        located = {**located, "controls": [*checked.evidence.controls, *located.get("controls", ())]}
        finished = checked.updated(
            origins=origins,
            thresholds=list(best.thresholds) or None,
            paste=line.text,
            paste_problem=line.problem,
            script=python_repro,
            weights_left=list(remains.values) if remains else None,
            names_left=list(remains.names) if remains else None,
            other_failures=[OtherFailure(str(path), f.summary) for path, f in output.save_others()],
            **located,
        )
        output.save_report(report.as_dict(finished))
        trust.remember_report(finished, output.out)
        return finished, text

    def _with_evidence(self, so_far: Report, *, has_same_pass: bool) -> Report:
        """Adds why we hold the repro's bug to be the original's, and what leaves room for doubt.

        `has_same_pass` tells whether one pass was found to be at fault in both.
        """
        journal = self._journal
        best = journal.best
        first_failure = self._start.trials.oracle.pin
        assert best
        assert first_failure
        cause = best.cause
        kind = kinds.of(first_failure)
        weakness = kind.weakness(first_failure, has_same_pass or bool(cause and cause.holds))
        pinned_by = [*kind.pinned_by(first_failure), *journal.pinned]
        if has_same_pass:
            pinned_by.append("the pass at fault")
        controls = [*self._start.controls, *journal.controls]
        # A control that has failed is a reason for doubt, and is not listed among those that held.
        if unrelated.MATCHES in controls:
            weakness = unrelated.MATCHES
            controls.remove(unrelated.MATCHES)
        if so_far.bug.any_match:
            weakness = "--any-match accepts any failure that matches"
            pinned_by = ["only the kind of bug that you named"]
        elif cause and cause.holds is False:
            weakness = "the original still fails without the repro's ops"
        if best.finished:
            weakness = audit.doubt(self._start, best, journal.output) or weakness
        return so_far.updated(
            pinned_by=pinned_by,
            controls=controls,
            weak_pin=weakness or None,
            cause_checked=cause.holds if cause else None,
            cause=cause.text if cause else "the run was stopped before this check",
        )

    def _placement(self, best: Best) -> Placement:
        """The paths that the shell line uses. This also writes the helper script that the line may need."""
        output = self._journal.output
        oracle = self._start.trials.oracle
        at = output.placement(best.candidate, oracle.env)
        output.save_script(oracle.runner.replay(at).script)
        return at

    @cached_property
    def _unchanging_fields(self) -> Report:
        oracle = self._start.trials.oracle
        command = oracle.runner.template()
        # This is noted at the start, so that `attach` runs the command unasked even if this reduction is killed.
        trust.remember_typed(oracle.bug, oracle.tool)
        return Report(
            input=str(self._task.file),
            output=str(self._journal.output.out),
            bug=oracle.bug,
            tool=oracle.tool,
            commands=ReproCommands(command=command, minimal_command=command),
            versions=oracle.versions(),
            reading=self._start.source.reading,
            remainder=self._remainder if self._remainder and self._remainder.cut else None,
        )

    @cached_property
    def _reference_in_words(self) -> str:
        return slowdown.reference_in_words(self._start.trials.oracle)

    @cached_property
    def _program_fingerprints(self) -> dict[str, str]:
        return {path.name: fingerprint.of_program(path) for path in resume.programs(self._start.trials.oracle)}

    def _saved_run(self, best: Best) -> SavedRun:
        """What `--resume` needs to go on from this repro."""
        oracle = self._start.trials.oracle
        assert oracle.pin
        return SavedRun(
            self._task.fingerprint,
            self._program_fingerprints,
            oracle.pin,
            oracle.needs_working_reference,
            best.candidate.key,
            list(self._journal.missed),
            self._start.trials.limit,
            origins=self._origins,
            baseline=self._journal.baseline,
            noise=sorted(oracle.noise),
        )

    def _so_far(self) -> Report:
        start = self._start
        journal = self._journal
        output = journal.output
        best = journal.best
        original = start.source.user_file
        assert best
        if self._saved_key != best.candidate.key:
            self._sha256 = files.digest(output.out)
            self._saved_key = best.candidate.key
            self._origins = best.format.origins(best.candidate)
        return self._unchanging_fields.updated(
            sha256=self._sha256,
            inputs=None if best.candidate.inputs is None else output.inputs.name,
            verified=best.verified,
            finished=best.finished,
            runs=journal.runs.count,
            seconds=round(journal.seconds, 2),
            before=start.earlier.effort.before if start.earlier else Size(original.ops, original.bytes),
            after=Size(best.candidate.ops, output.out.stat().st_size),
            failure=best.failure,
            summary=best.failure.summary,
            slowdown=slowdown.of(best, start.trials.oracle, journal, self._reference_in_words),
            rate=best.rate,
            controls=[*start.controls, *journal.controls],
            caveat=best.format.caveat or None,
            history=journal.history,
            reader=best.format.reader or None,
            resume=None if best.finished else self._saved_run(best),
        )
