"""A `.pt2` or an `.npz` that is damaged, encrypted or expands hugely is bad input."""

import io
import random
import zipfile
from pathlib import Path

import numpy as np
import pytest

from oracles.standalone import arrays, zips
from reducer import InputError
from reducer.formats import table as formats
from reducer.formats.pytorch import safety
from strategies.pytorch import archive as pt2
from strategies.pytorch import reader
from strategies.pytorch.clean import archives, programs
from tests.support.pt2_files import repacked

PROGRAM = Path(__file__).with_name("torch-2.8.pt2")


def read_pt2(file):
    formats.require_model(file)
    with safety.opened(file, Path.cwd()) as archive:
        reader.read(archive)
        archives.write(programs.rewritten(archive.graph), archive, Path("copy.pt2"), Path.cwd())


@pytest.fixture(params=["pt2", "npz"])
def packed(request):
    """A compressed file, and what reads it."""
    if request.param == "pt2":
        return repacked(PROGRAM, len, compression=zipfile.ZIP_DEFLATED), read_pt2
    np.savez_compressed("data.npz", x=np.arange(100), y=np.ones((3, 3)))
    return Path("data.npz"), arrays.load


def test_damage_anywhere_gives_a_message_or_does_no_harm(packed):
    file, read = packed
    sound, rng, refused = file.read_bytes(), random.Random(0), 0
    for _ in range(300):
        damaged, at = bytearray(sound), rng.randrange(len(sound) - 2)
        damaged[at : at + 2] = rng.randbytes(2)
        file.write_bytes(damaged)
        try:
            read(file)
        except InputError:
            refused += 1
    assert refused > 100


def test_an_encrypted_zip_is_named_so(packed):
    file, read = packed
    content = bytearray(file.read_bytes())
    content[content.index(b"PK\x01\x02") + 8] |= 1
    file.write_bytes(content)
    with pytest.raises(InputError, match="encrypted"):
        read(file)


@pytest.mark.parametrize(("method", "said"), [(zipfile.ZIP_DEFLATED, "would unpack"), (zipfile.ZIP_BZIP2, "deflate")])
def test_a_zip_that_expands_is_not_unpacked(packed, monkeypatch, method, said):
    file, read = packed
    monkeypatch.setattr(zips, "_ALWAYS_UNPACKED", 1 << 20)
    with zipfile.ZipFile(file, "a", method) as archive:
        archive.writestr("model/zeros", bytes(8 << 20))
    with pytest.raises(InputError, match=said):
        read(file)


def test_a_graph_of_too_many_parts_is_not_parsed(monkeypatch):
    monkeypatch.setattr(pt2, "_MOST_JSON_PARTS", 10_000)
    with pytest.raises(InputError, match="parts"):
        read_pt2(repacked(PROGRAM, lambda members: members.update({pt2.GRAPH: b"[" + b"[]," * 10_000 + b"[]]"})))


@pytest.mark.parametrize(
    "pickled",
    [
        b"\x80\x02Nr\xff\xff\xff\x7f.",  # the two billionth entry of the memo
        b"\x80\x05\x96" + (1 << 40).to_bytes(8, "little") + b".",  # a terabyte
        b"\x80\x02N" + b"2\x86" * 60 + b".",  # pairs of the same pair, sixty deep
    ],
)
def test_a_small_pickle_cant_take_much_memory_or_time(pickled):
    inner = io.BytesIO()
    with zipfile.ZipFile(inner, "w") as archive:
        archive.writestr("samples/data.pkl", pickled)
    with pytest.raises(InputError):
        read_pt2(repacked(PROGRAM, lambda members: members.update({pt2.SAMPLES: inner.getvalue()})))


def test_an_array_that_only_claims_to_be_huge_gets_a_message():
    with zipfile.ZipFile("data.npz", "w") as archive, archive.open("x.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<f4", "fortran_order": False, "shape": (1 << 50,)})
    with pytest.raises(InputError, match="damaged"):
        arrays.load(Path("data.npz"))
