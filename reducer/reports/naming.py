"""The name by which people know a tool: never that of the interpreter or launcher that starts it."""

import itertools
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from oracles.environment import Environment
from oracles.programs import is_compiler, is_interpreter, without_launchers
from oracles.tools import lookup as tools
from oracles.tools.base import Runner

_IMPORT = re.compile(r"(?m)(?:^|;)[ \t]*(?:from +(\w+)|import +([\w., ]+))")
_IN_TRACEBACK = re.compile(r'File "[^"\n]*-packages/(\w+)')
# Scripts use these to hold data and models, whatever they test. Each names a script only if it imports nothing better.
_PLUMBING = ("numpy", "ml_dtypes", "google", "onnx", "onnx_ir", "onnxruntime")


def of_tool(runner: Runner, output: str = "", stage: Sequence[str] = ()) -> str:
    """`output` is that of a run that failed, and `stage` the command within it that did."""
    if name := runner.title or runner.setup.tool.under_test.builtin:
        return name
    commands = [list(stage)] if stage else runner.own_programs()
    if compiler := next((word for words in commands for word in words if is_compiler(word)), None):
        return Path(compiler).name
    return _of_command(without_launchers(commands[0]), runner.env, output) if commands else "the tool"


def all_text(runner: Runner) -> str:
    """The names of the programs that it runs, and the code that they are given."""
    words = [word for words in runner.programs() for word in words]
    scripts = (_text(runner.env.cwd / word) for word in words if word.endswith((".py", ".sh")))
    return "\n".join([*(Path(word).name if word.startswith("/") else word for word in words), *scripts])


def python_imports(words: list[str], env: Environment) -> tuple[Path | None, list[str]]:
    """The Python that runs a command, directly or by a `#!` line, and the packages that its code imports."""
    program = env.find(words[0])
    if program and not program.name.startswith("python"):
        line = re.match(r"#!(?:\S*env )?(\S*python[\d.]*)\s", script := _text(program))
        return env.find(line[1]) if line else None, _packages(script, env)
    pairs = itertools.pairwise(words)
    code = ({"-m": f"import {word}", "-c": word}.get(flag) or _text(env.cwd / word) for flag, word in pairs)
    return program, _packages("\n".join(code), env)


def _of_command(words: list[str], env: Environment, output: str) -> str:
    if not is_interpreter(words[0]):
        program = env.find(words[0])
        return (program and program.suffix == ".py" and _imported(_text(program), output, env)) or Path(words[0]).name
    for flag, word in zip(words, words[1:], strict=False):  # noqa: RUF007
        if flag == "-m":
            return word.partition(".")[0]
        if flag == "-c":
            return _imported(word, output, env) or next(filter(is_compiler, word.split()), "the command")
        if not word.startswith("-") and word != "{}" and _text(env.cwd / word):
            return _imported(_text(env.cwd / word), output, env) or Path(word).name
    return Path(words[0]).name


def _imported(script: str, output: str, env: Environment) -> str:
    """The package in which it failed, or else the one that it imports."""
    names = _packages(script, env)
    failed = [name for name in _IN_TRACEBACK.findall(output) if name in names and name not in _PLUMBING[:3]]
    own = list(dict.fromkeys(name for name in names if name not in _PLUMBING))
    usual = [name for name in reversed(_PLUMBING[3:]) if name in names]
    name = failed[0] if failed else own[0] if len(own) == 1 else usual[0] if usual and not own else ""
    titles = {row.module: row.title for row in tools.rows().values() if row.module and row.computes}
    return titles.get(name, name)


def _packages(script: str, env: Environment) -> list[str]:
    listed = (first or rest for first, rest in _IMPORT.findall(script))
    names = [re.split(r"\W", each.strip())[0] for text in listed for each in text.split(",")]
    return [n for n in names if n and n not in sys.stdlib_module_names and not (env.cwd / f"{n}.py").exists()]


def _text(file: Path) -> str:
    try:
        with file.open("rb") as opened:
            return opened.read(1 << 16).decode(errors="replace")
    except (OSError, ValueError):
        return ""
