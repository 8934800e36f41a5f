"""Reads and writes what `torch.save` does: a zip with a pickle, and a member for the bytes of each tensor.

A pickle is read with stand-ins for all that it names, so nothing in it runs.
"""

import io
import pickle
import pickletools
import shutil
import struct
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, BinaryIO, cast

from strategies.base import ReadError, TooLarge
from strategies.pytorch.tensors import Stored, numpy_type

_LARGEST_PICKLE = 16 << 20  # bytes, without the tensors' data
_MOST_VISITED = 1_000_000  # objects of a pickle. One that refers to a list twice can seem far larger than it is
_WRAPS_A_TENSOR = ("_rebuild_parameter", "_rebuild_parameter_with_state")
# torch can rebuild a tensor of any dtype on an untyped storage, but not one that requires gradients.
_STORAGE_CLASSES = {
    "float16": "Half",
    "bfloat16": "BFloat16",
    "float32": "Float",
    "float64": "Double",
    "complex64": "ComplexFloat",
    "complex128": "ComplexDouble",
}


@dataclass(frozen=True)
class Storage:
    """A run of bytes in a file. Tensors that are tied, or are views of each other, share one."""

    file: Path
    start: int
    size: int

    def open(self, file: BinaryIO) -> BinaryIO:
        """`file` is its file, opened."""
        return cast(BinaryIO, _Window(file, self.start, self.size))

    def member(self, member: zipfile.ZipInfo) -> "Storage":
        """Where these bytes are a zip, those of one of its members that is not compressed."""
        with self.file.open("rb") as opened:
            opened.seek(self.start + member.header_offset + 26)
            name_and_extra = sum(struct.unpack("<HH", opened.read(4)))
        start = member.header_offset + 30 + name_and_extra
        if member.header_offset < 0 or start + member.file_size > self.size:
            raise zipfile.BadZipFile("a member lies outside the file")
        return Storage(self.file, self.start + start, member.file_size)

    def copy_into(self, archive: zipfile.ZipFile, name: str) -> None:
        member = zipfile.ZipInfo(name)
        member.file_size = self.size  # by which `zipfile` knows whether the member needs 64-bit sizes
        with self.file.open("rb") as opened, archive.open(member, "w") as out:
            shutil.copyfileobj(self.open(opened), out, 1 << 20)


@dataclass(frozen=True)
class SavedTensor:
    """A view of a storage. `offset` and `strides` count elements."""

    storage: Storage
    dtype: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    requires_grad: bool = False
    is_parameter: bool = False
    device: str = "cpu"

    def __post_init__(self) -> None:
        numbers = (self.offset, *self.shape, *self.strides)
        if not all(type(number) is int and number >= 0 for number in numbers):
            raise ValueError("a tensor's sizes and strides are no natural numbers")
        data = self.data
        if data.length and data.offset + data.length > self.storage.start + self.storage.size:
            raise ReadError("a tensor has less data than its shape needs, as after an export on the meta device")

    @property
    def data(self) -> Stored:
        start = self.storage.start + self.offset * numpy_type(self.dtype).itemsize
        return Stored(self.storage.file, start, self.dtype, self.shape, self.strides)


class Pickled:
    """The contents of a file of `torch.save`."""

    def __init__(self, saved: Storage) -> None:
        with saved.file.open("rb") as opened, zipfile.ZipFile(saved.open(opened)) as archive:
            members = {member.filename.partition("/")[2]: member for member in archive.infolist()}
            if any(member.compress_type for member in members.values()):
                raise ReadError("its pickled tensors are compressed")
            if members["data.pkl"].file_size > _LARGEST_PICKLE:
                raise TooLarge(f"it has a pickle of over {_LARGEST_PICKLE >> 20} MB")
            self.value = _unpickled(archive.read(members["data.pkl"]))
        self._saved, self._members = saved, members

    def all_tensors(self) -> list[Any]:
        """The stand-ins of the plain tensors, in the order in which they are nested."""
        found: list[Any] = []
        waiting = [self.value]
        for _ in range(_MOST_VISITED):
            if not waiting:
                return found
            value = waiting.pop()
            if _tensor_arguments(value):
                found.append(value)
            else:
                waiting += reversed(_parts(value))
            if len(waiting) > _MOST_VISITED:
                break
        raise TooLarge(f"its example inputs have over {_MOST_VISITED} parts")

    def tensor(self, stand_in: Any, dtype: str) -> SavedTensor | None:
        """None if it stands for anything but a plain tensor."""
        arguments = _tensor_arguments(stand_in)
        if not arguments:
            return None
        key, offset, shape, strides, requires_grad = arguments[:5]
        is_parameter = stand_in.name in _WRAPS_A_TENSOR
        if is_parameter:
            requires_grad = stand_in.arguments[1]
        storage = self._saved.member(self._members[f"data/{key}"])
        return SavedTensor(storage, dtype, offset, tuple(shape), tuple(strides), requires_grad is True, is_parameter)


def save(value: Any, out: IO[bytes]) -> None:
    """`value` is made of tuples, dicts, `SavedTensor`s and Python's literals."""
    keys: dict[Storage, str] = {}
    pickled = pickle.PROTO + b"\x02" + _encoded(value, keys) + pickle.STOP
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr(zipfile.ZipInfo("archive/data.pkl"), pickled)
        archive.writestr(zipfile.ZipInfo("archive/byteorder"), "little")
        for storage, key in keys.items():
            storage.copy_into(archive, f"archive/data/{key}")
        archive.writestr(zipfile.ZipInfo("archive/version"), "3\n")


