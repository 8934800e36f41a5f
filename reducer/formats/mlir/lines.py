"""Finds the lines at which ops stand in the user's own file, which the generic form has lost."""

import re
from collections.abc import Collection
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
    """Of the ops of a file, in their order."""

    file: Path
    texts: list[str]
    aliases: dict[str, str]

    def places(self, position: int) -> list[str]:
        return origins.places(self.texts[position], self.aliases, str(self.file.absolute()))


def _locations(file: Path, opt: Opt, count: int) -> _Locations | None:
    """A second parse would take as long as the first. In generic form, a location ends the op's last line."""
    texts, aliases, unended = list[str](), dict[str, str](), dict[str, int]()
    with files.work_folder() as work:
        flags = opt_tool.GENERIC, opt_tool.LOCATIONS
        if not any(opt.run(file.absolute(), work / "out", each).ok for each in ((*flags, *_WITHOUT_WEIGHTS), flags)):
            return None
        with (work / "out").open(encoding="utf-8", errors="surrogateescape") as printed:
            for line in printed:
                if line.startswith("#loc"):
                    name, _, aliases[name] = line.partition(" = ")
                elif found := _OP_OR_END.match(line):
                    if not found[2]:
                        unended[found[1]] = len(texts)
                        texts.append("")
                    if not line.endswith("{\n") and found[1] in unended:
                        texts[unended.pop(found[1])] = line.rpartition(" loc(")[2]
    return _Locations(file, texts, aliases) if len(texts) == count else None


def describe(file: Path, plain: Module, ids: Collection[int], opt: Opt | None, work: Path | None) -> list[str]:
    """`plain` is the file as it was read. With a `work` folder, the line comes before a location of its own."""

    def located(path: Path) -> list[str]:
        found = _locations(path, opt, len(plain.index.ops)) if opt else None
        return origins.describe(plain, ids, found.places if found else None)

    given = located(file)
    if not work or all(", at line " in phrase for phrase in given) or file.stat().st_size > _LARGEST:
        return given
    text = file.read_text("utf-8", "surrogateescape")
    if "\0" in text[: 1 << 16] or not re.search(r"\bloc\(", text):
        return given
    (bare := work / "unlocated.mlir").write_text(origins.without_locations(text), "utf-8", "surrogateescape")
    pairs = zip(located(bare), (phrase.partition(", at ")[2] for phrase in given), strict=True)
    return [f"{line} ({own})" if own and own not in line else line for line, own in pairs]


def in_reprint(lines: tuple[int, ...], file: Path, opt: Opt, reprint: Candidate) -> tuple[int, ...]:
    """Those of our own print that have the same ops. Nothing unless the first line has one op, and no more."""
    ops, found = reprint.program.index.ops, {f"line {line}": list[int]() for line in lines}
    ours = {id: line for line, id in reversed(reprint.op_at_line.items())}
    if located := _locations(file, opt, len(ops)):
        for position, id in enumerate(ops):
            found.get("".join(located.places(position)), []).append(ours[id])
    return tuple(each[0] for each in found.values() if each) if len(found[f"line {lines[0]}"]) == 1 else ()
