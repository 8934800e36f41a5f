"""The repro as MLIR under IREE: compiled in part, with other flags, and run."""

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from oracles import opt as opt_tool
from oracles.kinds import mismatch
from oracles.oracle import Oracle
from oracles.tools.base import Attempt
from oracles.tools.command import run_program
from oracles.tools.iree import Iree
from reducer.diagnose.locate.finished import CannotLocate, FinishedReduction
from strategies.base import ReadError
from strategies.mlir import reader
from strategies.mlir.ir import Module


class IreeProgram:
    """Each compile counts as a run."""

    def __init__(self, reduction: FinishedReduction, work: Path) -> None:
        runner = reduction.oracle.runner
        assert isinstance(runner, Iree)
        self.reduction, self.flags, self._work, self._numbers = reduction, tuple(runner.flags), work, itertools.count()
        self.file, self.is_imported = reduction.repro.file.absolute(), False
        if imported := reduction.probe(
            "import", reduction.repro, lambda job: runner.import_to_mlir(job, work / "imported.mlir")
        ):
            if not imported.ok:
                raise CannotLocate("the importer fails on a further run")
            self.file, self.is_imported = work / "imported.mlir", True

    def fresh(self, suffix: str = ".mlir") -> Path:
        return self._work / f"{next(self._numbers)}{suffix}"

    def oracle(self, flags: Sequence[str], entry: str | None = None, on_device: bool = True) -> Oracle:
        """For MLIR, with the vmvx backend as its reference. The caller closes it."""
        ours = self.reduction.oracle
        tool = replace(
            ours.tool,
            compile_flags=tuple(flags),
            import_flags=(),
            device=ours.tool.device if on_device else None,
            entry=entry or (None if self.is_imported else ours.tool.entry),
        )
        bug = replace(ours.bug, control=None, reference=None, reference_with=None)
        return ours.under(tool, bug, "MLIR")

    def up_to(self, phase: str, flags: Sequence[str]) -> Path | None:
        env, out = self.reduction.oracle.env, self.fresh()
        arguments = [str(self.file), *flags, f"--compile-to={phase}", "-o", str(out)]
        self.reduction.oracle.runs.add()
        run = self.reduction.probe(
            "phase", self.reduction.repro, lambda job: run_program(env.installed("iree-compile"), arguments, job, env)
        )
        return out if run.ok else None

    def run(self, file: Path, flags: Sequence[str], on_device: bool = False) -> Attempt | None:
        """On the repro's inputs. None if it fails."""
        with self.oracle(flags, on_device=on_device) as oracle:
            attempt = self.reduction.probe("phase", replace(self.reduction.repro, file=file), oracle.run)
        return attempt if attempt.run.ok else None

    def is_as_tested(self, attempt: Attempt) -> bool:
        """Whether it has the very results of the tool under test, and not some other wrong ones."""
        got = self.reduction.results(self.reduction.oracle.runner, self.reduction.repro)
        return got.run.ok and not mismatch.between(attempt, got, self.reduction.oracle)

    def is_wrong(self, attempt: Attempt | None) -> bool | None:
        return bool(mismatch.between(attempt, self._want, self.reduction.oracle)) if attempt else None

    def read(self, file: Path) -> Module:
        try:
            return reader.read(self.printed(file, opt_tool.GENERIC))
        except ReadError as error:
            raise CannotLocate(f"the program can't be read once it has dispatches ({error})") from None

    def printed(self, file: Path, *flags: str) -> Path:
        oracle, out = self.reduction.oracle, self.fresh()
        for opt in opt_tool.find(oracle.runner.programs(), oracle.env, oracle.tool.opt_tool)[:1]:
            with contextlib.closing(opt):
                if opt.run(file, out, flags).ok:
                    return out
        raise CannotLocate("no iree-opt beside the compiler can read the program once it has dispatches")

    @cached_property
    def _want(self) -> Attempt:
        trusted = self.reduction.oracle.trusted
        if not (trusted and (want := self.reduction.results(trusted, self.reduction.repro)).run.ok):
            raise CannotLocate("the reference fails on a further run")
        return want
