"""The first run: on the untouched file, under the unchanged command. It says why, if the bug does not show."""

import difflib
import itertools
import time
from dataclasses import dataclass, replace
from pathlib import Path

from oracles.errors import InputError, MissingTool
from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.outcome import Outcome, Verdict, failed_start
from oracles.process import End, Limits
from oracles.standalone import diagnostics
from oracles.standalone.failure import Failure
from oracles.tools.base import Shortcuts
from reducer import copies
from reducer.errors import NotReproduced
from reducer.formats.base import Source
from reducer.reduce import controls
from reducer.reduce.settings import Settings
from reducer.reduce.trials import Trials
from reducer.report import Report
from reducer.wording import listed

_LINES = 12
# A bug that does not show at once may be flaky. Without --tries, we wait for it this many runs or seconds.
_TRIES = 20
_PATIENCE = 10.0
_STACK_SAMPLES = 2  # further runs of a crash, to see how much of its stack is steady


@dataclass(frozen=True)
class Reproduced:
    """A file that has shown the bug: where a search starts."""

    source: Source
    trials: Trials
    failure: Failure
    inputs: Path | None
    earlier: Report | None = None  # of the run that is resumed
    controls: tuple[str, ...] = ()  # what they showed, in words
    original: Source | None = None  # that the resumed run started from

    def run_again(self, shortcuts: Shortcuts | None = None) -> Outcome:
        trials = self.trials
        return trials.widen_pin(check_original(self.source, self.inputs, trials.unhurried, shortcuts, trials.oracle))


class Blocked(NotReproduced):
    """The run ended at another failure, or not at all. The bug may lie behind that."""


def reproduce(source: Source, settings: Settings, seen: tuple[Outcome, Path | None] | None = None) -> Reproduced:
    """`seen` is the first run with its inputs, if that has been made."""
    limits = Trials(source.oracle, settings).unhurried
    outcome, inputs, missed = (*seen, 0) if seen else _first_run(source, limits, settings)
    oracle, outcome, held = _controlled(source, outcome, inputs, limits)
    failure = oracle.pin
    assert failure
    if oracle.runner.optimises and kinds.of(failure).stops_tool:
        plain = oracle.reference(source.file, inputs, limits)
        oracle = replace(oracle, needs_working_reference=bool(plain and plain.run.ok))
    start = Reproduced(source, trials := Trials(oracle, settings), failure, inputs, controls=held)
    trials.learn_from(outcome)
    for _ in range(_STACK_SAMPLES if failure.frames else 0):
        start.run_again(trials.shortcuts)
    if missed:
        trials.flakiness.record([True])
        trials.flakiness.measure(start.run_again, missed)
    return start


def _controlled(
    source: Source, first: Outcome, inputs: Path | None, limits: Limits
) -> tuple[Oracle, Outcome, tuple[str, ...]]:
    """Pins the first failure that an empty program does not show too."""
    assert first.failure
    oracle = source.oracle.pinned(first.failure)
    if not (empty := controls.run_empty(source, oracle, first, limits)):
        return oracle, first, ()
    if not first.failure.signal and empty.oracle.is_noise(first.failure.message) and not source.oracle.pin:
        again = check_original(source, inputs, limits, pinned=empty.oracle.pinned(None))
        if (own := again.failure) and again.shows_bug and not empty.oracle.is_noise(own.message):
            is_told_apart = not kinds.of(own).is_vague(own) or own.status != empty.outcome.run.status
            if is_told_apart:
                return empty.oracle.pinned(own), again, (controls.HELD,)
    said = controls.verdict(empty.outcome, oracle, first)
    is_noise = empty.outcome.shows_bug or (empty.oracle.pin and empty.oracle.is_noise(empty.oracle.pin.message))
    return oracle if is_noise else empty.oracle, first, (said,) if said else ()


def _first_run(source: Source, limits: Limits, settings: Settings) -> tuple[Outcome, Path | None, int]:
    """The outcome, the inputs that showed the bug, and the runs that had missed it on those inputs."""
    oracle, start, tries = source.oracle, time.monotonic(), settings.tries
    miss, inputs = first_outcome(source, limits)
    if miss.shows_bug:
        return _vetted(source, miss), inputs, 0
    if failed_start(miss.run) and miss.run.end is End.EXITED:
        raise MissingTool(f"{miss.reason[:1].upper()}{miss.reason[1:]}")
    if miss.verdict is not Verdict.NO_BUG and (fault := source.fault()):
        raise InputError(fault)
    for missed in range(1, 1 if miss.reason else tries or _TRIES):
        if not tries and (time.monotonic() - start) * (1 + 1 / missed) > _PATIENCE:
            break
        if (outcome := check_original(source, inputs, limits)).shows_bug:
            return _vetted(source, outcome), inputs, missed
    is_blocked = miss.verdict is Verdict.OTHER_FAILURE or (settings.all and miss.run.end is End.TIMED_OUT)
    raise (Blocked if is_blocked else NotReproduced)(explain(miss, oracle))


