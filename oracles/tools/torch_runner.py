"""What the tools share that take an exported PyTorch program."""

import inspect
import json
import os
import shlex
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from oracles import python_code, warm
from oracles.job import Attempt, Job
from oracles.outcome import Outcome
from oracles.spec import Bug, Tool
from oracles.standalone import torch_jobs
from oracles.tools.base import Placement, Replay, Setup
from oracles.tools.python_runner import PythonRunner

_SCRIPT = """{start}
import torch

{arguments}
{load}{backward}
OPTIONS = dict({options})
if __name__ == "__main__":
    program = torch.export.load(sys.argv[1])
    loaded = load(program, **OPTIONS)
    args, kwargs = arguments(program, *sys.argv[2:])
    print(loaded if isinstance(loaded, str) else loaded(*args, **kwargs))
"""
_BACKWARD = """
{with_gradients}
load = with_gradients(load)"""
_MEASURE_RUN = """def prepared(model, inputs=""):
    torch.set_num_threads({threads})
    program = torch.export.load(model)
    loaded = load(program, **OPTIONS)
    args, kwargs = arguments(program, inputs)

    def call():
        loaded(*args, **kwargs)
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()

    call()  # Much is compiled only now.
    return call
"""
_MEASURE_COMPILE = """def prepared(model, inputs=""):
    from torch._inductor import utils

    fresh_cache = getattr(utils, "fresh_cache", None) or utils.fresh_inductor_cache
    torch.set_num_threads({threads})
    program = torch.export.load(model)
    args, kwargs = arguments(program, inputs)

    def compile_afresh():
        torch.compiler.reset()
        with fresh_cache():
            load(program, **OPTIONS)(*args, **kwargs)  # Much is compiled only at the first call.

    return compile_afresh
"""
Ask = Callable[..., Outcome]  # a run of the repro, under further options of `load`
Fault = tuple[str, str]  # the step at fault, and the evidence


def hasten() -> None:
    """A tool's own is run once in its worker, and spares it work that changes no result."""


def profile(load: Any, options: Any, model: str, inputs: str, runs: int) -> Any:
    import torch
    from torch._inductor import config

    config.cpp.enable_kernel_profile = True  # Otherwise all of Inductor's kernels are one row.
    call = globals()["prepared"](model, inputs)
    with torch.profiler.profile(activities=torch.profiler.supported_activities()) as profiler:
        for _ in range(runs):
            call()
    rows = []
    for event in profiler.key_averages():
        microseconds = event.self_cpu_time_total + getattr(event, "self_device_time_total", 0)
        rows.append({"name": "", "op": event.key, "seconds": microseconds / runs / 1e6})
    return rows


def kept_builds() -> Path:
    """Code is loaded from there. A relative path would lead into a folder that a stranger may have filled."""
    import platformdirs

    named = os.environ.get("REDUCER_CACHE_DIR", "")
    return Path(named if os.path.isabs(named) else platformdirs.user_cache_dir("ir-reducer"), "inductor")


class TorchRunner(PythonRunner):
    """Its `load(program, **options)` takes an `ExportedProgram`, and returns a function to call in its place.

    A program holds inputs of its own, so it is run whether or not it is given others.
    """

    reads, module = ("PyTorch",), "torch"
    locating_steps: ClassVar[tuple[str, ...]] = ("pytorch_step",)
    libraries: ClassVar[tuple[str, ...]] = ()  # that it imports beside torch
    hasten: ClassVar[Callable[[], None]] = hasten
    profile_function = profile
    takes_threads = loads_slowly = True
    job_for_each = "torch_jobs.run_on_each"
    first_stage = "compile"
    hides_bugs_when_traced = False  # returning every value undoes its fusions, and takes longer than halving does
    builds_code = False  # it runs a C++ compiler, which has much to do at its first use
    exports = ""  # the suffix of the model that it makes on its way, which `load` writes to `save_to`

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.needs_inputs, self.phases = setup.wants_results, ()

    def new_pool(self) -> warm.Pool:
        python = self.env.interpreter("torch", *self.libraries)
        first_use = ["torch_jobs.warm_up", self.script_with(), inspect.getsource(type(self).hasten)]
        if self.builds_code:
            first_use.append(str(kept_builds()))
        return warm.Pool(python, ["torch", json.dumps(first_use)], self.env)

    @classmethod
    def script_with(cls, **options: object) -> str:
        """The option `backward` is not passed to `load`, but adds a backward pass to what that returns."""
        backward = ""
        if options.pop("backward", False):
            backward = _BACKWARD.format(with_gradients=python_code.source_of(torch_jobs.with_gradients))
        listed = ", ".join(f"{name}={value!r}" for name, value in options.items())
        return _SCRIPT.format(
            start=python_code.SCRIPT_START,
            arguments=python_code.source_of(torch_jobs.arguments),
            load=python_code.source_of(cls.load),
            backward=backward,
            options=listed,
        )

    def load_options(self) -> dict[str, object]:
        return {"backward": True} if self.setup.tool.backward else {}

    def call(self) -> str:
        """Python that sets `actual`, from `model`, `inputs` and, if it names that, `program`."""
        return ""

    def run(self, job: Job, written: Path | None = None) -> Attempt:
        from oracles.standalone import arrays

        results = job.work / "results.npz" if job.wants_results and not written else None
        argv = ("torch_jobs.run", self.script, job.file, job.inputs or "", written or results or "")
        # Inductor starts `python -c`, which would import from the user's folder if that were the working one.
        run = self.pool.run(argv, job.limits, job.work, job.work, job.watch)
        found = arrays.load(results) if run.ok and results else None
        return Attempt(replace(run, stdout=""), self.stage_of(run), found)

    def measure_code(self) -> str:
        code = _MEASURE_COMPILE if self.setup.bug.slower_compile else _MEASURE_RUN
        return code.format(threads=self.setup.tool.threads or 1)

    @classmethod
    def unoptimised(cls, bug: Bug, tool: Tool) -> Tool | None:
        """Eager PyTorch compiles nothing, so it is no measure of the time to compile."""
        if bug.slower_compile or cls.is_truth:
            return None
        return Tool(builtin="eager", python=tool.python, threads=tool.threads, backward=tool.backward)

    def replay(self, at: Placement) -> Replay:
        if self.setup.bug.is_measured:
            return self.measuring_replay(at)
        shown = shlex.join([at.program(self.pool.python), at.script, at.file, *filter(None, [at.inputs])])
        saving = shlex.join([at.file, at.inputs or "", at.results])
        return Replay(shown, f'check torch_jobs.run "$(<{shlex.quote(at.script)})" {saving}', script=self.script)

    def fault(self, ask: Ask, stage: str) -> Fault | None:
        """The step within the tool at which the bug arises, from runs that stop earlier. `stage` is the failure's."""
        return None

    @classmethod
    def runs_on_data(cls, tool: Tool, wants_results: bool) -> bool:
        return wants_results

    @classmethod
    def needs(cls, tool: Tool, format: str, wants_results: bool) -> tuple[list[str], list[str]]:
        return [], ["torch", "numpy", *cls.libraries]

    def versions(self) -> dict[str, str]:
        return self.versions_of("torch", *self.libraries)

    def versions_of(self, *packages: str) -> dict[str, str]:
        words = self.ask("package_versions", *packages)
        return dict(zip(words[::2], words[1::2], strict=True))
