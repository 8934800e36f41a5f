"""For a verb with a command and no FILE: finds, among what the command compiles, the program that shows the bug."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from oracles import warm
from oracles.errors import InputError
from oracles.job import DIRECT
from oracles.kinds import table as kinds
from oracles.outcome import Outcome
from oracles.spec import Bug, Tool
from reducer.capture import keeping, replaying, suspects
from reducer.capture import recording as recordings
from reducer.capture.record import Ending, Recording
from reducer.capture.replaying import Replay
from reducer.capture.suspects import Suspect
from reducer.diagnose import attempts
from reducer.diagnose.reproduce import explain, first_outcome
from reducer.errors import CannotTell, NotReproduced, ToolPasses, Untrusted
from reducer.formats import subject
from reducer.formats import table as formats
from reducer.formats.pasted import Reading
from reducer.runs.service import Runs
from reducer.search.settings import Settings
from reducer.terminal.progress import Progress
from reducer.terminal.screen import Prompt
from reducer.wording import counted, shortened

_MOST_LISTED = 10


@dataclass(frozen=True)
class Captured:
    """A program of the command's that shows the bug, in a folder of the user's."""

    replay: Replay
    call_site: str  # the user's line of Python that handed it to the tool


@contextlib.contextmanager
def captured(
    command: Sequence[str],
    bug: Bug,
    typed: Tool,
    inputs: Path | None,
    out: Path | None,
    steps: int | None,
    settings: Settings,
) -> Iterator[Captured]:
    """Runs the command, and finds the program. The tools that have checked it stay warm within the block."""
    _require_usable(command, inputs, out, settings)
    if bug.test is not None:
        raise InputError("A --test script runs the tool itself, so it goes with a FILE and no command.")
    with warm.idle_workers_kept():
        with recordings.of(command, bug, steps, kinds.asked_by(bug).wait(bug) or None) as recording:
            runs = replace(settings, max_time=None).runs()
            found = _find(recording, bug, typed, out, runs, Prompt())
        yield found


def _require_usable(command: Sequence[str], inputs: Path | None, out: Path | None, settings: Settings) -> None:
    """This is checked first, since the command may run for hours."""
    if not command:
        raise InputError("Name a FILE, or give a command after --, as in: reduce -- python train.py")
    if inputs or settings.resume:
        raise InputError("--inputs and --resume go with a FILE. Name the one that an earlier run has captured.")
    formats.require_known(settings.skip)
    folder = out.parent if out else Path()
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Can't write in {folder}: {error.strerror}. Name another place with -o.") from None


def _find(recording: Recording, bug: Bug, typed: Tool, out: Path | None, runs: Runs, progress: Progress) -> Captured:
    progress.note(f"{recording.ending}. It handed {counted(_program_count(recording), 'program')} to a compiler.")
    misses: list[tuple[Suspect, Exception]] = []
    for number, suspect in enumerate(suspects.of(recording, bug)):
        if number < _MOST_LISTED:
            progress.note(f"Checking {replaying.label(suspect)}.")
        try:
            replay = replaying.of(suspect, recording, bug, typed, recording.folder / f"replay{number}", runs.longest)
            replay = _showing_the_bug(replay, suspect, bug, runs)
        except (NotReproduced, InputError) as error:
            misses.append((suspect, error))
            continue
        if replay.note:
            progress.note(replay.note)
        folder = out.with_name(f"{out.stem}.captured") if out else Path("captured")
        return Captured(keeping.kept(replay, folder), "" if suspect.record.is_command else suspect.record.where)
    has_passed = bool(misses) and all(isinstance(error, ToolPasses) for _, error in misses)
    kind = ToolPasses if has_passed and not recording.problems else CannotTell
    raise kind("\n".join(_why_there_is_no_repro(recording, bug, misses)))


def _program_count(recording: Recording) -> int:
    return len({record.file for record in recording.records.values()})


def _showing_the_bug(replay: Replay, suspect: Suspect, bug: Bug, runs: Runs) -> Replay:
    """The replay, with the options that it needs. Raises if it does not show the bug that the command had."""
    try:
        outcome, explanation = _run(replay, bug, runs)
    except Untrusted:
        # The user's own command has run this very program.
        replay = replace(replay, tool=replace(replay.tool, trust_run_line=True))
        outcome, explanation = _run(replay, bug, runs)
    if replay.tool.backward and not outcome.passes:
        forward = replace(replay, tool=replace(replay.tool, backward=False))
        of_forward, _ = _run(forward, bug, runs)
        if of_forward.shows_bug:
            replay, outcome = forward, of_forward
    if not (outcome.shows_bug and outcome.failure):
        raise ToolPasses(explanation) if outcome.passes else CannotTell(explanation)
    objection = suspects.objection(suspect.record, outcome.failure, bug)
    if objection:
        raise CannotTell(objection)
    return replay


def _run(replay: Replay, bug: Bug, runs: Runs) -> tuple[Outcome, str]:
    """One verdict, and for any other than "same bug" its explanation."""
    bug, tool = subject.with_placeholders(bug, replay.tool, replay.file)
    tool = subject.tools_to_try(bug, tool, formats.of(replay.file).name)[-1]
    with subject.opened(replay.file, bug, tool, runs, replay.inputs) as source:
        outcome, _ = first_outcome(source, DIRECT)
        if outcome.shows_bug and outcome.failure:
            attempts.require_program(Reading(replay.file), source, outcome.failure)
        return outcome, "" if outcome.shows_bug else explain(outcome, source.oracle)


def _why_there_is_no_repro(recording: Recording, bug: Bug, misses: list[tuple[Suspect, Exception]]) -> Iterator[str]:
    yield from dict.fromkeys(text for text, _ in recording.problems)
    # Those that could not be judged come first, since they may hide the bug.
    for suspect, error in sorted(misses, key=lambda miss: isinstance(miss[1], ToolPasses))[:_MOST_LISTED]:
        said = "it does not show the bug" if isinstance(error, ToolPasses) else str(error).partition("\n")[0]
        first_line = said.replace(f"{recording.folder}/", "")
        yield f"- {replaying.label(suspect)}: {first_line}"
    if len(misses) > _MOST_LISTED:
        yield f"- and {len(misses) - _MOST_LISTED:,} more"

    failed = [record for record in recording.records.values() if record.ending is Ending.FAILED]
    expected = [record for record in failed if suspects.was_expected(recording, record)]
    if expected and bug.is_unnamed:
        last = max(expected, key=lambda record: record.turn)
        said = shortened(last.error.partition("\n")[0], 200) or "it exited non-zero"
        yield (
            f"The command got past the failure of {replaying.label(Suspect(last, 'first'))} ({said}). "
            "To reduce that one, name it with --oracle."
        )
    own_errors = [text for text, record in recording.uncaught.values() if not record]
    own_errors += recording.failed_tests.values() if not failed else []
    if own_errors and not misses:
        yield f"The command fails outside of any compiler that we record: {shortened(own_errors[0].strip(), 1000)}"
    yield _conclusion(recording, bug, misses)


def _conclusion(recording: Recording, bug: Bug, misses: list[tuple[Suspect, Exception]]) -> str:
    if misses:
        untested = sum(not isinstance(error, ToolPasses) for _, error in misses)
        doubt = f", but {untested:,} of {counted(len(misses), 'check')} could not tell" if untested else ""
        return f"There is no repro: no captured program shows the bug{doubt}."
    if not recording.records:
        return "There is no repro: we recorded no call of a compiler."
    advice = "" if suspects.may_show_in_a_passing_call(bug) else " If the results are wrong, give --mismatch."
    return f"There is no repro: no call of a compiler made the command fail.{advice}"
