"""Files that are no exported program, or are damaged."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from reducer import InputError, reduce_file
from strategies.pytorch import reader
from strategies.pytorch.archive import GRAPH, WEIGHTS, Archive, config_of
from tests.support.pt2_files import repacked, swapped


def with_an_endless_weight(members):
    weights = json.loads(members[config_of(WEIGHTS)])
    for entry in weights["config"].values():
        entry["tensor_meta"] |= {"sizes": [{"as_int": 1 << 20}] * 2, "strides": [{"as_int": 0}] * 2}
    members[config_of(WEIGHTS)] = json.dumps(weights).encode()


@pytest.mark.parametrize(("name", "said"), [("state.pt", "state dict"), ("script.pt", "TorchScript")])
def test_other_files_of_torch_get_the_lines_that_export(programs, name, said):
    with pytest.raises(InputError, match=rf"(?s){said}.*torch\.export\.save"):
        reduce_file(shutil.copy(programs / name, name))


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (swapped(GRAPH, b'"major": 8', b'"major": 9'), "whose format we can't read"),
        (swapped(GRAPH, b'"nodes"', b'"knots"'), "damaged"),
        (lambda members: members.update({"data/weights/weight_0": b"0"}), "less data"),
        (with_an_endless_weight, "only repeats"),
    ],
)
def test_a_damaged_program_gets_a_message(programs, change, said):
    with pytest.raises(InputError, match=said):
        reduce_file(repacked(programs / "weights.pt2", change))


def test_a_cut_off_file_gets_a_message(programs):
    Path("model.pt2").write_bytes((programs / "weights.pt2").read_bytes()[:5000])
    with pytest.raises(InputError, match="copied to its end"):
        reduce_file("model.pt2")


def test_a_zip_tools_repacking_changes_nothing(programs, tmp_path):
    packed = repacked(programs / "weights.pt2", len, compression=zipfile.ZIP_DEFLATED)
    plain, again = (reader.read(Archive(file, tmp_path)) for file in (programs / "weights.pt2", packed))
    assert [each.data.array.tolist() for each in again.inputs] == [each.data.array.tolist() for each in plain.inputs]


def test_a_script_of_the_users_is_not_overwritten(programs):
    Path("model.reduced.py").write_text("mine")
    with pytest.raises(InputError, match=r"model\.reduced\.py"):
        reduce_file(shutil.copy(programs / "pool.pt2", "model.pt2"))
    assert Path("model.reduced.py").read_text() == "mine"
