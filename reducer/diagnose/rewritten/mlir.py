"""The workspace for an MLIR file. Its cures are passes of the tool's own `*-opt`, and it has no rewrites of ops."""

import contextlib
import re
import shutil
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from oracles import opt as opt_tool
from oracles import opt_help
from oracles.errors import InputError
from oracles.oracle import Oracle
from oracles.process import Limits
from oracles.spec import Bug, Tool
from oracles.standalone import arrays
from oracles.standalone.compare import Arrays
from reducer import files
from reducer.diagnose.rewritten.hostile import InputFacts
from reducer.diagnose.rewritten.workspace import CannotRewrite, Change, ModelWorkspace
from reducer.formats import subject
from reducer.formats.base import Source
from reducer.runs.copies import OnDisk
from strategies import data

# Passes that write ops as simpler ones. Only a run says whether one changes the file, and keeps its results.
_SIMPLIFYING = re.compile(r"expand|decompos|generalize|unfuse|canonicaliz|^inline$")
_RUNS_PROGRAMS = "iree"


@dataclass(frozen=True)
class FirstPass:
    """A pass that is run before the tool."""

    name: str
    summary: str
    caveat: str = ""


class MlirWorkspace(ModelWorkspace):
    """A model is the path of a file. Its references are IREE's vmvx backend, and then XLA."""

    original: Path
    reference_names = (_RUNS_PROGRAMS, "xla")
    judges_original = False
    limits = "For MLIR, fix has no rewrites of single ops. It tries passes that can be run first, and settings."

    def __init__(self, source: Source) -> None:
        tool = source.oracle.tool
        opts = opt_tool.find(source.oracle.runner.programs(), source.oracle.env, tool.opt_tool)
        opts = [each for each in opts if not isinstance(each, opt_tool.Bindings)]
        if not opts:
            raise CannotRewrite("the tool has no *-opt beside it. --opt-tool names one")
        self._opt = opts[0]
        with contextlib.ExitStack() as stack:
            # The file is opened once more as one that is run, which finds its entry and makes its inputs.
            python = tool.python if tool.builtin == _RUNS_PROGRAMS else None
            running = Tool(builtin=_RUNS_PROGRAMS, python=python, entry=tool.entry, dims=tool.dims)
            running = replace(running, opt_tool=str(self._opt.program), parameters=tool.parameters)
            try:
                opened = subject.opened(source.file, Bug(mismatch=True), running, source.runs, source.opening.inputs)
                self._runnable = stack.enter_context(opened)
                self._sets = [arrays.load(path) for path in self._runnable.data.input_sets() if path]
            except InputError as error:
                raise CannotRewrite(f"no reference can run the file: {str(error).rstrip('.')}") from None
            super().__init__(source, replace(tool, entry=self._runnable.oracle.tool.entry) if tool.builtin else tool)
            self._opened.push(stack.pop_all())
        self.original = source.file
        names = filter(_SIMPLIFYING.search, opt_help.of(self._opt.program).passes)
        # A canonicalisation changes nearly any file, so it is tried after the passes that have one purpose.
        self.cures = [FirstPass(name, f"the pass {name} run first") for name in sorted(names, key=_is_general)]
        self.repeated_cures = [cure.name for cure in self.cures]
        self._printed: dict[Path, str] = {}

    def open_reference(self, name: str) -> Oracle:
        oracle = self._runnable.oracle
        return oracle.under(oracle.tool, None if name == _RUNS_PROGRAMS else Bug(mismatch=True, reference_with=name))

    @contextlib.contextmanager
    def on_disk(self, model: Path) -> Iterator[OnDisk]:
        yield self.source.on_disk(None) if model is self.original else OnDisk(model)

    def write(self, model: Path, out: Path) -> None:
        shutil.copyfile(model, out)

    def identity(self, model: Path) -> Hashable:
        return model

    def size(self, model: Path) -> tuple[int, int]:
        return 0, model.stat().st_size

    def seeded_sets(self, model: Path) -> list[Arrays]:
        return self._sets

    def fresh_set(
        self, model: Path, known: Arrays, kept: Collection[str], dims: Mapping[str, int], seed: int
    ) -> Arrays:
        which = data.SETS * seed + seed % 2
        fresh = {name: data.seeded(name, array.shape, array.dtype, which).array for name, array in known.items()}
        return fresh | {name: known[name] for name in kept}

    def input_facts(self, model: Path, values: Arrays | None = None) -> InputFacts:
        known = self._sets[0] if values is None else values
        return InputFacts(known, {name: list(array.shape) for name, array in known.items()}, [])

    def apply(self, row: Change, model: Path, keys: Sequence[str]) -> tuple[Path, list[str]]:
        out = self.work / f"passed{next(self._numbers)}.mlir"
        if model not in self._printed:
            self._printed[model] = files.digest(out) if self._run(model, out) else ""
        # A pass for one kind of op has to be nested in the pipeline.
        nested = f"--pass-pipeline=builtin.module(func.func({row.name}))"
        has_run = self._run(model, out, f"--{row.name}") or self._run(model, out, nested)
        if has_run and files.digest(out) != self._printed[model]:
            return out, []
        out.unlink(missing_ok=True)
        return model, []

    def working_nodes(self, model: Path) -> list[str]:
        """Lines stand in for ops, of which only the number matters here."""
        with model.open("rb") as file:
            return [str(number) for number, _ in enumerate(file)]

    def _run(self, model: Path, out: Path, *flags: str) -> bool:
        self.require_time()
        return self._opt.run(model, out, flags, Limits(self.runs.longest)).ok


def _is_general(name: str) -> bool:
    return "canonicaliz" in name or name == "inline"
