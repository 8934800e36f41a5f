"""Offers an exported PyTorch program to the search: first without the checks that export adds, and then as it is."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from oracles.standalone.failure import Failure
from reducer.formats.candidate import Candidate
from reducer.formats.format import Format
from reducer.formats.forms import Forms, ReduceText
from reducer.formats.pytorch.file import TorchFile
from strategies.pytorch import repair
from strategies.pytorch.ir import Program

_ADDED_CHECK = re.compile(r"aten\.(?:_assert|sym_constrain)")  # ops with which export checks types and sizes


class TorchForms(Forms):
    unlike_copies = "has our own names, flat inputs and results, and other ranges for its dynamic dims"

    def __init__(self, file: TorchFile) -> None:
        self._file = file

    def likely_start(self) -> Candidate:
        return self._file.format.candidate(self._programs[0])

    def starts(self, failure: Failure, reduce_text: ReduceText) -> Iterator[tuple[Format, Any]]:
        return ((self._file.format, program) for program in self._programs)

    def whole(self) -> tuple[Format, Any]:
        return self._file.format, self._file.traced

    @cached_property
    def _programs(self) -> list[Program]:
        program = self._file.traced
        without_checks = program.with_ops(lambda op: [] if _ADDED_CHECK.match(op.kind) else [op])
        if len(without_checks.ops) == len(program.ops):
            return [program]
        # The sweep removes the ops that only served those checks.
        swept = repair.repair(program, without_checks, sweep=True)
        return [swept, program] if swept else [program]
