"""Tells whether a reduction has turned a valid ONNX model into one that onnx's checker refuses."""

from pathlib import Path

from reducer.formats.onnx import checker
from reducer.formats.onnx.file import OnnxFile
from reducer.formats.validity import Validity
from strategies.onnx import storage


class OnnxValidity(Validity):
    """A file that is no ONNX model at all is refused when it is opened, so only the repro is left to judge."""

    def __init__(self, file: OnnxFile) -> None:
        self._file = file

    def new_complaint(self, repro: Path) -> str:
        file = self._file
        run = file.evaluator.check(repro)
        # `CandidateChecker` has already judged complaints about single nodes, during the search.
        if run.ok or checker.is_about_a_node(run.stderr):
            return ""
        original = file.opening.work / "hollow.onnx"
        storage.write_hollow(file.model, original)
        if not file.evaluator.check(original).ok:
            return ""
        return run.stderr.strip().partition("\n")[0]
