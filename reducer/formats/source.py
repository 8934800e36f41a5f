"""An opened input file, which is what every verb works on.

A `Source` has an object for each job that is done on the file: `data`, `forms`, `contents` and `validity`. Each
format implements those four, and they share one `OpenedFile`, which holds the file as it was read.

A *derived* file is one that we made from the user's file, such as that model with some ops cut out.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from oracles.oracle import Oracle
from reducer.formats.contents import Contents
from reducer.formats.forms import Forms
from reducer.formats.input_data import InputData
from reducer.formats.validity import Validity
from reducer.runs.copies import OnDisk, SharedWeights
from reducer.runs.service import Question, Runs


@dataclass(frozen=True)
class Opening:
    """What a file is opened with."""

    oracle: Oracle
    runs: Runs
    work: Path  # a private folder that lasts until the source is closed
    inputs: Path | None = None  # the user's `--inputs`
    reading: str | None = None  # in words, which part of the user's file this is, if not all of it
    made_from: "Source | None" = None  # for a derived file, the one that it was made from
    origins: Any = None  # for a derived file, where its ops came from, as `Format.origins` gave that
    is_resumed: bool = False  # the file is the repro of an earlier run
    checks_dims: bool = False  # refuse a `--dim` that the file lacks; a derived file may have lost some
    checks_reference: bool = False  # choose another reference if the usual one can't run the file
    is_only_read: bool = False  # only its names or its outline are wanted, and no tool is given the file

    @property
    def is_derived(self) -> bool:
        return self.made_from is not None


class OpenedFile:
    """The file as it was read. Each format adds its parsed program, and the helper processes that work on it."""

    path: Path  # what the tool is given for the first run, which may be a converted copy
    bytes: int  # with its external data
    ops = 0  # known once `Forms.starts` has begun
    weights: SharedWeights | None = None  # its external data

    def __init__(self, opening: Opening) -> None:
        self.opening = opening
        self.oracle = opening.oracle
        self.reading: str | None = opening.made_from.reading if opening.made_from else opening.reading

    def names(self) -> frozenset[str]:
        """The names that the file defines, which a tool's message may quote."""
        raise NotImplementedError

    def write_empty_program(self) -> Path:
        """Writes a file like this one with no ops, which shows what a tool does on any program."""
        raise NotImplementedError

    def write_program_with_unknown_op(self) -> Path | None:
        """Writes a valid file with an op that no tool knows. None where a tool would refuse that as it parses it."""
        return None

    def close(self) -> None:
        self.oracle.close()

    def _choose_reference(self) -> None:
        """Switches to another reference if the usual one lacks the file's types. The report then names that one."""
        oracle = self.oracle
        has_usual_reference = oracle.kind.compares and not (
            oracle.bug.reference_with or oracle.bug.against or oracle.runner.optimises
        )
        may_switch = self.opening.checks_reference and has_usual_reference
        if not may_switch or not oracle.reference_runner:
            return
        question = Question("reference", oracle, OnDisk(self.path, None, self.weights), is_essential=True)
        stand_in = self.opening.runs.perform(question, oracle.reference_runner.stand_in)
        if stand_in in (None, oracle.tool.builtin):
            return
        with oracle:
            self.oracle = oracle.under(oracle.tool, replace(oracle.bug, reference_with=stand_in))


class Source:
    """An input file, opened. Closing it closes its oracle."""

    def __init__(
        self, opened: OpenedFile, data: InputData, forms: Forms, contents: Contents, validity: Validity
    ) -> None:
        self._opened = opened
        self.data = data
        self.forms = forms
        self.contents = contents
        self.validity = validity
        self.opening = opened.opening
        self.runs = opened.opening.runs
        self.oracle = opened.oracle
        self.weights = opened.weights
        self.bytes = opened.bytes
        made_from = opened.opening.made_from
        self.user_file: Source = made_from.user_file if made_from else self

    @property
    def file(self) -> Path:
        """What the tool is given for the first run. A format may write it only when it is asked for."""
        return self._opened.path

    @property
    def ops(self) -> int:
        """How many ops the file has. That is known once `forms.starts` has begun."""
        return self._opened.ops

    @property
    def reading(self) -> str | None:
        """In words, which part or copy of the user's file the tool is given. None for the file as it is."""
        return self._opened.reading

    @cached_property
    def empty_program(self) -> Path:
        """A file like this one with no ops."""
        return self._opened.write_empty_program()

    @cached_property
    def unrelated_files(self) -> list[Path]:
        """Files on which a tool fails for a reason of their own. The first, which is no program, is the cheapest."""
        nonsense = self.opening.work / f"nonsense{self.file.suffix}"
        nonsense.write_text("` ?\n")
        return list(filter(None, (nonsense, self._opened.write_program_with_unknown_op())))

    def names(self) -> frozenset[str]:
        """The names that the file defines, which a tool's message may quote."""
        return self._opened.names()

    def on_disk(self, inputs: Path | None) -> OnDisk:
        """The file with these inputs, as the run service takes it."""
        return OnDisk(self.file, inputs, self.weights, self.names)

    def close(self) -> None:
        self._opened.close()
