"""`--hang`: no exit in time."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import replace

from oracles.job import Attempt, Job
from oracles.kinds.base import Kind, LitLine, OracleView
from oracles.kinds.error import read_errors
from oracles.outcome import Outcome
from oracles.process import End, Limits, Run
from oracles.programs import is_compiler
from oracles.spec import Bug
from oracles.standalone import clock, stack
from oracles.standalone.failure import Failure
from oracles.tools import table as tools

_SAMPLES = 5  # runs, while the dump of the stack is spoiled
# A busy machine alone can hold a run up for longer than a brief wait, so such a hang has to show in further runs.
_BRIEF_WAIT = 0.2
_FURTHER_RUNS = 2

# Each step of a built-in tool has a clock of its own. `timeout` only bounds the rest, and leads a process group.
_REPLAY_BY_OWN_CLOCK = """{programs}export -f run check
export python {variable}={seconds}
timeout -k 2 {overall} bash -o pipefail -c run >log 2>&1 </dev/null &
wait $!
status=$?
kill -KILL -- -$! 2>/dev/null
case $status in 0) return 1 ;; {time_is_up}) ;; *) return 2 ;; esac
"""
_TIMED_PROGRAM = '{name}() {{ check clock.become {name} "$@"; }}\nexport -f {name}\n'


class Hang(Kind):
    """Pinned by where it hangs. Candidates get a shorter wait than the user's, and the result gets all of it."""

    name, verb = "hang", "hangs"
    end = End.TIMED_OUT
    needs_own_process = True  # The user's limit covers the imports too.

    def is_asked(self, bug: Bug) -> bool:
        return bug.hang is not None

    def with_margin(self, bug: Bug) -> Bug:
        return replace(bug, hang=2 * (bug.hang or 0))

    def wait(self, bug: Bug) -> float:
        return bug.hang or 0.0

    def within(self, bug: Bug, job: Job) -> Limits:
        seconds = min(job.shortcuts.wait or math.inf, self.wait(bug))
        return replace(job.limits, seconds=seconds, times_tool_alone=True)

    def see(self, oracle: OracleView, job: Job) -> Outcome:
        if oracle.runner.setup.tool.under_test.builtin:
            # pip's wrapper of a compiler starts a Python first, and the time that takes is not the compiler's.
            job = replace(job, shortcuts=replace(job.shortcuts, direct=True))
        attempt, stuck_in = self._sampled(oracle, job)
        is_brief = 0 < self.wait(oracle.bug) < _BRIEF_WAIT
        for _ in range(_FURTHER_RUNS if is_brief else 0):
            if attempt.run.end is self.end:
                attempt, stuck_in = self._sampled(oracle, job)
        if attempt.run.end is not self.end:
            return read_errors(oracle, attempt, job)
        failure = Failure(self.name, self.message(oracle.bug), stage=attempt.stage, stuck_in=stuck_in)
        outcome = oracle.judge([_placed(failure, attempt.run, oracle.pin)], None, attempt.run)
        if outcome.shows_bug or not job.shortcuts.wait or job.shortcuts.wait >= self.wait(oracle.bug):
            return outcome
        # A short wait may end before the tool has reached the pass that hangs.
        return self.see(oracle, replace(job, shortcuts=replace(job.shortcuts, wait=4 * job.shortcuts.wait)))

    def _sampled(self, oracle: OracleView, job: Job) -> tuple[Attempt, str]:
        """A run, and the program that was still running when it was stopped."""
        from oracles.sampling import StackSampler

        for _ in range(_SAMPLES):
            sampler = StackSampler(oracle.runner.programs(), only_largest=self.end is End.OUT_OF_MEMORY)
            attempt = oracle.run(replace(job, limits=replace(self.within(oracle.bug, job), before_kill=sampler)))
            if not sampler.is_spoiled(attempt.run.stderr):
                break
        return attempt, sampler.program

    def message(self, bug: Bug) -> str:
        return failure_after(self.wait(bug)).message

    def seen_under_pin(self, oracle: OracleView, outcome: Outcome) -> list[Failure]:
        return [_placed(each, outcome.run, oracle.pin) for each in super().seen_under_pin(oracle, outcome)]

    def is_same(self, pin: Failure, other: Failure) -> bool:
        return pin.stuck_in in ("", other.stuck_in) and pin.stuck_at in ((), other.stuck_at)

    def is_same_elsewhere(self, pin: Failure, other: Failure) -> bool:
        return True

    def loosened(self, pin: Failure, seen: Failure) -> Failure | None:
        """A pass may go round through several calls of its own."""
        looser = replace(pin, stuck_at=())
        return looser if (pin.kind, pin.stage) == (seen.kind, seen.stage) and self.is_same(looser, seen) else None

    def pinned_by(self, failure: Failure) -> list[str]:
        where = failure.stuck_in or (failure.stage and f"the {failure.stage} stage")
        return [
            f"a hang in {where}" if where else "a hang",
            *(["the pass that was running"] if failure.stuck_at else []),
        ]

    def weakness(self, failure: Failure, is_cause: bool) -> str:
        return "" if failure.stuck_at else super().weakness(failure, is_cause)

    def may_be_own_loop(self, failure: Failure) -> bool:
        return not (failure.is_before_data or is_compiler(failure.stuck_in))

    def place_in_dumps(self, log: bytes, run: Run, bug: Bug, failure: Failure) -> int | None:
        return len(log) if run.end is self.end else None

    def replay(self, oracle: OracleView, failure: Failure) -> str:
        says = f"echo {shlex.quote(failure.message)} >>log"
        if _has_own_clock(oracle, failure):
            return _replay_by_own_clock(oracle, self.wait(oracle.bug)) + says
        return (
            "export -f run check\nexport python\n"
            f"timeout -k 2 {oracle.bug.hang} bash -o pipefail -c 'run || exit 2' >log 2>&1 </dev/null\n"
            "case $? in 0) return 1 ;; 124 | 137) ;; *) return 2 ;; esac\n"
        ) + says

    def lit(self, line: LitLine, template: Sequence[str], bug: Bug, failure: Failure) -> list[str]:
        return [f"RUN: timeout {bug.hang:g} {line(template)}"]


def _has_own_clock(oracle: OracleView, failure: Failure) -> bool:
    """Whether it is our jobs that run the tool which hangs. A command of the user's is timed as a whole."""
    runs_as_job = bool(oracle.runner.module) or oracle.runner.setup.tool.builtin in tools.BUILT_IN
    return runs_as_job and failure.stage != "transform"


def _replay_by_own_clock(oracle: OracleView, seconds: float) -> str:
    uses_iree = bool(oracle.runner.programs()) and not oracle.runner.module
    programs = ("iree-import-onnx", "iree-compile") if uses_iree else ()
    return _REPLAY_BY_OWN_CLOCK.format(
        programs="".join(_TIMED_PROGRAM.format(name=name) for name in programs),
        variable=clock.VARIABLE,
        seconds=seconds,
        overall=seconds + clock.START_UP_SECONDS,
        time_is_up=clock.TIME_IS_UP,
    )


def _placed(failure: Failure, run: Run, pin: Failure | None) -> Failure:
    """A stack without names tells its pass only by the pin's offsets."""
    return replace(failure, stuck_at=stack.running_pass(run.stderr, pin.stuck_at if pin else ()))


def failure_after(seconds: float) -> Failure:
    return Failure(Hang.name, f"no exit within {seconds:g} s")
