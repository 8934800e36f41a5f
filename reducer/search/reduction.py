"""From a reproduced bug to a verified result: finds a form to start from, drives the engine, and steps back."""

import contextlib
import itertools
import threading
import time
from collections import deque
from dataclasses import replace
from functools import partial
from typing import Any

from oracles.deadline import GRACE_SECONDS
from oracles.kinds import table as kinds
from oracles.outcome import Outcome, Verdict
from oracles.tools.base import Shortcuts
from reducer.errors import NotReproduced
from reducer.formats.base import Format, Source
from reducer.formats.candidate import Candidate
from reducer.reports.findings import Threshold
from reducer.reports.report import Baseline, Gain
from reducer.runs.scheduler import Later
from reducer.runs.service import OUT_OF_TIME
from reducer.search import drift, threshold, verify
from reducer.search.cause import CauseCheck, Checker
from reducer.search.engine import Engine, Hooks, Trial
from reducer.search.faults import StrategyFaults
from reducer.search.journal import Best, Journal
from reducer.search.other_failures import is_bug_of_its_own
from reducer.search.reproduce import CHEAP_RUN, Reproduced
from reducer.search.settings import Settings
from reducer.wording import counted
from strategies.base import Strategy

_STEPS_BACK, _OPS_KEPT = 40, 20_000  # of the last gains, to step back to
_MISSES_BEFORE_DOUBT = 5
_WORTH_TELLING = 20  # seconds; nobody stops a shorter run


class _FalseStart(Exception):
    """Our print of the file was taken to have the bug, and has not."""


