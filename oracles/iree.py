"""`--with iree`: import, compile and, where results matter, run."""

import shlex
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from oracles import placeholders, process, warm
from oracles.command import IREE_PHASES, program_version, run_program
from oracles.environment import Environment, unwrapped
from oracles.errors import InputError
from oracles.onnx_tools import OnnxRuntime
from oracles.runner import Attempt, Job, Shortcuts
from oracles.spec import Tool

LLVM_CPU = ("--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=generic")
VMVX = ("--iree-hal-target-backends=vmvx",)
_BACKENDS = {
    "cuda": "cuda",
    "hip": "rocm",
    "amdgpu": "rocm",
    "vulkan": "vulkan-spirv",
    "metal": "metal-spirv",
}
_IMPORTER = "iree.compiler.tools.import_onnx.__main__"


class Iree:
    def __init__(self, tool: Tool, env: Environment, is_onnx: bool, compares: bool) -> None:
        self._tool, self._env, self._is_onnx = tool, env, is_onnx
        self.needs_inputs = compares or tool.device is not None
        self.phases = () if any("compile-to" in flag for flag in tool.compile_flags) else IREE_PHASES
        self._compiler = env.installed("iree-compile")
        self._device = tool.device or "local-sync"
        if self.needs_inputs:
            self._runtime = env.installed("iree-run-module")
            self._require_device()
        self._onnxruntime = OnnxRuntime(env) if is_onnx and compares else None
        self._pool = None
        if is_onnx:
            self._importer = env.installed("iree-import-onnx")
            if env.python or (self._importer.parent / "python").exists():
                python = env.interpreter("onnx", "iree", beside=self._importer)
                self._pool = warm.Pool(python, [_IMPORTER], env.variables())
                self._pool.start()

    @cached_property
    def flags(self) -> list[str]:
        """Ours, except where the user's own name a target."""
        given = list(self._tool.compile_flags)
        if any(flag.lstrip("-").startswith("iree-hal-target-") for flag in given):
            return given
        backend = _BACKENDS.get(self._device.partition(":")[0])
        names = {flag.partition("=")[0] for flag in given}
        ours = [f"--iree-hal-target-backends={backend}"] if backend else LLVM_CPU
        return [flag for flag in ours if flag.partition("=")[0] not in names] + given

    def run(self, job: Job) -> Attempt:
        if not self._is_onnx:
            return self._compile_and_run(job, self.flags, self._device)
        mlir = job.work / "imported.mlir"
        imported = self.import_onnx(job, mlir)
        if not imported.run.ok:
            return imported
        attempt = self._compile_and_run(replace(job, file=mlir), self.flags, self._device)
        run = replace(attempt.run, seconds=attempt.run.seconds + imported.run.seconds)
        return replace(attempt, run=run, imported=mlir)

    def reference(self, job: Job) -> Attempt | None:
        job = replace(job, shortcuts=Shortcuts(direct=job.shortcuts.direct))
        if self._onnxruntime:
            return self._onnxruntime.reference(job)
        if not job.wants_results:
            return None
        # The reference is run up to four times for one verdict, and compiled once.
        if (module := job.work / "reference.vmfb").exists():
            return self._execute(job, module, "local-sync")
        return self._compile_and_run(job, list(VMVX), "local-sync", module)

    def import_onnx(self, job: Job, mlir: Path) -> Attempt:
        arguments = [str(job.file), *self._tool.import_flags, "-o", str(mlir)]
        if self._pool:
            run = self._pool.run(["import_model", *arguments], job.limits, self._env.cwd, job.work)
        else:
            run = run_program(self._importer, arguments, job, self._env)
        return Attempt(run, "import")

    def _compile_and_run(self, job: Job, flags: list[str], device: str, module: Path | None = None) -> Attempt:
        module = module or job.outputs / "module.vmfb"
        stop = [f"--compile-to={job.shortcuts.stop_after}"] if job.shortcuts.stop_after else []
        run = run_program(self._compiler, [str(job.file), *flags, *stop, "-o", str(module)], job, self._env)
        if not run.ok or stop or not self.needs_inputs:
            return Attempt(run, "compile")
        attempt = self._execute(job, module, device)
        return replace(attempt, run=replace(attempt.run, seconds=attempt.run.seconds + run.seconds))

    def _execute(self, job: Job, module: Path, device: str) -> Attempt:
        from oracles import iree_run

        return iree_run.run_module(self._runtime, module, self._entry, device, job, self._env)

    @property
    def _entry(self) -> str | None:
        return None if self._is_onnx else self._tool.entry

    def _require_device(self) -> None:
        driver = self._device.partition(":")[0]
        if driver in ("local-sync", "local-task"):
            return
        listed = process.run([unwrapped(self._runtime), f"--list_devices={driver}"], process.Limits(60))
        if not listed.ok or f"{driver}:" not in listed.stdout:
            raise InputError(
                f"--device {self._device} is not available. `iree-run-module --list_devices` shows those that are."
            )

    def command(self, file: str, inputs: str | None = None) -> str:
        lines, source = [], file
        if self._is_onnx:
            source = "imported.mlir"
            lines.append(["iree-import-onnx", file, *self._tool.import_flags, "-o", source])
        lines.append(["iree-compile", source, *self.flags, "-o", "module.vmfb" if inputs else "/dev/null"])
        if inputs:
            from oracles import iree_run

            signature = None if self._is_onnx else Path(file)
            lines += iree_run.pasted(Path(inputs), signature, self._entry, self._device)
        return " && ".join(map(shlex.join, lines))

    def template(self) -> list[str]:
        if not self._is_onnx:
            return ["iree-compile", "{}", *self.flags, "-o", "/dev/null"]
        importing = shlex.join(self._tool.import_flags)
        compiling = shlex.join(["iree-compile", "-", *self.flags, "-o", "/dev/null"])
        return placeholders.shell_as_command(" ".join(filter(None, ("iree-import-onnx {}", importing, "|", compiling))))

    def programs(self) -> list[list[str]]:
        return [[str(self._compiler), "{}", *self.flags, "-o", "/dev/null"]]

    def versions(self) -> dict[str, str]:
        versions = {"iree-compile": program_version(self._compiler)}
        if self._pool:
            run = self._pool.run(["version", "onnx"], process.Limits(120), self._env.cwd, self._env.cwd)
            versions["onnx"] = "".join(run.stdout.split()[1:])
        return versions | (self._onnxruntime.versions() if self._onnxruntime else {})

    def close(self) -> None:
        for owner in (self._pool, self._onnxruntime):
            if owner:
                owner.close()
