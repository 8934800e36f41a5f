"""Finds the name by which people know a tool, which is never that of the interpreter or launcher that starts it."""

import itertools
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from oracles.environment import Environment
from oracles.programs import is_compiler, is_interpreter, without_launchers
from oracles.tools import lookup as tools
from oracles.tools.base import Runner
from oracles.tools.projects import DATA_PACKAGES, MODEL_PACKAGES

_IMPORT = re.compile(r"(?m)(?:^|;)[ \t]*(?:from +(\w+)|import +([\w., ]+))")
_PACKAGE_IN_TRACEBACK = re.compile(r'File "[^"\n]*-packages/(\w+)')
_PYTHON_IN_SHEBANG = re.compile(r"#!(?:\S*env )?(\S*python[\d.]*)\s")
_MOST_BYTES_READ = 1 << 16


def of_tool(runner: Runner, output: str = "", stage: Sequence[str] = ()) -> str:
    """`output` is that of a run that failed, and `stage` is the command of a pipe that did."""
    name = runner.title or runner.setup.tool.under_test.builtin
    if name:
        return name
    commands = [list(stage)] if stage else runner.own_programs()
    for word in itertools.chain(*commands):
        if is_compiler(word):
            return Path(word).name
    return _of_command(without_launchers(commands[0]), runner.env, output) if commands else "the tool"


def all_text(runner: Runner) -> str:
    """The names of the programs that a tool runs, and the code that they are given."""
    words = list(itertools.chain(*runner.programs()))
    names = [Path(word).name if word.startswith("/") else word for word in words]
    scripts = [_start_of(runner.env.cwd / word) for word in words if word.endswith((".py", ".sh"))]
    return "\n".join([*names, *scripts])


def python_imports(words: list[str], env: Environment) -> tuple[Path | None, list[str]]:
    """The Python that runs a command, directly or by a `#!` line, and the packages that its code imports."""
    program = env.find(words[0])
    if program and not program.name.startswith("python"):
        script = _start_of(program)
        shebang = _PYTHON_IN_SHEBANG.match(script)
        python = env.find(shebang[1]) if shebang else None
        return python, _imported_packages(script, env)
    code = []
    for flag, word in itertools.pairwise(words):
        if flag == "-m":
            code.append(f"import {word}")
        else:
            code.append(word if flag == "-c" else _start_of(env.cwd / word))
    return program, _imported_packages("\n".join(code), env)


def _of_command(words: list[str], env: Environment, output: str) -> str:
    if not is_interpreter(words[0]):
        program = env.find(words[0])
        is_python = program is not None and program.suffix == ".py"
        package = _package_under_test(_start_of(program), output, env) if program and is_python else ""
        return package or Path(words[0]).name
    for flag, word in itertools.pairwise(words):
        if flag == "-m":
            return word.partition(".")[0]
        if flag == "-c":
            return _package_under_test(word, output, env) or next(filter(is_compiler, word.split()), "the command")
        script = "" if word.startswith("-") or word == "{}" else _start_of(env.cwd / word)
        if script:
            return _package_under_test(script, output, env) or Path(word).name
    return Path(words[0]).name


def _package_under_test(script: str, output: str, env: Environment) -> str:
    """The package in which a script failed, or else the only one that it may be about. Empty if that is unclear."""
    imported = [name for name in _imported_packages(script, env) if name not in DATA_PACKAGES]
    in_traceback = [name for name in _PACKAGE_IN_TRACEBACK.findall(output) if name in imported]
    unusual = {name for name in imported if name not in MODEL_PACKAGES}
    if in_traceback:
        name = in_traceback[0]
    elif unusual:
        name = unusual.pop() if len(unusual) == 1 else ""
    else:
        name = next((each for each in MODEL_PACKAGES if each in imported), "")
    titles = {row.module: row.title for row in tools.rows().values() if row.module and row.computes}
    return titles.get(name, name)


def _imported_packages(script: str, env: Environment) -> list[str]:
    """The installed packages that Python code imports. The standard library and the user's modules are left out."""
    names = []
    for after_from, after_import in _IMPORT.findall(script):
        names += [re.split(r"\W", each.strip())[0] for each in (after_from or after_import).split(",")]
    outside_library = [name for name in names if name and name not in sys.stdlib_module_names]
    return [name for name in outside_library if not (env.cwd / f"{name}.py").exists()]


def _start_of(file: Path) -> str:
    """The first lines of a script. A word of a command that names no file gives nothing."""
    try:
        with file.open("rb") as opened:
            return opened.read(_MOST_BYTES_READ).decode(errors="replace")
    except (OSError, ValueError):
        return ""
