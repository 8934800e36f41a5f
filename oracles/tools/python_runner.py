"""What the tools share that are Python libraries. Each runs in warm workers of the environment under test."""

import copy
import json
import keyword
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from oracles import python_code, warm
from oracles.errors import InputError
from oracles.job import Attempt, Job
from oracles.process import Limits, Run
from oracles.profile import ProfileRow
from oracles.spec import Tool
from oracles.standalone import timing
from oracles.tools.base import Placement, Replay, Runner, Setup

_LEAST_SECONDS_A_SET = 1.0
_SCRIPT = """{start}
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
_MAIN = 'if __name__ == "__main__":'
# For a slowdown, this takes the place of the end of the script.
_MEASURING = """
{prepared}
if __name__ == "__main__":
    import timeit

    call = prepared(*sys.argv[1:])
    calls = max(2, min(int(1 / timeit.timeit(call, number=1)), 1000))
    print(f"The quickest of {{calls}} calls takes {{min(timeit.repeat(call, number=1, repeat=calls)) * 1000:.4g}} ms.")
"""
_MEASURE_RUN = """def prepared(model, inputs):
    run = load(model, **OPTIONS)
    arrays = dict(np.load(inputs))
    # A tool may offer a way to run again and again that leaves out the copying of inputs and results.
    return run.prepared(arrays) if hasattr(run, "prepared") else lambda: run(arrays)
"""
_MEASURE_LOAD = """def prepared(model, inputs=""):
    return lambda: load(model, **OPTIONS)
