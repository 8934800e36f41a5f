"""MLIR's row in the table of formats."""

import re
import shutil
from collections.abc import Callable
from pathlib import Path

from oracles import opt as opt_tool
from oracles.oracle import Oracle
from reducer.formats.base import Bundled, FileFormat, Scrubber, Source

BYTECODE_MAGIC = b"ML\xefR"
_PLAIN_SYMBOL = re.compile(r"main|[fg]\d*")


class Mlir(FileFormat):
    """Any dialect of any version."""

    name, reader, strategy_table = "MLIR", "iree", "strategies.mlir.table"
    suffixes = (".mlir", ".mlirbc")
    has_opt_tool, older_form = True, "in generic form"

    def open(self, file: Path, oracle: Oracle, work: Path, inputs: Path | None) -> Source:
        from reducer.formats.mlir.source import MlirSource

        return MlirSource(file, oracle, work, inputs)

    def bundle(
        self, file: Path, stage: Path, oracle: Oracle, scrub: Scrubber, shows_bug: Callable[[Path], bool]
    ) -> Bundled:
        target = stage / "repro.mlir"
        if file.read_bytes().startswith(BYTECODE_MAGIC) and not _as_text(file, target, oracle, shows_bug):
            return Bundled((shutil.copyfile(file, stage / "repro.mlirbc").name,), None)
        text = copy_ir(target if target.exists() else file, target, scrub)
        return Bundled((target.name,), _names_in(text), text, target.name, "mlir")

    def as_ir(self, file: Path) -> str:
        return file.read_text("utf-8-sig", "replace")

    def write_trivial(self, out: Path) -> None:
        out.write_text("module {\n}\n")


def copy_ir(source: Path, target: Path, scrub: Scrubber) -> str:
    text = scrub.ir(source.read_bytes().decode(errors="surrogateescape"))
    target.write_bytes(text.encode(errors="surrogateescape"))
    return text


def _names_in(ir: str) -> tuple[str, ...]:
    symbols = re.findall(r'(?:@|sym_name = )("[^"\n]*"|[\w$.]+)', ir)
    resources = re.findall(r'dense_resource<(?!__elided__)([^>\n]+)>|loc\(("[^"\n]+")', ir)
    names = (name.strip('"') for name in (*symbols, *map("".join, resources)))
    return tuple(dict.fromkeys(name for name in names if not _PLAIN_SYMBOL.fullmatch(name)))


def _as_text(file: Path, target: Path, oracle: Oracle, shows_bug: Callable[[Path], bool]) -> bool:
    """Bytecode can be neither read nor cleaned, so text takes its place if that shows the bug."""
    for opt in opt_tool.find(oracle.runner.programs(), oracle.env, oracle.tool.opt_tool):
        printed = opt.run(file.absolute(), target).ok
        opt.close()
        if printed and shows_bug(target):
            return True
    target.unlink(missing_ok=True)
    return False
