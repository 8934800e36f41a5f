"""The workaround of upgrading a built-in tool to its newest release (`fix --try-newest`).

The release is installed into a temporary environment, from the package index that the user's settings name.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import uv

from oracles import deadline, process
from oracles.errors import InputError
from oracles.oracle import Oracle
from oracles.outcome import Answer
from oracles.references import reference_of
from oracles.releases import index_settings
from oracles.tools import lookup as tools
from reducer.diagnose.workarounds.case import WorkaroundCase, WorkaroundResult

_NAME = "the newest release"
_INSTALL_SECONDS = 900


def search(case: WorkaroundCase) -> Iterator[WorkaroundResult]:
    packages = packages_to_install(case.oracle)
    folder = case.source.opening.work / "newest"
    try:
        _install(packages, folder, case)
        result = _attempt(case, folder)
    except InputError as error:
        result = WorkaroundResult(_NAME, _NAME, Answer.CANT_TELL, str(error))
    yield result


def packages_to_install(oracle: Oracle) -> list[str]:
    """The packages of the tool and of its reference. Raises an `InputError` for a tool that is no package."""
    compares = oracle.kind.needs_a_run
    _, packages = tools.of(oracle.tool).needs(oracle.tool, oracle.format, compares)
    if not (oracle.tool.builtin and packages):
        raise InputError("--try-newest needs a built-in tool. For a command, use `reducer bisect --package`.")
    reference = reference_of(oracle.bug, oracle.tool, oracle.format)
    if reference and reference.builtin:
        _, of_reference = tools.of(reference).needs(reference, oracle.format, compares)
        packages = [*packages, *of_reference]
    return list(dict.fromkeys(packages))


def _install(packages: list[str], folder: Path, case: WorkaroundCase) -> None:
    index = index_settings.configured()
    variables = case.oracle.env.variables(**index.variables)
    create = ["venv", "--no-project", "--python", sys.executable, str(folder)]
    install = ["pip", "install", "--python", str(folder / "bin" / "python"), *index.uv_flags, *packages]
    for arguments in (create, install):
        limits = process.Limits(min(_INSTALL_SECONDS, case.source.runs.seconds_left))
        # uv reads its settings from the working folder. In the user's, a stranger's file may name another index.
        run = process.run([uv.find_uv_bin(), *arguments], limits, cwd=folder.parent, env=variables)
        if not run.ok:
            deadline.check()
            message = " ".join(index_settings.without_secrets(run.stderr).split())[-300:]
            raise InputError(f"it can't be installed: {message or run.end.value}")


def _attempt(case: WorkaroundCase, folder: Path) -> WorkaroundResult:
    installed = case.oracle
    with Oracle.open(installed.bug, replace(installed.tool, python=str(folder)), installed.format) as newest:
        versions = ", ".join(f"{package} {version}" for package, version in newest.runner.versions().items())
        name = f"{_NAME}: {versions}"
        return case.attempt(name, name, replace(newest, runs=installed.runs))
