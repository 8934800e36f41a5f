"""`--with onnxruntime` and `--with onnx-checker`, each in warm workers of the environment under test."""

import re
import shlex
from pathlib import Path

from oracles import warm
from oracles.environment import Environment
from oracles.errors import InputError
from oracles.process import Limits, Run
from oracles.runner import Attempt, Job

CPU = "CPUExecutionProvider"


class _InWorker:
    def __init__(self, env: Environment, module: str) -> None:
        self._env, self._module = env, module
        self._pool = warm.Pool(env.interpreter(module), [module], env.variables())
        self._pool.start()

    def _job(self, job: Job, *argv: str | Path) -> Attempt:
        run = self._pool.run(argv, job.limits, self._env.cwd, job.work, job.watch)
        stages = re.findall(r"(?m)^stage: (\w+)$", run.stdout)
        return Attempt(Run(run.status, run.end, "", run.stderr, run.seconds, run.seen), "".join(stages[-1:]))

    def _ask(self, *argv: str) -> list[str]:
        run = self._pool.run(argv, Limits(120), self._env.cwd, self._env.cwd)
        if not run.ok:
            reason = run.stderr.strip().rpartition("\n")[2]
            raise InputError(f"{self._pool.python} can't import {self._module}: {reason}")
        return run.stdout.split()

    def _python_command(self, script: str, *files: str) -> str:
        return shlex.join([self._env.python or "python", "-c", script, *files])

    def command(self, file: str, inputs: str | None = None) -> str:
        raise NotImplementedError

    def template(self) -> list[str]:
        return shlex.split(self.command("{}"))

    def programs(self) -> list[list[str]]:
        return []

    def versions(self) -> dict[str, str]:
        return {self._module: self._ask("version", self._module)[-1]}

    def close(self) -> None:
        self._pool.close()


class OnnxRuntime(_InWorker):
    needs_inputs = True
    phases = ("load",)

    def __init__(self, env: Environment, provider: str | None = None) -> None:
        super().__init__(env, "onnxruntime")
        self.provider = CPU
        if provider:
            available = self._ask("providers")
            wanted = (provider.lower(), f"{provider.lower()}executionprovider")
            self.provider = next((name for name in available if name.lower() in wanted), "")
            if not self.provider:
                self.close()
                raise InputError(f"--provider {provider} is not available. There is: {', '.join(available)}.")

    def run(self, job: Job) -> Attempt:
        return self._session(job, "on", self.provider)

    def reference(self, job: Job) -> Attempt:
        return self._session(job, "off", CPU)

    def _session(self, job: Job, optimise: str, provider: str) -> Attempt:
        from oracles import arrays

        inputs = "" if job.shortcuts.stop_after == "load" else job.inputs or ""
        results = job.work / "results.npz" if inputs and job.wants_results else None
        attempt = self._job(job, "run_model", job.file, optimise, provider, inputs, results or "")
        if attempt.run.ok and results:
            return Attempt(attempt.run, attempt.stage, arrays.load(results))
        return attempt

    def command(self, file: str, inputs: str | None = None) -> str:
        load = f'ort.InferenceSession(sys.argv[1], providers=["{self.provider}"])'
        if inputs is None:
            return self._python_command(f"import sys, onnxruntime as ort; {load}", file)
        run = f"print({load}.run(None, dict(np.load(sys.argv[2]))))"
        return self._python_command(f"import sys, numpy as np, onnxruntime as ort; {run}", file, inputs)


class OnnxChecker(_InWorker):
    needs_inputs = False
    phases = ()

    def __init__(self, env: Environment) -> None:
        super().__init__(env, "onnx")

    def run(self, job: Job) -> Attempt:
        return self._job(job, "check", job.file)

    def reference(self, job: Job) -> None:
        return None

    def command(self, file: str, inputs: str | None = None) -> str:
        script = "import sys, onnx; onnx.checker.check_model(sys.argv[1], full_check=True)"
        return self._python_command(script, file)
