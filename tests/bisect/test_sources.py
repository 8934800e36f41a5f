"""Releases from installed builds and from conda-forge, and the order of nightlies."""

import json
import os
import sys
from pathlib import Path

import pytest

from oracles.releases import index
from oracles.releases.index_settings import configured
from reducer import Bug, InputError, Tool, bisect_file
from reducer.bisect.releases import nightlies
from reducer.bisect.releases.source import in_version_order

FAILS = "echo 'error: boom' >&2; exit 1"
BOOM = Bug(texts=("boom",))
# Version 2.0 is listed and gone, as happens on mirrors. The real one can't be made to do that.
MICROMAMBA = f"""#!{sys.executable} -S
import json, os, pathlib, sys
if sys.argv[1] == "search":
    rows = [dict(name="toy", version=v, build="h0") for v in ("10.0", "1.0", "2.0", "3.0", "4.0")]
    sys.exit(print(json.dumps(dict(result=dict(pkgs=rows)))))
version, env = sys.argv[-1].partition("==")[2], pathlib.Path(sys.argv[sys.argv.index("--prefix") + 1])
if version == os.environ.get("OFFLINE_AT"):
    sys.exit("Could not resolve host")
if version == "2.0":
    sys.exit("Transfer finalized, status: 404")
for folder in ("bin", "conda-meta"):
    (env / folder).mkdir(parents=True)
(env / "bin/toycc").write_text("#!/bin/sh\\n" + {FAILS!r} * (version != "10.0"))
(env / "bin/toycc").chmod(0o755)
(env / "conda-meta/toy-1-h0.json").write_text(json.dumps(dict(name="toy", files=["bin/toycc"])))
"""


@pytest.fixture
def conda(installed, monkeypatch, repro):
    installed("mamba", "", "micromamba")
    Path("toy mamba/bin/micromamba").write_text(MICROMAMBA)
    monkeypatch.setenv("PATH", str(Path("toy mamba/bin").absolute()), prepend=os.pathsep)
    return lambda span: bisect_file(span, repro, BOOM, Tool(command=("toycc-10", "{}")), package="conda-forge:toy")


@pytest.mark.slow
def test_a_listed_release_that_does_not_install_is_stepped_around(conda):
    assert conda("1..10").first_fixed == "10.0"
    assert "The end 2.0 was left out" in conda("2.0..10.0").report["bisection"]["notes"][0]
    with pytest.raises(InputError, match=r"both ends, 3.0 and 4.0.*\nThe end 2.0 was left out"):
        conda("2.0..4.0")


@pytest.mark.slow
def test_a_failed_download_is_no_verdict(conda, monkeypatch):
    monkeypatch.setenv("OFFLINE_AT", "3.0")
    with pytest.raises(InputError, match="Can't reach conda-forge"):
        conda("1..10")
    monkeypatch.delenv("OFFLINE_AT")
    assert conda("1..10").first_fixed == "10.0"


@pytest.mark.slow
def test_a_reports_versioned_command_is_each_builds_own(installed, repro):
    for version, text in {"9": FAILS, "10": FAILS, "11": "", "12": ""}.items():
        pattern = installed(version, text, "toycc")
    stored = {"format": 1, "bug": {"texts": ["boom"]}, "tool": {"command": ["/usr/bin/toycc-9", "{}"]}}
    repro.with_suffix(".json").write_text(json.dumps(stored))
    assert bisect_file("9..12", repro, builds=pattern, trust=True).first_fixed == "11"


@pytest.mark.slow
def test_suspects_between_releases_that_are_cut_on_branches_as_llvms_are(installed, repo, repro):
    for major in (19, 20):
        fix = [repo.commit("[mlir] Fold tensor.from_elements"), repo.commit()][0]
        repo.git("checkout", "-qb", f"release/{major}.x")
        repo.git("tag", f"llvmorg-{major}.1.7", repo.commit("Bump the version"))
        repo.git("checkout", "-q", "main")
        pattern = installed(f"{major}.1.7", FAILS * (major == 19), "toycc")
    found = bisect_file("19..20", repro, BOOM, Tool(command=("toycc", "{}")), builds=pattern, repo=repo.path)
    assert (found.first_fixed, found.report["suspects"]) == ("20.1.7", [fix])


def test_bad_sources(installed, repro):
    pattern = installed("1", "")
    for options, words in [
        ({"builds": "/opt/llvm/bin"}, "has no {version}"),
        ({"builds": "none-{version}"}, "matches no folder"),
        ({"builds": pattern}, "no release 2"),
        ({"builds": pattern, "package": "toy"}, "Give one"),
        ({"package": "npm:toy"}, "unknown registry"),
        ({"package": "conda-forge:toy=1"}, "not a package's name"),
    ]:
        with pytest.raises(InputError, match=words):
            bisect_file("1..2", repro, BOOM, Tool(command=("toy-opt", "{}")), **options)


def test_versions_of_any_scheme_sort_by_value():
    names = ["9", "19.1.7", "20.1.0-rc1", "20.1.0", "20.1.8", "20.1.10"]
    assert sorted(set(names), key=in_version_order) == names


@pytest.mark.parametrize("told_by", ["repository", "wheel"])
def test_a_nightly_can_be_later_than_its_stable_release(wheel, told_by):
    order = ["3.8.0", "3.9.0rc20251124", "3.9.0rc20251125", "3.9.0", "3.9.0rc20251126", "3.10.0rc20251127"]
    links = "".join(f'<a href="wheels/{wheel(version).name}">a</a>' for version in order)
    Path("flat.html").write_text(links)
    known = sorted(index.releases("toycc", configured(["flat.html"])), key=lambda each: each.version)
    times = {name: f"2025-11-{day}T06:00:00+00:00" for name, day in zip(order, (10, 23, 24, 24, 25, 26), strict=True)}
    commit_time = times.get if told_by == "repository" else lambda _: None
    found = nightlies.in_commit_order(known, (order[0], order[-1]), commit_time, lambda _: '"3.9.0rc20251125"')
    assert [each.name for each in found] == order
