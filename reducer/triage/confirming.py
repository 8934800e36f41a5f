"""Before a failure counts: an empty program must not show it, and the model must show it twice."""

from dataclasses import dataclass
from pathlib import Path

from oracles.kinds import hang
from oracles.kinds import table as kinds
from oracles.outcome import Outcome
from oracles.process import End
from oracles.standalone.failure import Failure
from oracles.tools.base import Shortcuts
from reducer.diagnose import controls, reproduce
from reducer.formats.base import Source
from reducer.runs.copies import OnDisk
from reducer.runs.service import Question
from reducer.triage import tasks

_MOST_RUNS = 4


@dataclass(frozen=True)
class Sighting:
    """What came of a first failure."""

    verdict: tasks.Verdict
    failure: Failure | None
    noise: frozenset[str] = frozenset()  # the lines that an empty program gives too
    needs_no_input: bool = False


def failure_of(outcome: Outcome, source: Source) -> Failure | None:
    """With no BUG, a time-out is one too."""
    if outcome.run.end is End.TIMED_OUT and source.oracle.bug.is_unnamed:
        return hang.failure_after(source.runs.longest)
    return outcome.failure if outcome.shows_bug else None


def confirm(source: Source, first: Outcome, inputs: Path | None) -> Sighting:
    """`first` is a run that has a failure."""
    oracle, failure = source.oracle, failure_of(first, source)
    assert failure
    empty, is_like_empty = _empty_run(source, first)
    if empty and not failure.signal:
        oracle = empty.oracle.pinned(None)

    def is_log(failure: Failure) -> bool:
        return oracle.is_noise(failure.message) and (is_like_empty or oracle.bug.is_unnamed)

    seen = [] if is_log(failure) else [failure]
    needs_no_input = is_like_empty and kinds.of(failure).needs_no_input
    if seen and is_like_empty and not needs_no_input:
        return Sighting("like empty", failure)
    for _ in range(_MOST_RUNS - len(seen)):
        shortcuts = Shortcuts(direct=True, symbols=bool(seen) and kinds.of(seen[-1]).has_symbols)
        again = reproduce.check_original(source, inputs, shortcuts, oracle)
        own = failure_of(again, source)
        if not seen and empty:  # the first run's failure was a line of the log
            if again.passes and first.run.ok and oracle.bug.is_unnamed:
                return Sighting("passed", None, oracle.noise)
            is_silent = own and kinds.of(own).is_vague(own) and own.status == empty.outcome.run.status
            if is_like_empty and (not own or is_silent or is_log(own)) and not empty.outcome.run.ok:
                return Sighting("like empty", failure)
        if own and not is_log(own):
            if seen and (oracle.bug.any_match or any(_is_repeat(earlier, own) for earlier in seen)):
                return Sighting("failed", own, oracle.noise, needs_no_input)
            seen.append(own)
    if seen:
        return Sighting("once", seen[0])
    return Sighting("once" if oracle.bug.is_unnamed else "like empty", failure)


def _empty_run(source: Source, first: Outcome) -> tuple[controls.EmptyRun | None, bool]:
    """And whether it fails in the same way."""
    if first.shows_bug:
        empty = controls.run_empty(source, source.oracle.pinned(first.failure), first)
        return empty, bool(empty and empty.outcome.shows_bug)
    return None, source.runs.ask(
        Question("empty program", source.oracle, OnDisk(source.empty_program))
    ).run.end is End.TIMED_OUT


def _is_repeat(earlier: Failure, failure: Failure) -> bool:
    if earlier.kind != failure.kind:
        return False
    return kinds.is_same(earlier, failure) or bool(kinds.of(earlier).loosened(earlier, failure))
