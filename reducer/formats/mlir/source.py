"""Opens an MLIR file, in the most structured form that its tool allows."""

import codecs
import itertools
import mmap
import os
import re
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from oracles import opt as opt_tool
from oracles.errors import InputError
from oracles.opt import BYTECODE_MAGIC, Opt
from oracles.oracle import Oracle
from oracles.programs import is_compiler, without_launchers
from oracles.standalone import diagnostics, reading
from oracles.standalone.failure import Failure
from reducer import files
from reducer.formats.base import Format, Opening, Source
from reducer.formats.candidate import Candidate
from reducer.formats.causes import Ids
from reducer.formats.mlir import custom, dump_log, lines, portable
from reducer.formats.mlir.program import MlirFormat
from reducer.formats.onnx.evaluator import OnnxEvaluator
from reducer.formats.text import TextFormat
from reducer.runs.copies import OnDisk
from reducer.runs.service import Question
from strategies import data, text
from strategies.base import ReadError, TooLarge
from strategies.mlir import contents, feeds, origins, outline, reader, simpler, weights
from strategies.mlir.context import Context
from strategies.mlir.ir import Module, count_ops
from strategies.mlir.remains import remains
from strategies.mlir.symbols import is_private, name_of, symbols
from strategies.outline import Node
from strategies.remains import Remains

MAX_TEXT_BYTES = 256 << 20  # of a file that can only be reduced as text
_HEAVY = 1 << 20


