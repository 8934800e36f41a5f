"""Every verb gives the same answer to "does this file show the bug?".

The compiler is a small script, since no real one can be made to show all of these behaviours. It is installed as
version 2, beside a version 1 that always succeeds, so that `bisect` names version 2 exactly if it sees the bug.
"""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from reducer import Bug, InputError, NotReproduced, Tool, attach_file, bisect_file, fix_file, reduce_file, triage_files
from reducer.diagnose import reproduce
from reducer.diagnose.confirm.verdicts import Reason
from reducer.triage.checking import STORED_VERDICTS
from tests.fix.support import write
from tests.support.tools import report, script

PLAIN = "g (float[16] x) => (float[16] y) { a = Abs(x) y = Hardmax(a) }"
# No seeded set starts at -8, so only inputs that were chosen for it take the first branch.
BRANCHING = """g (float[16] x) => (float[16] y) <float limit = {-8}> {
    top = ReduceMax<keepdims = 0>(x)
    c = Equal(top, limit)
    y = If(c) <then_branch = t () => (float[16] a) { a = Hardmax(x) }, else_branch = e () => (float[16] b) { b = Neg(x) }>
}"""
HAS_OP = 'grep -q Hardmax "$1"'
FAIL = "{ echo 'error: boom' >&2; exit 1; }"
LOG = "echo 'error: no licence server, going on' >&2"
NAMED = Bug(texts=("boom",))


def fails_on_data(condition):
    """A compiler that runs the model, and fails if its input `x` meets a condition."""
    code = (
        "import array, sys, zipfile; z = zipfile.ZipFile(sys.argv[1]); "
        f"x = array.array('f', z.read(z.namelist()[0])[-64:]); sys.exit(not ({condition}))"
    )
    return f'{HAS_OP} && {sys.executable} -SI -c "{code}" "$2" 2>/dev/null && {FAIL}'


@dataclass(frozen=True)
class Scenario:
    """What the compiler does, and triage's list for the model if that is not the bug."""

    compiler: str
    listed_as: str | None = None
    bug: Bug = field(default_factory=Bug)
    graph: str = PLAIN

    @property
    def shows_bug(self):
        return self.listed_as is None


SCENARIOS = {
    "plain failure": Scenario(f"{HAS_OP} && {FAIL}"),
    "healthy": Scenario("true", "passed"),
    "empty program fails too": Scenario(FAIL, "like_empty"),
    "log line": Scenario(LOG, "passed"),
    "failure behind a log line": Scenario(f"{LOG}\n{HAS_OP} && {FAIL}"),
    "flaky": Scenario(f'{HAS_OP} && echo >>"$RUNS" && [ $(($(wc -l <"$RUNS") % 4)) != 2 ] && {FAIL}', bug=NAMED),
    "another failure": Scenario(f"{HAS_OP} && {{ echo 'error: other' >&2; exit 1; }}", "other_failures", NAMED),
    "second input set": Scenario(fails_on_data("len(x) == 16 and min(x) > 0"), bug=NAMED),
    "untaken branch": Scenario(fails_on_data("len(x) == 16 and max(x) == -8"), graph=BRANCHING),
}


@pytest.fixture(params=SCENARIOS)
def scenario(request, work, monkeypatch):
    scenario = SCENARIOS[request.param]
    for version, body in (("1", "true"), ("2", scenario.compiler)):
        Path("builds", version).mkdir(parents=True)
        script(f"builds/{version}/toycc", f"RUNS={work / 'runs'}\n{body}\nexit 0")
    monkeypatch.setenv("PATH", f"{work / 'builds/2'}:{os.environ['PATH']}")
    monkeypatch.setattr(reproduce, "_TRIES", 2)
    write(scenario.graph)
    return scenario


def tool_for(scenario):
    inputs = ["{inputs}"] if '"$2"' in scenario.compiler else []
    return Tool(command=("toycc", "{}", *inputs))


@pytest.mark.slow
def test_reduce_and_attach(scenario):
    if not scenario.shows_bug:
        with pytest.raises(NotReproduced):
            reduce_file("m.onnx", scenario.bug, tool_for(scenario), jobs=1, file_only=True)
        return
    reduce_file("m.onnx", scenario.bug, tool_for(scenario), jobs=1, file_only=True)
    assert "boom" in report("m.reduced.json")["failure"]["message"]
    assert attach_file("m.reduced.onnx").archive.is_file()

    script("builds/2/toycc", "echo 'error: other' >&2; exit 1")
    with pytest.raises(NotReproduced):
        attach_file("m.reduced.onnx", output="again")


@pytest.mark.slow
def test_triage(scenario):
    summary = triage_files("m.onnx", scenario.bug, tool_for(scenario), jobs=1, top=0).report
    if scenario.shows_bug:
        assert [group["signature"] for group in summary["groups"]] == ["error: boom"]
    else:
        assert (summary["groups"], len(summary[scenario.listed_as])) == ([], 1)


@pytest.mark.slow
def test_bisect(scenario):
    try:
        first_bad = bisect_file("1..2", "m.onnx", scenario.bug, tool_for(scenario), builds="builds/{version}").first_bad
    except InputError:  # neither end has the bug
        first_bad = None
    # A version that fails on every file is broken too, and `bisect` is asked about versions, not about the file.
    is_bad = scenario.shows_bug or scenario.listed_as == "like_empty"
    assert first_bad == ("2" if is_bad else None)


@pytest.mark.slow
def test_fix(scenario):
    try:
        failure = fix_file("m.onnx", scenario.bug, tool_for(scenario), jobs=1, file_only=True).report["failure"]
    except NotReproduced:
        failure = None
    if scenario.shows_bug:
        assert "boom" in failure
    elif scenario.listed_as == "other_failures":
        assert failure == "other"  # A model works only once every failure is gone, so `fix` takes up this one.
    else:
        assert not failure


def test_triage_has_a_stored_word_for_every_reason():
    assert set(Reason) <= STORED_VERDICTS.keys()
