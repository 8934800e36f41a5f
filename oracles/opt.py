"""The `*-opt` of the tool under test. It turns custom syntax and bytecode into generic form, and back."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from oracles import process, warm
from oracles.environment import Environment
from oracles.errors import InputError
from oracles.process import Limits, Run
from oracles.programs import is_opt, runs_passes, without_launchers
from oracles.standalone.wrappers import is_script, unwrapped

BYTECODE_MAGIC = b"ML\xefR"
GENERIC = "--mlir-print-op-generic"
LOCATIONS = "--mlir-print-debuginfo"
UNVERIFIED = ("--mlir-very-unsafe-disable-verifier-on-parsing", "--verify-each=false")
UNREGISTERED = "--allow-unregistered-dialect"
BINDINGS = ("circt", "pycde.circt", "triton", "jax.interpreters.mlir", "torch_mlir.dialects.torch")
_KNOWN = ("iree-opt", "torch-mlir-opt", "mlir-opt")
# Flags of the user's command that decide what can be read at all.
_READING = re.compile(r"--?(allow-unregistered-dialect|load-dialect-plugin=|irdl-file=|no-implicit-module)")


class Opt:
    """One such program, with the flags that it needs to read the file."""

    def __init__(self, program: Path, env: Environment, flags: Sequence[str] = ()) -> None:
        self.program, self.flags = program, list(flags)
        # A script that wraps the user's own tool, to run it in a container say, is as free as their command is.
        is_users_wrapper = not env.is_confined and is_script(program)
        self._env = replace(env, is_confined=not (env.is_trusted or is_users_wrapper))

    @property
    def name(self) -> str:
        return " ".join([self.program.name, *self.flags])

    def run(self, source: Path, output: Path, flags: Sequence[str] = (), limits: Limits | None = None) -> Run:
        argv: list[str | Path] = [unwrapped(self.program), source, *self.flags, *flags, "-o", output]
        with _folder_for(output) as folder:
            variables = self._env.variables(LLVM_DISABLE_SYMBOLIZATION="1", TMPDIR=str(folder))
            rules = self._env.confinement(argv, folder)
            return process.run(
                argv, limits or _time_to_read(source), cwd=self._env.cwd, env=variables, confinement=rules
            )

    def dialects(self) -> list[str] | None:
        """None if it does not say."""
        run = self.run(Path(os.devnull), Path(os.devnull), ["--show-dialects"])
        return re.findall(r"\w+", run.stdout.partition(":")[2]) if run.ok and ":" in run.stdout else None

    def close(self) -> None:
        pass


class Bindings(Opt):
    """The Python bindings of a toolchain that has no `*-opt`. They read and print, and run no pass."""

    def __init__(self, python: Path, env: Environment, modules: Sequence[str]) -> None:
        super().__init__(python, env)
        self._modules, self._pool = modules, warm.Pool(python, modules, env)

    @property
    def name(self) -> str:
        return f"the MLIR bindings of {self.program}"

    def run(self, source: Path, output: Path, flags: Sequence[str] = (), limits: Limits | None = None) -> Run:
        if set(flags) - {GENERIC, LOCATIONS}:
            return Run(1, stderr="error: Python bindings take no such flag")
        argv: list[str | Path] = ["print_mlir", source, output, *self._modules, *flags]
        with _folder_for(output) as folder:
            return self._pool.run(argv, limits or _time_to_read(source), self._env.cwd, folder)

    def close(self) -> None:
        self._pool.close()


@contextlib.contextmanager
def _folder_for(output: Path) -> Iterator[Path]:
    """The one folder in which a run may write. An output is always in a folder of ours, unless it is thrown away."""
    if output != Path(os.devnull):
        yield output.parent
        return
    with tempfile.TemporaryDirectory(prefix="reduce-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def _time_to_read(source: Path) -> Limits:
    """Short, since the hang under test may be the parser's or the verifier's."""
    return Limits(30 + source.stat().st_size / 1e6)


def find(commands: Sequence[Sequence[str]], env: Environment, named: str | None) -> list[Opt]:
    """The tools that may be able to read what these commands read, the likeliest first."""
    flags = [word for words in commands for word in words if _READING.match(word)]
    if named:
        return [Opt(env.program(named), env, flags)]
    programs = list(filter(None, (env.find(words[0]) for words in commands)))
    for program in programs:
        if is_opt(program.name):
            return [Opt(program, env, flags)]
        # iree-compile -> iree-opt; mlir-translate-22 -> mlir-opt-22
        if family := re.fullmatch(r"(.+?)-(?:compile|translate|(?:cpu-)?runner|run-mlir)(-\d+)?", program.name):
            for folder in (program.parent, program.resolve().parent, unwrapped(program).parent):
                if (sibling := folder / f"{family[1]}-opt{family[2] or ''}").is_file():
                    return [Opt(sibling, env, flags)]
            if family[1] == "iree":
                try:
                    return [Bindings(env.interpreter("iree", beside=program), env, ["iree.compiler.ir"])]
                except InputError:
                    break
    # A script hides its tool. Those that it names come first, then those beside it, then the usual ones.
    names = [name for program in programs for name in _named_in(program)]
    folders = _without_working_folder((program.parent for program in programs), env)
    names += [str(path) for folder in folders for path in sorted(folder.glob("*mlir*-opt"))]
    found = dict.fromkeys(filter(None, map(env.find, [*names, *_KNOWN])))
    return [Opt(program, env, flags) for program in found]


def last_resorts(tried: Sequence[Opt], commands: Sequence[Sequence[str]], env: Environment) -> Iterator[Opt]:
    """Where none of `tried` reads a file. The tool's own may just lack a dialect, and any other's may be too new."""
    yield from (Opt(each.program, env, [*each.flags, UNREGISTERED]) for each in tried[:1] if type(each) is Opt)
    programs = list(filter(None, (env.find(without_launchers(words)[0]) for words in commands)))
    if any(map(runs_passes, commands)):  # what these refuse, another build can't put right
        return
    folders = [path.parent for each in programs for path in (each.resolve(), each)]
    folders += map(Path, env.path.split(os.pathsep))
    seen = {each.program.resolve() for each in tried}
    for path in (path for folder in _without_working_folder(folders, env) for path in sorted(folder.glob("*-opt*"))):
        if is_opt(path.name) and os.access(path, os.X_OK) and path.resolve() not in seen:
            seen.add(path.resolve())
            yield Opt(path, env)
    pythons = [each for each in programs if each.name.startswith("python")]
    for module in BINDINGS:
        with contextlib.suppress(InputError):
            own = replace(env, python=str(pythons[0])) if pythons else env
            yield Bindings(own.interpreter(module.partition(".")[0]), env, [module])


def at_hand(commands: Sequence[Sequence[str]], env: Environment) -> list[Opt]:
    """The usual tools in every version that is on PATH, such as Debian's `mlir-opt-22`, the newest first."""
    flags = [word for words in commands for word in words if _READING.match(word)]
    folders = map(Path, env.variables().get("PATH", "").split(os.pathsep))
    versions = {path.name for folder in folders for name in _KNOWN for path in folder.glob(f"{name}-[0-9]*")}
    names = [*_KNOWN, *sorted(filter(is_opt, versions), reverse=True)]
    return [Opt(program, env, flags) for program in map(env.find, names) if program]


def _without_working_folder(folders: Iterable[Path], env: Environment) -> list[Path]:
    """A program that lies beside the model may be a stranger's, so it is never run on a guess."""
    return [folder for folder in dict.fromkeys(folders) if (env.cwd / folder).resolve() != env.cwd.resolve()]


def _named_in(script: Path) -> list[str]:
    with script.open("rb") as file:
        text = file.read(1 << 16).decode(errors="replace")
    if not text.startswith("#!"):
        return []
    tools = re.findall(r"[\w./+-]*\w-(?:opt|compile)(?:-\d+)?\b(?!-)", text)
    return [tool.replace("-compile", "-opt") for tool in tools]
