"""Parses MLIR files with the help of an `*-opt` tool, such as mlir-opt or iree-opt.

Our own parser knows no dialect. It reads only MLIR's *generic form*, in which every op has the same syntax. So we
have an opt tool print the file in that form, and parse what it printed.
"""

import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from oracles import opt as opt_tool
from oracles.errors import InputError
from oracles.opt import Opt
from oracles.oracle import Oracle
from oracles.process import Run
from oracles.standalone import diagnostics
from strategies.base import ReadError, TooLarge
from strategies.mlir import reader
from strategies.mlir.ir import Module
from strategies.text import Text

MAX_TEXT_BYTES = 256 << 20  # the limit for a file that can only be reduced as text


class ParsedModule(NamedTuple):
    """A module, and the opt tool that printed it for us."""

    opt: Opt
    module: Module


class MlirParser:
    """The opt tools that may be able to read one input file and its parts."""

    def __init__(self, name: Path, work: Path, current_oracle: Callable[[], Oracle]) -> None:
        """`name` is the input file as messages call it. The oracle may be replaced while the file is being opened."""
        self._name = name
        self._work = work
        self._current_oracle = current_oracle
        self._numbers = itertools.count()
        self._has_tried_last_resorts = False
        oracle = current_oracle()
        self.opts = opt_tool.find(oracle.runner.programs(), oracle.env, oracle.tool.opt_tool)
        self.guessed_opt: Opt | None = None  # one that does not belong to the tool under test
        self.complaint = ""  # why the last parse without flags failed

    def parse(self, file: Path, *flags: str) -> ParsedModule | None:
        """The file as the first opt tool that can read it prints it. None if no tool can."""
        complaints: list[str] = []
        last_resorts = () if flags else self._last_resorts()
        for opt in itertools.chain(self.opts[:], last_resorts):
            generic = self._work / f"generic{next(self._numbers)}.mlir"
            run = opt.run(file.absolute(), generic, [opt_tool.GENERIC, *flags])
            if not run.ok:
                complaints.append(f"{opt.name} can't parse or verify the file ({_why_it_failed(run)})")
                if not flags:
                    self.complaint = complaints[0]
                continue
            # Some builds print a generic form that they refuse, and so would refuse every candidate.
            if opt is self.guessed_opt and not opt.run(generic, Path(os.devnull), flags).ok:
                complaints.insert(0, f"The generic form that {opt.name} printed for it is not valid")
                continue
            try:
                return ParsedModule(opt, self._read_generic(generic))
            except ReadError as error:
                complaints.append(f"What {opt.name} prints for it can't be read ({error})")
        if not flags:
            self.complaint = complaints[0] if complaints else "No *-opt tool was found"
        return None

    def parse_as_written(self, file: Path) -> Module | None:
        """The file as our own parser reads it, with no tool. None unless it is in generic form."""
        try:
            return self._read_generic(file)
        except ReadError:
            return None

    def as_text(self, file: Path) -> Text:
        if file.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{self._name} can only be reduced as text, and is over the limit of 256 MB for that.")
        return Text.of(file.read_text("utf-8", "surrogateescape"))

    def close(self) -> None:
        for opt in self.opts:
            opt.close()

    def _read_generic(self, file: Path) -> Module:
        try:
            return reader.read(file)
        except TooLarge as error:
            raise InputError(f"{self._name} is past a limit: {error}.") from None

    def _last_resorts(self) -> Iterator[Opt]:
        """Other opt tools on this machine. Each is tried only once, and stays in `opts` only if it read the file."""
        oracle = self._current_oracle()
        if self._has_tried_last_resorts or oracle.tool.opt_tool:
            return
        self._has_tried_last_resorts = True
        for opt in opt_tool.last_resorts(self.opts[:], oracle.runner.programs(), oracle.env):
            self.opts.append(opt)
            self.guessed_opt = opt
            yield opt
            # The caller asks for another tool only if this one could not read the file.
            self.opts.pop().close()


def _why_it_failed(run: Run) -> str:
    for message in diagnostics.messages(run.stderr):
        if message.is_error:
            return f"line {message.line}: {message.text[:200]}"
    return f"it {run.end.value}, with status {run.status}"
