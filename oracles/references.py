"""Chooses the reference with which a tool is compared, and the environment in which that runs."""

import atexit
import contextlib
import os
import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from oracles import placeholders
from oracles.environment import Environment
from oracles.errors import InputError, MissingTool, VersionUnavailable
from oracles.formats import table as formats
from oracles.kinds import table as kinds
from oracles.programs import without_launchers
from oracles.spec import Bug, Tool
from oracles.standalone.wrappers import is_script, unwrapped
from oracles.tools import lookup as tools
from oracles.tools.base import Runner, Setup

_RELEASE = re.compile(r"(?:([\w.-]+)==)?v?(\d[\w.+!-]*)")
# A release stays locked in the cache until this process ends, since oracles are opened again and again.
_releases_in_use = contextlib.ExitStack()
atexit.register(_releases_in_use.close)


@dataclass(frozen=True)
class Elsewhere:
    """The place that `--against` names."""

    programs: Path
    python: Path | None
    # For a release, what pip has to install to get the same.
    requirements: tuple[str, ...] = ()


def reference_of(bug: Bug, tool: Tool, format: str) -> Tool | None:
    """The tool that is trusted, where the bug needs one. None too for a slowdown with nothing to compare with."""
    row = tools.of(tool)
    kind = kinds.asked_by(bug)
    if kind.measures:
        return _for_measuring(bug, tool)
    if bug.against is not None:
        return tool
    return row.reference(bug, tool, format) if kind.compares or row.optimises else None


def opened(setup: Setup) -> Runner | None:
    """The reference of the tool that `setup` is for. The caller closes it."""
    bug = setup.bug
    reference = reference_of(bug, setup.tool, setup.format)
    if reference is None:
        return None
    if bug.against is None:
        # A reference for results is set to be plain. One for time runs as it does for any user.
        return tools.opened(replace(setup, tool=reference, is_reference=not bug.is_measured))
    place = elsewhere(bug, setup.tool, setup.format)
    python = str(place.python) if place.python else setup.env.python
    env = replace(setup.env, python=python, first=(place.programs,))
    _require_program_from(place, reference, env, bug.against)
    try:
        return tools.opened(replace(setup, tool=replace(reference, python=python), env=env))
    except MissingTool as error:
        raise MissingTool(f"With --against {bug.against}: {error}") from None


def elsewhere(bug: Bug, tool: Tool, format: str) -> Elsewhere:
    """A release is installed if it is not in the cache."""
    assert bug.against is not None
    if tool.transform is not None:
        raise InputError("--against can't be combined with --transform, whose reference is the model before it.")
    path = Path(bug.against).expanduser().absolute()
    release = _RELEASE.fullmatch(bug.against)
    # A folder that happens to be named like a release may be a stranger's, so it has to be written as ./1.20.1.
    if release:
        return _release(bug, tool, format, release[1], release[2])
    if path.is_dir():
        folder = path / "bin" if (path / "bin").is_dir() else path
        return Elsewhere(folder, folder / "python" if (folder / "python").exists() else None)
    python = Environment().find(str(path) if os.sep in bug.against else bug.against)
    if python is None:
        raise InputError(f"--against {bug.against} is not a release, a Python, or a folder of programs.")
    return Elsewhere(python.parent, python)


def _for_measuring(bug: Bug, tool: Tool) -> Tool | None:
    if tool.transform is not None:
        raise InputError("--transform can't be timed. Give its line as --shell, to measure the command itself.")
    if bug.metric is not None and tool.builtin:
        raise InputError("--metric reads what your own command prints. Give that command after --, or as --shell.")
    # A command's time includes its start, and a built-in tool's does not.
    if bug.reference is not None and tool.builtin:
        raise InputError("A built-in tool can't be timed against a command. Give --against or --reference-with.")
    if bug.reference_with is not None and not tool.builtin:
        raise InputError("A command can't be timed against a built-in tool. Give --against or --reference.")
    if bug.against is not None:
        return tool
    if bug.names_reference:
        shared = {"python": tool.python, "entry": tool.entry, "threads": tool.threads, "backward": tool.backward}
        return Tool(builtin=bug.reference_with, shell=bug.reference, **shared)  # type: ignore[arg-type]
    return tools.of(tool).unoptimised(bug, tool)


def _release(bug: Bug, tool: Tool, format: str, package: str | None, version: str) -> Elsewhere:
    row = tools.of(tool)
    if package is None and not row.packages:
        raise InputError(f"Say whose release it is, as in --against iree-base-compiler=={version}.")
    if tool.builtin:
        _, needs = row.needs(tool, format, kinds.asked_by(bug).needs_a_run)
    else:
        needs = list(formats.of(format).packages)
    library = formats.of(format).library
    package = package or row.packages[0]
    # The user's own copy of a large library is borrowed, unless that is the very package to install.
    return _installed(package, version, tuple(needs), "" if package == library else library, tool.python)


@cache
def _installed(package: str, version: str, needs: tuple[str, ...], library: str, python: str | None) -> Elsewhere:
    # These import what talks to a package index, which is slow.
    from oracles.releases import index_settings, packages
    from oracles.releases.installer import Installer
    from oracles.releases.wheels import Wheels

    settings = index_settings.configured()
    known = packages.history(package, settings)
    try:
        if not known:
            raise InputError(f"No package {package} was found.")
        release = known[packages.position(known, package, version)]
        wheels = Wheels(packages.family(package)[-1], settings, Installer(), library, python)
        installed = _releases_in_use.enter_context(wheels.using(release, needs))
    except (InputError, VersionUnavailable) as error:
        # Where several tools are tried, another may have such a release.
        raise MissingTool(f"--against {version} can't be used: {error}") from None
    return Elsewhere(installed.bin, installed.python, tuple(wheels.requirements(release, needs)))


def _require_program_from(place: Elsewhere, tool: Tool, env: Environment, against: str) -> None:
    """A command that runs nothing of the other place would be compared with itself, and always seem healthy."""
    if tool.builtin:
        return
    commands = [list(tool.command)] if tool.command else placeholders.shell_commands(tool.shell or "")
    names = [without_launchers(words)[0] for words in commands]
    for name in names:
        program = env.find(name)
        if program is None:
            continue
        is_from_there = os.sep not in name and program.parent == place.programs
        may_call_it = is_script(program) and unwrapped(program) == program
        if is_from_there or may_call_it:
            return
    raise InputError(
        f"With --against {against}, your command would run the same {names[0]} on both sides. "
        "Name the program without its folder, and check that the reference has it. Or give --reference CMD."
    )
