"""Which programs a TOOL runs, and what kind of thing each is."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from oracles import placeholders, python_code
from oracles.environment import Environment
from oracles.kinds import table as kinds
from oracles.programs import without_launchers
from oracles.references import reference_of
from oracles.spec import Bug, Tool
from oracles.tools import lookup as tools
from reducer.errors import InputError


class WrongTool(InputError):
    """The tool that would run is not the version under test."""


def commands(bug: Bug, tool: Tool) -> list[list[str]]:
    """The words of each command, from its program on."""
    if bug.test is not None:
        return [[bug.test, "{}"]]
    if (tool := tool.under_test).builtin:
        return [[name] for name in tools.row(tool.builtin).needs(tool, "", kinds.asked_by(bug).needs_a_run)[0]]
    found = [tool.command] if tool.command else placeholders.shell_commands(tool.shell or "")
    return [without_launchers(words) for words in found]


def packages(bug: Bug, tool: Tool, format: str) -> list[str]:
    """Those that a built-in tool and its reference need."""
    sides = [tool, reference_of(bug, tool, format) if bug.mismatch else None]
    needs = (tools.row(side.builtin).needs(side, format, kinds.asked_by(bug).needs_a_run)[1] for side in sides if side)
    return list(dict.fromkeys(name for names in needs for name in names))


def all_commands(bug: Bug, tool: Tool) -> list[list[str]]:
    """Those of the reference too."""
    others = [Tool(shell=bug.reference)] if bug.reference else []
    others += [replace(tool, transform=None)] if tool.transform and (tool.shell or tool.command) else []
    return commands(bug, tool) + [words for other in others for words in commands(Bug(), other)]


def both_rewritten(bug: Bug, tool: Tool, changes: Mapping[str, Sequence[str]]) -> tuple[Bug, Tool]:
    reference = bug.reference and rewritten(Tool(shell=bug.reference), changes).shell
    return replace(bug, reference=reference), rewritten(tool, changes)


def plain_name(name: str) -> str:
    """A program's name in every version: without Debian's suffix, and after LLVM 20's rename of the runner."""
    return re.sub(r"-\d+(?:\.\d+)*$", "", name).replace("mlir-cpu-runner", "mlir-runner")


def is_compiler(name: str) -> bool:
    return plain_name(name).endswith(("-compile", "-opt", "-translate"))


def rewritten(tool: Tool, changes: Mapping[str, Sequence[str]]) -> Tool:
    """The tool with some of its words replaced, each by one or more."""
    if tool.transform is not None:
        runner = rewritten(replace(tool, transform=None), changes)
        return replace(runner, transform=rewritten(tool.under_test, changes).shell)
    if tool.shell is None or not changes:
        return replace(tool, command=tuple(new for word in tool.command for new in changes.get(word, [word])))
    spelled = rf"""(?<![^\s|&;(])(['"]?)({"|".join(map(re.escape, changes))})\1(?![^\s|&;)])"""
    return replace(tool, shell=re.sub(spelled, lambda found: shlex.join(changes[found[2]]), tool.shell))


def script_text(program: Path) -> str:
    """The text of a hand-written script. A binary has none, and nor has the stub that pip makes for one."""
    with program.open("rb") as file:
        text = file.read(1 << 16).decode(errors="replace")
    is_stub = re.search(r"(?m)^from [\w.]+ import (\w+)\n(?:.*\n){1,8} +sys\.exit\(\1\(\)\)\s*\Z", text)
    return text if text.startswith("#!") and not is_stub else ""


def origins(python: Path, modules: list[str], env: Environment, from_cwd: bool = False) -> dict[str, Path]:
    """The file that each module would be imported from. Those that are missing are left out."""
    # The working folder joins the search only after our own imports, and `find_spec` runs nothing that it finds.
    code = (
        "from importlib.util import find_spec\n"
        f"if {from_cwd}: sys.path.insert(0, '')\n"
        "for name in sys.argv[1:]:\n"
        "    try: print(name, find_spec(name).origin)\n"
        "    except Exception: pass"
    )
    run = python_code.run(python, code, *modules, cwd=env.cwd, env=env.variables())
    rows = (line.partition(" ") for line in run.stdout.splitlines())
    return {name: env.cwd / origin for name, _, origin in rows if name in modules and origin != "None"}


def is_within(path: Path, folder: Path) -> bool:
    """A link counts where it stands, as a virtual environment's `python` must."""
    return (path.parent.resolve() / path.name).is_relative_to(folder.resolve())