class MlirSource(Source):
    """Read through the `*-opt` of its tool, or else as it is written."""

    def __init__(self, file: Path, opening: Opening) -> None:
        super().__init__(opening)
        oracle, inputs = opening.oracle, opening.inputs
        self._name, self._work, self._given, self.oracle = file, opening.work, inputs, oracle
        self.bytes = file.stat().st_size
        self.file = self._as_tools_take_it(file)
        self._opts = opt_tool.find(oracle.runner.programs(), oracle.env, oracle.tool.opt_tool)
        self._evaluator, self._numbers = OnnxEvaluator(), itertools.count()
        self._input_set, self._complaint, self._has_tried_all = 0, "", False
        self._guessed_reader: Opt | None = None
        self._suffix = ".mlir" if file.suffix.lower() in ("", ".mlir", ".mlirbc") else file.suffix  # tools may go by it
        self._is_by_lines = False  # the ids of its ops are the numbers of their lines
        self._originals: dict[Format, Module] = {}
        self._likely: tuple[Format, Module] | None = None
        self._reduced = self.file  # or its section that has the bug
        if oracle.runner.needs_inputs:
            self.oracle = self._with_entry(oracle)
        elif inputs or oracle.tool.dims:
            raise InputError(
                "--inputs and --dim are for programs that we run: --with iree, and --mismatch or --device."
            )
        self.oracle = self._with_usable_reference(self.oracle)

    def input_sets(self) -> Iterator[Path | None]:
        if not self.oracle.runner.needs_inputs:
            yield None
            return
        from oracles.standalone import arrays

        for which in range(1 if self._given else data.SETS):
            self._input_set = which
            module = self._fed(self._module[1])
            arrays.save(
                path := self._work / f"first{next(self._numbers)}.npz",
                feeds.arrays(module, self.oracle.tool.entry or ""),
            )
            yield path

    def likely_start(self) -> Candidate | None:
        if self._is_split or not self._first_read:
            return None
        format, module = self._likely = next(self._reprints(self.file, *self._first_read))
        return format.candidate(module)

    def _reprints(self, file: Path, opt: Opt, module: Module) -> Iterator[tuple[Format, Module]]:
        if self.opening.is_resumed:  # as we printed it, so that the keys of earlier candidates hold
            module = self._own_reading(file) or module
        elif sum(map(len, module.blobs)) > _HEAVY and not self.oracle.kind.compares:
            # Weights that can go at once need never be written out again.
            yield self._start(opt, weights.to_splats(module, weights.large(module, Context()), Context()))
        yield self._start(opt, module)

    def starts(self, failure: Failure, reduce_text: Callable[[Format, Any], Any]) -> Iterator[tuple[Format, Any]]:
        file = self.file
        if self._is_split and not self.oracle.runner.needs_inputs:
            whole = self._read(file, "--split-input-file")
            self.ops = count_ops(whole[1].ops) if whole else 0
            section = reduce_text(TextFormat("", [text.SECTIONS], self._suffix), self._text(file))
            file = self._reduced = self._work / f"section{self._suffix}"
            file.write_text(_in_place(section), "utf-8", "surrogateescape")
        read = self._first_read if file == self.file else self._read(file)
        caveat = "Its bug does not outlast a reprint of the file"
        if read and (plain := self._as_stablehlo(file)):
            self._likely, self._reduced, self.ops = None, self._work / "stablehlo.mlir", count_ops(plain[1].ops)
            yield from self._reprints(self._reduced, *plain)
            self._reduced = file
        if read:
            self.ops = self.ops or count_ops(read[1].ops)
            reprints, likely = self._reprints(file, *read), self._likely if not self._input_set else None
            self._likely = None
            yield likely or next(reprints)
            yield from itertools.islice(reprints, bool(likely), None)
            if read := self._read(file, opt_tool.LOCATIONS):
                yield self._start(read[0], origins.with_file_named(read[1], str(file.absolute()), "input.mlir"))
        else:
            caveat = self._complaint
            if read := self._read(file, *opt_tool.UNVERIFIED):
                self.ops = self.ops or count_ops(read[1].ops)
                yield self._start(*read, opt_tool.UNVERIFIED, f"{caveat}, so candidates were not verified.")
        if module_as_written := self._own_reading(file):
            self.ops = self.ops or count_ops(module_as_written.ops)
            yield self._start(None, module_as_written, (), f"{caveat}, so candidates were not verified.")
        if not self._is_bytecode and not self.oracle.runner.needs_inputs:
            hint = "" if read else " --opt-tool names a reader, with which sizes and types shrink too."
            as_text = self._text(file)
            by_lines = custom.CustomFormat(f"{caveat}, so it was reduced as text.{hint}", self._suffix)
            if ops := by_lines.candidate(as_text).ops:
                self.ops, self._is_by_lines = self.ops or ops, True
                yield by_lines, as_text
            caveat += ", so it was reduced as text, and ops are counted as lines."
            format = TextFormat(caveat, suffix=self._suffix)
            self.ops = self.ops or format.candidate(self._text(file)).ops
            yield format, self._text(file)

    def as_on(self, start: Candidate, failure: Failure) -> Failure | None:
        if not failure.lines or self._is_split:
            return None if self._is_split else failure
        found = lines.in_reprint(failure.lines, self.file, self._first_read[0], start) if self._first_read else ()
        return replace(failure, lines=found) if found else None

    def names(self) -> frozenset[str]:
        if self._first_read:
            return contents.defined_names(self._first_read[1])
        return frozenset() if self._is_bytecode or self.bytes > _HEAVY else custom.names_in(self._text(self.file))

    def whole(self) -> tuple[Format, Module] | None:
        if self._is_split or not self._first_read:
            return None
        self.ops = self.ops or count_ops(self._first_read[1].ops)
        return self._start(*self._first_read)

    def describe(self, ids: Ids) -> list[str]:
        file = self._reduced
        if self._is_by_lines:
            return custom.describe(self._text(file), ids)
        read = self._first_read if file == self.file else self._read(file)
        opt, plain = read or (None, self._own_reading(file))
        return lines.describe(file, plain, ids, opt, None if self._is_bytecode else self._work) if plain else []

    def outline(self) -> list[Node]:
        module = self._first_read[1] if self._first_read else self._own_reading(self.file)
        return outline.nodes(module) if module else []

    @cached_property
    def empty_program(self) -> Path:
        """It keeps the diagnostics that a lit test expects: one that never comes is missed on any program."""
        with self.file.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            expected = (
                re.findall(rb"// *expected-[^\n]{0,2000}", mapped)[:100] if mapped.find(b"expected-") >= 0 else []
            )
        (path := self._work / f"empty{self._suffix}").write_bytes(b"\n".join([*expected, b"module {\n}\n"]))
        return path

    def fault(self) -> str:
        if self._is_read or not self._opts:
            return ""
        if cause := next((each.why for each in dump_log.readings_of_any(self.file, self._work)), ""):
            return f"{self._name} {cause}. {self._complaint}."
        return f"{self._name} looks cut short. {self._complaint}." if self.is_truncated else f"{self._complaint}."

    def is_rejected(self, failure: Failure, as_invalid: bool) -> bool:
        if failure.signal or failure.frames or self._is_read:
            return False
        file, flags = self.file.absolute(), () if as_invalid else opt_tool.UNVERIFIED
        for opt in self._opts[:1]:
            complaint = reading.failures(opt.run(file, Path(os.devnull), flags), file, [])[1]
            if complaint and complaint.message[:200] in failure.message:
                return True
        # A tool with a parser of its own has its own words, which it also has for what is no MLIR at all.
        (nonsense := self._work / "nonsense.mlir").write_text("` ?\n")
        return self.runs.ask(
            Question("nonsense", self.oracle.pinned(failure), OnDisk(nonsense), is_essential=True)
        ).shows_bug

    def remains(self, format: Format, best: Candidate) -> Remains | None:
        if (original := self._originals.get(format)) is None:
            return None
        if self._first_read:
            dialects = self._first_read[0].dialects()
        else:
            dialects = [name for opt in self._opts for name in opt.dialects() or ()]
        return remains(original, best.program, with_inputs=best.inputs is not None, dialects=dialects)

    @property
    def is_truncated(self) -> bool:
        if self._is_bytecode:
            return not self._first_read
        if self.bytes > MAX_TEXT_BYTES:
            return False
        code = re.sub(rb'"(?:[^"\\\n]++|\\.)*+"|//[^\n]*', b"", self.file.read_bytes())
        return code.count(b"{") > code.count(b"}")

    def close(self) -> None:
        for opt in self._opts:
            opt.close()
        self._evaluator.close()
        super().close()

    def _as_tools_take_it(self, file: Path) -> Path:
        """MLIR's parser refuses a byte order mark, which is no part of the program."""
        with file.open("rb") as opened:
            head = opened.read(1 << 16)
            if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise InputError(f"{file} is saved as UTF-16, which MLIR does not read. Save it as UTF-8.")
            if b"\0" in head and not head.startswith(BYTECODE_MAGIC):
                if files.holds(file, BYTECODE_MAGIC):
                    raise InputError(f"{file} only holds MLIR. {portable.FROM_AN_EXPORT}")
                raise InputError(f"{file} is binary, and not MLIR bytecode. An ONNX model's name ends in .onnx.")
            if len(head) < 1 << 16 and not head.removeprefix(codecs.BOM_UTF8).strip():
                raise InputError(f"{file} is empty.")
            if not head.startswith(codecs.BOM_UTF8):
                return file
            opened.seek(len(codecs.BOM_UTF8))
            with (copy := self._work / file.name).open("wb") as target:
                shutil.copyfileobj(opened, target)
            return copy

    @property
    def _is_bytecode(self) -> bool:
        with self.file.open("rb") as file:
            return file.read(len(BYTECODE_MAGIC)) == BYTECODE_MAGIC

    @property
    def _is_split(self) -> bool:
        with self.file.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            return mapped.find(b"// -----") >= 0 and bool(re.search(rb"(?m)^// -{5}\s*$", mapped))

    def _text(self, file: Path) -> text.Text:
        if file.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{self._name} can only be reduced as text, and is over the limit of 256 MB for that.")
        return text.Text.of(file.read_text("utf-8", "surrogateescape"))

    @cached_property
    def _first_read(self) -> tuple[Opt, Module] | None:
        return self._read(self.file)

    @property
    def _is_read(self) -> bool:
        """With unregistered dialects allowed, a reader takes much that the tool does not."""
        opt = self._first_read[0] if self._first_read else None
        return bool(opt) and not (opt is self._guessed_reader and opt and opt_tool.UNREGISTERED in opt.flags)

    @property
    def _module(self) -> tuple[Opt, Module]:
        if not self._first_read:
            raise InputError(f"{self._complaint}.")
        return self._first_read

    def _read(self, file: Path, *flags: str) -> tuple[Opt, Module] | None:
        """The file as the first opt tool that can read it prints it."""
        complaints = list[str]()
        for opt in itertools.chain(self._opts[:], () if flags else self._last_resorts()):
            generic = self._work / f"generic{next(self._numbers)}.mlir"
            run = opt.run(file.absolute(), generic, [opt_tool.GENERIC, *flags])
            # Some builds print a generic form that they refuse, and so would refuse every candidate.
            if run.ok and opt is self._guessed_reader and not opt.run(generic, Path(os.devnull), flags).ok:
                complaints.insert(0, f"The generic form that {opt.name} printed for it is not valid")
                continue
            if run.ok:
                try:
                    return opt, reader.read(generic)
                except TooLarge as error:
                    raise InputError(f"{self._name} is past a limit: {error}.") from None
                except ReadError as error:
                    complaints.append(f"What {opt.name} prints for it can't be read ({error})")
                    continue
            said = next((m for m in diagnostics.messages(run.stderr) if m.is_error), None)
            why = f"line {said.line}: {said.text[:200]}" if said else f"it {run.end.value}, with status {run.status}"
            complaints.append(f"{opt.name} can't parse or verify the file ({why})")
            self._complaint = self._complaint if flags else complaints[0]
        if not flags:
            self._complaint = next(iter(complaints), "No *-opt tool was found")
        return None

    def _last_resorts(self) -> Iterator[Opt]:
        """Each is tried once, and stays among the readers only if it has read the file."""
        if self._has_tried_all or self.oracle.tool.opt_tool:
            return
        self._has_tried_all = True
        for opt in opt_tool.last_resorts(self._opts[:], self.oracle.runner.programs(), self.oracle.env):
            self._opts.append(opt)
            self._guessed_reader = opt
            yield opt
            self._opts.pop().close()

    def _as_stablehlo(self, file: Path) -> tuple[Opt, Module] | None:
        """A portable artifact holds versioned copies of the ops and types, which say little to strategies."""
        opt, module = self._first_read or (None, None)
        if not (opt and module and any(op.name.startswith("vhlo.") for op in module.index.ops.values())):
            return None
        plain = self._work / "stablehlo.mlir"
        return self._read(plain) if portable.deserialised(opt, file.absolute(), plain) else None

    def _own_reading(self, file: Path) -> Module | None:
        try:
            return reader.read(file)
        except TooLarge as error:
            raise InputError(f"{self._name} is past a limit: {error}.") from None
        except ReadError:
            return None

    def _start(
        self, opt: Opt | None, module: Module, flags: tuple[str, ...] = (), caveat: str = ""
    ) -> tuple[Format, Module]:
        bug, tool, is_fed = self.oracle.bug, self.oracle.tool, self.oracle.runner.needs_inputs
        entry = tool.entry if is_fed else None
        if closed := self.oracle.kind.compares and not is_fed:
            entry = next((name for name in (tool.entry, "main") if name in symbols(module).definitions), None)
        if self.user_file is not self:
            unknown = module.rewritten(lambda op: replace(op, origin=0))
            module = origins.restored(module, self.opening.origins or []) or unknown
        fixed = frozenset() if is_fed or closed else _called_by(self.oracle.runner.programs(), module)
        context = Context(entry=entry, closed=closed, keeps_constants=bug.emits is not None, fixed_signature=fixed)
        context = replace(context, simple_ops=cache(partial(simpler.simple_ops, module)))
        format = MlirFormat(self.oracle, self.runs, opt, context, self._evaluator, flags, caveat, self._input_set)
        format.suffix, format.reader = self._suffix, opt.name if opt and opt is self._guessed_reader else ""
        self._originals[format] = module
        return format, self._fed(module) if is_fed else module

    def _with_entry(self, oracle: Oracle) -> Oracle:
        public = [name_of(f) or "" for f in symbols(self._module[1]).functions if not is_private(f)]
        entry = oracle.tool.entry or ("main" if "main" in public else next(iter(public), ""))
        if entry not in public:
            which = f"--entry {entry} is not a public function" if entry else "There is no public function to run"
            raise InputError(f"{which} in {self._name}. It has: {', '.join(public) or 'none'}.")
        with oracle:
            return oracle.under(replace(oracle.tool, entry=entry))

    def _fed(self, module: Module) -> Module:
        from reducer.formats import user_inputs

        entry, dims = self.oracle.tool.entry or "", self.oracle.tool.dims
        args, wanted = feeds.arguments(module, entry), {}
        for n, value in enumerate(args):
            if not (shape := feeds.shape_of(value)):
                raise InputError(f"Argument {n} of @{entry} has type {value.type}, for which we can't make data.")
            wanted[f"arg{n}"] = (shape.dims, feeds.dtype_of(shape))
        dynamic = [f"{key}.{axis}" for key, (sizes, _) in wanted.items() for axis, d in enumerate(sizes) if d is None]
        if self.opening.checks_dims:
            user_inputs.require_known_dims(dims, [*dynamic, "?"] if dynamic else [])
        arrays = user_inputs.load(self._given, wanted) if self._given else {}
        known = {value.id: data.Datum(arrays[key]) for key, value in zip(wanted, args, strict=True) if key in arrays}
        fed = feeds.fed(replace(module, data=known), entry, self._input_set, dims)
        assert fed
        return fed


def _in_place(section: text.Text) -> str:
    """With blank lines for the other sections, so that each op keeps its line."""
    by_number = dict(section.lines)
    return "".join(f"{by_number.get(n, '')}\n" for n in range(section.lines[-1][0] + 1))


def _called_by(commands: list[list[str]], module: Module) -> frozenset[str]:
    """The functions that a command runs on inputs of its own: those that it names, or else the one it can mean."""
    public = {name_of(function) or "" for function in symbols(module).functions if not is_private(function)}
    runners = [words for words in map(without_launchers, filter(None, commands)) if not is_compiler(words[0])]
    words = [word for each in runners for word in each]
    if named := public.intersection(word.rpartition("=")[2] for each in runners for word in each[1:]):
        return frozenset(named)
    if not any(
        re.search(r"^--?input\b|-runner(?:-\d+)?$|iree-run-|iree-benchmark-|(?:^|/)lli(?:-\d+)?$", w) for w in words
    ):
        return frozenset()
    return frozenset({"main"} & public or (public if len(public) == 1 else ()))
