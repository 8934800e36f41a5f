"""`X` and `X+cpu` are builds of one release."""

import pytest
from packaging.version import Version

from oracles.releases.index import Release
from reducer import Bug, Tool, bisect_file
from reducer.bisect.releases import local_versions


@pytest.mark.slow
@pytest.mark.parametrize("span", ["2.10.0..2.12.0", "2.10.0+cpu..2.12.0+cpu"])
def test_a_plain_version_for_another_platform_is_no_skip(wheel, repro, span):
    for version, said in {"2.10.0": "", "2.11.0": "error: boom", "2.12.0": "error: boom"}.items():
        wheel(f"{version}+cpu", said)
        wheel(version, said, tag="cp27-cp27m-win32")
    tool = Tool(command=("toycc", "{}"))
    found = bisect_file(span, repro, Bug(texts=("boom",)), tool, package="toycc", find_links=["wheels"])
    assert found.first_bad == "2.11.0+cpu"
    assert list(found.report["bisection"]["tested"]) == ["2.10.0+cpu", "2.11.0+cpu", "2.12.0+cpu"]


@pytest.mark.parametrize(
    ("listed", "span", "kept"),
    [
        ("1 1+cpu 1+cu12 2 2+cpu 2+cu12 3+cpu 3+cu12", "1+cpu..3", "1+cpu 2+cpu 3+cpu"),
        ("1 1+cpu 2 3 3+cpu", "1..3", "1+cpu 2 3+cpu"),
        ("1+a 1+b 1+c 2", "1+a..1+c", "1+a 1+b 1+c 2"),
        ("1 2", "one..two", "1 2"),
    ],
)
def test_the_build_is_of_the_flavour_that_the_ends_name(listed, span, kept):
    known = [Release("torch", Version(name), "a wheel") for name in listed.split()]
    assert [each.name for each in local_versions.one_build_each(known, *span.split(".."))] == kept.split()
