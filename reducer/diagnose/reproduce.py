"""The first run: on the untouched file, under the unchanged command. It says why, if the bug does not show."""

import difflib
import itertools
import math
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from oracles.errors import InputError, MissingTool
from oracles.formats import table as tool_formats
from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.outcome import Outcome, Verdict, failed_start
from oracles.process import End
from oracles.standalone import diagnostics
from oracles.standalone.failure import Failure
from oracles.tools.base import DIRECT, Shortcuts
from reducer.diagnose import controls
from reducer.errors import CannotTell, ToolPasses
from reducer.formats.base import Source
from reducer.runs.service import Question
from reducer.search.reproduced import CHEAP_RUN, Reproduced
from reducer.search.settings import Settings
from reducer.search.trials import Trials
from reducer.wording import listed

Seen = tuple[Outcome, Path | None]  # a first run, with its inputs
_LINES = 12
# A bug that does not show at once may be flaky. Without --tries, we wait for it this many runs or seconds.
_TRIES = 20
_PATIENCE = 10.0
_STACK_SAMPLES = 2  # further runs of a crash, to see how much of its stack is steady


class HiddenByOtherFailure(CannotTell):
    """The run ended at another failure, or not at all. The bug may lie behind that."""


def reproduce(source: Source, settings: Settings, seen: Seen | None = None, is_derived: bool = False) -> Reproduced:
    """`seen` is the first run, if that has been made. A file that is derived from a repro needs no controls."""
    runs, shortcuts = source.runs, DIRECT if is_derived else source.oracle.first_shortcuts
    if runs.jobs > 1 and (settings.tries != 1 or is_derived):  # with one try, this is one of several guesses
        _ask_ahead(source, None if seen else shortcuts, is_derived)
    outcome, inputs, missed = (*seen, 0) if seen else _first_run(source, settings, shortcuts)
    assert outcome.failure
    oracle, held, late = source.oracle.pinned(outcome.failure), tuple[str, ...](), None
    if _blames_an_op(outcome.failure) and not is_derived:
        late = runs.start(partial(_late_control, source, oracle, outcome))
    elif not is_derived:
        oracle, outcome, held = _controlled(source, outcome, inputs)
    failure, file = oracle.pin, source.on_disk(inputs)
    assert failure
    if oracle.runner.optimises and kinds.of(failure).stops_tool:
        plain = runs.reference_results(Question("reference", oracle, file, is_essential=True))
        oracle = replace(oracle, needs_working_reference=plain.run.ok)
    trials = Trials(oracle, runs, settings.timeout)
    trials.learn_from(outcome)
    sample = trials.question("stack sample", file, trials.shortcuts)
    for later in [runs.start(partial(runs.ask, sample)) for _ in range(_STACK_SAMPLES if failure.frames else 0)]:
        trials.loosen_pin(later.result())
    start = Reproduced(source, trials, failure, inputs, controls=held, late_control=late, first=outcome)
    if missed:
        trials.flakiness.record([True])
        trials.flakiness.measure(start.run_again, missed)
    return start


def _ask_ahead(source: Source, of_first_run: Shortcuts | None, is_derived: bool) -> None:
    """While the first run goes on, the file is read, and the runs that will follow it begin."""
    runs, oracle = source.runs, source.oracle
    if of_first_run:
        runs.ask_ahead(_of_original(source, next(source.data.input_sets()), of_first_run))
    if start := source.forms.likely_start():
        is_error = oracle.kind.stops_tool and not oracle.kind.has_symbols and not is_derived
        seconds = CHEAP_RUN if is_error else math.inf
        runs.ask_ahead(Question("reprint", oracle, start, seconds=seconds, is_essential=True))
    if not is_derived and (empty := controls.question(source, oracle)):
        runs.ask_ahead(replace(empty, seconds=controls.LEAST_SECONDS))


def _blames_an_op(failure: Failure) -> bool:
    return bool(failure.source or (failure.lines and failure.op not in ("", "builtin.module")))


def _late_control(source: Source, oracle: Oracle, first: Outcome) -> tuple[str, frozenset[str]]:
    empty = controls.run_empty(source, oracle, first)
    return (controls.verdict(empty.outcome, oracle, first), empty.oracle.noise) if empty else ("", frozenset())


def _controlled(source: Source, first: Outcome, inputs: Path | None) -> tuple[Oracle, Outcome, tuple[str, ...]]:
    """Pins the first failure that an empty program does not show too."""
    assert first.failure
    controls.require_live_reference(source, first, inputs)
    if framing := controls.framing(source, source.oracle.pinned(first.failure), first):
        inner = check_original(source, inputs, source.oracle.first_shortcuts, replace(source.oracle, framing=framing))
        first = inner if inner.failure and not kinds.of(inner.failure).is_vague(inner.failure) else first
    assert first.failure
    oracle = source.oracle.pinned(first.failure)
    if not (empty := controls.run_empty(source, oracle, first)):
        return oracle, first, ()
    if not first.failure.signal and empty.oracle.is_noise(first.failure.message) and not source.oracle.pin:
        again = check_original(source, inputs, oracle.first_shortcuts, empty.oracle.pinned(None))
        if (own := again.failure) and again.shows_bug and not empty.oracle.is_noise(own.message):
            is_told_apart = not kinds.of(own).is_vague(own) or own.status != empty.outcome.run.status
            if is_told_apart:
                return empty.oracle.pinned(own), again, (controls.HELD,)
    said = controls.verdict(empty.outcome, oracle, first)
    is_noise = empty.outcome.shows_bug or (empty.oracle.pin and empty.oracle.is_noise(empty.oracle.pin.message))
    return oracle if is_noise else empty.oracle, first, (said,) if said else ()


