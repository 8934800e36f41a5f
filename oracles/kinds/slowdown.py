"""`--slower`, `--slower-compile` and `--metric`: an amount that is higher than a reference's.

`pairs.py` takes the samples, and `sequential.py` says when there are enough.
"""

import shlex
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from oracles.job import Attempt, Job
from oracles.kinds import sequential
from oracles.kinds.base import Kind, OracleView
from oracles.kinds.error import read_errors
from oracles.kinds.pairs import REFERENCE, NoSample, PairSampler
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
_PAIRS_OF_WALL_TIME_TO_CHECK = 6


class Slowdown(Kind):
    """What the three kinds share. A slowdown is pinned by the quantity in which it shows."""

    measures = needs_own_process = True
    role_of_pass = "is the pass that loses the most time"
    least_tries = 2

    def see(self, oracle: OracleView, job: Job) -> Outcome:
        if oracle.reference_runner is None:
            return untested(NEEDS_REFERENCE)
        try:
            sampler = PairSampler(oracle, job)
            decided = self._decide(oracle, sampler, job.shortcuts.least_ratio)
        except NoSample as missing:
            return _without_sample(oracle, missing, job)
        assert sampler.last
        outcome = self._verdict(oracle, decided, sampler.last, is_hasty=job.shortcuts.least_ratio is not None)
        return replace(outcome, measurement=decided.measurement, waited=sampler.longest)

    def _decide(self, oracle: OracleView, sampler: PairSampler, least_ratio: float | None) -> Decided:
        known = oracle.pin.measurement if oracle.pin else None
        if known and least_ratio:
            hastily = partial(sequential.decide_hastily, known=known, least_ratio=least_ratio)
            return _sample_until_decided(sampler, known.quantity, hastily)

        def test(quantity: str) -> Decided:
            return _sample_until_decided(sampler, quantity, partial(sequential.decide, quantity=quantity))

        first, *others = [known.quantity] if known else self._quantities(oracle.runner)
        decided = test(first)
        if not others or decided.decision is Decision.MEASURE_MORE:
            return decided
        if decided.decision is Decision.SLOWER:
            # A tool that spends more CPU time on more threads, and so ends sooner, is not slower.
            walls = (sampler.take(WALL) for _ in range(_PAIRS_OF_WALL_TIME_TO_CHECK))
            if any(ours > theirs for ours, theirs in walls):
                return decided
        return test(WALL)

    def _quantities(self, runner: Runner) -> list[str]:
        """CPU time is steadier. Wall time also sees waiting, and threads that go unused."""
        tool = runner.setup.tool
        if not (self.runs_program and runner.takes_threads):
            return [CPU, WALL]
        # Threads spin while they wait for work, and a device's time is not the CPU's.
        if (tool.threads or 1) > 1 or tool.device or tool.provider:
            return [WALL]
        return [CPU, WALL] if tool.settings else [CPU]

    def _verdict(self, oracle: OracleView, decided: Decided, last: Attempt, *, is_hasty: bool) -> Outcome:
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
        if is_hasty and measured.ratio >= sequential.NOT_SLOWER_BELOW:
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
        sides = [self._sampling("run", oracle.runner), self._sampling("reference", oracle.reference_runner)]
        arguments = shlex.join([*sides, failure.measurement.quantity, f"{failure.measurement.ratio:.6g}"])
        return f"export -f run reference check\nexport python\ncheck timing.verdict {arguments} >log 2>&1 </dev/null"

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


def _sample_until_decided(sampler: PairSampler, quantity: str, decide: Callable[[list[Pair]], Decided]) -> Decided:
    """The decision is still to measure more if the limit on pairs or on time was reached."""
    started = time.monotonic()
    pairs: list[Pair] = []
    while True:
        pairs.append(sampler.take(quantity))
        decided = decide(pairs)
        is_late = time.monotonic() - started > _SECONDS_OF_MEASURING and len(pairs) >= _PAIRS_WHATEVER_THE_TIME
        if decided.decision is not Decision.MEASURE_MORE or is_late or len(pairs) >= sequential.MOST_PAIRS:
            return decided


def _without_sample(oracle: OracleView, missing: NoSample, job: Job) -> Outcome:
    attempt = missing.attempt
    outcome = read_errors(oracle, attempt, job)
    why = outcome.reason or (outcome.failure.summary if outcome.failure else "it gave no measurement")
    if missing.side == REFERENCE:
        return Outcome(Verdict.COULD_NOT_TEST, run=attempt.run, reason=f"the reference fails: {why}")
    return outcome if outcome.failure else Outcome(Verdict.COULD_NOT_TEST, run=attempt.run, reason=why)
