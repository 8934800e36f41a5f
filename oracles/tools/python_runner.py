"""What the tools share that are Python libraries. Each runs in warm workers of the environment under test."""

import copy
import inspect
import shlex
from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, ClassVar

from oracles import warm
from oracles.errors import InputError
from oracles.formats import table as formats
from oracles.process import Limits
from oracles.spec import Tool
from oracles.tools.base import Attempt, Job, Placement, Replay, Runner, Setup

_SCRIPT = """from __future__ import annotations
import sys
import numpy as np

{load}
OPTIONS = dict({options})
if __name__ == "__main__":
    try:
        run = load(sys.argv[1], **OPTIONS)
        print(run(dict(np.load(sys.argv[2]))) if sys.argv[2:] else "The model loads.")
    except Exception as error:
        sys.exit(f"{{type(error).__name__}}: {{error}}")
"""
_source_of = cache(inspect.getsource)


class PythonRunner(Runner):
    """A tool that is `module` and a function named `load`, which imports all that it uses.

    `load(model, **options)` takes a path, and returns a function from named inputs to named results. Its source
    is the script that workers run, that the user is told to run, and that goes into bundles.
    """

    load: ClassVar[Callable[..., Any]]
    reads = ("ONNX",)
    first_stage = "load"
    kept_out: ClassVar[tuple[str, ...]] = ()  # modules that `module` would import, and must not

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.needs_inputs, self.phases = self.computes, ("load",) if self.computes else ()
        self._pools: list[warm.Pool] = []  # the one, shared with the copies that `with_options` makes
        self.start()

    def new_pool(self) -> warm.Pool:
        modules = [*(f"-{name}" for name in self.kept_out), self.module]
        return warm.Pool(self.env.interpreter(self.module.partition(".")[0]), modules, self.env.variables())

    @property
    def pool(self) -> warm.Pool:
        if not self._pools:
            self._pools.append(self.new_pool())
        return self._pools[0]

    def start(self) -> None:
        self.pool.start()

    def load_options(self) -> dict[str, object]:
        return {}

    @classmethod
    def script_with(cls, **options: object) -> str:
        listed = ", ".join(f"{name}={value!r}" for name, value in options.items())
        return _SCRIPT.format(load=_source_of(cls.load), options=listed)

    @cached_property
    def script(self) -> str:
        return self.script_with(**self.load_options())

    def with_options(self, **options: object) -> "PythonRunner":
        """The tool under further options of `load`. It shares our workers, and is not to be closed."""
        other = copy.copy(self)
        other.script = self.script_with(**self.load_options() | options)
        return other

    def run(self, job: Job) -> Attempt:
        from oracles.standalone import arrays

        inputs = "" if job.shortcuts.stop_after == "load" else job.inputs or ""
        results = job.work / "results.npz" if inputs and job.wants_results else None
        argv = ("run_model", self.script, job.file, inputs, results or "")
        run = self.pool.run(argv, job.limits, self.env.cwd, job.work, job.watch)
        stage = "run" if "stage: run\n" in run.stdout else self.first_stage
        return Attempt(replace(run, stdout=""), stage, arrays.load(results) if run.ok and results else None)

    def replay(self, at: Placement) -> Replay:
        data = [at.inputs] if at.inputs else []
        shown = shlex.join([at.program(self.pool.python), at.script, at.file, *data])
        saving = shlex.join([at.file, *data, at.results] if data else [at.file])
        return Replay(shown, f'check run_model "$(<{shlex.quote(at.script)})" {saving}', script=self.script)

    @classmethod
    def reference_for(cls, format: str) -> str | None:
        return formats.of(format).reference

    @classmethod
    def runs_on_data(cls, tool: Tool, wants_results: bool) -> bool:
        return cls.computes

    def template(self) -> list[str]:
        return [self.env.spelled(self.pool.python), "-c", self.script, "{}"]

    def versions(self) -> dict[str, str]:
        package = self.module.partition(".")[0]
        return {package: self.ask("version", package)[-1]}

    def ask(self, *argv: str) -> list[str]:
        run = self.pool.run(argv, Limits(120), self.env.cwd, self.env.cwd)
        if not run.ok:
            reason = run.stderr.strip().rpartition("\n")[2]
            raise InputError(f"{self.pool.python} can't import {self.module}: {reason}")
        return run.stdout.split()

    def close(self) -> None:
        for pool in self._pools:
            pool.close()
