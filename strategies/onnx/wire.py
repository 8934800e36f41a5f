"""Reads a large model without its initializers' bytes, by walking protobuf's wire format."""

import io
from collections.abc import Sequence
from typing import BinaryIO

_PATH = 7, 5, 9  # the numbers of ModelProto.graph, GraphProto.initializer and TensorProto.raw_data
_VARINT, _SIZED, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}  # wire types
Span = tuple[int, int]  # an offset in the file, and a length


def without_weights(file: BinaryIO, largest_kept: int) -> tuple[bytes, dict[int, Span]]:
    """The rest of the model, and where the raw data lies, by the initializer's position. Raises `ValueError`."""
    spans: list[Span | None] = []

    def message(end: int, path: Sequence[int]) -> bytes:
        parts = []
        while file.tell() < end:
            field, kind = divmod(tag := _number(file), 8)
            if kind not in (_VARINT, _SIZED, *_FIXED_SIZES):
                raise ValueError("no such wire type")
            number = _FIXED_SIZES.get(kind) or _number(file)
            if kind != _VARINT and file.tell() + number > end:
                raise ValueError("a field is cut short")
            is_on_path = (field, kind) == (path[0], _SIZED)
            if is_on_path and not path[1:] and number > largest_kept:
                spans[-1] = file.tell(), number
                file.seek(number, io.SEEK_CUR)
            elif is_on_path and path[1:]:
                spans.extend([] if path[2:] else [None])
                inner = message(file.tell() + number, path[1:])
                parts += [_encoded(tag), _encoded(len(inner)), inner]
            else:
                parts += [_encoded(tag), b"" if kind in _FIXED_SIZES else _encoded(number)]
                parts.append(b"" if kind == _VARINT else file.read(number))
        return b"".join(parts)

    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    return message(size, _PATH), {n: span for n, span in enumerate(spans) if span}


def _number(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        if not (byte := file.read(1)):
            break
        value |= (byte[0] & 127) << shift
        if byte[0] < 128:
            return value
    raise ValueError("a number is cut short")


def _encoded(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _encoded(number >> 7)
