"""Tells which compiler is under test: closely enough to know when old verdicts no longer hold."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from oracles import placeholders, python_code
from oracles.environment import Environment
from oracles.errors import MissingTool
from oracles.oracle import Oracle
from oracles.programs import is_compiler, without_launchers
from oracles.spec import Bug, Tool
from oracles.tools import projects
from oracles.tools.command import versions_of
from reducer.formats import subject
from reducer.reports import naming
from reducer.stored import fingerprint
from reducer.stored.migrations.cache_keys import as_key

_SYSTEM_FOLDERS = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")
_CODE = (".py", ".so", ".dylib")
_WHERE = """import importlib.util, json
specs = filter(None, map(importlib.util.find_spec, sys.argv[1:]))
print(json.dumps([place for spec in specs for place in spec.submodule_search_locations or [spec.origin] if place]))"""


@dataclass(frozen=True)
class Toolchain:
    """For the files of one format."""

    tools: tuple[Tool, ...]  # asked in turn
    versions: dict[str, str]  # as the tools give them
    packages: dict[str, str]  # the versions of the compilers' Python packages
    named_files: tuple[Path, ...]  # scripts and flag files, as the command names them
    key: str  # changes with any of that, with BUG, with a rebuilt program, and with our own code


def identify(bug: Bug, tool: Tool, format: str) -> Toolchain:
    env, wanted = Environment(tool.python), subject.tools_to_try(bug, tool, format)
    tools, versions, commands = list[Tool](), dict[str, str](), list[list[str]]()
    missing: list[MissingTool] = []
    imports: dict[Path, set[str]] = {}  # the packages under test, by the Python that imports them
    for each in wanted:
        try:
            with Oracle.open(bug, each, format, env) as oracle:
                versions |= oracle.versions()
                commands += oracle.runner.programs() or [[str(env.interpreter(*oracle.runner.versions()))]]
                if oracle.runner.module:
                    package = oracle.runner.module.partition(".")[0]
                    imports.setdefault(env.interpreter(package), set()).add(package)
            tools.append(each)
        except MissingTool as error:
            missing.append(error)
    if not tools:
        raise missing[0]
    for line in filter(None, (bug.control, bug.reference)):
        commands += placeholders.shell_commands(line)
    named = tuple(dict.fromkeys(_named_files(commands, env)))
    programs = {*filter(None, (env.find(words[0]) for words in commands))}
    called = _called_by({env.cwd / file for file in (*programs, *named)}, env)
    for words in commands:
        python, modules = naming.python_imports(without_launchers(words), env)
        if python and modules:
            imports.setdefault(python, set()).update(modules)
    # Not the Python behind a wrapper, which counts by its packages.
    versions = versions_of(program for program in sorted(called - programs) if is_compiler(program.name)) | versions
    programs |= called
    packages = {name: version for program in sorted(programs) for name, version in _packages_beside(program)}
    stamps = sorted((file.name, fingerprint.of_program(env.cwd / file)) for file in {*programs, *named})
    sources = [stamp for python, modules in sorted(imports.items()) for stamp in _source_stamps(python, modules, env)]
    facts = [
        as_key(bug),
        [as_key(each) for each in tools],
        versions,
        packages,
        stamps,
        fingerprint.of_own_code(),
        sources,
    ]
    key = hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()
    return Toolchain(tuple(tools), versions, packages, named, key)


def differences(ours: Toolchain, theirs: Toolchain) -> list[str]:
    """A package that only one of two machines has can't be what the command runs."""
    shared = ours.packages.keys() & theirs.packages.keys()
    pairs = {name: (ours.packages[name], theirs.packages[name]) for name in sorted(shared)}
    pairs |= {name: (version, theirs.versions.get(name, "missing")) for name, version in ours.versions.items()}
    return [f"its {name} is {there}, and ours is {here}" for name, (here, there) in pairs.items() if here != there]


def _named_files(commands: list[list[str]], env: Environment) -> Iterator[Path]:
    for words in commands:
        for before, word in zip(["", *words], words, strict=False):
            flag, _, value = word.rpartition("=")
            is_on_path = not before and "/" not in word
            if not ({before, flag} & {"-o", "--o", ">"} or is_on_path) and _is_file(env.cwd / value.lstrip("@")):
                yield Path(value.lstrip("@"))


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except (OSError, ValueError):  # a word that is too long to be a name
        return False


def _called_by(scripts: set[Path], env: Environment) -> set[Path]:
    """A script hides the compiler, so the programs that it mentions are taken to be under test too."""
    called: set[Path] = set()
    pending = list(scripts)
    while pending:
        script = pending.pop()
        text = os.path.expandvars(fingerprint.script_text(script) or "")
        for word in set(re.findall(r"[\w./+-]{1,200}", text)):
            # What follows `$(dirname $0)` looks like an absolute path.
            found = env.find(word) or (env.find(f"{script.parent}{word}") if word.startswith("/") else None)
            if found is None or found in called:
                continue
            is_python = bool(re.fullmatch(r"python[\d.]*", found.name))
            is_installed = os.sep not in word or str(found.parent) in _SYSTEM_FOLDERS
            is_wanted = is_compiler(word) or is_python or not is_installed
            if is_wanted or (str(found.parent) not in _SYSTEM_FOLDERS and fingerprint.script_text(found) is None):
                called.add(found)
            if not is_installed:
                pending.append(found)
    return called


def _source_stamps(python: Path, modules: set[str], env: Environment) -> Iterator[str]:
    """A package that is run from its sources or its build folder changes under one version number."""
    run = python_code.run(python, _WHERE, *sorted(modules), env=env.variables())
    for place in map(Path, json.loads(run.stdout.splitlines()[-1]) if run.ok else []):
        if place.parent.name in ("site-packages", "dist-packages"):
            yield from sorted(each.name for each in place.parent.glob(f"{place.stem}*.dist-info"))
            continue
        for file in sorted(place.rglob("*")) if place.is_dir() else [place]:
            if file.suffix in _CODE and file.is_file():
                yield f"{file.name} {fingerprint.of_program(file)}"


def _packages_beside(program: Path) -> Iterator[tuple[str, str]]:
    if program.name.startswith("python") or "python" in (fingerprint.script_text(program) or "")[:300]:
        home = program if program.name.startswith("python") else program.resolve()
        for info in home.parent.parent.glob("lib*/python*/*-packages/*.dist-info"):
            name, _, version = info.stem.partition("-")
            if projects.COMPILER_PACKAGE.search(name):
                yield name.replace("_", "-"), version
