"""Tells the user what an exported PyTorch program holds: where its ops stand, its graph, and what a repro keeps."""

from reducer.formats.candidate import Candidate
from reducer.formats.causes import Ids
from reducer.formats.contents import Contents
from reducer.formats.format import Format
from reducer.formats.pytorch.file import TorchFile
from strategies.outline import Node
from strategies.pytorch import values, view
from strategies.remains import Remains


class TorchContents(Contents):
    def __init__(self, file: TorchFile) -> None:
        self._file = file

    def describe(self, ids: Ids) -> list[str]:
        return [f"{op.kind} {op.where}".strip() for op in self._file.program.ops.values() if op.origin in ids]

    def outline(self) -> list[Node]:
        return view.outline(self._file.program)

    def remains(self, format: Format, best: Candidate) -> Remains:
        return values.remains(best.program)
