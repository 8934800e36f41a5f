"""`--max-time` bounds a group's search and a model's list, also within a run. No test here reads a clock."""

from pathlib import Path

import pytest

from oracles import deadline
from reducer import Bug, Tool
from reducer.triage import agent, models, reducing, surveying
from reducer.triage.tasks import Reduce, Survey
from reducer.triage.toolchain import identify
from reducer.triage.zoo import Options, Zoo
from tests.support.tools import chain, script

pytestmark = pytest.mark.slow

MEMORY = 1 << 32


@pytest.fixture(autouse=True)
def short_grace(work, monkeypatch):
    monkeypatch.setattr(deadline, "GRACE_SECONDS", 0.1)


@pytest.fixture
def tool():
    """It stalls while the file `slow` exists, and leaves a mark if it is not stopped."""
    stall = "if [ -e slow ]; then sleep 60; touch outlasted; fi"
    fail = '! grep -q math.erf "$1" || { echo "error: no erf" >&2; exit 1; }'
    return Tool(command=[script("tool.sh", f"{stall}; {fail}"), "{}"])


class InThisProcess:
    """Workers that see the short grace."""

    def run(self, tasks):
        for key, task in tasks.items():
            yield key, agent._perform(task, Path.cwd(), MEMORY, lambda _: None)


def test_a_list_ends_within_a_run(tool):
    Path("slow").touch()
    model = models.fingerprinted(Path(chain(3, 1)))
    found = surveying.survey(Survey(model, Bug(), tool, 600, 0.5, None), MEMORY)
    assert (found.max_time, found.is_complete) == (0.5, False)
    assert not Path("outlasted").exists()


def test_the_search_behind_other_blockers_ends_within_a_run(tool):
    Path("slow").touch()
    model = models.fingerprinted(Path(chain(3, 1)))
    task = Reduce(model, Bug(), tool, Path("group"), 0.5, None, file_only=True, cut=(3,))
    assert reducing.reduce(task, MEMORY).is_out_of_time
    assert not Path("outlasted").exists()


def test_members_share_their_groups_time_and_another_value_tries_again(tool):
    paths = [Path(chain(length, 1, f"{length}.mlir")) for length in (2, 3, 4)]

    def reduced(max_time, is_slow):
        options = Options(Path("triage"), 600, max_time, file_only=True)
        zoo = Zoo(Bug(), {"MLIR": identify(Bug(), tool, "MLIR")}, options, InThisProcess())
        zoo.findings.update(zoo.findings_of(paths))
        zoo.group()
        if is_slow:
            Path("slow").touch()
        list(zoo.reduce(lambda _: None))
        Path("slow").unlink(missing_ok=True)
        return zoo.reductions, zoo.groups[0].repro.file

    assert reduced(0.5, is_slow=True) == (1, "")
    assert reduced(0.5, is_slow=True) == (0, "")
    assert not Path("outlasted").exists()
    assert reduced(1000, is_slow=False) == (1, "repro.mlir")
