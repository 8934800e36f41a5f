"""Spares a Python command of the user's its imports, by running it in forks of a warm interpreter.

Importing torch or onnxscript takes far longer than a run on a small model. This is a shortcut: the first and last runs
of a reduction use the unchanged command, and the search drops its shortcuts if they ever disagree with it.
"""

import ast
import json
import re
import shlex
import sys
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from oracles import warm
from oracles.environment import Environment, unwrapped
from oracles.errors import InputError
from oracles.job import Job
from oracles.process import Run
from oracles.standalone import parsing, script_jobs

_PYTHON = re.compile(r"python[\d.]*")
_SHEBANG = re.compile(rb"#! ?(?:\S*/env )?(\S+)\n")
# A shell line with none of these outside quotes is one plain command. Within double quotes, `$` and "`" still act.
_QUOTED = re.compile(r"""'[^']*'|"[^"$`\\]*\"""")
_SHELL_SYNTAX = re.compile(r"""[|&;<>()$`\\"'*?\[\]{}~#!\n]""")
_LARGEST_SCRIPT = 1 << 20
# Importing fewer modules than this takes less time than it is worth telling the worker.
_FEW_MODULES = 5


@dataclass(frozen=True)
class _PythonCommand:
    """A command, split into its interpreter and the arguments that this gets."""

    python: Path
    arguments: tuple[str, ...]

    @property
    def program(self) -> tuple[str, ...]:
        """The arguments that say which code is run."""
        return self.arguments[:2] if self.arguments[0] in ("-c", "-m") else self.arguments[:1]


class ForkedPython:
    """The warm interpreter of one tool. It starts at the first run, and the caller closes it."""

    def __init__(self, env: Environment) -> None:
        self._env = env
        self._lock = threading.Lock()
        self._pool: warm.Pool | None = None
        self._is_possible = not env.is_confined  # What the user did not type gets no shortcut of this kind.
        self._preloaded: set[str] = set()

    def run_line(self, line: str, job: Job) -> Run | None:
        """As `run`, for a shell line that has been filled in."""
        if not job.shortcuts.forked or _SHELL_SYNTAX.search(_QUOTED.sub("", line)):
            return None
        return self.run(shlex.split(line), job)

    def run(self, words: Sequence[str], job: Job) -> Run | None:
        """None if the command has to be run in the usual way."""
        command = _as_python(words, self._env) if job.shortcuts.forked and self._is_possible else None
        pool = self._pool_for(command) if command else None
        if command is None or pool is None:
            return None
        with tempfile.TemporaryDirectory(dir=job.work) as notes:
            argv = ["script_jobs.run", notes, *command.arguments]
            try:
                run = pool.run(argv, job.limits, self._env.cwd, job.work, job.watch, job.shortcuts.variables)
            except InputError:  # The worker died of an import.
                run = None
            if run is None or Path(notes, script_jobs.REFUSAL).exists():
                self._is_possible = False
                return None
            self._preload_for_next_run(pool, Path(notes, script_jobs.IMPORTS))
        return run

    def close(self) -> None:
        if self._pool:
            self._pool.close()

    def _pool_for(self, command: _PythonCommand) -> warm.Pool | None:
        with self._lock:
            if self._pool or not self._is_possible:
                return self._pool
            first_imports = _first_imports(command, self._env.cwd)
            if first_imports is None:
                self._is_possible = False
                return None
            wanted = json.dumps({"modules": first_imports, "files": {}, "variables": {}})
            first_job = json.dumps(["script_jobs.preload", wanted])
            self._pool = warm.Pool(command.python, [first_job], replace(self._env, is_trusted=True))
            return self._pool

    def _preload_for_next_run(self, pool: warm.Pool, imports: Path) -> None:
        """Many packages import most of themselves only when they are first used."""
        try:
            wanted = imports.read_text("utf-8")
            modules = set(json.loads(wanted)["modules"])
        except (OSError, ValueError):  # The run crashed or was stopped.
            return
        with self._lock:
            if len(modules - self._preloaded) < _FEW_MODULES:
                return
            self._preloaded |= modules
        pool.run_in_worker(["script_jobs.preload", wanted])


def _as_python(words: Sequence[str], env: Environment) -> _PythonCommand | None:
    """None unless the command is a Python with no flags of its own, or a script whose `#!` line names one."""
    program = env.find(words[0]) if words else None
    if program is None or unwrapped(program) != program:
        return None
    if _PYTHON.fullmatch(program.name):
        arguments = tuple(words[1:])
        has_code = len(arguments) > 1 and arguments[0] in ("-c", "-m")
        has_script = bool(arguments) and (env.cwd / arguments[0]).is_file()
        return _PythonCommand(program, arguments) if has_code or has_script else None
    with program.open("rb") as file:
        shebang = _SHEBANG.match(file.readline(1024))
    python = env.find(shebang[1].decode(errors="replace")) if shebang else None
    if python is None or not _PYTHON.fullmatch(python.name):
        return None
    return _PythonCommand(python, (str(program), *words[1:]))


def _first_imports(command: _PythonCommand, cwd: Path) -> list[str] | None:
    """The installed modules that the code imports before it does anything else.

    None if it imports only the standard library, so that there is nothing to gain.
    """
    kind, *rest = command.program
    if kind == "-m":
        package = rest[0].partition(".")[0]
        return [] if _is_beside(package, cwd) else [package]
    script = cwd / kind
    if kind != "-c" and script.stat().st_size > _LARGEST_SCRIPT:
        return None
    try:
        with parsing.LOCK:
            code = ast.parse(rest[0] if kind == "-c" else script.read_bytes())
    except (SyntaxError, ValueError):
        return None
    imported = [name for node in ast.walk(code) for name in _imported_by(node)]
    if all(name.partition(".")[0] in sys.stdlib_module_names for name in imported):
        return None

    folder = cwd if kind == "-c" else script.resolve().parent
    first: list[str] = []
    for statement in code.body:
        names = _imported_by(statement)
        is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        # A module of the user's may set something up for the imports after it, as any other statement may.
        if not (names or is_docstring) or any(_is_beside(name.partition(".")[0], folder) for name in names):
            break
        first += names
    return first


def _imported_by(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Import):
        return [each.name for each in node.names]
    return [node.module] if isinstance(node, ast.ImportFrom) and node.module and not node.level else []


def _is_beside(package: str, folder: Path) -> bool:
    return (folder / f"{package}.py").exists() or (folder / package).is_dir()
