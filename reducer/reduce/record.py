"""Writes a reduction's report: after every run, so that a killed one can be resumed, and in full at the end."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from oracles.kinds import table as kinds
from oracles.tools.base import Placement
from reducer import files, fingerprint, flaky, report, run_line
from reducer.reduce import resume
from reducer.reduce.journal import Journal
from reducer.reduce.reproduce import Reproduced
from reducer.report import OtherFailure, Remainder, Report, SavedRun, Size

SHOWN_BYTES = 64 << 10
_MOST_ORIGINS = 100


class Record:
    """Words a journal as a report."""

    def __init__(
        self, file: Path, inputs: Path | None, start: Reproduced, journal: Journal, remainder: Remainder | None = None
    ) -> None:
        self._remainder = remainder
        self._file, self._inputs, self._start, self._journal = file, inputs, start, journal
        self._digest = "", ""
        self._origins: Any = None
        self._line: run_line.RunLine | None = None

    def checkpoint(self) -> None:
        report.write(self._journal.output.report, self._so_far())

    def try_run_line(self) -> None:
        best, trials = self._journal.best, self._start.trials
        assert best
        tries = max(flaky.tries_of_replay(best.rate), kinds.of(best.failure).least_tries)
        self._line = run_line.tried(trials.oracle, best.failure, self._placement, trials.unhurried, tries)

    def finish(self, located: dict[str, Any]) -> tuple[Report, str | None]:
        """The report, with the fields that later steps found, and the repro's text."""
        output, best, oracle = self._journal.output, self._journal.best, self._start.trials.oracle
        assert best
        text = best.format.text(output.out) if best.candidate.bytes <= SHOWN_BYTES else None
        output.tidy(best.candidate, text)
        self._digest = "", ""  # OUT may have been printed anew
        line = self._line or run_line.untried(oracle, self._placement)
        left = self._start.source.remains(best.format, best.candidate)
        checked = self._with_evidence(self._so_far(), bool(located.get("same_pass_on_original")))
        whole = replace(
            checked, paste=line.text, paste_problem=line.problem,
            weights_left=list(left.values) if left else None, names_left=list(left.names) if left else None,
            other_failures=[OtherFailure(str(path), f.summary) for path, f in output.save_others()], **located,
        )  # fmt: skip
        report.write(output.report, whole)
        return whole, text

    def _with_evidence(self, so_far: Report, has_same_pass: bool) -> Report:
        journal, source, pin = self._journal, self._start.source.user_file, self._start.trials.oracle.pin
        assert journal.best
        assert pin
        cause, kind = journal.best.cause, kinds.of(pin)
        weakness = kind.weakness(pin, has_same_pass or bool(cause and cause.holds))
        pinned_by = [*kind.pinned_by(pin), *journal.pinned, *(["the pass at fault"] if has_same_pass else [])]
        if so_far.bug.any_match:
            weakness, pinned_by = "--any-match takes any failure that matches", ["BUG alone"]
        elif cause and cause.holds is False:
            weakness = "the original still fails without the repro's ops"
        return replace(
            so_far, pinned_by=pinned_by, controls=[*self._start.controls, *journal.controls], weak_pin=weakness or None,
            cause_checked=cause.holds if cause else None,
            cause=cause.text if cause else "the run was stopped before it",
            origins=source.describe(cause.ops) if cause and 0 < len(cause.ops) <= _MOST_ORIGINS else [],
        )  # fmt: skip

    @property
    def _placement(self) -> Placement:
        output, best = self._journal.output, self._journal.best
        inputs = None if not best or best.candidate.inputs is None else str(output.inputs)
        return Placement(str(output.out), inputs, str(output.script), self._start.trials.oracle.env.spelled)

    @cached_property
    def _setting(self) -> Report:
        oracle = self._start.trials.oracle
        command = oracle.runner.template()
        return Report(
            input=str(self._file), output=str(self._journal.output.out), bug=oracle.bug, tool=oracle.tool,
            command=command, minimal_command=command, versions=oracle.versions(), reading=self._start.source.reading,
            remainder=self._remainder if self._remainder and self._remainder.cut else None,
        )  # fmt: skip

    @cached_property
    def _origin(self) -> tuple[str, dict[str, str]]:
        programs = {path.name: fingerprint.of_program(path) for path in resume.programs(self._start.trials.oracle)}
        return "+".join(fingerprint.of_files([self._file, self._inputs])), programs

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
        return replace(
            self._setting, sha256=self._digest[1], inputs=None if best.candidate.inputs is None else output.inputs.name,
            verified=best.verified, finished=best.finished, runs=journal.runs.count, seconds=round(journal.seconds, 2),
            before=start.earlier.before if start.earlier else Size(whole.ops, whole.bytes),
            after=Size(best.candidate.ops, output.out.stat().st_size), failure=best.failure,
            summary=best.failure.summary, rate=best.rate, caveat=best.format.caveat or None,
            history=journal.history, resume=saved,
        )  # fmt: skip
