"""Tells the user what an ONNX model holds: where its nodes stand, its graph, and what a repro keeps of it."""

from reducer.formats.candidate import Candidate
from reducer.formats.causes import Ids
from reducer.formats.contents import Contents
from reducer.formats.format import Format
from reducer.formats.onnx.file import OnnxFile
from strategies.onnx import origins, outline
from strategies.onnx.remains import remains
from strategies.outline import Node
from strategies.remains import Remains


class OnnxContents(Contents):
    def __init__(self, file: OnnxFile) -> None:
        self._file = file

    def describe(self, ids: Ids) -> list[str]:
        return origins.describe(self._file.unique_model, ids)

    def outline(self) -> list[Node]:
        proto = self._file.unique_model.proto
        return outline.nodes(self._file.evaluator.infer(proto) or proto)

    def remains(self, format: Format, best: Candidate) -> Remains:
        file = self._file
        has_inputs = best.inputs is not None
        return remains(file.model, best.program, with_inputs=has_inputs, known_ops=file.evaluator.runtime_ops)
