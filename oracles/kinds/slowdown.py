"""`--slower`, `--slower-compile` and `--metric`: an amount that is higher than a reference's.

The two sides take turns, and each sample comes from a process of its own. `sequential.py` says when there are enough.
"""

import shlex
import time
from dataclasses import replace

from oracles.job import Attempt, Job, Shortcuts
from oracles.kinds import sequential
from oracles.kinds.base import Kind, OracleView
from oracles.kinds.error import read_errors
from oracles.kinds.sequential import Decided, Decision, Pair
from oracles.outcome import Outcome, Verdict, untested
from oracles.spec import Bug
from oracles.standalone.failure import Failure
from oracles.standalone.measurement import CPU, METRIC, WALL
from oracles.tools.base import Runner

NEEDS_REFERENCE = (
    "there is nothing to compare with. Give --against RELEASE or --against PYTHON for the same tool elsewhere, "
    "--reference-with NAME for another built-in tool, or --reference CMD beside a command of your own"
)
# A slow tool gets fewer pairs than a quick one, but at least as many as a claim on wall time needs, and a few more.
_SECONDS_OF_MEASURING = 120.0
_PAIRS_WHATEVER_THE_TIME = 12
_PAIRS_OF_A_REPLAY = 9


class Slowdown(Kind):
    """What the three kinds share. A slowdown is pinned by the quantity in which it shows."""

    measures = needs_own_process = True
    role_of_pass = "is the pass that loses the most time"
    least_tries = 2

    def see(self, oracle: OracleView, job: Job) -> Outcome:
        if oracle.reference_runner is None:
            return untested(NEEDS_REFERENCE)
        started = time.monotonic()
        pairs: list[Pair] = []
        longest = 0.0  # The time limits of later runs follow from this.
        while True:
            # The side that goes first changes, so that neither always follows the other.
            order = (False, True) if len(pairs) % 2 == 0 else (True, False)
            attempts: dict[bool, Attempt] = {}
            for is_reference in order:
                attempts[is_reference] = attempt = _sample(oracle, job, is_reference=is_reference)
                longest = max(longest, attempt.run.seconds)
                if attempt.amounts is None:
                    return _without_sample(oracle, attempt, job, is_reference=is_reference)
            pairs.append((attempts[False].amounts or {}, attempts[True].amounts or {}))
            decided = self._decide(oracle, job, pairs)
            seconds = time.monotonic() - started
            is_late = seconds > _SECONDS_OF_MEASURING and len(pairs) >= _PAIRS_WHATEVER_THE_TIME
            if decided.decision is not Decision.MEASURE_MORE or is_late or len(pairs) >= sequential.MOST_PAIRS:
                outcome = self._verdict(oracle, decided, attempts[False])
                return replace(outcome, measurement=decided.measurement, waited=longest)

    def _decide(self, oracle: OracleView, job: Job, pairs: list[Pair]) -> Decided:
        known = oracle.pin.measurement if oracle.pin else None
        if known and job.shortcuts.least_ratio:
            return sequential.decide_hastily(pairs, known, job.shortcuts.least_ratio)
        return sequential.decide(pairs, [known.quantity] if known else self._quantities(oracle.runner))

    def _quantities(self, runner: Runner) -> list[str]:
        """Threads spin while they wait for work, so their CPU time says little."""
        return [WALL] if (runner.setup.tool.threads or 1) > 1 else [CPU, WALL]

    def _verdict(self, oracle: OracleView, decided: Decided, last: Attempt) -> Outcome:
        measured = decided.measurement
        run = replace(last.run, stdout="")
        if decided.decision is Decision.SLOWER:
            return oracle.judge([Failure(self.name, measured.text, stage=last.stage, measurement=measured)], None, run)
        if decided.decision is Decision.MEASURE_MORE:
            reason = (
                f"we can't tell, as the machine is too noisy. After {measured.pairs} pairs of runs, {measured.text}"
            )
            return Outcome(Verdict.COULD_NOT_TEST, run=run, reason=reason)
        # A hasty test refuses a file that is slower, but by too little. A part of that file may still be slow enough.
        if measured.ratio >= sequential.NOT_SLOWER_BELOW:
            return Outcome(Verdict.COULD_NOT_TEST, run=run, reason="it is slower, but by less than the original")
        return Outcome(Verdict.NO_BUG, run=run, remark=measured.text)

    def is_same(self, pin: Failure, other: Failure) -> bool:
        return bool(pin.measurement and other.measurement) and _quantity(pin) == _quantity(other)

    def is_same_elsewhere(self, pin: Failure, other: Failure) -> bool:
        return True

    def pinned_by(self, failure: Failure) -> list[str]:
        return [f"a ratio of {_quantity(failure)} about as high as the original's, or higher"]

    def weakness(self, failure: Failure, is_cause: bool) -> str:
        return "" if is_cause else "the repro's ops were not seen to account for a part of the original's slowdown"

    def replay(self, oracle: OracleView, failure: Failure) -> str:
        assert failure.measurement and oracle.reference_runner
        ours = f"{self._sampling('run', oracle.runner)} >>ours"
        theirs = f"{self._sampling('reference', oracle.reference_runner)} >>theirs"
        verdict = shlex.join([failure.measurement.quantity, f"{failure.measurement.ratio:.6g}"])
        return (
            "export -f run reference check\nexport python\nrm -f ours theirs\n"
            f"for ((pair = 0; pair < {_PAIRS_OF_A_REPLAY}; pair++)); do\n"
            f"  if ((pair % 2)); then\n    {theirs} &&\n    {ours}\n"
            f"  else\n    {ours} &&\n    {theirs}\n"
            "  fi 2>log </dev/null || return 2\n"
            "done\n"
            f"check timing.verdict ours theirs {verdict} >log 2>&1"
        )

    def _sampling(self, function: str, runner: Runner) -> str:
        """A shell line that calls one side's function, and prints a sample."""
        if runner.times_itself:
            return function
        names = " ".join(words[0].rpartition("/")[2] for words in runner.programs())
        return f"check timing.program {shlex.quote(names)} bash -o pipefail -c {function}"


