"""Finds the lines at which ops stand in the user's own file, which the generic form has lost."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from oracles import opt as opt_tool
from oracles.opt import Opt
from reducer import files
from reducer.formats.candidate import Candidate
from strategies.mlir import origins
from strategies.mlir.ir import Module

_LARGEST = 256 << 20
_WITHOUT_WEIGHTS = ("--mlir-elide-elementsattrs-if-larger=16", "--mlir-elide-resource-strings-if-larger=16")
_OP_OR_END = re.compile(r'( *)(?:(\}\))|(?:%[^"=]* = )?"[^"]+"\()')


@dataclass(frozen=True)
class _Locations:
    """The locations of the ops of a file, in the order of the ops."""

    file: Path
    texts: list[str]
    aliases: dict[str, str]  # what each `#loc1` stands for

    def places(self, position: int) -> list[str]:
        return origins.places(self.texts[position], self.aliases, str(self.file.absolute()))


def _locations(file: Path, opt: Opt, count: int) -> _Locations | None:
    """Has `opt` print the file with locations. None if that fails, or if the print does not have `count` ops."""
    flags = (opt_tool.GENERIC, opt_tool.LOCATIONS)
    with files.work_folder() as work:
        out = work / "out"
        # An older tool may lack the flags that leave weights out.
        if not any(opt.run(file.absolute(), out, each).ok for each in ((*flags, *_WITHOUT_WEIGHTS), flags)):
            return None
        with out.open(encoding="utf-8", errors="surrogateescape") as printed:
            locations = _scan(file, printed)
    return locations if len(locations.texts) == count else None


def _scan(file: Path, printed: Iterable[str]) -> _Locations:
    """Picks the locations out of generic form line by line, since a second parse would take as long as the first.

    A location ends the last line of its op. For an op with regions, that is the `})` with the same indentation.
    """
    texts: list[str] = []
    aliases: dict[str, str] = {}
    open_ops: dict[str, int] = {}  # by indentation, the position of an op whose last line is yet to come
    for line in printed:
        if line.startswith("#loc"):
            name, _, location = line.partition(" = ")
            aliases[name] = location
            continue
        match = _OP_OR_END.match(line)
        if not match:
            continue
        indentation, end_of_regions = match.groups()
        if not end_of_regions:
            open_ops[indentation] = len(texts)
            texts.append("")
        if not line.endswith("{\n") and indentation in open_ops:
            texts[open_ops.pop(indentation)] = line.rpartition(" loc(")[2]
    return _Locations(file, texts, aliases)


def describe(file: Path, module: Module, ids: Collection[int], opt: Opt | None, work: Path | None) -> list[str]:
    """A phrase for each of these ops that says where it stands. `module` is the file as it was read.

    An op that has a location of its own, such as a line of Python, is described by that. With a `work` folder, its
    line in this file is found too, and comes first.
    """

    def phrases_for(path: Path) -> list[str]:
        found = _locations(path, opt, len(module.index.ops)) if opt else None
        return origins.describe(module, ids, found.places if found else None)

    phrases = phrases_for(file)
    if not work or all(", at line " in phrase for phrase in phrases):
        return phrases
    if file.stat().st_size > _LARGEST:
        return phrases
    text = file.read_text("utf-8", "surrogateescape")
    if "\0" in text[: 1 << 16] or not re.search(r"\bloc\(", text):
        return phrases
    # The parser gives each op its line only where the file gives it no other location.
    without_locations = work / "unlocated.mlir"
    without_locations.write_text(origins.without_locations(text), "utf-8", "surrogateescape")
    own_locations = (phrase.partition(", at ")[2] for phrase in phrases)
    pairs = zip(phrases_for(without_locations), own_locations, strict=True)
    return [f"{line} ({own})" if own and own not in line else line for line, own in pairs]


def in_reprint(lines: tuple[int, ...], file: Path, opt: Opt, reprint: Candidate) -> tuple[int, ...]:
    """Turns lines of the user's file into the lines of our own print of it that hold the same ops.

    Returns nothing unless the first of `lines` holds exactly one op.
    """
    ops = reprint.program.index.ops
    first_line_of = {id: line for line, id in reversed(reprint.op_at_line.items())}
    our_lines: dict[str, list[int]] = {f"line {line}": [] for line in lines}
    locations = _locations(file, opt, len(ops))
    if not locations:
        return ()
    for position, id in enumerate(ops):
        place = "".join(locations.places(position))
        if place in our_lines:
            our_lines[place].append(first_line_of[id])
    if len(our_lines[f"line {lines[0]}"]) != 1:
        return ()
    return tuple(each[0] for each in our_lines.values() if each)
