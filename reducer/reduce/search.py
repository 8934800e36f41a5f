"""From a reproduced bug to a verified result: finds a form to start from, drives the engine, and steps back."""

import bisect
import itertools
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from oracles.kinds import table as kinds
from oracles.outcome import Outcome, Verdict
from oracles.standalone import sameness
from oracles.standalone.failure import Failure
from oracles.tools.base import Shortcuts
from reducer.engine import Engine, Hooks
from reducer.errors import NotReproduced
from reducer.formats.base import Candidate, Format, Source
from reducer.reduce import verify
from reducer.reduce.cause import CauseCheck, Checker
from reducer.reduce.journal import Best, Journal
from reducer.reduce.reproduce import Reproduced
from reducer.reduce.settings import Settings
from reducer.report import Baseline, Gain
from reducer.wording import counted
from strategies.base import Strategy

_STEPS_BACK = 40
_WORTH_TELLING = 20  # seconds; nobody stops a shorter run
_LARGEST_OTHER = 500  # ops


def search(start: Reproduced, journal: Journal, settings: Settings, checks_cause: bool = True) -> Best:
    run = _Search(start, journal, settings)
    best = run.run()
    return run.with_cause(best) if checks_cause else best


class _Search:
    def __init__(self, start: Reproduced, journal: Journal, settings: Settings) -> None:
        self._start, self._trials, self._journal, self._settings = start, start.trials, journal, settings
        self._gains: deque[Candidate] = deque(maxlen=_STEPS_BACK)
        self._strategy, self._saved_at, self._knows_phase = "reproduce", 0.0, False
        self._good_enough: int | None = None  # the ops that were left when the clean-up began
        self._checker: Checker | None = None
        self._form = 0  # which of the source's starts is being tried
        self._guard: Callable[[Candidate], bool] | None = None  # after a drift
        self._checking = threading.Lock()

    def run(self) -> Best:
        engine = self._first_engine()
        format, first = engine.format, engine.best
        self._first = first
        if best := self._finish(engine):
            return best
        self._journal.progress.note("The result fails its last check. Stepping back, and going on without shortcuts.")
        self._trials.drop_shortcuts()
        self._turns_out_flaky(3)
        for candidate in [*reversed(self._gains), first]:
            again = self._engine(format, candidate.program, pinned=True)
            if again and (best := self._finish(again) or self._verified(format, candidate, not again.out_of_time)):
                return best
        raise NotReproduced("The bug has stopped showing, even on the unreduced file.")

    def with_cause(self, best: Best) -> Best:
        """Runs the cause check. Where the reduction has drifted, it is made again from before that."""
        journal, checker = self._journal, self._checker
        if checker is None:
            cause = CauseCheck(None, "the file was not reduced op by op")
        elif not best.finished:
            cause = CauseCheck(None, "--max-time ran out")
        elif self._start.original:
            cause = self._checked_on(self._start.original, best)
        else:
            journal.show("cause", best.candidate)
            cause = checker.check(best.candidate.program)
            if cause.holds is False:
                best, cause = self._after_drift(best, cause, checker)
        journal.best = best = replace(best, cause=cause)
        return best

    def _checked_on(self, original: Source, best: Best) -> CauseCheck:
        """For a resumed run, which did not start from the original."""
        if not (baseline := self._journal.baseline):
            return CauseCheck(None, "the run that was resumed kept no origins")
        next(original.input_sets())
        forms = original.starts(self._start.failure, self._reduced_section)
        for format, program in itertools.islice(forms, baseline.form, baseline.form + 1):
            if (start := format.candidate(program)) and (causes := format.causes(start)):
                checker = Checker(format, causes, baseline, self._trials, self._settings.deadline)
                return checker.check(best.candidate.program)
        return CauseCheck(None, "the original can't be read as it was before")

    def _reduced_section(self, format: Format, program: Any) -> Any:
        """As `_reduce_text`, but OUT stays as it is."""
        if not (start := format.candidate(program)):
            return program
        (engine := Engine(format, start, self._start.failure, self._trials.run)).run()
        return engine.best.program

    def _after_drift(self, drifted: Best, failed: CauseCheck, checker: Checker) -> tuple[Best, CauseCheck]:
        journal, format, causes = self._journal, checker.format, checker.causes
        journal.progress.note("The repro's ops are not the cause of the original's failure. Going back.")

        def holds(candidate: Candidate) -> bool:
            return checker.check(candidate.program).holds is not False

        states = [self._first, *self._gains]
        states = states[: bisect.bisect_left(states, True, 1, key=lambda state: not holds(state))]
        last = next(state for state in reversed(states) if state is self._first or causes.is_faithful(state.program))
        journal.missed.clear()
        self._guard = holds
        engine = self._engine(format, last.program, pinned=True)
        if engine and (best := self._finish(engine)) and (cause := checker.check(best.candidate.program)).holds:
            # The first repro was a cause too, one of several, if the original shows the bug with only that one left.
            others = cause.cut - failed.cut
            if not (failed.ops <= cause.cut and others and checker.without(others).holds is False):
                return best, cause
            if not causes.is_faithful(drifted.candidate.program):
                return best, cause
            text = "the original has it in several places, and shows it while only the repro's is left"
            failed = replace(failed, holds=True, text=text, healthy=cause.healthy)
        return self._verified(format, drifted.candidate, drifted.finished) or journal.best or drifted, failed

    def _trial(self, format: Format, candidate: Candidate, cancel: threading.Event) -> Outcome:
        guard, checker = self._guard, self._checker
        if not (guard and checker):
            return self._trials.run(format, candidate, cancel)
        if not checker.causes.is_faithful(candidate.program):
            return Outcome(Verdict.COULD_NOT_TEST, reason="an op has lost its form")
        outcome = self._trials.run(format, candidate, cancel)
        with self._checking:
            is_cause = not outcome.shows_bug or guard(candidate)
        return outcome if is_cause else Outcome(Verdict.COULD_NOT_TEST, reason="its ops are not the cause")

    def _first_engine(self) -> Engine:
        if self._trials.flakiness.is_flaky and not self._start.earlier:
            self._say_flaky()
        for failed, (format, program) in enumerate(self._start.source.starts(self._start.failure, self._reduce_text)):
            self._form = failed
            pin, engine = self._trials.oracle.pin, self._engine(format, program)
            if not engine and (self._turns_out_flaky(1 + 3 * failed) or self._trials.oracle.pin != pin):
                engine = self._engine(format, program)
            if engine:
                return engine
        raise NotReproduced(
            f"The bug no longer shows on {self._journal.output.out}. Drop --resume to start afresh."
            if self._start.earlier
            else "The bug shows on the file, but on no copy of it that we write. "
            "It may depend on the file's name, or lie in the reading of its bytecode."
        )

    def _finish(self, engine: Engine, is_last: bool = False) -> Best | None:
        """Runs the engine to its end. None if the result can't be verified."""
        trials = self._trials
        engine.run()
        if engine.out_of_time:
            is_settled = self._good_enough == engine.best.ops
            buys = "only clean up names, sizes and values" if is_settled else "look for more ops that can go"
            self._journal.progress.note(f"Time is up. With more, --resume would {buys}.")
        if not engine.out_of_time and not trials.is_steady(engine.format, engine.best):
            if not trials.flakiness.is_flaky:  # it never shows again: the gain was false
                return None
            self._say_flaky()
            again = self._engine(engine.format, engine.best.program, pinned=True)
            return self._finish(again) if again else None
        in_doubt = trials.flakiness.is_flaky or trials.cut_runs_too_short or trials.has_looser_pin
        if in_doubt and not (is_last or engine.out_of_time):
            self._journal.missed.clear()  # some were chance or haste, and by now they are cheap to try again
            if again := self._engine(engine.format, engine.best.program, pinned=True):
                return self._finish(again, is_last=True)
        return self._verified(engine.format, engine.best, not engine.out_of_time)

    def _verified(self, format: Format, candidate: Candidate, finished: bool) -> Best | None:
        self._journal.show("verify", candidate)
        if best := verify.and_save(format, candidate, self._trials, self._journal):
            self._journal.best = best = replace(best, verified=True, finished=finished)
        return best

    def _turns_out_flaky(self, runs: int) -> bool:
        flakiness, run = self._trials.flakiness, self._start.run_again
        if flakiness.is_flaky or all(run().shows_bug for _ in range(runs)) or not flakiness.measure(run, missed=1):
            return False
        self._say_flaky()
        return True

    def _say_flaky(self) -> None:
        flakiness = self._trials.flakiness
        self._journal.missed.clear()
        self._journal.progress.note(
            f"The bug is flaky: it shows in {flakiness.rate:.0%} of runs. A candidate gets up to {flakiness.tries}."
        )

    def _reduce_text(self, format: Format, program: Any) -> Any:
        if not (engine := self._engine(format, program)):
            return program
        engine.run()
        return engine.best.program

    def _engine(self, format: Format, program: Any, pinned: bool = False) -> Engine | None:
        """An engine that starts from `program`, if that shows the bug."""
        trials, earlier, settings = self._trials, self._start.earlier, self._settings
        if not (start := format.candidate(program)):
            return None
        if earlier and earlier.resume and earlier.resume.best == start.key and earlier.resume.limit and not pinned:
            trials.allow(earlier.resume.limit)
            outcome = Outcome(Verdict.SAME_BUG, earlier.failure)
        else:
            outcome = trials.run_in_full(format, start, trials.shortcuts)
        if not outcome.shows_bug and trials.shortcuts != Shortcuts():
            outcome = trials.run_in_full(format, start)
            if outcome.shows_bug:
                trials.shortcuts = Shortcuts()
        if not (outcome.shows_bug and outcome.failure):
            return None
        if not pinned:
            # The user's own text may show more of the op than ours, and so which part of it matters.
            failure = replace(outcome.failure, part=outcome.failure.part or self._start.failure.part)
            self._journal.pinned = format.pin(start, failure)
            self._checker = self._checker_for(format, start, outcome)
            if format.caveat:
                self._journal.progress.note(format.caveat)
        self._save(format, start, outcome)
        self._journal.show(self._strategy, start, is_gain=True)
        hooks = Hooks(self._on_strategy, self._on_gain, self._on_miss, self._on_clean_up)
        return Engine(
            format, start, outcome.failure, self._trial, jobs=settings.jobs, skip=settings.skip,
            deadline=settings.deadline, hooks=hooks, missed=self._journal.missed,
        )  # fmt: skip

    def _checker_for(self, format: Format, start: Candidate, outcome: Outcome) -> Checker | None:
        if not (outcome.failure and (causes := format.causes(start))):
            return None
        place = sorted(causes.blamed(start, outcome.failure) or ())
        baseline = Baseline(self._form, place, round(max(outcome.run.seconds, outcome.waited), 2))
        if not self._start.earlier:
            self._journal.baseline = baseline
        return Checker(format, causes, baseline, self._trials, self._settings.deadline)

    def _on_strategy(self, engine: Engine, strategy: Strategy[Any, Any]) -> None:
        self._strategy = strategy.name
        self._journal.show(strategy.name, engine.best)
        if not self._knows_phase and not strategy.opening:
            self._knows_phase = True  # by now the probes are often cheap
            self._trials.find_phase(engine.format, engine.best)

    def _on_clean_up(self, engine: Engine) -> None:
        if self._good_enough is None or engine.best.ops < self._good_enough:
            self._good_enough, journal = engine.best.ops, self._journal
            if journal.best and journal.best.candidate.key == engine.best.key and journal.seconds > _WORTH_TELLING:
                journal.progress.note(
                    f"{journal.output.out} is good enough to file: it shows the bug in "
                    f"{counted(engine.best.ops, 'op')}, and no more can go as it is. More time buys smaller sizes "
                    "and a cause check, and takes out your own names and values. "
                    f"Its last run took {journal.best.outcome.run.seconds:.1f} s."
                )

    def _on_gain(self, engine: Engine, outcome: Outcome) -> None:
        trials, journal, best = self._trials, self._journal, engine.best
        self._gains.append(best)
        journal.history.append(Gain(journal.runs.count, round(journal.seconds, 2), best.ops))
        journal.show(self._strategy, best, is_gain=True)
        if not trials.is_conclusive(outcome) and journal.seconds > self._saved_at + 10 * (trials.oracle.bug.hang or 0):
            outcome = trials.run_in_full(engine.format, best)
        if outcome.shows_bug and trials.is_conclusive(outcome):
            self._save(engine.format, best, outcome)

    def _on_miss(self, engine: Engine, candidate: Candidate, outcome: Outcome) -> None:
        self._journal.show(self._strategy, engine.best)
        if outcome.failure and self._is_bug_of_its_own(candidate, outcome.failure):
            self._journal.output.set_aside(candidate, outcome.failure)
        self._journal.on_change()

    def _is_bug_of_its_own(self, candidate: Candidate, failure: Failure) -> bool:
        """Not where our edit may be the cause: of an op's form, of a value, or of the data that it runs on."""
        pin, checker, kind = self._trials.oracle.pin, self._checker, kinds.of(failure)
        if not (pin and checker and 0 < candidate.ops <= _LARGEST_OTHER) or checker.format.caveat:
            return False
        if not kind.stops_tool or kind.is_vague(failure) or failure.stage == "run":
            return False
        if kinds.is_same_elsewhere(pin, failure) or (not failure.frames and sameness.same_message(pin, failure)):
            return False
        is_placed = failure.signal or checker.causes.blamed(candidate, failure)
        return bool(is_placed) and checker.causes.is_faithful(candidate.program)

    def _save(self, format: Format, candidate: Candidate, outcome: Outcome) -> None:
        flakiness, self._saved_at = self._trials.flakiness, self._journal.seconds
        self._journal.keep(
            Best(format, candidate, outcome, rate=round(flakiness.rate, 2) if flakiness.is_flaky else None)
        )
