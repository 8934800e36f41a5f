"""Every verb on a slowdown. The metric is counted from the file's ops, so nothing here depends on the clock."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support.tools import reduce, report, run, script
from tests.support.zoos import triage

pytestmark = pytest.mark.slow
METRIC = ("--metric", r"cost (\d+)")


def model(*ops, name="model.mlir"):
    lines = [f"  %v{n + 1} = math.{op} %v{n} : tensor<4xf32>" for n, op in enumerate(ops)]
    head = "func.func @main(%v0: tensor<4xf32>) -> tensor<4xf32> {"
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("\n".join([head, *lines, f"  return %v{len(ops)} : tensor<4xf32>", "}", ""]))
    return name


def counter(name, start=0, **costs):
    """Each op costs 10, and some cost more."""
    more = "".join(f' + {cost} * $(grep -c "math.{op}\\b" "$1")' for op, cost in costs.items())
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    return script(name, f'echo "cost $(({start} + 10 * $(grep -c "math\\." "$1"){more}))"')


def against_old(*more, **options):
    return reduce("model.mlir", *METRIC, "--reference", f"{counter('old')} {{}}", *more, "--", "./new", "{}", **options)


def test_the_repro_is_the_slow_op_and_its_bundle_measures_both_sides(work):
    model("exp", "sin", "tanh", "cos", "tanh", "sqrt")
    counter("new", tanh=30)
    against_old("--html")
    found = report()
    assert found["after"]["ops"] == 1 and "math.tanh" in Path("model.reduced.mlir").read_text()
    assert [found["slowdown"][name] for name in ("ratio", "original_ratio", "explained")] == [4, 2, 1]
    assert "has the original&#39;s slowdown" in Path("model.reduced.html").read_text()
    run("reducer", "attach", "model.reduced.mlir")
    assert "account for about 100%" in Path("model.reduced.repro/issue.md").read_text()
    assert subprocess.run(["bash", "model.reduced.repro/repro.sh"]).returncode == 0
    assert subprocess.run(["bash", "model.reduced.repro/repro.sh", model("exp", name="fine.mlir")]).returncode == 1


def test_a_second_cause_is_announced_and_all_reduces_it(work):
    model("exp", "sin", "tanh", "cos", "sqrt", "log")
    counter("new", tanh=60, log=40)
    said = against_old("--all").stdout
    assert "there is another cause too" in said
    repros = [Path(bug["repro"]).read_text() for bug in report()["bugs"]]
    assert sorted(("tanh" in text, "math.log" in text) for text in repros) == [(False, True), (True, False)]
    assert report()["remainder"]["passes"]


def test_a_slower_start_does_not_take_the_place_of_the_slow_op(work):
    model("exp", "sin", "tanh", "cos")
    counter("new", start=5, tanh=100)
    against_old()
    assert "math.tanh" in Path("model.reduced.mlir").read_text()


def test_a_tool_that_is_as_much_slower_on_an_empty_program_gives_no_repro(work):
    model("exp", "sin")
    counter("new", start=100)
    assert "ops are not the cause" in against_old(status=1).stderr
    assert not Path("model.reduced.mlir").exists()


def test_no_slowdown_is_said_with_its_ratio(work):
    model("exp", "sin")
    counter("new")
    assert "the metric is 1 times the reference's: 20 against 20" in against_old(status=1).stderr


def test_a_command_that_prints_no_number_is_not_called_healthy(work):
    model("exp")
    script("new", "echo done")
    assert "can't be confirmed: --metric finds no number" in against_old(status=1).stderr


def test_against_a_folder_runs_the_same_command_from_there(work, monkeypatch):
    model("exp", "tanh")
    counter("new/cost", tanh=30)
    counter("old/cost")
    monkeypatch.setenv("PATH", f"{work / 'new'}:/usr/bin:/bin")
    reduce("model.mlir", *METRIC, "--against", "old", "--", "cost", "{}")
    assert report()["slowdown"]["ratio"] == 4
    run("reducer", "attach", "model.reduced.mlir")
    replayed = subprocess.run(["bash", "model.reduced.repro/repro.sh"], capture_output=True, text=True)
    assert replayed.returncode == 2 and "set REFERENCE" in replayed.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--slower"], "nothing to compare with"),
        (["--slower", "--", "cat", "{}"], "nothing to compare with"),
        (["--slower", "--mismatch"], "name different bugs"),
        (["--against", "1.2"], "need --mismatch, --slower"),
        (["--metric", "cost"], "exactly one group"),
        (["--metric", "(.)", "--with", "iree", "--against", "."], "your own command"),
        (["--slower", "--with", "iree", "--reference", "cat {}"], "can't be timed against a command"),
        (["--slower", "--against", "nowhere"], "is not a release, a Python, or a folder"),
        (["--slower", "--against", ".", "--", "/bin/cat", "{}"], "the same /bin/cat on both sides"),
        (["--slower", "--against", "1.2", "--", "cat", "{}"], "Say whose release"),
    ],
)
def test_a_choice_that_can_give_no_answer_is_refused(work, arguments, message):
    assert message in " ".join(reduce(model("exp"), *arguments, status=2).stderr.split())


def test_triage_groups_models_by_their_slow_op(work):
    model("exp", "tanh", name="zoo/a.mlir")
    model("tanh", "sin", "cos", name="zoo/b.mlir")
    model("log", "sin", name="zoo/c.mlir")
    model("exp", name="zoo/fine.mlir")
    counter("new", tanh=60, log=40)
    summary, _ = triage("zoo", *METRIC, "--reference", f"{counter('old')} {{}}", "--", "./new", "{}")
    assert [len(group["members"]) for group in summary["groups"]] == [2, 1]


def bisected(costs, status=0):
    for version, cost in enumerate(costs, 1):
        if cost is None:
            counter(f"v{version}/cost")
            script(f"v{version}/cost", "echo 'error: broken' >&2; exit 1")
        else:
            counter(f"v{version}/cost", tanh=cost)
    where = [f"1..{len(costs)}", model("tanh"), "--builds", Path("v{version}").absolute(), "--json", "b.json"]
    done = run("reducer", "bisect", *where, *METRIC, "--", "cost", "{}", status=status)
    return json.loads(Path("b.json").read_text()), done.stdout


def test_each_rise_is_named_with_its_share_and_the_times_are_plotted(work):
    found, said = bisected([0, 0, 30, 30, 30, 30, 100, 100, 100])
    assert (found["first_bad"], found["first_fixed"]) == ("3", None)
    assert "Slower in 3 (30% of the difference), slower in 7 (70% of the difference)." in said
    assert f"9  {'#' * 40}  11\n" in said


@pytest.mark.parametrize(
    ("costs", "first_bad", "first_fixed"),
    [
        ([50, 50, 50, 0, 0], None, "4"),
        ([0, 50, 50, 0, 0, 0, 0, 0], "2", "4"),
        ([0, 100, 100, 60, 60], "2", None),
    ],
)
def test_a_fix_is_named_only_where_the_time_is_back(work, costs, first_bad, first_fixed):
    found, _ = bisected(costs)
    assert (found["first_bad"], found["first_fixed"]) == (first_bad, first_fixed)


def test_a_release_that_fails_hides_the_culprit(work):
    found, _ = bisected([0, 0, None, 50, 50], status=1)
    assert (found["first_bad"], found["candidates"]) == (None, ["3", "4"])


@pytest.mark.parametrize(("costs", "message"), [([0, 0, 0], "No release was seen"), (range(0, 100, 10), "by degrees")])
def test_no_release_is_named_without_a_step(work, costs, message):
    found, said = bisected(list(costs), status=1)
    assert found["first_bad"] is None and message in said
