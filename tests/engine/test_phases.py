"""The phases of a reduction, each called on its own. The tool is a script, so that a test can make it lie."""

import contextlib
from dataclasses import replace
from pathlib import Path

import pytest

from oracles.spec import Bug, Tool
from reducer.diagnose.reproduce import reproduce
from reducer.errors import NotReproduced
from reducer.formats import subject
from reducer.search import attribution, last_check, reduction, shrinking, starting
from reducer.search.journal import Journal
from reducer.search.output import Output
from reducer.search.settings import Settings
from reducer.search.state import Reduction
from reducer.terminal.progress import Progress
from tests.support.tools import chain, script

pytestmark = pytest.mark.slow

FAIL = '{ echo "error: no erf" >&2; exit 1; }'
FAILS_ON_ERF = f'! grep -q math.erf "$1" || {FAIL}'
OUT = Path("out.mlir")


@pytest.fixture
def begin(work):
    with contextlib.ExitStack() as stack:

        def begin(body=FAILS_ON_ERF):
            file = Path(chain(6, 2))
            settings = Settings(jobs=1)
            tool = Tool(command=[script("tool.sh", body), "{}"])
            source = stack.enter_context(subject.opened(file, Bug(), tool, settings.runs()))
            journal = Journal(Output(file, OUT, None, None), Progress(), source.oracle.runs, settings.started)
            return Reduction.of(reproduce(source, settings), journal, settings)

        yield begin


def shrunk(job):
    return shrinking.shrink(job, starting.find_start(job, may_assume=False))


def test_the_start_is_the_whole_program_and_is_saved(begin):
    job = begin()
    state = starting.find_start(job, may_assume=False)
    assert state.best is state.first
    assert state.best.ops == OUT.read_text().count("math.") == 6
    assert not job.journal.best.verified


def test_a_restart_needs_a_fresh_run_with_the_bug(begin):
    job = begin()
    state = starting.find_start(job, may_assume=False)
    assert starting.restart(job, state, state.best).best.key == state.best.key
    script("tool.sh", "true")
    assert starting.restart(job, state, state.best) is None


def test_shrinking_keeps_its_gains_and_verifies_nothing(begin):
    job = begin()
    state = shrunk(job)
    assert (state.first.ops, state.best.ops, state.ops_at_clean_up) == (6, 1, 1)
    assert state.gains[-1].key == state.best.key
    assert not job.journal.best.verified


def test_shrinking_refuses_an_assumed_start_without_the_bug(begin):
    job = begin()
    state = replace(starting.find_start(job, may_assume=False), is_assumed=True)
    script("tool.sh", "true")
    with pytest.raises(shrinking.WrongAssumption):
        shrinking.shrink(job, state)


def test_the_last_check_verifies_a_steady_result(begin):
    job = begin()
    check = last_check.check(job, shrunk(job))
    assert check.is_steady
    assert check.verified.verified
    assert check.verified.finished


def test_the_last_check_fails_a_result_that_has_lost_the_bug(begin):
    job = begin()
    state = shrunk(job)
    script("tool.sh", "true")
    assert last_check.check(job, state) == last_check.LastCheck(verified=None, is_steady=False)


def test_stepping_back_goes_on_from_a_candidate_that_still_shows_the_bug(begin):
    job = begin()
    state = shrunk(job)
    # The search's last gains turn out to be false: the bug needs a sine too.
    script("tool.sh", f'grep -q math.sin "$1" || exit 0; {FAILS_ON_ERF}')
    job.journal.missed.clear()
    repro = reduction.step_back(job, state)
    assert repro.best.verified
    assert repro.best.candidate.ops == 2
    assert "math.sin" in OUT.read_text()
    assert "math.erf" in OUT.read_text()


def test_stepping_back_ends_where_even_the_start_has_lost_the_bug(begin):
    job = begin()
    state = shrunk(job)
    script("tool.sh", "true")
    with pytest.raises(NotReproduced):
        reduction.step_back(job, state)


def test_the_cause_check_names_the_op_of_the_original(begin):
    repro = reduction.run(begin())
    cause = attribution.check_cause(repro)
    assert cause.holds
    assert len(attribution.conclude(repro, cause).ops) == 1


def test_the_cause_check_fails_where_the_original_fails_without_the_repro(begin):
    repro = reduction.run(begin(f'! grep -q "math.erf\\|math.sin" "$1" || {FAIL}'))
    assert attribution.check_cause(repro).holds is False
