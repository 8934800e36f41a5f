"""Loads a model, leaving its weights on disk, and writes it out again with them."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from google.protobuf.message import DecodeError
from onnx import ModelProto, TensorProto, helper, numpy_helper

from strategies.base import ReadError
from strategies.data import Array
from strategies.onnx import graphs, wire
from strategies.onnx.model import Blob, Model

BLOB_BYTES = 1024
LARGEST_INLINE = 1900 << 20  # protobuf ends at 2 GB
_WHOLE_BYTES = 32 << 20
_VALUE_FIELDS = ("raw_data", "float_data", "int32_data", "int64_data", "double_data", "uint64_data")


def load(file: Path, spill: Path) -> Model:
    """External weights, and a large file's initializers, stay where they are. Others go to the file `spill`."""
    (proto, in_place), blobs, external = _parsed(file), list[Blob](), set[Path]()
    # Strategies and the checker read an op's own tensors, such as the lists of a tree ensemble.
    settings = [a.t for n in graphs.all_nodes(proto) if n.op_type != "Constant" for a in n.attribute if a.t.dims]
    inline = set(map(id, settings))
    with spill.open("wb") as spilled:
        for _, tensor in graphs.tensors(proto):
            blob, largest = None, _WHOLE_BYTES if id(tensor) in inline else BLOB_BYTES
            if tensor.data_location == tensor.EXTERNAL:
                external.add((blob := _external(tensor, file)).path)
                if blob.length <= largest:
                    _fill(tensor, blob)
                    continue
            elif len(raw := _large_bytes(tensor)) > largest:
                blob = Blob(spill, spilled.tell(), len(raw))
                spilled.write(raw)
            if blob:
                _point(tensor, location=len(blobs))
                blobs.append(blob)
    for position, span in in_place.items():
        _point(proto.graph.initializer[position], location=len(blobs))
        blobs.append(Blob(file.absolute(), *span))
    packed = ModelProto.FromString(proto.SerializeToString())  # which frees the weights
    return Model(packed, blobs, external_files=frozenset(external))


def external_files(file: Path) -> list[Path]:
    """The files of a model's external data, relative to its folder."""
    tensors = (tensor for _, tensor in graphs.tensors(_parsed(file)[0]) if tensor.data_location == tensor.EXTERNAL)
    return sorted({_external(tensor, file).path.relative_to(file.parent.absolute()) for tensor in tensors})


def _parsed(file: Path) -> tuple[ModelProto, dict[int, wire.Span]]:
    if file.stat().st_size >= 1 << 31:
        raise ReadError("it is over protobuf's limit of 2 GB. Save it with external data")
    try:
        with file.open("rb") as opened:
            is_large = file.stat().st_size > _WHOLE_BYTES
            content, in_place = wire.without_weights(opened, BLOB_BYTES) if is_large else (opened.read(), {})
        proto = ModelProto.FromString(content)
    except (DecodeError, ValueError):
        raise ReadError("it is cut short, nested more than 30 graphs deep, or not an ONNX model") from None
    if not proto.HasField("graph"):
        raise ReadError("it holds no graph, so it is cut short or not an ONNX model")
    return proto, in_place


def weight_bytes(model: Model) -> int:
    found = (model.blob_of(tensor) for _, tensor in graphs.tensors(model.proto)) if model.blobs else ()
    return sum(blob.length for blob in found if blob)


def array(model: Model, tensor: TensorProto) -> Array | None:
    """None for a tensor whose data does not fit its shape."""
    if blob := model.blob_of(tensor):
        tensor = TensorProto(data_type=tensor.data_type, dims=tensor.dims)
        _fill(tensor, blob)
    try:
        return numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError):
        return None


def write(model: Model, file: Path, external: bool = False) -> None:
    """Weights go inside the file, unless they are too large for that: then into FILE.data."""
    total = weight_bytes(model)
    proto = model.copy() if total else model.proto
    if external or total > LARGEST_INLINE:
        _write_external(model, proto, file.with_name(f"{file.name}.data"))
        total = 0
    with file.open("wb") as out:
        # Protobuf merges messages that follow each other, so large models go out a tensor at a time.
        later = list(model.proto.graph.initializer) if total > _WHOLE_BYTES else []
        if later:
            del proto.graph.initializer[:]
        for tensor, blob in _stored(model, proto) if total else ():
            _fill(tensor, blob)
        out.write(proto.SerializeToString())
        for tensor in later:
            part = ModelProto()
            part.graph.initializer.append(tensor)
            for copy, blob in _stored(model, part):
                _fill(copy, blob)
            out.write(part.SerializeToString())


