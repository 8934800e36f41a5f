"""Tells the user what an MLIR file holds: where its ops stand, its graph, and what a repro keeps of it."""

from reducer.formats.candidate import Candidate
from reducer.formats.causes import Ids
from reducer.formats.contents import Contents
from reducer.formats.format import Format
from reducer.formats.mlir import custom, lines
from reducer.formats.mlir.file import MlirFile
from reducer.formats.mlir.forms import MlirForms
from strategies.mlir import outline
from strategies.mlir.remains import remains
from strategies.outline import Node
from strategies.remains import Remains


class MlirContents(Contents):
    """The id of an op depends on the form in which the file was reduced, so this asks `forms` what it offered."""

    def __init__(self, file: MlirFile, forms: MlirForms) -> None:
        self._file = file
        self._forms = forms

    def describe(self, ids: Ids) -> list[str]:
        file = self._file
        path = self._forms.reduced_file
        if self._forms.ids_are_lines:
            return custom.describe(file.parser.as_text(path), ids)
        parsed = file.parse_part(path)
        module = parsed.module if parsed else file.parser.parse_as_written(path)
        if not module:
            return []
        opt = parsed.opt if parsed else None
        work = None if file.is_bytecode else file.opening.work
        return lines.describe(path, module, ids, opt, work)

    def outline(self) -> list[Node]:
        file = self._file
        module = file.parsed.module if file.parsed else file.parser.parse_as_written(file.path)
        return outline.nodes(module) if module else []

    def remains(self, format: Format, best: Candidate) -> Remains | None:
        file = self._file
        original = self._forms.originals.get(format)
        if original is None:
            return None
        if file.parsed:
            dialects = file.parsed.opt.dialects()
        else:
            dialects = [name for opt in file.parser.opts for name in opt.dialects() or ()]
        return remains(original, best.program, with_inputs=best.inputs is not None, dialects=dialects)
