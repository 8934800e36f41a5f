"""Takes pairs of samples, one of a tool and one of its reference. Each sample comes from a process of its own."""

import contextvars
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from oracles.job import Attempt, Job, Shortcuts
from oracles.kinds.base import OracleView
from oracles.kinds.sequential import Pair
from oracles.standalone import sharing
from oracles.standalone.measurement import CPU

TOOL, REFERENCE = SIDES = (0, 1)


class NoSample(Exception):
    """One side has failed, or has given no measurement."""

    def __init__(self, side: int, attempt: Attempt) -> None:
        self.side = side
        self.attempt = attempt


class PairSampler:
    """For one file. Making it and `take` may raise `NoSample`."""

    def __init__(self, oracle: OracleView, job: Job) -> None:
        assert oracle.reference_runner
        self._oracle = oracle
        self._runners = (oracle.runner, oracle.reference_runner)
        # A pip wrapper's start is no part of the tool's time.
        shortcuts = Shortcuts(direct=True, symbols=False)
        limits = replace(job.limits, counts_cpu_time=True)
        self._jobs = [replace(job, work=job.work / str(side), shortcuts=shortcuts, limits=limits) for side in SIDES]
        self._taken = 0
        # The tool's last attempt, and the seconds of the longest process of either side.
        self.last: Attempt | None = None
        self.longest = 0.0
        for side in SIDES:
            self._jobs[side].work.mkdir()
            prepared = self._runners[side].prepare_to_measure(self._jobs[side])
            self.longest = max(self.longest, prepared.run.seconds)
            if not prepared.run.ok:
                raise NoSample(side, prepared)

    def take(self, quantity: str) -> Pair:
        attempts = self._on_one_core() if quantity == CPU else self._in_turn()
        self._taken += 1
        self.last = attempts[TOOL]
        self.longest = max(self.longest, *(attempt.run.seconds for attempt in attempts))
        amounts = []
        for side in (REFERENCE, TOOL):
            measured = attempts[side].amounts
            if measured is None:
                raise NoSample(side, attempts[side])
            amounts.append(measured[quantity])
        return amounts[1], amounts[0]

    def _in_turn(self) -> list[Attempt]:
        """The side that goes first changes, so that neither always follows the other."""
        order = reversed(SIDES) if self._taken % 2 else SIDES
        attempts = {side: self._sample(side, self._jobs[side]) for side in order}
        return [attempts[side] for side in SIDES]

    def _on_one_core(self) -> list[Attempt]:
        folders = [job.work for job in self._jobs]
        seats = [sharing.Seat(*folders), sharing.Seat(*reversed(folders))]
        for seat in seats:
            seat.clear()
        with sharing.on_shared_core(), ThreadPoolExecutor(2) as pool:
            started = [pool.submit(contextvars.copy_context().run, self._seated, side, seats[side]) for side in SIDES]
            return [each.result() for each in started]

    def _seated(self, side: int, seat: sharing.Seat) -> Attempt:
        try:
            if not self._runners[side].loops_while_shared:
                seat.meet()
            return self._sample(side, replace(self._jobs[side], seat=seat))
        finally:
            seat.say(sharing.READY, sharing.DONE)

    def _sample(self, side: int, job: Job) -> Attempt:
        return self._oracle.measure(job) if side == TOOL else self._runners[side].measure(job)
