"""Writes a reduction's report: after every run, so that a killed one can be resumed, and in full at the end."""

from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from oracles import deadline
from oracles.kinds import table as kinds
from oracles.tools.base import Placement
from reducer import files
from reducer.diagnose.reducing import resume, script
from reducer.diagnose.reducing.task import Task
from reducer.runs import flaky, pasted_line
from reducer.search import audit
from reducer.search.journal import Best, Journal
from reducer.search.output import SHOWN_BYTES
from reducer.search.reproduced import Reproduced
from reducer.stored import fingerprint, report, trust
from reducer.stored.findings import PythonRepro, RunLine
from reducer.stored.report import Commands, OtherFailure, Remainder, Report, SavedRun, Size

if TYPE_CHECKING:
    from strategies.remains import Remains

_MOST_ORIGINS = 100
_MANY_OPS = 5000


class Record:
    """Words a journal as a report."""

    def __init__(self, task: Task, start: Reproduced, journal: Journal, remainder: Remainder | None = None) -> None:
        self._task, self._start, self._journal, self._remainder = task, start, journal, remainder
        self._digest = "", ""
        self._origins: Any = None
        self._lines: dict[str, RunLine] = {}  # by the key of the repro on which each was tried
        self._scripts: dict[str, PythonRepro | None] = {}

    def checkpoint(self) -> None:
        """A large program has many origins to write, so its misses may wait for the next gain."""
        best = self._journal.best
        if best and (best.candidate.ops < _MANY_OPS or best.candidate.key != self._digest[0]):
            self._journal.output.save_report(report.as_dict(self._so_far()))

    def try_run_line(self, best: Best) -> None:
        """For a built-in tool, a script that shows the bug is the line to paste."""
        runs, oracle, output = self._start.source.runs, self._start.trials.oracle, self._journal.output
        self._scripts[best.candidate.key] = made = script.written(runs, oracle, best, output)
        if made and output.python and oracle.tool.builtin and not made.problem:
            self._lines[best.candidate.key] = script.line(oracle, output.python)
        elif not best.is_line_tried:
            tries = max(flaky.tries_of_replay(best.rate), kinds.of(best.failure).least_tries)
            at = self._placement(best)
            self._lines[best.candidate.key] = pasted_line.tried(runs, oracle, best.failure, at, tries)

    def describe_ahead(self, best: Best) -> None:
        self._start.source.runs.once_ahead((self, best.candidate.key, best.ops), partial(self._described, best))

    def _described(self, best: Best) -> "tuple[list[str], Remains | None]":
        """Where its ops are in the user's file, and what it still holds of that."""
        source = self._start.source
        origins = source.user_file.contents.describe(best.ops) if 0 < len(best.ops) <= _MOST_ORIGINS else []
        return origins, source.contents.remains(best.format, best.candidate)

    def finish(self, located: dict[str, Any]) -> tuple[Report, str | None]:
        """The report, with the fields that later steps found, and the repro's text."""
        output, best, oracle = self._journal.output, self._journal.best, self._start.trials.oracle
        assert best
        text = best.format.text(output.out) if best.candidate.bytes <= SHOWN_BYTES else None
        output.tidy(best.candidate, text)
        if (made := self._scripts.get(best.candidate.key)) and output.python:
            text = output.python.read_text("utf-8") if output.python.stat().st_size <= SHOWN_BYTES else None
        elif output.python:
            output.owned.remove(output.python)  # It is an earlier repro's.
        self._digest = "", ""  # OUT may have been printed anew
        line = self._lines.get(best.candidate.key) or pasted_line.untried(oracle, self._placement(best))
        try:
            key = (self, best.candidate.key, best.ops)
            origins, left = self._start.source.runs.once(key, partial(self._described, best))
        except deadline.OutOfTime:  # --max-time leaves no time to read the original again.
            origins, left = [], None
        checked = self._with_evidence(self._so_far(), bool(located.get("same_pass_on_original")))
        located = {**located, "controls": [*checked.evidence.controls, *located.get("controls", ())]}
        whole = checked.updated(
            origins=origins,
            thresholds=list(best.thresholds) or None,
            paste=line.text,
            paste_problem=line.problem,
            script=made,
            weights_left=list(left.values) if left else None,
            names_left=list(left.names) if left else None,
            other_failures=[OtherFailure(str(path), f.summary) for path, f in output.save_others()],
            **located,
        )
        output.save_report(report.as_dict(whole))
        trust.remember_report(whole, output.out)
        return whole, text

    def _with_evidence(self, so_far: Report, has_same_pass: bool) -> Report:
        journal, pin = self._journal, self._start.trials.oracle.pin
        assert journal.best
        assert pin
        cause, kind = journal.best.cause, kinds.of(pin)
        weakness = kind.weakness(pin, has_same_pass or bool(cause and cause.holds))
        pinned_by = [*kind.pinned_by(pin), *journal.pinned, *(["the pass at fault"] if has_same_pass else [])]
        if so_far.bug.any_match:
            weakness, pinned_by = "--any-match takes any failure that matches", ["BUG alone"]
        elif cause and cause.holds is False:
            weakness = "the original still fails without the repro's ops"
        weakness = (journal.best.finished and audit.doubt(self._start, journal.best, journal.output)) or weakness
        return so_far.updated(
            pinned_by=pinned_by,
            controls=[*self._start.controls, *journal.controls],
            weak_pin=weakness or None,
            cause_checked=cause.holds if cause else None,
            cause=cause.text if cause else "the run was stopped before it",
        )

    def _placement(self, best: Best) -> Placement:
        """Also writes the script that the line runs there."""
        output, oracle = self._journal.output, self._start.trials.oracle
        at = output.placement(best.candidate, oracle.env)
        output.save_script(oracle.runner.replay(at).script)
        return at

    @cached_property
    def _setting(self) -> Report:
        oracle = self._start.trials.oracle
        command = oracle.runner.template()
        trust.remember_typed(oracle.bug, oracle.tool)  # Now, so that attach also takes the report of a killed run.
        return Report(
            input=str(self._task.file),
            output=str(self._journal.output.out),
            bug=oracle.bug,
            tool=oracle.tool,
            commands=Commands(command=command, minimal_command=command),
            versions=oracle.versions(),
            reading=self._start.source.reading,
            remainder=self._remainder if self._remainder and self._remainder.cut else None,
        )

    @cached_property
    def _origin(self) -> tuple[str, dict[str, str]]:
        programs = {path.name: fingerprint.of_program(path) for path in resume.programs(self._start.trials.oracle)}
        return self._task.fingerprint, programs

    def _so_far(self) -> Report:
        start, journal, oracle = self._start, self._journal, self._start.trials.oracle
        output, best, saved = journal.output, journal.best, None
        whole = start.source.user_file
        assert best and oracle.pin
        if self._digest[0] != (key := best.candidate.key):
            self._digest = key, files.digest(output.out)
            self._origins = best.format.origins(best.candidate)
        if not best.finished:
            needs_reference, limit = oracle.needs_working_reference, start.trials.limit
            saved = SavedRun(*self._origin, oracle.pin, needs_reference, key, list(journal.missed), limit)
            saved = replace(saved, origins=self._origins, baseline=journal.baseline, noise=sorted(oracle.noise))
        return self._setting.updated(
            sha256=self._digest[1],
            inputs=None if best.candidate.inputs is None else output.inputs.name,
            verified=best.verified,
            finished=best.finished,
            runs=journal.runs.count,
            seconds=round(journal.seconds, 2),
            before=start.earlier.effort.before if start.earlier else Size(whole.ops, whole.bytes),
            after=Size(best.candidate.ops, output.out.stat().st_size),
            failure=best.failure,
            summary=best.failure.summary,
            rate=best.rate,
            caveat=best.format.caveat or None,
            history=journal.history,
            reader=best.format.reader or None,
            resume=saved,
        )