def _encoded(value: Any, keys: dict[Storage, str]) -> bytes:
    """`pickle.dumps` would import torch for each of its names. `keys` gains the storages that are met."""
    if isinstance(value, SavedTensor):
        return _encoded_tensor(value, keys)
    if isinstance(value, tuple):
        return _tuple([_encoded(each, keys) for each in value])
    if isinstance(value, Mapping):
        items = (_encoded(key, keys) + _encoded(each, keys) + pickle.SETITEM for key, each in value.items())
        return pickle.EMPTY_DICT + b"".join(items)
    return _literal(value)


def _encoded_tensor(tensor: SavedTensor, keys: dict[Storage, str]) -> bytes:
    no_hooks = _call("collections", "OrderedDict", [])
    if tensor.is_parameter:
        data = _encoded_tensor(replace(tensor, is_parameter=False, requires_grad=False), keys)
        return _call("torch._utils", "_rebuild_parameter", [data, _literal(tensor.requires_grad), no_hooks])
    if tensor.dtype in _STORAGE_CLASSES:
        rebuild, dtype = "_rebuild_tensor_v2", []
        storage_class = _global("torch", f"{_STORAGE_CLASSES[tensor.dtype]}Storage")
        length = tensor.storage.size // numpy_type(tensor.dtype).itemsize
    else:
        rebuild, dtype = "_rebuild_tensor_v3", [_global("torch", tensor.dtype)]
        storage_class = _global("torch.storage", "UntypedStorage")
        length = tensor.storage.size
    key = keys.setdefault(tensor.storage, str(len(keys)))
    storage = _tuple([_literal("storage"), storage_class, _literal(key), _literal(tensor.device), _literal(length)])
    layout = [_encoded(each, keys) for each in (tensor.offset, tensor.shape, tensor.strides, tensor.requires_grad)]
    return _call("torch._utils", rebuild, [storage + pickle.BINPERSID, *layout, no_hooks, *dtype])


def _literal(value: str | float | None) -> bytes:
    """Without the two bytes that name the protocol, and the one that ends the pickle."""
    return pickletools.optimize(pickle.dumps(value, 2))[2:-1]


def _tuple(items: Sequence[bytes]) -> bytes:
    return pickle.MARK + b"".join(items) + pickle.TUPLE


def _global(module: str, name: str) -> bytes:
    return pickle.GLOBAL + f"{module}\n{name}\n".encode()


def _call(module: str, name: str, arguments: Sequence[bytes]) -> bytes:
    return _global(module, name) + _tuple(arguments) + pickle.REDUCE


def _unpickled(data: bytes) -> Any:
    # The unpickler allocates by the lengths and the indices that a pickle states. `genops` checks each length.
    for opcode, argument, _ in pickletools.genops(data):
        if opcode.name.endswith("PUT") and not 0 <= cast(int, argument) <= len(data):
            raise pickle.UnpicklingError("an index is out of range")
    return _Unpickler(io.BytesIO(data)).load()


def _tensor_arguments(value: Any) -> tuple[Any, ...]:
    """Those with which torch would rebuild a plain tensor, or none."""
    if not isinstance(value, _StandIn):
        return ()
    if value.name in ("_rebuild_tensor_v2", "_rebuild_tensor_v3"):
        return value.arguments
    if value.name in _WRAPS_A_TENSOR:
        return _tensor_arguments(value.arguments[0])
    if value.name == "_rebuild_from_type_v2":  # a tensor with attributes, or of a subclass
        rebuild, kind, arguments = value.arguments[:3]
        return _tensor_arguments(rebuild(*arguments)) if kind.name == "Tensor" else ()
    return ()


def _parts(value: Any) -> list[Any]:
    if isinstance(value, _StandIn):
        return [value.arguments, *value.values(), *value.added]
    if isinstance(value, dict):
        return list(value.values())
    return list(value) if isinstance(value, list | tuple) else []


class _StandIn(dict[Any, Any]):
    """Keeps whatever a pickle gives it."""

    name = ""
    arguments: tuple[Any, ...]
    added: list[Any]

    def __new__(cls, *arguments: Any) -> "_StandIn":
        made = super().__new__(cls)
        made.arguments = arguments
        made.added = []
        return made

    def __init__(self, *_: Any) -> None:
        pass

    def append(self, item: Any) -> None:
        self.added.append(item)

    __setstate__ = append


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._classes: dict[str, type[_StandIn]] = {}

    def find_class(self, module: str, name: str) -> type[_StandIn]:
        if name not in self._classes:
            self._classes[name] = type("StandIn", (_StandIn,), {"name": name})
        return self._classes[name]

    def persistent_load(self, storage: Any) -> str:
        key = storage[2]
        if not isinstance(key, str):
            raise pickle.UnpicklingError("a storage has no name")
        return key


class _Window(io.RawIOBase):
    """A part of a file, as a file."""

    def __init__(self, file: BinaryIO, start: int, size: int) -> None:
        self._file, self._start, self._size, self._at = file, start, size, 0

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = max(0, (0, self._at, self._size)[whence] + offset)
        return self._at

    def seekable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        left = max(0, self._size - self._at)
        self._file.seek(self._start + self._at)
        part = self._file.read(left if size < 0 else min(size, left))
        self._at += len(part)
        return part