class Slower(Slowdown):
    """The time of one run of the compiled program. For a command, the time of the whole command."""

    name, verb = "slower", "runs a program slower than its reference"
    runs_program = True

    def is_asked(self, bug: Bug) -> bool:
        return bug.slower


class SlowerCompile(Slowdown):
    """The time to compile or load the program."""

    name, verb = "slower-compile", "compiles slower than its reference"

    def is_asked(self, bug: Bug) -> bool:
        return bug.slower_compile


class Metric(Slowdown):
    """A number that the user's own command prints."""

    name, verb = "metric", "has a higher metric than its reference"

    def is_asked(self, bug: Bug) -> bool:
        return bug.metric is not None

    def _quantities(self, runner: Runner) -> list[str]:
        return [METRIC]

    def _sampling(self, function: str, runner: Runner) -> str:
        return f"{function} 2>&1 | check timing.metric {shlex.quote(runner.setup.bug.metric or '')}"


def _quantity(failure: Failure) -> str:
    return failure.measurement.quantity if failure.measurement else ""


def _sample(oracle: OracleView, job: Job, *, is_reference: bool) -> Attempt:
    """Each side has a folder of its own, in which it may keep what it has compiled from sample to sample."""
    work = job.work / ("reference" if is_reference else "tool")
    work.mkdir(exist_ok=True)
    # A pip wrapper's start is no part of the tool's time.
    own = replace(job, work=work, shortcuts=Shortcuts(direct=True, symbols=False))
    return oracle.measure(own, is_reference=is_reference)


def _without_sample(oracle: OracleView, attempt: Attempt, job: Job, *, is_reference: bool) -> Outcome:
    outcome = read_errors(oracle, attempt, job)
    why = outcome.reason or (outcome.failure.summary if outcome.failure else "it gave no measurement")
    if is_reference:
        return Outcome(Verdict.COULD_NOT_TEST, run=attempt.run, reason=f"the reference fails: {why}")
    return outcome if outcome.failure else Outcome(Verdict.COULD_NOT_TEST, run=attempt.run, reason=why)
