"""Where tools come from: `--python`, then PATH, then our own environment."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from oracles import confinement, python_code
from oracles.confinement import Confinement
from oracles.errors import InputError, MissingTool
from oracles.spec import Tool
from oracles.standalone.wrappers import unwrapped

__all__ = ["Environment", "unwrapped"]

_FIRST_MISSING = """from importlib.util import find_spec
missing = [name for name in sys.argv[1:] if not (find_spec(name.partition(".")[0]) and find_spec(name))]
print(*missing[:1])"""
_HINTS = {"iree-run-module": "iree-base-runtime", "iree-benchmark": "iree-base-runtime", "iree-": "iree-base-compiler"}


@dataclass(frozen=True)
class Environment:
    """The place where a tool runs. `first` holds folders that are searched before all others."""

    python: str | None = None
    cwd: Path = field(default_factory=Path.cwd)
    first: tuple[Path, ...] = ()
    fixed: tuple[tuple[str, str], ...] = field(default=(), kw_only=True)  # variables that a format sets for all tools
    is_trusted: bool = field(default=False, kw_only=True)  # The user gave --trust, so nothing is confined.
    is_confined: bool = field(default=False, kw_only=True)  # The user did not type what runs here.
    writable: tuple[Path, ...] = field(default=(), kw_only=True)  # The paths that the user's own flags name.

    def for_tool(self, tool: Tool) -> "Environment":
        """The same place, confined or not as this tool has to be."""
        is_trusted = self.is_trusted or tool.trust_run_line
        is_confined = not (is_trusted or tool.is_typed)
        named = confinement.paths_named_by((*tool.compile_flags, *tool.import_flags), self.cwd) if is_confined else ()
        writable = tuple(dict.fromkeys((*self.writable, *named)))
        return replace(self, is_trusted=is_trusted, is_confined=is_confined, writable=writable)

    def confinement(self, argv: Iterable[str | Path], *folders: Path) -> Confinement | None:
        """For a run here that may write to `folders`. None if it is not to be confined, or can't be."""
        if not self.is_confined:
            return None
        return confinement.of_run((*argv, *dict(self.fixed).values()), (*folders, *self.writable))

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
        # An empty entry is a stray colon, but it would stand for the working folder.
        searched = filter(None, os.get_exec_path())
        folders = [*self.first, *named, *searched, Path(sys.executable).parent]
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
    answer = python_code.run(python, _FIRST_MISSING, *modules)
    return answer.stdout.strip() if answer.ok else modules[0]