class Reduction:
    """Of a file that was derived from a repro, the cause and the flakiness are known already."""

    def __init__(self, start: Reproduced, journal: Journal, settings: Settings, is_derived: bool = False) -> None:
        self._start, self._trials, self._journal, self._settings = start, start.trials, journal, settings
        self._runs, self._is_derived, self._started = start.source.runs, is_derived, time.monotonic()
        self._gains: deque[Candidate] = deque(maxlen=_STEPS_BACK)
        self._strategy, self._saved_at = "reproduce", 0.0
        self._good_enough: int | None = None  # the ops that were left when the clean-up began
        self._checker: Checker | None = None
        self._early_check: Later[CauseCheck] | None = None
        self._late_control = start.late_control
        self._assumed: Candidate | None = None  # a start that has had neither a run nor a gain
        self._misses = 0
        self._faults = StrategyFaults(journal.progress.note)
        self._form = 0  # which of the source's starts is being tried
        self._trial: Trial = self._keeping_symptom if start.source.user_file.opening.inputs else self._trials.run

    def run(self) -> Best:
        """To a verified result, whose cause is yet to be checked."""
        with contextlib.suppress(_FalseStart):
            return self._run(self._first_engine(may_assume=not self._is_derived))
        self._assumed = None
        return self._run(self._first_engine(may_assume=False))

    def _run(self, engine: Engine) -> Best:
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

    def check_cause(self, best: Best) -> CauseCheck:
        """It changes nothing, so other steps may run beside it."""
        if self._checker is None:
            return CauseCheck(None, "the file was not reduced op by op")
        if not best.finished:
            return CauseCheck(None, OUT_OF_TIME, best.ops)
        if self._start.original:
            return self._checked_on(self._start.original, best)
        return self._checker.check(best.candidate.program)

    def with_cause(self, best: Best, cause: CauseCheck) -> Best:
        """Where the check shows that the reduction has drifted, it is made again from before that."""
        if cause.holds is False and self._checker and not self._start.original:
            best, cause = self._after_drift(best, cause, self._checker)
        self._journal.best = best = replace(best, cause=cause, ops=cause.ops or best.ops)
        return best

    def _keeping_symptom(self, format: Format, candidate: Candidate, cancel: threading.Event) -> Outcome:
        """Data of ours may take the place of the user's only if the program is wrong on it in the same way."""
        before, outcome = self._journal.best, self._trials.run(format, candidate, cancel)
        if not (before and outcome.shows_bug and outcome.failure and candidate.made_up > before.candidate.made_up):
            return outcome
        is_kept = kinds.of(before.failure).keeps_symptom(before.failure, outcome.failure)
        return outcome if is_kept else replace(outcome, verdict=Verdict.OTHER_FAILURE, reason="it errs in another way")

    def _checked_on(self, original: Source, best: Best) -> CauseCheck:
        """For a resumed run, which did not start from the original."""
        if not (baseline := self._journal.baseline):
            return CauseCheck(None, "the run that was resumed kept no origins")
        next(original.input_sets())
        forms = original.starts(self._start.failure, self._reduced_section)
        for format, program in itertools.islice(forms, baseline.form, baseline.form + 1):
            if (start := format.candidate(program)) and (causes := format.causes(start)):
                checker = Checker(format, causes, baseline, self._trials)
                return checker.check(best.candidate.program)
        return CauseCheck(None, "the original can't be read as it was before")

    def _reduced_section(self, format: Format, program: Any) -> Any:
        """As `_reduce_text`, but OUT stays as it is."""
        if not (start := format.candidate(program)):
            return program
        (engine := Engine(format, start, self._start.failure, self._trials.run)).run()
        return engine.best.program

    def _after_drift(self, drifted: Best, failed: CauseCheck, checker: Checker) -> tuple[Best, CauseCheck]:
        journal, format = self._journal, checker.format
        journal.progress.note("The repro's ops are not the cause of the original's failure, or not alone. Going back.")

        def reduce(start: Candidate, guarded: Trial) -> Best | None:
            journal.missed.clear()
            self._trial = guarded
            engine = self._engine(format, start.program, pinned=True)
            return self._finish(engine) if engine else None

        states = [self._first, *self._gains]
        best, cause = drift.undone(drifted.candidate, failed, checker, states, self._trials.run, reduce)
        return best or self._verified(format, drifted.candidate, drifted.finished) or journal.best or drifted, cause

    def _first_engine(self, may_assume: bool) -> Engine:
        if self._trials.flakiness.is_flaky and not self._start.earlier:
            self._say_flaky()
        for failed, (format, program) in enumerate(self._start.source.starts(self._start.failure, self._reduce_text)):
            self._form = failed
            pin, engine = self._trials.oracle.pin, self._engine(format, program, may_assume=may_assume and not failed)
            if not engine and (self._turns_out_flaky(1 + 3 * failed) or self._trials.oracle.pin != pin):
                engine = self._engine(format, program)
            if engine:
                return engine
        raise NotReproduced(
            f"The bug no longer shows on {self._journal.output.out}. Drop --resume to start afresh."
            if self._start.earlier
            else "The bug shows on the file, but on no copy of it that we write. "
            f"It may depend {self._start.source.unlike_copies}."
        )

    def _finish(self, engine: Engine, is_last: bool = False) -> Best | None:
        """Runs the engine to its end. None if the result can't be verified."""
        trials, flakiness = self._trials, self._trials.flakiness
        engine.run()
        self._confirm_start(engine.format)
        self._await_control()
        format, candidate, is_finished = engine.format, engine.best, not engine.out_of_time
        if not is_finished:
            is_settled = self._good_enough == candidate.ops
            buys = "only clean up names, sizes and values" if is_settled else "look for more ops that can go"
            self._journal.progress.note(f"Time is up. With more, --resume would {buys}.")
        elif not is_last and (again := self._for_doubtful_misses(engine)):
            return self._finish(again, is_last=True)
        # If the best does not show the bug each time, the misses of the search mean little.
        repeat = trials.question("repeat", candidate, trials.with_short_wait)
        repeats = [self._runs.start(partial(self._runs.ask, repeat)) for _ in range(self._repeats_needed(is_finished))]
        best = self._verified(format, candidate, is_finished)
        if all(trials.loosen_pin(later.result()).shows_bug for later in repeats):
            again = self._for_doubtful_misses(engine) if is_finished and not is_last else None
            return self._finish(again, is_last=True) if again else best
        flakiness.measure(lambda: trials.ask_once("repeat", candidate, trials.with_short_wait), missed=1)
        if not flakiness.is_flaky:  # it never shows again: the gain was false
            return None
        self._say_flaky()
        again = self._engine(format, candidate.program, pinned=True)
        return self._finish(again) if again else None

    def _for_doubtful_misses(self, done: Engine) -> Engine | None:
        """A further search, if some misses were chance or haste. By now they are cheap to try again."""
        trials = self._trials
        if not (trials.flakiness.is_flaky or trials.cut_runs_too_short or trials.has_looser_pin):
            return None
        self._journal.missed.clear()
        return self._engine(done.format, done.best.program, pinned=True)

    def _repeats_needed(self, is_finished: bool) -> int:
        """A bug that most candidates have shown is seldom flaky, and the last check is a run too."""
        best, trials = self._journal.best, self._trials
        if not is_finished or trials.flakiness.is_flaky or (self._is_derived and self._settings.tries == 1):
            return 0
        return 1 if trials.shows_in_most_runs or (best and best.outcome.run.seconds > 1) else 2

    def _verified(self, format: Format, candidate: Candidate, finished: bool) -> Best | None:
        journal, trials, choices = self._journal, self._trials, [(candidate, tuple[Threshold, ...]())]
        if journal.best and finished and not self._is_derived:
            choices[:0] = filter(
                lambda each: each[1], [threshold.lowered(format, candidate, journal.best.outcome.run.seconds, trials)]
            )
        journal.show("verify", candidate)
        for each, thresholds in choices:
            if best := verify.and_save(format, each, trials, journal, self._is_derived):
                ops = self._checker.ops_of(each.program) if self._checker else frozenset()
                journal.best = replace(best, verified=True, finished=finished, thresholds=thresholds, ops=ops)
                return journal.best
        return None

    def _await_control(self) -> None:
        if later := self._late_control:
            self._late_control, (said, noise) = None, later.result()
            self._journal.controls += filter(None, [said])
            self._trials.learn_noise(noise)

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

    def _engine(self, format: Format, program: Any, pinned: bool = False, may_assume: bool = False) -> Engine | None:
        """An engine that starts from `program`, if that shows the bug."""
        trials, earlier, settings = self._trials, self._start.earlier, self._settings
        if not (start := format.candidate(program)):
            return None
        if earlier and earlier.resume and earlier.resume.best == start.key and earlier.resume.limit and not pinned:
            trials.allow(earlier.resume.limit)
            outcome = Outcome(Verdict.SAME_BUG, earlier.failure)
        elif may_assume and (assumed := self._assumed_outcome(start)) is not None:
            outcome, self._assumed = assumed, start
        else:
            asked = trials.question("reprint", start, trials.shortcuts)
            outcome = trials.learn_from(self._runs.ask(asked) if pinned else self._runs.recall(asked))
        if not outcome.shows_bug and trials.shortcuts != Shortcuts():
            outcome = trials.learn_from(self._runs.ask(trials.question("reprint", start)))
            if outcome.shows_bug:
                trials.drop_shortcuts()
        if not (outcome.shows_bug and outcome.failure):
            return None
        if not pinned:
            # The user's own text may show more of the op than ours, and so which part of it matters.
            failure = replace(outcome.failure, part=outcome.failure.part or self._start.failure.part)
            self._journal.pinned = format.pin(start, failure)
            self._checker = self._checker_for(format, start, outcome)
            if format.caveat:
                self._journal.progress.note(format.caveat)
        if not self._assumed:
            self._save(format, start, outcome)
        self._journal.show(self._strategy, start, is_gain=True)
        hooks = Hooks(self._on_strategy, self._on_gain, self._on_miss, self._on_clean_up)
        return Engine(
            format, start, outcome.failure, self._trial, runs=self._runs, skip=settings.skip,
            deadline=self._search_deadline(outcome), hooks=hooks, missed=self._journal.missed, faults=self._faults,
        )  # fmt: skip

    def _search_deadline(self, best: Outcome) -> float:
        """The search stops early enough for the last check of its result, which takes about two runs."""
        oracle = self._trials.oracle
        one_run = max(best.run.seconds + best.waited, oracle.kind.wait(oracle.bug))
        return self._settings.deadline - max(0.0, 2 * one_run - GRACE_SECONDS)

    def _assumed_outcome(self, start: Candidate) -> Outcome | None:
        """Our print nearly always has the file's error, and the first gain proves that for far less."""
        first, trials = self._start.first, self._trials
        if first is None or not first.failure or first.run.seconds < 2 * CHEAP_RUN or trials.flakiness.is_flaky:
            return None
        kind = kinds.of(first.failure)
        asked = trials.question("reprint", start, trials.shortcuts)
        if not kind.stops_tool or kind.has_symbols or self._runs.has_shown(asked):
            return None
        failure = self._start.source.as_on(start, first.failure)
        return replace(first, failure=failure) if failure else None

    def _confirm_start(self, format: Format) -> None:
        if start := self._assumed:
            outcome = self._runs.ask(self._trials.question("reprint", start, self._trials.shortcuts))
            if not (outcome.shows_bug and outcome.failure and format.confirms(start, outcome.failure)):
                raise _FalseStart
            self._assumed = None
            self._save(format, start, outcome)

    def _checker_for(self, format: Format, start: Candidate, outcome: Outcome) -> Checker | None:
        if not (outcome.failure and (causes := format.causes(start))):
            return None
        place = sorted(causes.blamed(start, outcome.failure) or ())
        baseline = Baseline(self._form, place, round(max(outcome.run.seconds, outcome.waited), 2))
        if not self._start.earlier:
            self._journal.baseline = baseline
        return Checker(format, causes, baseline, self._trials) if not self._is_derived else None

    def _on_strategy(self, engine: Engine, strategy: Strategy[Any, Any]) -> None:
        self._strategy = strategy.name
        self._journal.show(strategy.name, engine.best)
        if self._late_control and self._late_control.is_done:
            self._await_control()
        if not strategy.opening:
            self._trials.find_phase(engine.best)

    def _on_clean_up(self, engine: Engine) -> None:
        if self._good_enough is None or engine.best.ops < self._good_enough:
            self._good_enough, journal = engine.best.ops, self._journal
            self._check_cause_early(engine.best)
            is_long = time.monotonic() - self._started > _WORTH_TELLING
            if journal.best and journal.best.candidate.key == engine.best.key and is_long and self._is_firm():
                journal.progress.note(
                    f"{journal.output.out} is good enough to file: it shows the bug in "
                    f"{counted(engine.best.ops, 'op')}, and no more can go as it is. More time buys smaller sizes, "
                    "and takes out your own names and values. "
                    f"Its last run took {journal.best.outcome.run.seconds:.1f} s."
                )

    def _is_firm(self) -> bool:
        """Whether the result will be called verified. A weak pin needs the cause check for that."""
        oracle, check = self._trials.oracle, self._early_check
        if not oracle.pin or oracle.bug.any_match:
            return False
        holds = check.result().holds if check else None
        return holds is not False and not kinds.of(oracle.pin).weakness(oracle.pin, bool(holds))

    def _check_cause_early(self, best: Candidate) -> None:
        """The clean-up seldom changes which ops are left, so the check of these is likely to be the one that counts."""
        if self._early_check:
            self._early_check.cancel()
        if self._checker and not self._start.original:
            self._early_check = self._runs.start(partial(self._checker.check, best.program))

    def _on_gain(self, engine: Engine, outcome: Outcome) -> None:
        trials, journal, best = self._trials, self._journal, engine.best
        self._gains.append(best)
        while sum(each.ops for each in self._gains) > _OPS_KEPT and len(self._gains) > 1:
            self._gains.popleft()
        self._assumed = None
        engine.deadline = self._search_deadline(outcome)
        trials.learn_from(outcome)
        journal.history.append(Gain(journal.runs.count, round(journal.seconds, 2), best.ops))
        journal.show(self._strategy, best, is_gain=True)
        wait = trials.oracle.kind.wait(trials.oracle.bug)
        if not trials.is_conclusive(outcome) and journal.seconds > self._saved_at + 10 * wait:
            outcome = self._runs.ask(trials.question("full wait", best))
        if outcome.shows_bug and trials.is_conclusive(outcome):
            self._save(engine.format, best, outcome)
        trials.find_phase(best)  # the first gain is often small, which makes the probes cheap

    def _on_miss(self, engine: Engine, candidate: Candidate, outcome: Outcome) -> None:
        self._journal.show(self._strategy, engine.best)
        self._trials.learn_from(outcome, candidate)
        failure, pin = outcome.failure, self._trials.oracle.pin
        checker = None if engine.format.caveat else self._checker  # without validity checks, any edit may be at fault
        if failure and pin and checker and is_bug_of_its_own(candidate, failure, pin, checker.causes):
            self._journal.output.set_aside(candidate, failure)
        self._misses += 1
        if self._misses > _MISSES_BEFORE_DOUBT:
            self._confirm_start(engine.format)
        self._journal.on_change()

    def _save(self, format: Format, candidate: Candidate, outcome: Outcome) -> None:
        flakiness, self._saved_at = self._trials.flakiness, self._journal.seconds
        self._journal.keep(
            Best(format, candidate, outcome, rate=round(flakiness.rate, 2) if flakiness.is_flaky else None)
        )
