"""Tells whether an MLIR file is itself broken, so that a tool's error about it is no bug."""

import os
import re
from pathlib import Path

from oracles import opt as opt_tool
from oracles.standalone import reading
from oracles.standalone.failure import Failure
from reducer.formats.mlir import dump_log
from reducer.formats.mlir.file import MlirFile
from reducer.formats.mlir.parsing import MAX_TEXT_BYTES
from reducer.formats.validity import Validity
from reducer.runs.copies import OnDisk
from reducer.runs.service import Question

_STRING_OR_COMMENT = re.compile(rb'"(?:[^"\\\n]++|\\.)*+"|//[^\n]*')


class MlirValidity(Validity):
    """A file counts as valid if an `*-opt` tool parses and verifies it."""

    def __init__(self, file: MlirFile) -> None:
        self._file = file

    @property
    def is_truncated(self) -> bool:
        file = self._file
        if file.is_bytecode:
            return not file.parsed
        if file.bytes > MAX_TEXT_BYTES:
            return False
        code = _STRING_OR_COMMENT.sub(b"", file.path.read_bytes())
        return code.count(b"{") > code.count(b"}")

    def fault(self) -> str:
        file = self._file
        if self._is_known_to_be_valid() or not file.parser.opts:
            return ""
        # The file may be a log or pasted text that only holds a program.
        part = next(dump_log.readings_of_any(file.path, file.opening.work), None)
        if part and part.why:
            return f"{file.name} {part.why}. {file.parser.complaint}."
        if self.is_truncated:
            return f"{file.name} looks cut short. {file.parser.complaint}."
        return f"{file.parser.complaint}."

    def is_rejected(self, failure: Failure, or_by_verifier: bool) -> bool:
        is_crash = failure.signal or failure.frames
        if is_crash or self._is_known_to_be_valid():
            return False
        return self._opt_tool_says_the_same(failure, verify=or_by_verifier) or self._nonsense_fails_alike(failure)

    def _is_known_to_be_valid(self) -> bool:
        parsed = self._file.parsed
        if not parsed:
            return False
        # An unrelated opt tool that allows unregistered dialects accepts much that the tool under test does not.
        is_lenient = parsed.opt is self._file.parser.guessed_opt and opt_tool.UNREGISTERED in parsed.opt.flags
        return not is_lenient

    def _opt_tool_says_the_same(self, failure: Failure, *, verify: bool) -> bool:
        """Whether the failure is the error that the first opt tool gives when it only reads the file."""
        opts = self._file.parser.opts
        if not opts:
            return False
        path = self._file.path.absolute()
        run = opts[0].run(path, Path(os.devnull), () if verify else opt_tool.UNVERIFIED)
        complaint = reading.failures(run, path, [])[1]
        return bool(complaint and complaint.message[:200] in failure.message)

    def _nonsense_fails_alike(self, failure: Failure) -> bool:
        """A tool with its own parser words its errors in its own way, but says the same of text that is not MLIR."""
        file = self._file
        nonsense = file.opening.work / "nonsense.mlir"
        nonsense.write_text("` ?\n")
        question = Question("nonsense", file.oracle.pinned(failure), OnDisk(nonsense), is_essential=True)
        return file.opening.runs.ask(question).shows_bug
