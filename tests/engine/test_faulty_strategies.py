"""An exception in a strategy costs the user that strategy, and not the reduction."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from oracles.outcome import Outcome, Verdict
from oracles.standalone.failure import Failure
from reducer import Bug, Tool, reduce_file
from reducer.formats.text import TextFormat
from reducer.search.engine import Engine
from reducer.search.faults import StrategyFaults
from strategies import text
from strategies.text import Text
from tests.support.tools import needs_mlir_22

FAILURE = Failure("test", "it is there")
LINES = next(each for each in text.STRATEGIES if each.name == "lines")


def boom(*_):
    raise IndexError("boom")


FAULTY = {
    "sites": {"sites": boom},
    "apply": {"apply": boom},
    "links": {"links": boom},
    "kind": {"kind": boom},
    "nearest": {"nearest": boom},
    "a program that can't be printed": {"apply": lambda *_: 5},
    "in the clean-up": {"apply": boom, "odds": 0.9},
}


def search(faulty, notes):
    def trial(_, candidate, cancel):
        return Outcome(Verdict.SAME_BUG, FAILURE) if "bug" in str(candidate.program) else Outcome(Verdict.NO_BUG)

    format = TextFormat(strategies=[replace(LINES, name="faulty", **faulty), LINES])
    lines = [*map(str, range(200)), "bug", *map(str, range(200))]
    start = format.candidate(Text.of("\n".join(lines)))
    engine = Engine(format, start, FAILURE, trial, faults=StrategyFaults(notes.append))
    engine.run()
    return str(engine.best.program)


@pytest.mark.parametrize("where", FAULTY)
def test_the_other_strategies_finish_and_there_is_one_note(where, monkeypatch):
    monkeypatch.delenv("REDUCER_DEBUG", raising=False)
    notes = []
    assert search(FAULTY[where], notes) == "bug\n"
    assert len(notes) == 1
    assert "'faulty'" in notes[0]


def test_it_is_fatal_in_these_tests():
    with pytest.raises(IndexError):
        search(FAULTY["apply"], [])


@pytest.mark.slow
@needs_mlir_22
def test_a_function_whose_name_is_also_a_comdat_is_inlined(work):
    shutil.copy(Path(__file__).parents[1] / "mlir/llvm-eh.mlir", "m.mlir")
    tool = Tool(command=["mlir-translate-22", "--mlir-to-llvmir", "{}"])
    report = reduce_file("m.mlir", Bug(), tool, file_only=True).report
    assert "llvm.ctpop" in report["summary"]
    assert report["after"]["ops"] <= 3
    assert report["other_failures"] == []
