"""IREE's archives of weights, which `--parameters` names. A bundle gets only the entries that its repro uses."""

import re
from pathlib import Path

from oracles.errors import InputError

# IREE reads archives in all these formats, and the first is its own.
SUFFIX = ".irpa"
_SUFFIXES = (SUFFIX, ".safetensors", ".gguf")
_FLAGS = re.compile(r"--parameters|--iree-(?:opt-import-parameters|parameter-import)")


def is_archive(path: Path, flag: str = "") -> bool:
    """Whether IREE will read the file as weights. `flag` is the one that a command gives it to."""
    if path.suffix.lower() == SUFFIX:
        return True
    return path.suffix in _SUFFIXES and bool(_FLAGS.fullmatch(flag))


def write_part(archive: Path, target: Path, repro: Path, *, with_values: bool) -> list[str]:
    """Copies the entries that `repro` names to `target`, and returns their names. Without values, they are zeros."""
    import iree.runtime
    import numpy

    whole = iree.runtime.ParameterIndex()
    part = iree.runtime.ParameterIndex()
    try:
        whole.load(str(archive))
    except (RuntimeError, ValueError) as error:
        raise InputError(f"The bundle needs a part of {archive}, which can't be read as weights: {error}") from None
    program = repro.read_bytes()
    entries = {name: entry for name, entry in whole.items() if _is_named(name, program)}
    for name, entry in entries.items():
        if not with_values:
            part.add_splat(name, numpy.zeros(1, numpy.uint8), entry.length)
        elif entry.is_splat:
            part.add_splat(name, numpy.frombuffer(entry.splat_pattern, f"V{len(entry.splat_pattern)}"), entry.length)
        else:
            part.add_buffer(name, entry.file_view)
    target.parent.mkdir(exist_ok=True)
    target.unlink(missing_ok=True)
    part.create_archive_file(str(target))
    return list(entries)


def _is_named(name: str, program: bytes) -> bool:
    """MLIR's text quotes a name, and prints some bytes in hex. A binary file holds it as it is."""
    raw = name.encode()
    if b"\0" in program:
        return raw in program
    printed = b"".join(map(_as_mlir_prints, raw))
    return b'"%s"' % raw in program or b'"%s"' % printed in program


def _as_mlir_prints(byte: int) -> bytes:
    if byte == ord("\\"):
        return b"\\\\"
    is_plain = 32 <= byte < 127 and byte != ord('"')
    return bytes([byte]) if is_plain else b"\\%02X" % byte
