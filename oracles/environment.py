"""Where tools come from: `--python`, then PATH, then our own environment."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from oracles import process
from oracles.errors import InputError, MissingTool

_HINTS = {"iree-run-module": "iree-base-runtime", "iree-": "iree-base-compiler"}


@dataclass(frozen=True)
class Environment:
    """The place where a tool runs. `first` holds folders that are searched before all others."""

    python: str | None = None
    cwd: Path = field(default_factory=Path.cwd)
    first: tuple[Path, ...] = ()
    fixed: tuple[tuple[str, str], ...] = field(default=(), kw_only=True)  # variables that a format sets for all tools

    @property
    def named_python(self) -> Path | None:
        """Never resolved: the link into a virtual environment is what selects it."""
        if self.python is None:
            return None
        path = self.cwd / self.python
        if path.is_dir():
            path = path / "bin" / "python"
        if found := shutil.which(path) or shutil.which(self.python):
            return Path(found).absolute()
        raise InputError(f"--python {self.python} is not a Python interpreter or a virtual environment.")

    @property
    def path(self) -> str:
        named = [python.parent] if (python := self.named_python) else []
        folders = [*self.first, *named, *os.get_exec_path(), Path(sys.executable).parent]
        return os.pathsep.join(map(str, folders))

    @property
    def bash(self) -> Path:
        """Found even where PATH holds nothing but our own command."""
        return self.find("bash") or Path("/bin/bash")

    def spelled(self, program: Path) -> str:
        """As the user has to type it: by its name, if their own PATH leads to it."""
        found = shutil.which(program.name)
        return program.name if found and Path(found).absolute() == program else str(program)

    def variables(self, **extra: str) -> dict[str, str]:
        return {**os.environ, "PATH": self.path, **extra, **dict(self.fixed)}

    def find(self, name: str) -> Path | None:
        found = shutil.which(self.cwd / name if os.sep in name else name, path=self.path)
        return Path(found).absolute() if found else None

    def program(self, name: str) -> Path:
        if found := self.find(name):
            return found
        if os.sep in name and (self.cwd / name).is_file():
            raise InputError(f"{name} is not executable. Run: chmod +x {name}")
        raise InputError(f"Can't find {name}. Put its folder on PATH, or give its full path.")

    def installed(self, name: str) -> Path:
        """A built-in tool's program. With `--python`, no other environment's copy will do."""
        python = self.named_python
        found = self.find(name)
        if found and (python is None or found.parent in (python.parent, *self.first)):
            return found
        package = next(package for prefix, package in _HINTS.items() if name.startswith(prefix))
        where = f"--python {self.python} has no {name}" if python else f"Can't find {name}"
        raise MissingTool(f"{where}. Install {package} there.")

    def interpreter(self, *modules: str, beside: Path | None = None) -> Path:
        """The first Python that has all of `modules`."""
        for python in self._interpreters(beside):
            missing = _missing(python, modules)
            if not missing:
                return python
        raise MissingTool(f"{python} has no {missing}. Install it there, or name another with --python.")

    def _interpreters(self, beside: Path | None) -> Iterator[Path]:
        if named := self.named_python:
            yield named
            return
        if beside and (beside.parent / "python").exists():
            yield beside.parent / "python"
            return
        yield from filter(None, [self.find("python") or self.find("python3")])
        yield Path(sys.executable)


@cache
def _missing(python: Path, modules: tuple[str, ...]) -> str:
    script = (
        "import importlib.util as u, sys; del sys.path[0];"
        "print(*[m for m in sys.argv[1:] if not (u.find_spec(m.partition('.')[0]) and u.find_spec(m))][:1])"
    )
    answer = process.run([python, "-c", script, *modules], process.Limits(60))
    return answer.stdout.strip() if answer.ok else modules[0]


@cache
def unwrapped(program: Path) -> Path:
    """The binary behind a pip console script, which starts sooner and keeps its signals."""
    script = program.resolve()
    with script.open("rb") as file:
        head = file.read(2048)
    if head.startswith(b"#!") and (package := re.search(rb"(?m)^from (\w+)[\w.]* import main", head)):
        root = f"lib*/python*/*-packages/{package[1].decode()}"
        for folder in ("_mlir_libs", "*/_mlir_libs", "_runtime_libs"):
            for binary in script.parent.parent.glob(f"{root}/{folder}/{script.name}"):
                if os.access(binary, os.X_OK):
                    return binary
    return program
