"""The ledger that says which files beside OUT are ours."""

import json
import os
from pathlib import Path

import pytest

from reducer import files, owned
from reducer.errors import InputError
from reducer.owned import FileState, InTheWay, OwnedFiles

OUT, SIDE = Path("a.onnx"), Path("a.json")
OURS = OwnedFiles(OUT, named=(OUT,))


def test_a_file_is_ours_until_it_is_edited_and_only_for_its_own_out():
    OURS.write_text(SIDE, "one")
    OURS.write_text(SIDE, "two")
    assert OwnedFiles(Path("a.mlir")).state(SIDE) is FileState.FOREIGN
    SIDE.write_text("owt")
    with pytest.raises(InTheWay, match=r"a\.json"):
        OURS.write_text(SIDE, "three")
    OURS.remove(SIDE)
    assert SIDE.read_text() == "owt"


def test_the_ledger_goes_with_the_last_file():
    OURS.write_text(SIDE, "one")
    OURS.remove(SIDE)
    assert not os.listdir()


@pytest.mark.parametrize("is_moved", [False, True])
def test_a_kill_on_either_side_of_the_move_leaves_the_file_ours(monkeypatch, is_moved):
    OURS.write_text(SIDE, "one")
    move = Path.replace

    def killed(source, target):
        if target != SIDE or is_moved:
            move(source, target)
        if target == SIDE:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", killed)
    with pytest.raises(KeyboardInterrupt):
        OURS.write_text(SIDE, "two")
    assert SIDE.read_text() == ("two" if is_moved else "one")
    assert OURS.state(SIDE) is FileState.OURS


def test_a_ledger_outlasts_a_torn_line_and_stays_small():
    for number in range(300):
        OURS.write_text(SIDE, str(number))
        with OURS.ledger.open("a") as ledger:
            ledger.write('\n{"format": 1, "fil')
    assert OURS.state(SIDE) is FileState.OURS
    assert OURS.ledger.stat().st_size < 20_000


def test_a_model_is_not_replaced_without_its_weights():
    OUT.write_text("old")
    Path("a.onnx.data").write_text("mine")
    with pytest.raises(InTheWay, match=r"a\.onnx\.data"), OURS.replacing(OUT) as partial:
        partial.write_text("new")
        partial.with_name("a.onnx.data").write_text("weights")
    assert (OUT.read_text(), Path("a.onnx.data").read_text()) == ("old", "mine")


def test_large_weights_are_never_hashed_and_an_edit_still_shows(monkeypatch):
    monkeypatch.setattr(owned, "LARGEST_HASHED", 4)
    monkeypatch.delattr(files, "digest")
    OURS.write_text(SIDE, "weights")
    assert OURS.state(SIDE) is FileState.OURS
    os.utime(SIDE, (1, 1))
    assert OURS.state(SIDE) is FileState.EDITED


def test_a_hard_link_to_a_file_of_ours_keeps_its_contents():
    OURS.write_text(SIDE, "one")
    os.link(SIDE, "kept")
    OURS.write_text(SIDE, "two")
    assert Path("kept").read_text() == "one"


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("name", [".a.onnx.written", ".a.onnx.lock", ".a.json.partial", "..a.onnx.written.partial"])
def test_a_link_in_place_of_a_hidden_file_leads_nowhere(link, name):
    Path("mine").write_text("my own")
    link("mine", name)
    try:
        with files.locked(OUT):
            OURS.write_text(SIDE, "one")
    except InputError:
        assert not SIDE.exists()
    assert Path("mine").read_text() == "my own"


@pytest.mark.parametrize("claim", [[{"size": 6}], [{"size": 6, "sha256": None}], [{}], [7], "all", None])
def test_a_forged_ledger_claims_no_file_whose_contents_it_lacks(claim):
    SIDE.write_text("my own")
    OURS.ledger.write_text(json.dumps({"format": 1, "files": {"a.json": claim, "../x": claim, "\0": claim}}))
    OURS.remove(SIDE)
    OURS.write_text(OUT, "new")
    assert SIDE.read_text() == "my own"
    assert not OURS.is_free(SIDE)
