"""Judges the pairs of a corpus of messages as a reduction would."""

import itertools
import tempfile
from dataclasses import dataclass, replace

from oracles.kinds import table as kinds
from oracles.spec import Bug
from reducer.diagnose.confirm import input_sets
from reducer.diagnose.reproduce import reproduce
from reducer.errors import InputError, NotReproduced
from reducer.formats import subject
from reducer.search.settings import Settings
from tests.messages.corpus import ORIGINAL, RENAMED, RESIZED

SETTINGS = Settings(jobs=1, tries=1)


@dataclass(frozen=True)
class Judged:
    """The failure of one program under one tool, and whether its other spellings were taken for the same bug."""

    name: str
    pin: object
    printed: str
    knows_other_spellings: bool
    matches_unrelated_failure: bool


def judged(name, program, tool):
    """None if the tool does not fail on the program."""
    tool = replace(tool, command=(*tool.command, *getattr(program, "flags", ())))
    with tempfile.TemporaryDirectory() as folder:

        def run(spelling, oracle):
            with subject.opened(program.write(folder, spelling), Bug(), tool, SETTINGS.runs()) as other:
                inputs = next(other.data.input_sets())
                return input_sets.run_again(other, inputs, oracle.first_shortcuts, oracle)

        with subject.opened(program.write(folder, ORIGINAL), Bug(), tool, SETTINGS.runs()) as source:
            try:
                start = reproduce(source, SETTINGS)
            except (NotReproduced, InputError):
                return None
            trials = start.trials
            if start.late_control:
                trials.learn_from_controls(start.late_control.result().oracle)
            renamed = trials.learn_place(run(RENAMED, trials.oracle))
            resized = run(RESIZED, trials.oracle)
            printed = start.first.run.output.replace(str(source.file), "")
    oracle = trials.oracle
    return Judged(name, oracle.pin, printed, renamed.shows_bug and resized.shows_bug, oracle.matches_unrelated_failure)


def all_judged(programs, tool):
    return list(filter(None, (judged(name, program, tool) for name, program in programs.items())))


def mistakes(found, known=()):
    """What was judged wrongly, in words. `known` has the pairs of names that no reading of the message can tell apart."""
    for each in found:
        if not each.knows_other_spellings:
            yield f"{each.name}: another spelling is taken for another bug: {each.pin.message}"
        if each.matches_unrelated_failure:
            yield f"{each.name}: an unrelated failure matches: {each.pin.message}"
    for one, other in itertools.permutations(found, 2):
        is_same = kinds.is_same(one.pin, other.pin)
        if is_same and one.printed != other.printed and {one.name, other.name} not in known:
            yield f"{one.name}: {other.name} is taken for the same bug: {one.pin.message}"
