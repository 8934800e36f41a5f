"""Opens a `.pt2`."""

import difflib
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from oracles.errors import InputError
from oracles.spec import Bug, Tool
from oracles.standalone import arrays, diagnostics
from oracles.standalone.failure import Failure
from oracles.standalone.torch_jobs import CANNOT_LOAD
from oracles.tools.base import Setup
from reducer.formats import user_inputs
from reducer.formats.base import Format, Opening, Source
from reducer.formats.candidate import Candidate
from reducer.formats.causes import Ids
from reducer.formats.pytorch import HOW_TO_EXPORT, safety
from reducer.formats.pytorch.evaluator import TorchEvaluator
from reducer.formats.pytorch.program import Inputs, TorchFormat, names_in
from strategies.data import Datum
from strategies.outline import Node
from strategies.pytorch import reader, repair, tensors, values, view
from strategies.pytorch.archive import Archive
from strategies.pytorch.ir import Body, Input, Op, Program, Ref, Type
from strategies.remains import Remains

_OWN_CLASS = re.compile(r'"type": "(?!builtins\.|collections\.|torch\.)')


class TorchSource(Source):
    """Its weights stay in the file. Only a worker of the environment under test imports torch."""

    unlike_copies = "on the names or the nesting of its inputs, weights and results, or on the ranges of its dims"

    def __init__(self, file: Path, opening: Opening) -> None:
        super().__init__(opening)
        self.oracle, self._work, self.bytes, self._path = opening.oracle, opening.work, file.stat().st_size, file
        # Its worker imports torch while the file is read.
        self._evaluator = TorchEvaluator(Setup(Bug(), Tool(), self.oracle.env, self.oracle.format), self._work)
        try:
            self._program = self._read()
        except BaseException:
            self._evaluator.close()
            raise
        self.ops = len(self._program.ops)

    def _read(self) -> Program:
        """Candidates are printed as Python, so without trust they too are made from the clean copy."""
        with safety.opened(self._path, self._work) as archive:
            self._torch = str(archive.graph.get("torch_version", ""))[:40]
            program = reader.read(archive)
            self._lacks = _what_tools_lack(archive, program)
            program = self._with_given_data(self._with_origins(program))
            self._loadable = self._path
            if not self._needs_clean_copy():
                return program
            self._loadable = safety.clean_copy(archive, self.oracle, self._work)
            self._lacks = ""
        with safety.opened(self._loadable, self._work) as copy:
            return _like(reader.read(copy), program)

    def _needs_clean_copy(self) -> bool:
        """OUT of an earlier run has lain in the user's folder since, so it counts as anyone's."""
        is_ours = self.user_file is not self and not self.opening.is_resumed
        return not (is_ours or self.oracle.tool.trust_run_line or self.opening.is_only_read)

    @cached_property
    def file(self) -> Path:  # type: ignore[override]
        """A built-in tool can't load a program whose results are of a class of the user's, so it gets a flat copy."""
        assert not self.opening.is_only_read
        if not (self._lacks and self.oracle.tool.builtin):
            return self._loadable
        self.reading = f"{self._path.name} with flat inputs and results, since the tool would lack {self._lacks}"
        flat = self._work / "flat.pt2"
        self._format.candidate(self._program).write(flat)
        if not flat.stat().st_size:
            raise InputError(f"{self._path} can't be exported again: {self._evaluator.complaint}")
        return flat

    @cached_property
    def _format(self) -> TorchFormat:
        is_fed = self.oracle.runner.needs_inputs or self.opening.inputs is not None
        return TorchFormat(self.oracle, self.runs, self._evaluator, lambda: self._traced, is_fed)

    @cached_property
    def _traced(self) -> Program:
        if traced := self._evaluator.traced(self._program):
            return traced
        self._evaluator.runs_eagerly = False
        return self._evaluator.traced(self._program) or self._program

    def input_sets(self) -> Iterator[Path | None]:
        user_inputs.require_known_dims(self.oracle.tool.dims if self.opening.checks_dims else (), ())
        if is_fed := self.oracle.runner.needs_inputs or self.opening.inputs:
            given = [each.name for each in self._program.inputs if each.role == "input"]
            arrays.save(self._work / "first.npz", dict(zip(given, Inputs(self._program).values(), strict=True)))
        yield self._work / "first.npz" if is_fed else None

    def likely_start(self) -> Candidate:
        return self._format.candidate(self._forms[0])

    def starts(self, failure: Failure, reduce_text: Callable[[Format, Any], Any]) -> Iterator[tuple[Format, Any]]:
        return ((self._format, program) for program in self._forms)

    @cached_property
    def _forms(self) -> list[Program]:
        """Export adds checks of types and sizes by itself, so a program is first tried without them."""
        program = self._traced
        plain = program.with_ops(lambda op: [] if re.match(r"aten\.(?:_assert|sym_constrain)", op.kind) else [op])
        swept = repair.repair(program, plain, sweep=True) if len(plain.ops) < len(program.ops) else None
        return [swept, program] if swept else [program]

    def whole(self) -> tuple[Format, Any]:
        return self._format, self._traced

    def names(self) -> frozenset[str]:
        return names_in(self._program)

    def describe(self, ids: Ids) -> list[str]:
        return [f"{op.kind} {op.where}".strip() for op in self._program.ops.values() if op.origin in ids]

    def outline(self) -> list[Node]:
        return view.outline(self._program)

    @cached_property
    def empty_program(self) -> Path:
        given = Input("x", "input", tensors.seeded("x", "float32", (2,)))
        program = Program((given,), Body((), (), (Ref("x"),)), {"x": Type("float32", (2,))})
        self._format.candidate(program).write(path := self._work / "empty.pt2")
        return path

    def fault(self) -> str:
        if (run := self._evaluator.run_file(self.file)).ok or (CANNOT_LOAD in run.stderr and self._lacks):
            return ""
        said = next((each.text for each in diagnostics.messages(run.stderr)), run.end.value)[:300]
        if CANNOT_LOAD not in said:
            return f"{self._path} fails in eager PyTorch too, so the fault is the model's or its inputs': {said}."
        versions = f"It is from torch {self._torch}, and this is {self._evaluator.version}"
        if self._loadable != self._path:
            versions += ". We gave it a clean copy, and --trust gives it the file itself"
        return f"{self._path}: {said}. {versions}. Export it with the torch that you test:{HOW_TO_EXPORT}\n"

    def is_rejected(self, failure: Failure, as_invalid: bool) -> bool:
        return not (self.oracle.runner.is_truth or (self._traced and self._evaluator.runs_eagerly)) and bool(
            self.fault()
        )

    def remains(self, format: Format, best: Candidate) -> Remains:
        return values.remains(best.program)

    def close(self) -> None:
        self._evaluator.close()
        super().close()

    def _with_origins(self, program: Program) -> Program:
        """Of a file of our making. Export may have added or merged checks and sizes, so the ops are matched by kind."""
        if self.user_file is self:
            return program
        saved, ops = self.opening.origins or [], list(program.ops.values())
        matcher = difflib.SequenceMatcher(None, [op.kind for op in ops], [kind for kind, _ in saved], autojunk=False)
        found = {ops[a + n].id: saved[b + n][1] for a, b, count in matcher.get_matching_blocks() for n in range(count)}
        return program.with_ops(lambda op: [replace(op, origin=found.get(op.id, 0))])

    def _with_given_data(self, program: Program) -> Program:
        if not self.opening.inputs:
            return program
        types, wanted = dict(program.types), {}
        for name, type in ((each.name, types[each.name]) for each in program.inputs if each.role == "input"):
            dims = [None if n in type.dynamic else size for n, size in enumerate(type.shape)]
            wanted[name] = dims, tensors.numpy_type(type.dtype)
        given = user_inputs.load(self.opening.inputs, wanted)
        types |= {name: replace(types[name], shape=array.shape) for name, array in given.items()}
        inputs = (
            replace(each, data=Datum(given[each.name])) if each.name in given else each for each in program.inputs
        )
        return replace(program, inputs=tuple(inputs), types=types)


def _what_tools_lack(archive: Archive, program: Program) -> str:
    """What a tool would need beside the file itself, to load and run it."""
    specs = json.dumps(archive.graph["graph_module"]["module_call_graph"][0]["signature"]).replace("\\", "")
    if _OWN_CLASS.search(specs):
        return "the classes of its inputs or results"
    return "example inputs" if any(each.data.seeded for each in program.inputs) else ""


def _like(copy: Program, original: Program) -> Program:
    """The program of a clean copy, with the data of the original and the places of its ops in the user's Python."""
    inputs, types = [], dict(copy.types)
    for ours, theirs in zip(copy.inputs, original.inputs, strict=True):
        inputs.append(replace(theirs, name=ours.name))
        types[ours.name] = original.types[theirs.name]

    def placed(op: Op) -> list[Op]:
        return [replace(op, origin=original.ops[op.id].origin, where=original.ops[op.id].where)]

    return replace(copy, inputs=tuple(inputs), types=types).with_ops(placed)