"""


def short_script_of(imports: str, loading: str, running: str) -> str:
    """Puts a `short_script` together. `running` is an expression on `inputs`, or empty for one that only loads."""
    if not running:
        return f"import sys\n{imports}\n{loading}\n"
    inputs = "inputs = dict(np.load(sys.argv[2]))"
    return f"import sys\nimport numpy as np\n{imports}\n\n{loading}\n{inputs}\nresults = {running}\nprint(results)\n"


def _as_argument(name: str, value: object) -> str:
    is_plain = name.isidentifier() and not keyword.iskeyword(name)
    return f"{name}={value!r}" if is_plain else f"**{{{name!r}: {value!r}}}"


class PythonRunner(Runner):
    """A tool that is `module` and a function named `load`, which imports all that it uses.

    `load(model, **options)` takes a path, and returns a function from named inputs to named results. Its source
    is the script that workers run, that the user is told to run, and that goes into bundles.
    """

    load: ClassVar[Callable[..., Any]]
    # A tool may have `profile(load, options, model, inputs, runs)`, which returns the fields of each `ProfileRow`.
    profile_function: ClassVar[Callable[..., Any] | None] = None
    reads = ("ONNX",)
    times_itself = loops_while_shared = True
    first_stage = "load"
    job_for_each = "onnx_jobs.run_on_each"
    kept_out: ClassVar[tuple[str, ...]] = ()  # modules that `module` would import, and must not

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.needs_inputs, self.phases = self.computes, ("load",) if self.computes else ()
        self._pools: list[warm.Pool] = []  # the one, shared with the copies that `with_options` makes
        self.start()

    def new_pool(self) -> warm.Pool:
        modules = [*(f"-{name}" for name in self.kept_out), self.module]
        return warm.Pool(self.env.interpreter(self.module.partition(".")[0]), modules, self.env)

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
        listed = ", ".join(_as_argument(name, value) for name, value in options.items())
        return _SCRIPT.format(start=python_code.SCRIPT_START, load=python_code.source_of(cls.load), options=listed)

    @cached_property
    def script(self) -> str:
        return self.script_with(**self.load_options())

    def with_options(self, **options: object) -> "PythonRunner":
        """The tool under further options of `load`. It shares our workers, and is not to be closed."""
        other = copy.copy(self)
        other.script = self.script_with(**self.load_options() | options)
        return other

    def after(self, line: str) -> "PythonRunner":
        """The tool once this line of Python has run. It shares our workers, and is not to be closed."""
        other = copy.copy(self)
        other.script = f"{self.script}\n{line}\n"
        return other

    def run(self, job: Job) -> Attempt:
        from oracles.standalone import arrays

        inputs = "" if job.shortcuts.stop_after == "load" else job.inputs or ""
        results = job.work / "results.npz" if inputs and job.wants_results else None
        argv = ("run_model", self.script, job.file, inputs, results or "")
        run = self.pool.run(argv, job.limits, self.env.cwd, job.work, job.watch)
        found = arrays.load(results) if run.ok and results else None
        return Attempt(replace(run, stdout=""), self.stage_of(run), found)

    def stage_of(self, run: Run) -> str:
        """The last one that a job has announced."""
        stages = re.findall(r"(?m)stage: (\w+)$", run.stdout)
        return stages[-1] if stages else self.first_stage

    @property
    def measuring_script(self) -> str:
        """The script that prints the time to load the model, or to run it."""
        # Whatever follows the old end of the script, such as a switch that a locator has set, stays.
        start, _, end = self.script.rpartition(_MAIN)
        added = re.search(r"(?ms)^\S.*", end)
        rest = _MEASURING.format(prepared=self.measure_code())
        return start + (added[0] if added else "") + rest

    def measure_code(self) -> str:
        """The source of the script's function `prepared(model, inputs)`, which returns the call to time."""
        return _MEASURE_LOAD if self.setup.bug.slower_compile else _MEASURE_RUN

    def measure(self, job: Job) -> Attempt:
        stage = self.first_stage if self.setup.bug.slower_compile else "run"
        if stage == "run" and job.inputs is None:
            return Attempt(Run(1), stage, reason="we can't make data for all inputs of the program. Give --inputs")
        argv = ("timing_jobs.measure", self.measuring_script, job.file, job.inputs or "")
        run = self.pool.run(argv, job.limits, job.work, job.work, variables=job.seat.variables if job.seat else None)
        samples = timing.samples_in(run.stdout) if run.ok else []
        return Attempt(replace(run, stdout=""), stage, amounts=samples[-1] if samples else None)

    def profile(self, job: Job) -> list[ProfileRow]:
        function = type(self).profile_function
        if function is None or job.inputs is None or not self.setup.bug.slower:
            return []
        rows = job.work / "profile.json"
        script = f"{self.measuring_script}\n{python_code.source_of(function)}"
        run = self.pool.run(("timing_jobs.profile", script, job.file, job.inputs, rows), job.limits, job.work, job.work)
        return [ProfileRow(**row) for row in json.loads(rows.read_text())] if run.ok else []

    def short_script(self, *, runs: bool) -> str:
        """The few lines that a user would write to do what `script` does. With `runs`, they set `results`.

        They take the same arguments, but know no unusual types. Empty if the tool has no such form.
        """
        return ""

    def run_short_script(self, script: str, job: Job) -> Attempt:
        """Runs such a script as a program, in an empty folder."""
        from oracles.standalone import arrays

        file = job.work / "short.py"
        results = job.work / "results.npz"
        saving = f"np.savez({str(results)!r}, *results)" if job.wants_results else ""
        file.write_text(f"{script}\n{saving}\n", "utf-8")
        argv: list[str | Path] = ["script_jobs.run", job.work, file, job.file, *filter(None, [job.inputs])]
        run = self.pool.run(argv, job.limits, job.outputs, job.work)
        try:
            return Attempt(run, results=arrays.load(results) if run.ok and saving else None)
        except InputError:  # A result is no plain array.
            return Attempt(run)

    def run_each(self, job: Job, input_sets: Iterable[Path | None]) -> Iterator[Attempt]:
        """A list of sets is run in one process, which loads the model once. If a set kills it, another goes on."""
        files = list(filter(None, input_sets)) if isinstance(input_sets, list) else []
        if not files:
            yield from super().run_each(job, input_sets)
            return
        # Each set has only its share of the time, since many of them may keep a loop from ending.
        seconds = max(job.limits.seconds / len(files), _LEAST_SECONDS_A_SET)
        while files:
            attempts = self._run_in_one_process(job, files, seconds)
            yield from attempts
            files = files[len(attempts) :]

    def _run_in_one_process(self, job: Job, files: list[Path], seconds: float) -> list[Attempt]:
        """Up to the set of inputs on which the process dies."""
        from oracles.standalone import arrays

        folder = job.work / f"results{len(files)}"
        folder.mkdir()
        argv: list[str | Path] = [self.job_for_each, self.script, job.file, folder, str(seconds), *files]
        run = self.pool.run(argv, job.limits, job.work, job.work)
        if "stage: run\n" not in run.stdout:
            return [Attempt(replace(run, stdout=""), self.stage_of(run))] * len(files)
        attempts = []
        for number in range(len(files)):
            results, refusal = folder / f"{number}.npz", folder / f"{number}.txt"
            if results.exists():
                attempts.append(Attempt(Run(0), "run", arrays.load(results)))
            elif refusal.exists():
                attempts.append(Attempt(Run(1, stderr=refusal.read_text("utf-8")), "run"))
            else:
                return [*attempts, Attempt(replace(run, stdout=""), "run")]
        return attempts

    def replay(self, at: Placement) -> Replay:
        data = [at.inputs] if at.inputs else []
        shown = shlex.join([at.program(self.pool.python), at.script, at.file, *data])
        if self.setup.bug.is_measured:
            return self.measuring_replay(at)
        saving = shlex.join([at.file, *data, at.results] if data else [at.file])
        return Replay(shown, f'check run_model "$(<{shlex.quote(at.script)})" {saving}', script=self.script)

    def measuring_replay(self, at: Placement) -> Replay:
        files = shlex.join([at.file, *filter(None, [at.inputs])])
        shown = f"{shlex.join([at.program(self.pool.python), at.script])} {files}"
        scripted = f'check timing_jobs.measure "$(<{shlex.quote(at.script)})" {files}'
        return Replay(shown, scripted, script=self.measuring_script)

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