def write_referring(model: Model, file: Path, locations: Mapping[Path, str]) -> None:
    """Weights that lie in one of these files are not written, but referred to by that file's location."""
    proto = model.copy()
    for tensor, blob in list(_stored(model, proto)):
        if blob.path in locations:
            _point(tensor, location=locations[blob.path], offset=blob.offset, length=blob.length)
        else:
            _fill(tensor, blob)
    file.write_bytes(proto.SerializeToString())


def write_hollow(model: Model, file: Path) -> None:
    """For the checker, which wants the weights' file to exist but does not read it."""
    proto, data = model.copy(), file.with_name("hollow.data")
    data.touch()
    for tensor, _ in list(_stored(model, proto)):
        _point(tensor, location=data.name)
    file.write_bytes(proto.SerializeToString())


def _stored(model: Model, proto: ModelProto) -> Iterator[tuple[TensorProto, Blob]]:
    return ((tensor, blob) for _, tensor in graphs.tensors(proto) if (blob := model.blob_of(tensor)))


def _write_external(model: Model, proto: ModelProto, file: Path) -> None:
    if stored := list(_stored(model, proto)):
        with file.open("wb") as out:
            for tensor, blob in stored:
                out.seek(-out.tell() % 64, os.SEEK_CUR)
                _point(tensor, location=file.name, offset=out.tell(), length=blob.length)
                _copy(blob, out)


def _copy(blob: Blob, out: BinaryIO) -> None:
    with blob.path.open("rb") as source:
        source.seek(blob.offset)
        for start in range(0, blob.length, 1 << 22):
            out.write(source.read(min(1 << 22, blob.length - start)))


def _large_bytes(tensor: TensorProto) -> bytes:
    if tensor.HasField("raw_data"):
        raw = tensor.raw_data
    elif tensor.ByteSize() > BLOB_BYTES and tensor.data_type != tensor.STRING:
        values = array(Model(ModelProto()), tensor)
        raw = b"" if values is None else numpy_helper.from_array(values).raw_data
    else:
        raw = b""
    return raw if len(raw) > BLOB_BYTES else b""


def _external(tensor: TensorProto, model: Path) -> Blob:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    path = model.parent / location
    # A cache of downloads links the model and its data to one other folder, and that is fine.
    homes = (model.parent.resolve(), model.resolve().parent)
    if "\0" in location or ".." in Path(location).parts or not any(map(path.resolve().is_relative_to, homes)):
        raise ReadError(f"the data of '{tensor.name}' is said to be in {location}, outside the model's folder")
    if not path.is_file():
        raise ReadError(f"its external data file {path} is missing")
    offset, length = entries.get("offset", "0"), entries.get("length")
    if not (offset.isdecimal() and (length or "0").isdecimal()):
        raise ReadError(f"the offset or length of '{tensor.name}' is not a number")
    room = path.stat().st_size - int(offset)
    size = int(length or 0) or _byte_size(tensor)  # others may follow it. To onnxruntime, 0 is no length
    size = room if size is None else size
    if room < max(size, 0):
        raise ReadError(f"its external data file {path} is cut short")
    return Blob(path.absolute(), int(offset), size)


def _byte_size(tensor: TensorProto) -> int | None:
    """None for an element type that we don't know. Those of less than a byte are packed."""
    if tensor.data_type not in set(TensorProto.DataType.values()) - {tensor.UNDEFINED, tensor.STRING}:
        return None
    packed = re.match(r"(?:U?INT|FLOAT)([246])(?!\d)", TensorProto.DataType.Name(tensor.data_type))
    bits = int(packed[1]) if packed else 8 * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
    return (math.prod(max(dim, 0) for dim in tensor.dims) * bits + 7) // 8


def _point(tensor: TensorProto, **entries: object) -> None:
    for name in (*_VALUE_FIELDS, "external_data"):
        tensor.ClearField(name)
    tensor.data_location = tensor.EXTERNAL
    for name, value in entries.items():
        tensor.external_data.add(key=name, value=str(value))


def _fill(tensor: TensorProto, blob: Blob) -> None:
    with blob.path.open("rb") as source:
        source.seek(blob.offset)
        tensor.raw_data = source.read(blob.length)
    tensor.ClearField("external_data")
    tensor.ClearField("data_location")
