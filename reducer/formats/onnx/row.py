"""ONNX's row in the table of formats."""

import mmap
import re
from collections.abc import Callable
from pathlib import Path

from oracles.errors import InputError
from oracles.oracle import Oracle
from reducer.formats.row import Bundled, FileFormat, Scrubber
from reducer.formats.source import Opening, Source
from strategies.base import ReadError

_EXTERNAL = b"\x0a\x08location\x12"  # how protobuf writes the key under which a tensor names its file


class OnnxFiles(FileFormat):
    """ONNX models, binary or as text, with their external data."""

    name = "ONNX"
    reader = "onnxruntime"
    strategy_table = "strategies.onnx.table"
    text_suffixes = (".onnxtxt", ".onnxtext")
    suffixes = (".onnx", *text_suffixes)
    older_form = "at a lower IR version"
    can_be_rewritten = has_quick_cures = True

    def open(self, file: Path, opening: Opening) -> Source:
        from reducer.formats.onnx.source import open_source

        return open_source(file, opening)

    def bundle(
        self, file: Path, stage: Path, oracle: Oracle, scrub: Scrubber, shows_bug: Callable[[Path], bool]
    ) -> Bundled:
        from reducer.formats.onnx import bundling

        return bundling.copy(file, stage, scrub, shows_bug)

    def suffix_for(self, head: bytes) -> str:
        if head.startswith(b"\x08"):  # the tag of `ir_version`, which protobuf writes first
            return ".onnx"
        return ".onnxtxt" if re.search(rb"(?m)^\W*ir_version *:", head) else ""

    def as_ir(self, file: Path) -> str:
        import onnx
        from google.protobuf.message import DecodeError

        try:
            model = None if self.is_text_form(file) else onnx.load(file, "protobuf", load_external_data=False)
        except DecodeError:
            return ""
        text = onnx.printer.to_text(model) if model else file.read_text("utf-8", "replace")
        return "\n".join(f'"onnx.{op}"()' for op in re.findall(r"= *(?:[\w.]+\.)?([A-Z]\w*) *[<(]", text))

    def write_trivial(self, out: Path, like: Path | None = None) -> None:
        from reducer.formats.onnx import older

        older.write_trivial(out, like)

    def write_older_form(self, file: Path, out: Path) -> None:
        from reducer.formats.onnx import older

        if not self.companions(file):  # external data can't follow the model to another folder
            older.write_at_lowest_ir_version(file, out)

    def is_ready_for_tools(self, file: Path) -> bool:
        with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return not self.is_text_form(file) and data.find(_EXTERNAL) < 0

    def companions(self, file: Path) -> list[Path]:
        if self.is_text_form(file) or self.is_ready_for_tools(file):
            return []
        from strategies.onnx import storage

        try:
            return storage.external_files(file)
        except ReadError as error:
            raise InputError(f"Can't read {file}: {error}.") from None
