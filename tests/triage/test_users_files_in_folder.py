"""What the user keeps or edits in a triage's folder stays."""

import os
from pathlib import Path

import pytest

from reducer import InputError, Tool, triage_files
from tests.support.tools import chain, script

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("work")]


def triaged(comment="", **options):
    """Another comment makes another tool, whose groups have other folders."""
    body = f'! grep -q math.erf "$1" || {{ echo "error: no erf" >&2; exit 1; }} # {comment}'
    tool = Tool(command=[script("tool.sh", body), "{}"])
    return triage_files([chain(2, 1)], tool=tool, jobs=1, file_only=True, **options)


@pytest.mark.parametrize("name", ["triage.json", "index.html"])
def test_an_edited_summary_or_page_stops_the_next_run(name):
    triaged(top=0)
    path = Path("triage", name)
    edited = path.read_text().replace("no erf", "my words")
    path.write_text(edited)
    with pytest.raises(InputError, match=name):
        triaged(top=0)
    assert path.read_text() == edited


@pytest.mark.parametrize("name", ["triage", "triage/groups", "triage/.triage-cache", "triage/.triage-cache/1"])
def test_a_link_in_place_of_our_folders_is_refused(name):
    Path("mine").mkdir()
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).symlink_to(Path("mine").absolute())
    with pytest.raises(InputError, match="link"):
        triaged()
    assert not os.listdir("mine")


def test_notes_in_a_group_outlast_its_next_reduction_and_its_end():
    (repro,) = triaged().repros
    notes = repro.with_name("repro.notes.txt")
    notes.write_text("my own")
    repro.unlink()
    assert triaged().repros == [repro]
    assert triaged("rebuilt").repros != [repro]
    assert notes.read_text() == "my own"


def test_an_edited_repro_is_not_reduced_over():
    (repro,) = triaged().repros
    repro.write_text("my own")
    (repro.parent / "bundle/issue.md").unlink()  # The group is then reduced again.
    (group,) = triaged().report["groups"]
    assert group["repro"] is None
    assert repro.read_text() == "my own"
