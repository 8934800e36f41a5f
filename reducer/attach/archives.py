"""Archives of weights, as `--parameters` names them. A bundle gets only the entries that its repro names."""

from pathlib import Path

from reducer.errors import InputError

SUFFIXES = (".irpa", ".safetensors", ".gguf")  # those that IREE reads


def write_part(archive: Path, target: Path, repro: Path, *, with_values: bool) -> list[str]:
    """Writes an `.irpa`, and gives the names of its entries. Without values, each is zeros of the same length."""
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
