"""The repro as MLIR under IREE, with the ways to compile it in part or with other flags, and to run the result."""

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from oracles import opt as opt_tool
from oracles.job import Attempt
from oracles.kinds import mismatch
from oracles.oracle import Oracle
from oracles.tools.command import run_program
from oracles.tools.iree import Iree
from reducer.diagnose.locate.finished import CannotLocate, FinishedReduction
from strategies.base import ReadError
from strategies.mlir import reader
from strategies.mlir.ir import Module


class IreeProgram:
    """A repro that is not MLIR is imported first. Each compilation counts as a run of the tool."""

    def __init__(self, reduction: FinishedReduction, work: Path) -> None:
        runner = reduction.oracle.runner
        assert isinstance(runner, Iree)
        self.reduction = reduction
        self.flags = tuple(runner.flags)
        self._work = work
        self._numbers = itertools.count()

        imported = work / "imported.mlir"
        import_run = reduction.probe("import", reduction.repro, lambda job: runner.import_to_mlir(job, imported))
        if import_run and not import_run.ok:
            raise CannotLocate("the importer failed when we ran it again")
        self.is_imported = import_run is not None
        self.file = imported if self.is_imported else reduction.repro.file.absolute()

    def new_path(self, suffix: str = ".mlir") -> Path:
        return self._work / f"{next(self._numbers)}{suffix}"

    def oracle(self, flags: Sequence[str], entry: str | None = None, *, on_device: bool = True) -> Oracle:
        """An oracle for MLIR files, with the vmvx backend as its reference. The caller closes it."""
        given = self.reduction.oracle
        tool = replace(
            given.tool,
            compile_flags=tuple(flags),
            import_flags=(),
            device=given.tool.device if on_device else None,
            entry=entry or (None if self.is_imported else given.tool.entry),
        )
        bug = replace(given.bug, control=None, reference=None, reference_with=None, against=None)
        return given.under(tool, bug, "MLIR")

    def up_to(self, phase: str, flags: Sequence[str]) -> Path | None:
        """The IR after this phase, or None if the compiler fails."""
        reduction = self.reduction
        env = reduction.oracle.env
        out = self.new_path()
        arguments = [str(self.file), *flags, f"--compile-to={phase}", "-o", str(out)]
        reduction.oracle.runs.add()
        run = reduction.probe(
            "phase", reduction.repro, lambda job: run_program(env.installed("iree-compile"), arguments, job, env)
        )
        return out if run.ok else None

    def run(self, file: Path, flags: Sequence[str], *, on_device: bool = False) -> Attempt | None:
        """Compiles the file and runs it on the repro's inputs. None if either fails."""
        with self.oracle(flags, on_device=on_device) as oracle:
            attempt = self.reduction.probe("phase", replace(self.reduction.repro, file=file), oracle.run)
        return attempt if attempt.run.ok else None

    def is_as_tested(self, attempt: Attempt) -> bool:
        """Whether the run has the same wrong results as the tool under test, and not some other wrong ones."""
        got = self.reduction.results(self.reduction.oracle.runner, self.reduction.repro)
        return got.run.ok and not mismatch.between(attempt, got, self.reduction.oracle)

    def is_wrong(self, attempt: Attempt | None) -> bool | None:
        """Whether the run's results differ from the reference's. None if there was no run."""
        if attempt is None:
            return None
        return bool(mismatch.between(attempt, self._reference_results, self.reduction.oracle))

    def read(self, file: Path) -> Module:
        try:
            return reader.read(self.reprinted(file, opt_tool.GENERIC))
        except ReadError as error:
            raise CannotLocate(f"the program can't be read once it has dispatches ({error})") from None

    def reprinted(self, file: Path, *flags: str) -> Path:
        """The file as `iree-opt` prints it."""
        oracle = self.reduction.oracle
        out = self.new_path()
        opts = opt_tool.find(oracle.runner.programs(), oracle.env, oracle.tool.opt_tool)
        if opts:
            with contextlib.closing(opts[0]) as opt:
                if opt.run(file, out, flags).ok:
                    return out
        raise CannotLocate("no iree-opt beside the compiler can read the program once it has dispatches")

    @cached_property
    def _reference_results(self) -> Attempt:
        return self.reduction.reference_results(self.reduction.repro)
