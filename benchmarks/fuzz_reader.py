"""Fuzzes the MLIR reader with atheris. The arguments are libFuzzer's: a folder of generic files, -max_total_time=S."""

import sys

import atheris

with atheris.instrument_imports(include=["strategies"]):
    from strategies.base import ReadError
    from strategies.mlir import printer, reader


def read_and_print(data: bytes) -> None:
    """What is read at all must print, and print the same once more."""
    try:
        module = reader.parse(data)
    except ReadError:
        return
    text = printer.show(module).text
    if not module.blobs:
        assert printer.show(reader.parse(text.encode(errors="surrogateescape"))).text == text


if __name__ == "__main__":
    atheris.Setup(sys.argv, read_and_print)
    atheris.Fuzz()
