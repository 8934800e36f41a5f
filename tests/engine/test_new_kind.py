"""A new kind of bug is one file and one row of the table, and then works in every verb.

The tests run a copy of the product to which only those two were added.
"""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.tools import chain, report, run, script

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
WARNS = ("--warns", "is slow")
ERF_WARNING = "warning: erf is slow"
TAN_WARNING = "warning: the tangent is slow"
TOOL_THAT_WARNS = f"""
if grep -q math.erf "$1"; then echo "{ERF_WARNING}" >&2; fi
if grep -q math.tan "$1"; then echo "{TAN_WARNING}" >&2; fi
"""


@pytest.fixture(scope="module")
def product_with_toy_kind(tmp_path_factory):
    copy = tmp_path_factory.mktemp("product")
    for package in ("oracles", "reducer", "strategies"):
        shutil.copytree(ROOT / package, copy / package)
    shutil.copy(ROOT / "tests/support/toy_kind.py", copy / "oracles/kinds/warns.py")
    table = copy / "oracles/kinds/table.py"
    text = table.read_text().replace(
        "\nfrom oracles.spec ", "\nfrom oracles.kinds.warns import Warns\nfrom oracles.spec "
    )
    table.write_text(text.replace("    Crash(),\n", "    Crash(),\n    Warns(),\n"))
    return copy


@pytest.fixture(autouse=True)
def toy_opt(product_with_toy_kind, work, monkeypatch):
    """Builds 1 to 4 of a tool called `toy`. It has warned since build 3, and build 4 is on PATH."""
    for version in range(1, 5):
        Path(f"builds/{version}").mkdir(parents=True)
        script(f"builds/{version}/toy", TOOL_THAT_WARNS if version >= 3 else f"# build {version}")
    monkeypatch.setenv("PATH", str(work / "builds/4"), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(product_with_toy_kind))


def with_tangent(file):
    Path(file).write_text(Path(file).read_text().replace("math.cos", "math.tan", 1))
    return file


def test_it_is_reduced_and_its_report_then_serves_bisect_and_attach(work, monkeypatch):
    run("reduce", chain(12, 7), *WARNS, "--", "toy", "{}")
    reduced = report()
    assert (reduced["failure"]["kind"], reduced["failure"]["message"]) == ("warns", ERF_WARNING)
    assert reduced["bug"]["kind_options"] == {"--warns": "is slow"}
    assert reduced["after"]["ops"] == 1
    assert "math.erf" in Path("model.reduced.mlir").read_text()

    run("reducer", "bisect", "1..4", "model.reduced.mlir", "--builds", "builds/{version}")
    assert report()["first_bad"] == "3"

    run("reducer", "attach", "model.reduced.mlir", "-o", "bundle")
    assert ERF_WARNING in Path("bundle/issue.md").read_text()
    for version, status in ((4, 0), (1, 1)):
        with_build = os.environ | {"PATH": f"{work}/builds/{version}{os.pathsep}{os.environ['PATH']}"}
        assert subprocess.run(["bash", "bundle/repro.sh"], env=with_build, capture_output=True).returncode == status

    monkeypatch.delenv("PYTHONPATH")
    assert "Upgrade" in run("reducer", "attach", "model.reduced.mlir", "-o", "other", "--trust", status=2).stderr


def test_all_finds_each_bug_of_the_kind():
    run("reduce", with_tangent(chain(12, 7)), "--all", *WARNS, "--", "toy", "{}")
    repros = [Path(bug["repro"]).read_text() for bug in report()["bugs"]]
    assert sorted(("math.erf" in text, "math.tan" in text) for text in repros) == [(False, True), (True, False)]


def test_triage_groups_the_models_by_their_bug():
    Path("zoo").mkdir()
    chain(6, 2, "zoo/erf.mlir")
    chain(9, 5, "zoo/erf-too.mlir")
    with_tangent(chain(6, None, "zoo/tan.mlir"))
    chain(6, None, "zoo/healthy.mlir")
    run("reducer", "triage", "zoo", *WARNS, "--", "toy", "{}")
    groups = report("triage/triage.json")["groups"]
    assert [group["members"] for group in groups] == [["zoo/erf-too.mlir", "zoo/erf.mlir"], ["zoo/tan.mlir"]]
    for group, op in zip(groups, ("math.erf", "math.tan"), strict=True):
        assert op in Path("triage", group["repro"]).read_text()


def test_its_option_is_in_the_help_and_excludes_those_of_other_kinds():
    assert "--warns" in run("reducer", "bisect", "--help").stdout
    assert "name different bugs" in run("reduce", chain(3, 1), *WARNS, "--crash", status=2).stderr
