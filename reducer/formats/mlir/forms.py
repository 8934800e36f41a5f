"""Offers an MLIR file to the search, in the most structured form that keeps its bug.

The forms, best first:

1. the module as an `*-opt` tool prints it in generic form (a *reprint*), first without and then with locations;
2. if the file does not verify, the module as that tool prints it with the verifier off;
3. the module as our own parser reads the file, if that is written in generic form;
4. text in which ops are found line by line;
5. plain lines of text.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from oracles import opt as opt_tool
from oracles.opt import Opt
from oracles.programs import is_compiler, without_launchers
from oracles.standalone.failure import Failure
from reducer.formats.candidate import Candidate
from reducer.formats.format import Format
from reducer.formats.forms import Forms, ReduceText
from reducer.formats.mlir import custom, lines, portable
from reducer.formats.mlir.file import MlirFile, public_functions
from reducer.formats.mlir.input_data import MlirInputData
from reducer.formats.mlir.parsing import ParsedModule
from reducer.formats.mlir.program import MlirFormat
from reducer.formats.text import TextFormat
from strategies import text
from strategies.mlir import origins, simpler, weights
from strategies.mlir.context import Context
from strategies.mlir.ir import Module, count_ops
from strategies.mlir.symbols import symbols

_HEAVY_WEIGHTS = 1 << 20  # bytes
# A word of a command that shows that the command runs the program, and does not only compile it.
_RUNS_THE_PROGRAM = re.compile(r"^--?input\b|-runner(?:-\d+)?$|iree-run-|iree-benchmark-|(?:^|/)lli(?:-\d+)?$")


class MlirForms(Forms):
    """The forms of one MLIR file. It remembers what it has offered, since an op's id only has a meaning within that."""

    def __init__(self, file: MlirFile, data: MlirInputData) -> None:
        self._file = file
        self._data = data
        self._likely_form: tuple[Format, Module] | None = None
        self.reduced_file = file.path  # the file itself, its failing section, or its conversion to StableHLO
        self.ids_are_lines = False  # the ids of ops are the numbers of their lines
        self.originals: dict[Format, Module] = {}  # the module that each format started from

    def likely_start(self) -> Candidate | None:
        file = self._file
        if file.has_sections or not file.parsed:
            return None
        self._likely_form = next(self._reprints(file.path, file.parsed))
        format, module = self._likely_form
        return format.candidate(module)

    def starts(self, failure: Failure, reduce_text: ReduceText) -> Iterator[tuple[Format, Any]]:
        file = self._file
        path = file.path
        if file.has_sections and not file.oracle.runner.needs_inputs:
            path = self._write_failing_section(reduce_text)

        parsed = file.parse_part(path)
        if parsed:
            why_not_reprinted = "The bug does not show once the file has been parsed and printed again"
            yield from self._stablehlo_forms(path)
            yield from self._verified_forms(path, parsed)
            parsed = file.parser.parse(path, opt_tool.LOCATIONS)
            if parsed:
                located = origins.with_file_named(parsed.module, str(path.absolute()), "input.mlir")
                yield self._form(parsed.opt, located)
        else:
            why_not_reprinted = file.parser.complaint
            parsed = file.parser.parse(path, *opt_tool.UNVERIFIED)
            if parsed:
                self._count_ops(parsed.module)
                yield self._form(parsed.opt, parsed.module, opt_tool.UNVERIFIED, _unverified(why_not_reprinted))

        as_written = file.parser.parse_as_written(path)
        if as_written:
            self._count_ops(as_written)
            yield self._form(None, as_written, caveat=_unverified(why_not_reprinted))
        if not file.is_bytecode and not file.oracle.runner.needs_inputs:
            yield from self._text_forms(path, why_not_reprinted, has_reader=parsed is not None)

    def whole(self) -> tuple[Format, Module] | None:
        file = self._file
        if file.has_sections or not file.parsed:
            return None
        self._count_ops(file.parsed.module)
        return self._form(file.parsed.opt, file.parsed.module)

    def as_on(self, start: Candidate, failure: Failure) -> Failure | None:
        file = self._file
        if file.has_sections:
            return None
        if not failure.lines:
            return failure
        if not file.parsed:
            return None
        lines_in_start = lines.in_reprint(failure.lines, file.path, file.parsed.opt, start)
        return replace(failure, lines=lines_in_start) if lines_in_start else None

    def _write_failing_section(self, reduce_text: ReduceText) -> Path:
        """Drops the sections of a `--split-input-file` test that the bug does not need, and writes what is left."""
        file = self._file
        all_sections = file.parser.parse(file.path, "--split-input-file")
        file.ops = count_ops(all_sections.module.ops) if all_sections else 0
        section = reduce_text(TextFormat("", [text.SECTIONS], file.suffix), file.parser.as_text(file.path))
        self.reduced_file = file.opening.work / f"section{file.suffix}"
        self.reduced_file.write_text(_on_its_own_lines(section), "utf-8", "surrogateescape")
        return self.reduced_file

    def _stablehlo_forms(self, path: Path) -> Iterator[tuple[Format, Module]]:
        """Converts a portable artifact to StableHLO, since its versioned ops and types say little to strategies."""
        file = self._file
        if not file.parsed or not any(op.name.startswith("vhlo.") for op in file.parsed.module.index.ops.values()):
            return
        converted = file.opening.work / "stablehlo.mlir"
        if not portable.deserialised(file.parsed.opt, path.absolute(), converted):
            return
        parsed = file.parser.parse(converted)
        if not parsed:
            return
        self._likely_form = None
        self.reduced_file = converted
        file.ops = count_ops(parsed.module.ops)
        yield from self._reprints(converted, parsed)
        self.reduced_file = path

    def _verified_forms(self, path: Path, parsed: ParsedModule) -> Iterator[tuple[Format, Module]]:
        """The reprints, of which `likely_start` may have made the first already."""
        self._count_ops(parsed.module)
        reprints = self._reprints(path, parsed)
        likely = self._likely_form if self._data.current_set == 0 else None
        self._likely_form = None
        if likely:
            yield likely
            yield from itertools.islice(reprints, 1, None)
        else:
            yield from reprints

    def _reprints(self, path: Path, parsed: ParsedModule) -> Iterator[tuple[Format, Module]]:
        opt, module = parsed
        if self._file.opening.is_resumed:
            # Read the repro just as we printed it, so that the keys of the earlier run's candidates still match.
            module = self._file.parser.parse_as_written(path) or module
        elif sum(map(len, module.blobs)) > _HEAVY_WEIGHTS and not self._file.oracle.kind.has_reference:
            # If the bug shows without the weights, they never have to be written out again.
            yield self._form(opt, weights.to_splats(module, weights.large(module, Context()), Context()))
        yield self._form(opt, module)

    def _text_forms(self, path: Path, why: str, *, has_reader: bool) -> Iterator[tuple[Format, text.Text]]:
        file = self._file
        hint = "" if has_reader else " --opt-tool names a reader, with which sizes and types shrink too."
        as_text = file.parser.as_text(path)
        by_ops = custom.CustomFormat(f"{why}, so it was reduced as text.{hint}", file.suffix)
        ops = by_ops.candidate(as_text).ops
        if ops:
            file.ops = file.ops or ops
            self.ids_are_lines = True
            yield by_ops, as_text
        by_lines = TextFormat(f"{why}, so it was reduced as text, and ops are counted as lines.", suffix=file.suffix)
        file.ops = file.ops or by_lines.candidate(file.parser.as_text(path)).ops
        yield by_lines, file.parser.as_text(path)

    def _count_ops(self, module: Module) -> None:
        """The first form that is offered gives the file its count of ops."""
        self._file.ops = self._file.ops or count_ops(module.ops)

    def _form(
        self, opt: Opt | None, module: Module, flags: tuple[str, ...] = (), caveat: str = ""
    ) -> tuple[Format, Module]:
        """The module with a format whose candidates `opt` checks, under these flags."""
        file = self._file
        if file.opening.is_derived:
            without_origins = module.rewritten(lambda op: replace(op, origin=0))
            module = origins.restored(module, file.opening.origins or []) or without_origins
        context = self._context(module)
        input_set = self._data.current_set
        format = MlirFormat(file.oracle, file.opening.runs, opt, context, file.evaluator, flags, caveat, input_set)
        format.suffix = file.suffix
        if opt and opt is file.parser.guessed_opt:
            format.reader = opt.name
        self.originals[format] = module
        return format, self._data.with_inputs(module) if file.oracle.runner.needs_inputs else module

    def _context(self, module: Module) -> Context:
        """Tells the strategies which function is run, and whether they may change its signature."""
        oracle = self._file.oracle
        # A closed program is one whose results are compared though we give it no inputs.
        is_closed = oracle.kind.compares and not oracle.runner.needs_inputs
        entry = None
        fixed_signature = frozenset[str]()
        if oracle.runner.needs_inputs:
            entry = oracle.tool.entry
        elif is_closed:
            entry = next((name for name in (oracle.tool.entry, "main") if name in symbols(module).definitions), None)
        else:
            fixed_signature = _functions_run_by(oracle.runner.programs(), module)
        return Context(
            entry=entry,
            closed=is_closed,
            keeps_constants=oracle.bug.emits is not None,
            fixed_signature=fixed_signature,
            simple_ops=cache(partial(simpler.simple_ops, module)),
        )


def _unverified(why: str) -> str:
    return f"{why}, so candidates were not verified."


def _on_its_own_lines(section: text.Text) -> str:
    """The section with blank lines for the dropped ones, so that each op keeps its line number."""
    by_number = dict(section.lines)
    last_number = section.lines[-1][0]
    return "".join(f"{by_number.get(number, '')}\n" for number in range(last_number + 1))


def _functions_run_by(commands: list[list[str]], module: Module) -> frozenset[str]:
    """The functions that the user's commands run on inputs of their own, so that their signatures must stay."""
    public = set(public_functions(module))
    runners = [words for words in map(without_launchers, filter(None, commands)) if not is_compiler(words[0])]
    named = public.intersection(word.rpartition("=")[2] for words in runners for word in words[1:])
    if named:
        return frozenset(named)
    if not any(_RUNS_THE_PROGRAM.search(word) for words in runners for word in words):
        return frozenset()
    if "main" in public:
        return frozenset({"main"})
    return frozenset(public if len(public) == 1 else ())