def _first_run(source: Source, settings: Settings, shortcuts: Shortcuts) -> tuple[Outcome, Path | None, int]:
    """The outcome, the inputs that showed the bug, and the runs that had missed it on those inputs."""
    oracle, start, tries = source.oracle, time.monotonic(), settings.tries
    miss, inputs = first_outcome(source, shortcuts)
    if miss.shows_bug:
        return _vetted(source, miss), inputs, 0
    if failed_start(miss.run) and miss.run.end is End.EXITED:
        raise MissingTool(f"{miss.reason[:1].upper()}{miss.reason[1:]}")
    if not miss.passes and (fault := source.validity.fault()):
        raise InputError(fault)
    for missed in range(1, 1 if miss.reason else tries or _TRIES):
        if not tries and (time.monotonic() - start) * (1 + 1 / missed) > _PATIENCE:
            break
        if (outcome := check_original(source, inputs, shortcuts)).shows_bug:
            return _vetted(source, outcome), inputs, missed
    is_blocked = miss.verdict is Verdict.OTHER_FAILURE or (settings.all and miss.run.end is End.TIMED_OUT)
    raise (HiddenByOtherFailure if is_blocked else ToolPasses if miss.passes else CannotTell)(explain(miss, oracle))


def first_outcome(source: Source, shortcuts: Shortcuts) -> Seen:
    """Where the tool passes, inputs that take the program's other branches are tried too."""
    first, inputs, sets = _on_each_set(source, shortcuts)
    if not first.passes:
        return first, inputs
    # An unnamed failure that showed on the first set may have been missed by a set that takes another branch.
    is_steered = False
    for _ in source.data.other_ways(first_too=source.oracle.bug.is_unnamed and sets > 1):
        is_steered = True
        if (found := _on_each_set(source, shortcuts))[0].shows_bug:
            return found[:2]
    return first, list(itertools.islice(source.data.input_sets(), sets))[-1] if is_steered else inputs


def _on_each_set(source: Source, shortcuts: Shortcuts) -> tuple[Outcome, Path | None, int]:
    """One run on each set of inputs until the bug shows, or else the most telling miss; the last set and its number."""
    bug, misses = source.oracle.bug, list[Outcome]()
    for number, inputs in enumerate(source.data.input_sets(), 1):
        outcome = source.runs.recall(_of_original(source, inputs, shortcuts))
        stage = outcome.failure.stage if outcome.failure else ""
        if not outcome.shows_bug:
            misses.append(outcome)
            if bug.is_unnamed or (outcome.failure and outcome.failure.is_before_data):
                break  # other data won't help
        # Seeded data that a model can't take is our fault. An unnamed failure has to outlast all our sets.
        elif not (bug.is_unnamed and stage == "run"):
            return outcome, inputs, number
    if not misses:
        return _unless_of_our_data(source, outcome, inputs), inputs, number
    return next((each for each in misses if each.reason), misses[0]), inputs, number


def _unless_of_our_data(source: Source, outcome: Outcome, inputs: Path | None) -> Outcome:
    """An error at run time is the tool's if it passes without optimisation, or no made-up value steers that op."""
    failure, oracle = outcome.failure, source.oracle
    if not failure or failure.signal or not (names := source.data.made_up_parameters(failure)):
        return outcome
    if oracle.trusted and source.runs.reference_results(_of_original(source, inputs, DIRECT)).run.ok:
        return outcome
    reason = (
        f"the model fails as it runs, but on values that we made up for {listed(list(map(repr, names)), 4)}, which may "
        f"be no valid sizes or positions ({failure.summary[:300]}). Give --inputs, or name that error with --oracle"
    )
    return Outcome(Verdict.COULD_NOT_TEST, run=outcome.run, reason=reason)


def check_original(source: Source, inputs: Path | None, shortcuts: Shortcuts, oracle: Oracle | None = None) -> Outcome:
    """A further run of it."""
    return source.runs.ask(replace(_of_original(source, inputs, shortcuts), oracle=oracle or source.oracle))


def _of_original(source: Source, inputs: Path | None, shortcuts: Shortcuts) -> Question:
    """What is left of a model in `--all` is not run past --max-time."""
    return Question(
        "original", source.oracle, source.on_disk(inputs), shortcuts, is_essential=source.user_file is source
    )


def _vetted(source: Source, outcome: Outcome) -> Outcome:
    oracle = source.oracle
    if oracle.bug.is_unnamed and source.validity.is_truncated and (fault := source.validity.fault()):
        raise InputError(f"{fault} To reduce that very error, name it with --oracle.")
    return outcome


def explain(outcome: Outcome, oracle: Oracle) -> str:
    """What happened in place of the bug, with what the tool printed."""
    format = tool_formats.of(oracle.format)
    left_out = format.left_out if outcome.passes else ""
    return "\n".join(filter(None, (_what_happened(outcome, oracle), left_out, format.what_ran(oracle.tool))))


def _what_happened(outcome: Outcome, oracle: Oracle) -> str:
    run, bug = outcome.run, oracle.bug
    if outcome.reason:
        hints = {
            End.TIMED_OUT: " Raise --timeout or, if that is the bug, give --hang S.",
            End.OUT_OF_MEMORY: " Raise --memory-limit or, if that is the bug, give --out-of-memory GB.",
        }
        return f"The bug can't be confirmed: {outcome.reason}.{hints.get(run.end, '')}"
    what = outcome.remark or oracle.kind.miss(bug, run)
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
