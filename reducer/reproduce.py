"""The first run: on the untouched file, under the unchanged command. It says why, if the bug does not show."""

import difflib
from pathlib import Path

from oracles import diagnostics
from oracles.errors import InputError
from oracles.oracle import Outcome, Verdict
from oracles.process import End, Limits
from oracles.runner import UNAVAILABLE
from oracles.spec import Bug
from reducer.errors import NotReproduced
from reducer.formats.base import Source

_LINES = 12


def first_run(source: Source, limits: Limits) -> tuple[Outcome, Path | None]:
    """The outcome, and the inputs that showed the bug."""
    oracle, misses = source.oracle, []
    for inputs in source.input_sets():
        outcome = oracle.check(source.file, inputs, limits)
        if outcome.shows_bug and outcome.failure:
            if outcome.failure.kind == "test" and oracle.check(source.empty(), None, limits).shows_bug:
                raise InputError(
                    "The test also accepts a file with no ops, so it would reduce anything to nothing. "
                    "It must exit 0 only where the bug shows (the other way round: --test-must-fail)."
                )
            if oracle.bug.is_unnamed and source.is_truncated and (fault := source.fault()):
                raise InputError(f"{fault} To reduce that very error, name it with --oracle.")
            return outcome, inputs
        misses.append(outcome)
        if outcome.failure and outcome.failure.stage in ("import", "compile", "load"):
            break  # other data won't help
    outcome = next((miss for miss in misses if miss.reason), misses[0])
    if outcome.run.status in UNAVAILABLE and outcome.run.end is End.EXITED:
        raise InputError(f"{outcome.reason[:1].upper()}{outcome.reason[1:]}")
    if outcome.verdict is not Verdict.NO_BUG and (fault := source.fault()):
        raise InputError(fault)
    raise NotReproduced(explain(outcome, oracle.bug))


def explain(outcome: Outcome, bug: Bug) -> str:
    """What happened in place of the bug, with what the tool printed."""
    run = outcome.run
    if outcome.reason:
        hints = {End.TIMED_OUT: " Raise --timeout or, if that is the bug, give --hang S.",
                 End.OUT_OF_MEMORY: " Raise --memory-limit."}  # fmt: skip
        return f"The bug can't be confirmed: {outcome.reason}.{hints.get(run.end, '')}"
    if bug.test is not None:
        what = f"the test exits {run.status}"
    elif outcome.failure:
        what = "the tool crashes" if outcome.failure.kind == "crash" else "the tool fails in another way"
    elif bug.mismatch:
        return "The bug does not show: the results agree with the reference's. --inputs gives your own data."
    elif bug.emits is not None:
        return f"The bug does not show: the tool succeeds, and its output does not hold {bug.emits!r}."
    else:
        what = f"the tool succeeds, in {run.seconds:.1f} s"
    output = diagnostics.plain(run.stderr if run.ok and bug.test is None else run.output)
    lines = [line for line in output.splitlines() if line.strip()]
    parts = [f"The bug does not show: {what}."]
    if lines:
        parts += ["It printed:", *(f"  {line[:240]}" for line in lines[:_LINES])]
        parts += [f"  ... and {len(lines) - _LINES} more lines"] * (len(lines) > _LINES)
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