def first_outcome(source: Source, limits: Limits, shortcuts: Shortcuts | None = None) -> tuple[Outcome, Path | None]:
    """Where the tool passes, inputs that take the program's other branches are tried too."""
    first, inputs, sets = _on_each_set(source, limits, shortcuts)
    if first.verdict is not Verdict.NO_BUG:
        return first, inputs
    # An unnamed failure that showed on the first set may have been missed by a set that takes another branch.
    is_steered = False
    for _ in source.other_ways(first_too=source.oracle.bug.is_unnamed and sets > 1):
        is_steered = True
        if (found := _on_each_set(source, limits, shortcuts))[0].shows_bug:
            return found[:2]
    return first, list(itertools.islice(source.input_sets(), sets))[-1] if is_steered else inputs


def _on_each_set(source: Source, limits: Limits, shortcuts: Shortcuts | None) -> tuple[Outcome, Path | None, int]:
    """One run on each set of inputs until the bug shows, or else the most telling miss; the last set and its number."""
    bug, misses = source.oracle.bug, list[Outcome]()
    for number, inputs in enumerate(source.input_sets(), 1):
        outcome = check_original(source, inputs, limits, shortcuts)
        stage = outcome.failure.stage if outcome.failure else ""
        if not outcome.shows_bug:
            misses.append(outcome)
            if bug.is_unnamed or (outcome.failure and outcome.failure.is_before_data):
                break  # other data won't help
        # Seeded data that a model can't take is our fault. An unnamed failure has to outlast all our sets.
        elif not (bug.is_unnamed and stage == "run"):
            return outcome, inputs, number
    if not misses:
        return _unless_of_our_data(source, outcome, inputs, limits), inputs, number
    return next((each for each in misses if each.reason), misses[0]), inputs, number


def _unless_of_our_data(source: Source, outcome: Outcome, inputs: Path | None, limits: Limits) -> Outcome:
    """An error at run time is the tool's if it passes without optimisation, or no made-up value steers that op."""
    failure, oracle = outcome.failure, source.oracle
    if not failure or failure.signal or not (names := source.made_up_parameters(failure)):
        return outcome
    if (plain := oracle.reference(source.file, inputs, limits)) and plain.run.ok:
        return outcome
    reason = (
        f"the model fails as it runs, but on values that we made up for {listed(list(map(repr, names)), 4)}, which may "
        f"be no valid sizes or positions ({failure.summary[:300]}). Give --inputs, or name that error with --oracle"
    )
    return Outcome(Verdict.COULD_NOT_TEST, run=outcome.run, reason=reason)


def check_original(
    source: Source,
    inputs: Path | None,
    limits: Limits,
    shortcuts: Shortcuts | None = None,
    pinned: Oracle | None = None,
) -> Outcome:
    """The user's own command gets a copy, since it may write to its input."""
    oracle = pinned or source.oracle
    if oracle.tool.under_test.builtin:
        return oracle.check(source.file, inputs, limits, shortcuts, source.names)
    with copies.private(source.file, source.companions) as copy:
        return oracle.check(copy, inputs, limits, shortcuts, source.names)


def _vetted(source: Source, outcome: Outcome) -> Outcome:
    oracle = source.oracle
    if oracle.bug.is_unnamed and source.is_truncated and (fault := source.fault()):
        raise InputError(f"{fault} To reduce that very error, name it with --oracle.")
    return outcome


def explain(outcome: Outcome, oracle: Oracle) -> str:
    """What happened in place of the bug, with what the tool printed."""
    run, bug = outcome.run, oracle.bug
    if outcome.reason:
        hints = {
            End.TIMED_OUT: " Raise --timeout or, if that is the bug, give --hang S.",
            End.OUT_OF_MEMORY: " Raise --memory-limit or, if that is the bug, give --out-of-memory GB.",
        }
        return f"The bug can't be confirmed: {outcome.reason}.{hints.get(run.end, '')}"
    what = oracle.kind.miss(bug, run)
    if outcome.failure:
        what = f"the tool {kinds.of(outcome.failure).verb} in another way"
    output = diagnostics.plain(run.stderr if run.ok and bug.test is None else run.output)
    lines = [line for line in output.splitlines() if line.strip()]
    parts = [f"The bug does not show: {what}."]
    if lines:
        parts += ["It printed:", *(f"  {line[:240]}" for line in lines[:_LINES])]
    if lines[_LINES:]:
        parts.append(f"  ... and {len(lines) - _LINES} more lines")
    said = [message.text for message in diagnostics.messages(output)][:2000]
    for wanted, pattern in zip((*bug.texts, *bug.regexes), bug.patterns, strict=True):
        if said and not any(map(pattern.search, said)):
            parts += [f"The closest line to {wanted!r}:", f"  {_closest(wanted, said)[:240]}"]
    return "\n".join(parts)


def _closest(wanted: str, lines: list[str]) -> str:
    def shared(line: str) -> int:
        blocks = difflib.SequenceMatcher(None, wanted.lower(), line[:400].lower(), False).get_matching_blocks()
        return sum(block.size**2 for block in blocks)

    return max(lines, key=shared)
