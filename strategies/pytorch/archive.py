"""Opens a `.pt2`: a zip with a graph in JSON, weights as plain bytes, and example inputs as a pickle.

The pickle is read with stand-ins for all that it names, so nothing in it runs.
"""

import io
import json
import pickle
import shutil
import struct
import zipfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, cast

from strategies.base import ReadError, TooLarge
from strategies.pytorch.tensors import Stored, numpy_type

LARGEST_GRAPH = 1 << 30  # bytes of JSON
GRAPH, SAMPLES = "models/model.json", "data/sample_inputs/model.pt"
_NUMBERED = "uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool bfloat16"
_LATER = "uint16 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu uint32 uint64"
DTYPES = dict(enumerate(_NUMBERED.split(), 1)) | dict(enumerate(_LATER.split(), 28))


class Archive:
    """`work` takes the members that are compressed, as after a zip tool's repacking."""

    def __init__(self, file: Path, work: Path) -> None:
        self.file, self._work, self._zip = file.absolute(), work, zipfile.ZipFile(file)
        self.members = {each.filename.partition("/")[2]: each for each in self._zip.infolist() if not each.is_dir()}
        self.has_doubles = len({name.lower() for name in self.members}) < sum(
            not e.is_dir() for e in self._zip.filelist
        )
        self.pickled: list[str] = []  # what the example inputs name

    def close(self) -> None:
        self._zip.close()

    def json(self, name: str) -> Any:
        if self.members[name].file_size > LARGEST_GRAPH:
            raise TooLarge(f"its {name} is over {LARGEST_GRAPH >> 20} MB")
        return json.loads(self._zip.read(self.members[name]))

    @cached_property
    def graph(self) -> Any:
        return self.json(GRAPH)

    @cached_property
    def payloads(self) -> dict[str, Any]:
        """Each weight and constant by its name in the model, with the member that holds it."""
        found = {}
        for kind in ("weights", "constants"):
            for name, entry in self.json(f"data/{kind}/model_{kind}_config.json")["config"].items():
                found[name] = entry | {"member": f"data/{kind}/{entry['path_name']}"}
        return found

    def payload(self, name: str) -> Stored:
        if (entry := self.payloads[name])["use_pickle"]:
            raise ReadError(f"its {name!r} is a pickled object, such as a tensor subclass, and no plain tensor")
        meta, (file, start, size) = entry["tensor_meta"], self._place(entry["member"])
        sizes, strides = (tuple(each["as_int"] for each in meta[key]) for key in ("sizes", "strides"))
        return _within(file, start, size, DTYPES[meta["dtype"]], meta["storage_offset"]["as_int"], sizes, strides)

    @cached_property
    def samples(self) -> list[Any]:
        """The tensors among the example inputs, in order. Each is a function of its dtype."""
        if not (member := self.members.get(SAMPLES)) or not member.file_size:
            return []
        file, start, size = self._place(SAMPLES)
        with file.open("rb") as opened, zipfile.ZipFile(cast(BinaryIO, _Window(opened, start, size))) as inner:
            members = {each.filename.partition("/")[2]: each for each in inner.infolist()}
            if any(each.compress_type for each in members.values()):
                raise ReadError("its example inputs are compressed")
            places = {name: (file, _start(opened, each, start), each.file_size) for name, each in members.items()}
            self.pickled += [name for name in members if name.endswith((".pkl", ".py")) and name != "data.pkl"]
            return list(_tensors(_Unpickler(io.BytesIO(inner.read(members["data.pkl"])), self.pickled).load(), places))

    def _place(self, name: str) -> tuple[Path, int, int]:
        if (member := self.members[name]).compress_type == zipfile.ZIP_STORED:
            with self.file.open("rb") as opened:
                return self.file, _start(opened, member), member.file_size
        with self._zip.open(member) as packed, (plain := self._work / str(member.header_offset)).open("wb") as out:
            shutil.copyfileobj(packed, out)
        return plain, 0, member.file_size


def _start(opened: BinaryIO, member: zipfile.ZipInfo, base: int = 0) -> int:
    """Of its bytes, behind the local header."""
    opened.seek(base + member.header_offset + 26)
    return int(base + member.header_offset + 30 + sum(struct.unpack("<HH", opened.read(4))))


def _within(file: Path, start: int, size: int, dtype: str, offset: int, sizes: Any, strides: Any) -> Stored:
    stored = Stored(file, start + offset * numpy_type(dtype).itemsize, dtype, tuple(sizes), tuple(strides))
    if min((offset, *sizes, *strides)) < 0 or (stored.length and stored.offset + stored.length > start + size):
        raise ReadError("a tensor has less data than its shape needs, as after an export on the meta device")
    return stored


class _Window(io.RawIOBase):
    """A part of a file, as a file."""

    def __init__(self, file: BinaryIO, start: int, size: int) -> None:
        self._file, self._start, self._size, self._at = file, start, size, 0

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = max(0, (0, self._at, self._size)[whence] + offset)
        return self._at

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._start + self._at)
        part = self._file.read(max(0, min(len(buffer), self._size - self._at)))
        buffer[: len(part)] = part
        self._at += len(part)
        return len(part)


class _StandIn(dict[Any, Any]):
    """Keeps whatever a pickle gives it."""

    name = ""

    def __new__(cls, *arguments: Any) -> "_StandIn":
        (made := super().__new__(cls))["arguments"] = arguments
        return made

    def __init__(self, *_: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        self["state"] = state


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: BinaryIO, named: list[str]) -> None:
        super().__init__(file)
        self._named = named

    def find_class(self, module: str, name: str) -> type[_StandIn]:
        self._named.append(f"{module}.{name}")
        return type("StandIn", (_StandIn,), {"name": name})

    def persistent_load(self, storage: Any) -> str:
        return f"data/{storage[2]}"


def _tensors(value: Any, places: dict[str, tuple[Path, int, int]]) -> Iterator[Any]:
    if isinstance(value, _StandIn) and value.name.startswith("_rebuild_tensor_v"):
        member, *layout = value["arguments"][:4]
        yield lambda dtype: _within(*places[member], dtype, *layout)
    elif isinstance(value, dict | list | tuple):
        yield from (
            found for each in (value.values() if isinstance(value, dict) else value) for found in _tensors(each, places)
        )
