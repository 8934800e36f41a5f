"""Finds the lines at which ops stand in the user's own file, which the generic form has lost."""

import re
from collections.abc import Callable, Collection
from pathlib import Path

from oracles import opt as opt_tool
from strategies.mlir import origins
from strategies.mlir.ir import Module

_LARGEST = 256 << 20
_WITHOUT_WEIGHTS = ("--mlir-elide-elementsattrs-if-larger=16", "--mlir-elide-resource-strings-if-larger=16")
Read = Callable[..., Module | None]  # takes a file, and flags for the opt tool


def describe(file: Path, plain: Module, ids: Collection[int], read: Read, work: Path) -> list[str]:
    """`plain` is the file as it was read for the reduction. A location that the file gives follows the line."""

    def located(path: Path) -> list[str]:
        module = read(path, opt_tool.LOCATIONS, *_WITHOUT_WEIGHTS) or read(path, opt_tool.LOCATIONS)
        is_same = module and len(module.index.ops) == len(plain.index.ops)
        return origins.describe(module if module and is_same else plain, ids, str(path.absolute()))

    given = located(file)
    if all(", at line " in phrase for phrase in given) or file.stat().st_size > _LARGEST:
        return given
    text = file.read_text("utf-8", "surrogateescape")
    if "\0" in text[: 1 << 16] or not re.search(r"\bloc\(", text):
        return given
    (bare := work / "unlocated.mlir").write_text(origins.without_locations(text), "utf-8", "surrogateescape")
    pairs = zip(located(bare), (phrase.partition(", at ")[2] for phrase in given), strict=True)
    return [f"{line} ({own})" if own and own not in line else line for line, own in pairs]
