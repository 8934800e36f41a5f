"""Opens a `.pt2`: a zip with a graph in JSON, weights as plain bytes, and example inputs as a pickle.

torch 2.8 pickles the weights too.
"""

import json
import shutil
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from strategies.base import ReadError, TooLarge
from strategies.pytorch.pickles import Pickled, SavedTensor, Storage

GRAPH, SAMPLES = "models/model.json", "data/sample_inputs/model.pt"
WEIGHTS, CONSTANTS = "weights", "constants"  # the two folders of tensors that a program holds
_NUMBERED = "uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool bfloat16"
_LATER = "uint16 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu uint32 uint64"
DTYPES = dict(enumerate(_NUMBERED.split(), 1)) | dict(enumerate(_LATER.split(), 28))

_LARGEST_JSON = 512 << 20  # bytes
_MOST_JSON_PARTS = 16_000_000  # Each takes up to 100 bytes once it is parsed, and an op has about 80.


def config_of(folder: str) -> str:
    return f"data/{folder}/model_{folder}_config.json"


def pickle_of(folder: str) -> str:
    return f"data/{folder}/model.pt"


class Archive:
    """`work` takes the members that are compressed, as after a zip tool's repacking."""

    def __init__(self, file: Path, work: Path) -> None:
        self.file, self._work, self._zip = file.absolute(), work, zipfile.ZipFile(file)
        self.members = {each.filename.partition("/")[2]: each for each in self._zip.infolist() if not each.is_dir()}
        self._storages: dict[str, Storage] = {}

    def close(self) -> None:
        self._zip.close()

    def read(self, name: str) -> bytes:
        """A member that holds JSON."""
        member = self.members[name]
        if member.file_size > _LARGEST_JSON:
            raise TooLarge(f"its {name} is over {_LARGEST_JSON >> 20} MB")
        with self._zip.open(member) as opened:
            # Without a size, `zipfile` unpacks all that there is before it drops what is past the declared end.
            return opened.read(member.file_size)

    def json(self, name: str) -> Any:
        text = self.read(name)
        if sum(map(text.count, (b"[", b"{", b","))) > _MOST_JSON_PARTS:
            raise TooLarge(f"its {name} has over {_MOST_JSON_PARTS} parts")
        return json.loads(text)

    @cached_property
    def graph(self) -> Any:
        return self.json(GRAPH)

    @property
    def has_pickled_weights(self) -> bool:
        return pickle_of(WEIGHTS) in self.members

    def held(self, name: str, dtype: str) -> SavedTensor:
        """A weight or a constant, by its name in the model. `dtype` is the one that the graph gives it."""
        if self.has_pickled_weights:
            pickled = next(each for each in self._pickled_weights if name in each.value)
            tensor = pickled.tensor(pickled.value[name], dtype)
        else:
            tensor = self._configured(*self._configs[name])
        if tensor is None:
            raise ReadError(f"its {name[:80]!r} is a pickled object, such as a tensor subclass, and no plain tensor")
        return tensor

    def samples(self, dtypes: Sequence[str]) -> list[SavedTensor]:
        """The tensors among the example inputs, in order. There are none unless there is one for each of `dtypes`."""
        if SAMPLES not in self.members or not self.members[SAMPLES].file_size:
            return []
        pickled = Pickled(self._storage(SAMPLES))
        stand_ins = pickled.all_tensors()
        if len(stand_ins) != len(dtypes):
            return []
        return list(filter(None, map(pickled.tensor, stand_ins, dtypes)))

    def verify_checksums(self) -> None:
        """Of the members that hold tensors. We use those where they lie, so `zipfile` has not seen their bytes."""
        for name in self._storages:
            with self._zip.open(self.members[name]) as opened:
                while opened.read(1 << 20):
                    pass

    @cached_property
    def _pickled_weights(self) -> list[Pickled]:
        return [Pickled(self._storage(pickle_of(folder))) for folder in (WEIGHTS, CONSTANTS)]

    @cached_property
    def _configs(self) -> dict[str, tuple[str, Any]]:
        found = {}
        for folder in (WEIGHTS, CONSTANTS):
            for name, entry in self.json(config_of(folder))["config"].items():
                found[name] = folder, entry
        return found

    def _configured(self, folder: str, entry: Mapping[str, Any]) -> SavedTensor | None:
        if entry["use_pickle"]:
            return None
        meta = entry["tensor_meta"]
        return SavedTensor(
            self._storage(f"data/{folder}/{entry['path_name']}"),
            DTYPES[meta["dtype"]],
            meta["storage_offset"]["as_int"],
            tuple(size["as_int"] for size in meta["sizes"]),
            tuple(stride["as_int"] for stride in meta["strides"]),
            requires_grad=meta["requires_grad"] is True,
            is_parameter=entry["is_param"] is True,
        )

    def _storage(self, name: str) -> Storage:
        if name not in self._storages:
            self._storages[name] = self._unpacked(self.members[name])
        return self._storages[name]

    def _unpacked(self, member: zipfile.ZipInfo) -> Storage:
        if member.compress_type == zipfile.ZIP_STORED:
            return Storage(self.file, 0, self.file.stat().st_size).member(member)
        with self._zip.open(member) as packed, tempfile.NamedTemporaryFile(dir=self._work, delete=False) as plain:
            shutil.copyfileobj(packed, plain)
            return Storage(Path(plain.name), 0, plain.tell())
