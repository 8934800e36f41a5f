"""`--with iree`: import, compile and, where results matter, run."""

import copy
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from oracles import placeholders, process, profile
from oracles.environment import unwrapped
from oracles.errors import InputError
from oracles.formats import table as formats
from oracles.job import Attempt, Job
from oracles.process import Run
from oracles.profile import ProfileRow
from oracles.spec import Bug, Tool
from oracles.standalone.measurement import CPU, WALL
from oracles.tools import iree_import, iree_phases, iree_target, iree_timing
from oracles.tools.base import Placement, Replay, Runner, Setup
from oracles.tools.command import program_version, run_program
from oracles.tools.iree_timing import BENCHMARK

VMVX = ("--iree-hal-target-backends=vmvx",)
_MEASURED = "measured.vmfb"


class Iree(Runner):
    """For llvm-cpu. As the reference of its own results on MLIR, for the vmvx backend."""

    title = "IREE"
    packages = ("iree-base-compiler", "iree-compiler", "iree-base-runtime", "iree-runtime")
    is_default = signless = takes_threads = times_itself = True
    as_reference = "IREE"
    locating_steps = ("iree.torch_stage", "iree.dispatch", "iree.flags")

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        env = setup.env
        importer = iree_import.importer_for(setup.format)
        self._tool = setup.tool
        self._format = formats.of(setup.format)
        self._imports = importer is not None
        self.needs_inputs = self.runs_on_data(setup.tool, setup.wants_results)
        if not self.computes_halves_in_f32:
            self.as_reference = f"IREE's {'llvm-cpu' if self._imports else 'vmvx'} backend"
        self.phases = () if _stops_early(setup.tool) else iree_phases.MAIN
        self._compiler = env.installed("iree-compile")
        self._device = setup.tool.device or ("local-task" if (setup.tool.threads or 1) > 1 else "local-sync")
        self._threads = [f"--task_topology_group_count={setup.tool.threads}"] if setup.tool.threads else []
        self._entry = None if self._imports else setup.tool.entry
        if self.needs_inputs:
            self._runtime = env.installed("iree-run-module")
            self._require_device()
        self._importer = importer(setup) if importer else None

    @classmethod
    def runs_on_data(cls, tool: Tool, wants_results: bool) -> bool:
        return wants_results or tool.device is not None

    @classmethod
    def needs(cls, tool: Tool, format: str, wants_results: bool) -> tuple[list[str], list[str]]:
        programs = ["iree-compile", "iree-run-module"] if cls.runs_on_data(tool, wants_results) else ["iree-compile"]
        importer = iree_import.importer_for(format)
        return programs, [*(importer.packages if importer else ()), "iree-base-compiler", "iree-base-runtime"]

    @classmethod
    def variants(cls, bug: Bug, tool: Tool) -> list[Tool]:
        if bug.emits is None or _stops_early(tool):
            return super().variants(bug, tool)
        # A compiled module holds no ops, so the text is looked for in the IR after each main phase.
        phases = (*iree_phases.MAIN, "end")
        return [replace(tool, compile_flags=(*tool.compile_flags, f"--compile-to={phase}")) for phase in phases]

    @classmethod
    def stages(cls, tool: Tool) -> list[list[str]]:
        return [["iree-compile", *tool.compile_flags], ["iree-import-onnx", *tool.import_flags]]

    @classmethod
    def with_stages(cls, tool: Tool, stages: Sequence[Sequence[str]]) -> Tool:
        return replace(tool, compile_flags=tuple(stages[0][1:]), import_flags=tuple(stages[1][1:]))

    @cached_property
    def flags(self) -> list[str]:
        if self.setup.is_reference and not self._imports:
            return list(VMVX)
        return iree_target.with_defaults(self._tool.compile_flags, self._tool.device)

    def run(self, job: Job) -> Attempt:
        mlir = job.work / "imported.mlir"
        if (imported := self.import_to_mlir(job, mlir)) is None:
            return self._compile_and_run(job)
        if not imported.ok:
            return Attempt(imported, "import")
        attempt = self._compile_and_run(replace(job, file=mlir))
        return replace(attempt, run=replace(attempt.run, seconds=attempt.run.seconds + imported.seconds), imported=mlir)

    def run_each(self, job: Job, input_sets: Iterable[Path | None]) -> Iterator[Attempt]:
        module = job.outputs / "module.vmfb"
        for each in (replace(job, inputs=inputs) for inputs in input_sets):
            yield self._run_module(module, each) if module.exists() and self.needs_inputs else self.run(each)

    @classmethod
    def unoptimised(cls, bug: Bug, tool: Tool) -> Tool | None:
        """The same target without the user's other flags, if there are any."""
        plain = tuple(filter(iree_target.chooses_target, tool.compile_flags))
        return None if plain == tool.compile_flags else replace(tool, compile_flags=plain)

    def prepare_to_measure(self, job: Job) -> Attempt:
        """An import is never timed."""
        mlir, imported = self._imported_once(job)
        if imported and not imported.ok:
            return Attempt(imported, "import")
        if self.setup.bug.slower_compile:
            return Attempt(Run(0))
        return Attempt(self._compile(job, [str(mlir), "-o", str(job.work / _MEASURED)]), "compile")

    def measure(self, job: Job) -> Attempt:
        from oracles.standalone import iree_run

        mlir, _ = self._imported_once(job)
        module = job.work / _MEASURED
        if self.setup.bug.slower_compile:
            return self.measured(Attempt(self._compile(job, [str(mlir), "-o", str(module)]), "compile"))
        archives = self._archives(mlir)
        run, times = iree_run.benchmark(
            lambda flags: self._benchmark(job, [*flags, *archives]),
            module,
            self._entry,
            self._device,
            job.inputs,
            job.work,
        )
        return Attempt(run, "run", amounts=times)

    def profile(self, job: Job) -> list[ProfileRow]:
        mlir, imported = self._imported_once(job)
        if imported and not imported.ok:
            return []
        if self.setup.bug.slower_compile:
            run = self._compile(job, [str(mlir), *profile.PASS_TIMING_FLAGS, "-o", str(job.work / "timed.vmfb")])
            return profile.of_passes(run.stderr) if run.ok else []
        rows = iree_timing.dispatch_profile(
            mlir,
            partial(self._compile, job),
            lambda flags: self._benchmark(job, [*flags, f"--device={self._device}"]),
            job.work,
            CPU if self._device == "local-sync" else WALL,
        )
        if not self._imports:
            return rows
        in_model = (self._format.op_at(mlir, row.line) for row in rows)
        return [replace(row, line=0, source=op, ordinal=n) for row, (op, n) in zip(rows, in_model, strict=True)]

    def _imported_once(self, job: Job) -> tuple[Path, Run | None]:
        """The MLIR to compile, and the run that imported it if that was made just now."""
        mlir = job.work / "imported.mlir"
        if not self._imports:
            return job.file, None
        return mlir, None if mlir.exists() else self.import_to_mlir(job, mlir)

    def _compile(self, job: Job, arguments: list[str]) -> Run:
        return run_program(self._compiler, [*arguments, *self.flags], job, self.env)

    def _benchmark(self, job: Job, arguments: list[str]) -> Run:
        return run_program(self.env.installed(BENCHMARK), [*arguments, *self._threads], job, self.env)

    def failed_phase(self, job: Job) -> str | None:
        return iree_phases.failed(job)

    def stand_in(self, job: Job) -> str | None:
        if self._imports or self.computes_halves_in_f32 or not self._format.half_floats(job.file):
            return None
        arguments = [str(job.file), *self.flags, "-o", str(job.work / "reference.vmfb")]
        return None if run_program(self._compiler, arguments, job, self.env).ok else "iree-f32"

    def import_to_mlir(self, job: Job, mlir: Path) -> Run | None:
        return self._importer.run(job, mlir) if self._importer else None

    def keeping_float64(self) -> Runner:
        return self.with_flags([*self.flags, "--iree-input-demote-f64-to-f32=false"])

    def with_flags(self, flags: Sequence[str]) -> "Iree":
        """It shares our importer, and is not to be closed."""
        other = copy.copy(self)
        other.flags = list(flags)
        return other

    def as_command(self) -> Tool:
        command = ("iree-compile", "{}", *self.flags, "-o", "-" if self.setup.bug.is_in_output else "/dev/null")
        return Tool(command=command, python=self._tool.python, opt_tool=self._tool.opt_tool, is_confined=True)

    def _compile_and_run(self, job: Job) -> Attempt:
        module = job.work / "reference.vmfb" if self.setup.is_reference else job.outputs / "module.vmfb"
        arguments, compiled = [str(job.file), *self.flags, *iree_phases.flags(job), "-o", str(module)], Run(0)
        if not (self.setup.is_reference and module.exists()):  # a reference runs several times for one verdict
            compiled = run_program(self._compiler, arguments, job, self.env)
        if not compiled.ok or job.shortcuts.stop_after or not self.needs_inputs:
            return Attempt(compiled, "compile")
        attempt = self._run_module(module, job)
        return replace(attempt, run=replace(attempt.run, seconds=attempt.run.seconds + compiled.seconds))

    def _run_module(self, module: Path, job: Job) -> Attempt:
        from oracles.standalone import iree_run

        archives = self._archives(job.file)
        run, results = iree_run.run_module(
            lambda flags: run_program(self._runtime, [*flags, *archives, *self._threads], job, self.env),
            module,
            self._entry,
            self._device,
            job.inputs,
            job.work,
            job.wants_results,
        )
        return Attempt(run, "run", results)

    def _archives(self, program: Path | None) -> list[str]:
        """Not for a program that is seen to name no parameter. A cut turns one into an input, with its real values."""
        if not self._tool.parameters:
            return []
        if program and program.exists() and b"parameter" not in program.read_bytes():
            return []
        for each in self._tool.parameters:
            if not (self.env.cwd / each.rpartition("=")[2]).is_file():
                raise InputError(f"--parameters {each}: there is no such file.")
        return [f"--parameters={each}" for each in self._tool.parameters]

    def _require_device(self) -> None:
        driver = self._device.partition(":")[0]
        if driver in ("local-sync", "local-task"):
            return
        listed = process.run([unwrapped(self._runtime), f"--list_devices={driver}"], process.Limits(60))
        if not listed.ok or f"{driver}:" not in listed.stdout:
            raise InputError(
                f"--device {self._device} is not available. `iree-run-module --list_devices` shows those that are."
            )

    def replay(self, at: Placement) -> Replay:
        written = at.outputs or Path()
        # The two sides of a slowdown run at the same time, in one folder.
        imported = f"{Path(at.script).stem}.mlir" if self.setup.bug.is_measured else "imported.mlir"
        source, lines = str(written / imported) if self._imports else at.file, []
        first = self._importer.replay(at, source) if self._importer else Replay("", "")

        def joined(start: str, rest: list[list[str]], joint: str = " && ") -> str:
            return joint.join(filter(None, (start, *map(shlex.join, rest))))

        output = str(written / "module.vmfb") if at.inputs else self.as_command().command[-1]
        compiling = [*at.command(["iree-compile", *self.flags])[1:], "-o", output]
        lines.append([at.program(self._compiler), source, *compiling])
        if self.setup.bug.is_measured:
            return self._measuring_replay(at, first, lines[0], output)
        if not at.inputs:
            template = () if self._imports else ("iree-compile", "{}", *compiling)
            return Replay(joined(first.shown, lines), joined(first.scripted, lines), template, first.script)
        *unpack, run = self._pasted_run(at, output)
        archives = self._archives_at(at)
        shown = [*lines, *unpack, [at.program(self._runtime), *run[1:], *archives, *self._threads]]
        running = ["check", "run_module", output, self._entry or "", self._device, at.inputs, at.results, *archives]
        scripted = [*lines, [*running, *self._threads]]
        return Replay(joined(first.shown, shown), joined(first.scripted, scripted, " &&\n  "), script=first.script)

    def _measuring_replay(self, at: Placement, importing: Replay, compiling: list[str], module: str) -> Replay:
        """A script calls these lines again and again, and keeps what need not be made anew."""
        start = f"{importing.shown} && " if importing.shown else ""
        scripted_start = f"{importing.scripted} &&\n  " if importing.scripted else ""
        if self.setup.bug.slower_compile or not at.inputs:
            timed = shlex.join(["check", "timing.program", "iree-compile", *compiling])
            return Replay(f"{start}time {shlex.join(compiling)}", scripted_start + timed, script=importing.script)
        *unpack, run = self._pasted_run(at, module)
        more = [*self._archives_at(at), *self._threads]
        benchmark = shlex.join([at.program(self.env.installed(BENCHMARK)), *run[1:], *more])
        if self._imports:
            # The importer names the function after the model's graph, and the benchmark has to be told that name.
            name = f"sed -n 's/.*func.func @\"\\{{0,1\\}}\\([^\"(]*\\).*/\\1/p' {shlex.quote(compiling[1])} | head -n 1"
            benchmark += f' --function="$({name})"'
        shown = start + " && ".join([shlex.join(compiling), *map(shlex.join, unpack), benchmark])
        kept = f"{Path(at.script).stem}.vmfb"
        once = f"[ -f {kept} ] || {{ {scripted_start}{shlex.join([*compiling[:-1], kept])}; }} &&"
        sampling = ["check", "timing_jobs.iree_module", kept, self._entry or "", self._device, at.inputs, *more]
        return Replay(shown, f"{once}\n  {shlex.join(sampling)}", script=importing.script)

    def _signature_at(self, at: Placement) -> Path | None:
        return None if self._imports else Path(at.made_from or at.file)

    def _archives_at(self, at: Placement) -> list[str]:
        return at.command(["iree-run-module", *self._archives(self._signature_at(at))])[1:]

    def _pasted_run(self, at: Placement, module: str) -> list[list[str]]:
        """Commands that unpack the inputs, and last one that runs the module on them."""
        from oracles.standalone import iree_run

        assert at.inputs
        python = at.program(self.env.interpreter("zipfile"))
        return iree_run.pasted(Path(at.inputs), self._signature_at(at), self._entry, self._device, python, Path(module))

    def template(self) -> list[str]:
        if not self._importer:
            return ["iree-compile", "{}", *self.flags, "-o", "/dev/null"]
        compiling = shlex.join(["iree-compile", "-", *self.flags, "-o", "/dev/null"])
        return placeholders.shell_as_command(f"{self._importer.template()} | {compiling}")

    def programs(self) -> list[list[str]]:
        return [[str(self._compiler), "{}", *self.flags, "-o", "/dev/null"]]

    def versions(self) -> dict[str, str]:
        return {"iree-compile": program_version(self._compiler)} | (self._importer.versions() if self._importer else {})

    def close(self) -> None:
        if self._importer:
            self._importer.close()


def _stops_early(tool: Tool) -> bool:
    return any("compile-to" in flag for flag in tool.compile_flags)
