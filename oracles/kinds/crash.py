"""`--crash`: death by signal or assertion."""

import re
from dataclasses import replace

from oracles.kinds.error import Error
from oracles.process import Run
from oracles.spec import Bug
from oracles.standalone import stack
from oracles.standalone.failure import Failure


class Crash(Error):
    """Pinned by its signal, its assertion and its stack."""

    name, verb = "crash", "crashes"
    has_symbols = needs_no_input = True
    least_tries = 3  # where memory is corrupt, a crash now and then lands in another place

    def is_asked(self, bug: Bug) -> bool:
        return bug.crash

    def counts(self, failure: Failure) -> bool:
        return failure.kind == self.name

    def loosened(self, pin: Failure, seen: Failure) -> Failure | None:
        """One file may crash in several places. The pin then moves down to the frames that they share."""
        looser = replace(pin, frames=stack.common(pin.frames, seen.frames))
        return looser if looser.frames and pin.stage == seen.stage and self.is_same(looser, seen) else None

    def is_vague(self, failure: Failure) -> bool:
        return not failure.frames and bool(re.fullmatch(r"SIG\w+|crash", failure.message))

    def pinned_by(self, failure: Failure) -> list[str]:
        is_bare_signal = re.fullmatch(r"SIG\w+|crash", failure.message)
        shared = ["the signal" if is_bare_signal else "the assertion"]
        return [*shared, "the stack trace"] if failure.frames else shared

    def weakness(self, failure: Failure, is_cause: bool) -> str:
        return "the tool prints neither a stack nor an assertion" if self.is_vague(failure) else ""

    def place_in_dumps(self, log: bytes, run: Run, bug: Bug, failure: Failure) -> int | None:
        return len(log) if stack.fatal_signal(run.status) == failure.signal else None
