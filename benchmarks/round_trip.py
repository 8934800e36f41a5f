"""`round_trip.py OPT FOLDER`: each file that OPT parses must be the same to OPT after our reader and printer."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

from strategies.base import ReadError
from strategies.mlir import printer, reader

FLAGS = ["--allow-unregistered-dialect", "--mlir-print-op-generic", "--mlir-print-debuginfo", "--split-input-file"]
SPLIT = b"\n// -----\n"


def generic(opt: str, text: bytes) -> list[bytes]:
    """The sections that parse."""
    printed = subprocess.run([opt, *FLAGS], input=text, capture_output=True).stdout
    return [section.strip() for section in printed.replace(b"// -----\n", SPLIT).split(SPLIT) if section.strip()]


def verdict(opt: str, file: Path) -> str:
    if not (sections := generic(opt, file.read_bytes())):
        return "does not parse"
    ours = []
    for section in sections:
        try:
            printed = printer.show(reader.parse(section))
        except ReadError as error:
            return f"FAILED: {error}"
        pieces = enumerate(printer.BLOB.split(printed.text))
        ours.append(
            b"".join(bytes(printed.blobs[int(p)]) if n % 2 else p.encode(errors="surrogateescape") for n, p in pieces)
        )
    return (
        "round-trips" if generic(opt, SPLIT.join(ours)) == generic(opt, SPLIT.join(sections)) else "FAILED: it differs"
    )


if __name__ == "__main__":
    tally = Counter[str]()
    for path in sorted(Path(sys.argv[2]).rglob("*.mlir")):
        tally[(said := verdict(sys.argv[1], path)).partition(":")[0]] += 1
        if said.startswith("FAILED"):
            print(path, said, flush=True)
    print(dict(tally))
    sys.exit("FAILED" in tally)
