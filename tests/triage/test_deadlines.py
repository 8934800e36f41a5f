"""No step of a task can hold up a triage, even where no tool's time limit applies."""

import contextlib
from pathlib import Path

import psutil
import pytest

from oracles.spec import Bug, Tool
from reducer.triage import agent, models, tasks
from tests.support.tools import IREE_OPT, chain, script, wait_for

pytestmark = pytest.mark.slow
FAILS = 'grep -q math.erf "$1" || exit 0; echo "error: no erf" >&2; exit 1'


def test_a_check_that_is_overdue_is_stopped_with_its_tools(work, monkeypatch):
    stuck = script("stuck-opt", f"echo $$ > {work}/pid; exec sleep 600")
    tool = Tool(command=("true", "{}"), opt_tool=stuck)
    task = tasks.Check(models.fingerprinted(Path(chain(2, 1))), Bug(), (tool,), 0.2, None)
    with contextlib.closing(agent.Agents(1)) as agents:
        assert (
            agents.do(tasks.Check(task.model, Bug(), (Tool(command=tool.command),), 60, None), work).verdict == "passed"
        )
        monkeypatch.setattr(agent, "SLACK_SECONDS", 1)
        found = agents.do(task, work)
    assert (found.verdict, found.is_lasting) == ("lost", False)
    assert "Checking it did not end within 3 s" in found.reason
    wait_for(lambda: not psutil.pid_exists(int(Path("pid").read_text())))


def test_an_overdue_bundle_costs_no_repro(work, monkeypatch):
    tool = script("tool.sh", f"[ -e check ] && exec sleep 600\n{FAILS}")  # only a bundle's folder has `check`
    model = models.fingerprinted(Path(chain(2, 1)))
    task = tasks.Reduce(model, Bug(), Tool(command=(tool, "{}"), opt_tool=IREE_OPT), work / "out", 1e-6, None, True)
    answer = agent._answer

    def hurried(process, step):
        if "bundle" in step.name:
            monkeypatch.setattr(agent, "SLACK_SECONDS", 2 - step.seconds)
        return answer(process, step)

    monkeypatch.setattr(agent, "_answer", hurried)
    with contextlib.closing(agent.Agents(1)) as agents:
        made = agents.do(task, work)
    assert (work / "out" / made.file).is_file()
    assert made.report.verified
    assert "Making its bundle did not end" in made.problem
