"""Checks a zip before any of its members is unpacked."""

from __future__ import annotations

import struct
import zipfile
import zlib
from pathlib import Path

from .errors import InputError

# What `zipfile` raises for bytes that are no sound zip. RuntimeError covers the features that it lacks.
DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, ValueError, RuntimeError, OverflowError)

_ENCRYPTED = 0x1  # among a member's flags
_ALWAYS_UNPACKED = 256 << 20  # bytes
_LARGEST_RATIO = 100


def require_safe_to_unpack(file: Path) -> None:
    """`zipfile` gives no more of a member than the size that is declared for it, so those sizes bound the work."""
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
    if any(member.flag_bits & _ENCRYPTED for member in members):
        raise InputError(f"{file} is an encrypted zip. Save it again without a password.")
    # `zipfile` unpacks a block of bzip2 or LZMA whole, whatever its size. Neither torch nor numpy writes those.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise InputError(f"{file} is a zip with another compression than deflate. Save it again without compression.")
    unpacked = sum(member.file_size for member in members)
    if unpacked > max(_ALWAYS_UNPACKED, _LARGEST_RATIO * file.stat().st_size):
        raise InputError(
            f"{file} would unpack to {unpacked >> 20} MB, over {_LARGEST_RATIO} times its size. "
            "If that is what it should hold, save it again without compression."
        )
