"""An MLIR file as it was read: text or bytecode, with the module that an `*-opt` tool parses from it."""

import codecs
import mmap
import re
import shutil
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from oracles.errors import InputError
from oracles.opt import BYTECODE_MAGIC
from reducer import files
from reducer.formats.mlir import custom, portable
from reducer.formats.mlir.parsing import MlirParser, ParsedModule
from reducer.formats.onnx.evaluator import OnnxEvaluator
from reducer.formats.source import OpenedFile, Opening
from strategies.mlir import contents
from strategies.mlir.ir import Module
from strategies.mlir.symbols import is_private, name_of, symbols

_HEAD_BYTES = 1 << 16
_LARGEST_SEARCHED_FOR_NAMES = 1 << 20  # bytes, of a file that no tool parses
_MOST_EXPECTED_DIAGNOSTICS = 100


class MlirFile(OpenedFile):
    """An MLIR file. It is parsed only when its module is first needed."""

    def __init__(self, path: Path, opening: Opening) -> None:
        super().__init__(opening)
        self.name = path  # the file as messages call it
        self.bytes = path.stat().st_size
        self.path = _as_tools_take_it(path, opening.work)
        self.parser = MlirParser(path, opening.work, lambda: self.oracle)
        self.evaluator = OnnxEvaluator()  # folds the ONNX ops that an imported module holds
        # Candidates keep an unusual suffix, since the tool may go by it.
        self.suffix = ".mlir" if path.suffix.lower() in ("", ".mlir", ".mlirbc") else path.suffix
        if self.oracle.runner.needs_inputs:
            self._choose_entry()
        elif opening.inputs or self.oracle.tool.dims:
            raise InputError(
                "--inputs and --dim are for programs that we run: --with iree, and --mismatch, --slower or --device."
            )
        self._choose_reference()

    @cached_property
    def parsed(self) -> ParsedModule | None:
        """None if no opt tool can read the file. `parser.complaint` then says why."""
        return self.parser.parse(self.path)

    def require_module(self) -> Module:
        if not self.parsed:
            raise InputError(f"{self.parser.complaint}.")
        return self.parsed.module

    def parse_part(self, part: Path) -> ParsedModule | None:
        """Parses a file that was made from this one. The file itself is not parsed a second time."""
        return self.parsed if part == self.path else self.parser.parse(part)

    @property
    def is_bytecode(self) -> bool:
        with self.path.open("rb") as file:
            return file.read(len(BYTECODE_MAGIC)) == BYTECODE_MAGIC

    @property
    def has_sections(self) -> bool:
        """Whether `// -----` lines divide the file into several programs, as for `--split-input-file`."""
        with self.path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            return mapped.find(b"// -----") >= 0 and bool(re.search(rb"(?m)^// -{5}\s*$", mapped))

    def names(self) -> frozenset[str]:
        if self.parsed:
            return contents.defined_names(self.parsed.module)
        if self.is_bytecode or self.bytes > _LARGEST_SEARCHED_FOR_NAMES:
            return frozenset()
        return custom.names_in(self.parser.as_text(self.path))

    def write_empty_program(self) -> Path:
        # A lit test's `expected-error` comments are kept: one whose error never comes fails on any program.
        expected: list[bytes] = []
        with self.path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            if mapped.find(b"expected-") >= 0:
                expected = re.findall(rb"// *expected-[^\n]{0,2000}", mapped)[:_MOST_EXPECTED_DIAGNOSTICS]
        empty = self.opening.work / f"empty{self.suffix}"
        empty.write_bytes(b"\n".join([*expected, b"module {\n}\n"]))
        return empty

    def close(self) -> None:
        self.parser.close()
        self.evaluator.close()
        super().close()

    def _choose_entry(self) -> None:
        """Tells the oracle which function to run: `--entry`, or else `main`, or else the first public one."""
        oracle = self.oracle
        public = public_functions(self.require_module())
        entry = oracle.tool.entry or ("main" if "main" in public else next(iter(public), ""))
        if entry not in public:
            problem = f"--entry {entry} is not a public function" if entry else "There is no public function to run"
            raise InputError(f"{problem} in {self.name}. It has: {', '.join(public) or 'none'}.")
        with oracle:
            self.oracle = oracle.under(replace(oracle.tool, entry=entry))


def public_functions(module: Module) -> list[str]:
    return [name_of(function) or "" for function in symbols(module).functions if not is_private(function)]


def _as_tools_take_it(path: Path, work: Path) -> Path:
    """The file, or a copy without its byte order mark, which MLIR's parser refuses. Raises if it can't be MLIR."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        _require_text_or_bytecode(path, head)
        if not head.startswith(codecs.BOM_UTF8):
            return path
        file.seek(len(codecs.BOM_UTF8))
        copy = work / path.name
        with copy.open("wb") as target:
            shutil.copyfileobj(file, target)
        return copy


def _require_text_or_bytecode(path: Path, head: bytes) -> None:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{path} is saved as UTF-16, which MLIR does not read. Save it as UTF-8.")
    if b"\0" in head and not head.startswith(BYTECODE_MAGIC):
        if files.holds(path, BYTECODE_MAGIC):
            raise InputError(f"{path} only holds MLIR. {portable.FROM_AN_EXPORT}")
        raise InputError(f"{path} is binary, and not MLIR bytecode. An ONNX model's name ends in .onnx.")
    is_whole_file = len(head) < _HEAD_BYTES
    if is_whole_file and not head.removeprefix(codecs.BOM_UTF8).strip():
        raise InputError(f"{path} is empty.")
