"""Runs a Python command of the user's in a fork of a warm worker, as `python SCRIPT ARGS` would run it.

The worker has imported the installed packages that the script needs, and never the user's own modules.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import gc
import importlib
import importlib.util
import io
import json
import os
import runpy
import sys
import threading
import types
from pathlib import Path
from typing import Any

# A fork writes one of these files to the folder that it is given.
IMPORTS = "imports.json"
REFUSAL = "cannot-fork"

_can_fork = True


def preload(wanted: str) -> None:
    """Runs in the worker. `wanted` is JSON, as `_report_imports` writes it."""
    global _can_fork
    request = json.loads(wanted)
    before = {name: os.environ.get(name) for name in request["variables"]}
    # A script may set a variable before an import, for that package to read.
    os.environ.update(request["variables"])
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        for name in request["modules"]:
            if _is_installed_as(name.partition(".")[0], request["files"]):
                with contextlib.suppress(Exception, SystemExit):  # The script will meet the fault itself.
                    importlib.import_module(name)
    for name, value in before.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    # A fork would lack the threads that an import started, and its output would lack what an import printed.
    _can_fork = _can_fork and threading.active_count() == 1 and not printed.getvalue()


def _is_installed_as(package: str, files: dict[str, str]) -> bool:
    """Whether it is an installed package, and the worker would import the same file as the script did."""
    try:
        spec = importlib.util.find_spec(package)
    except (ImportError, ValueError):
        return False
    if spec is None or files.get(package, spec.origin) != spec.origin:
        return False
    place = spec.origin or next(iter(spec.submodule_search_locations or ()), "")
    is_in_standard_library = not spec.has_location or place.startswith(os.path.dirname(os.__file__))
    return "-packages" in place or (bool(spec.origin) and is_in_standard_library)


def run(folder: str, *arguments: str) -> int:
    """Runs in a fork. `arguments` are those of `python`: a script, `-c CODE` or `-m MODULE`, and what follows."""
    if not _can_fork:
        Path(folder, REFUSAL).touch()
        return 0
    inherited = set(sys.modules)
    variables = dict(os.environ)
    atexit._clear()  # The worker's own handlers would delete what its other forks still need.
    sys.modules["__main__"] = main = types.ModuleType("__main__")
    status = _status_of(main, arguments)
    _shut_down(main)
    with contextlib.suppress(Exception):
        _report_imports(Path(folder, IMPORTS), inherited, variables)
    return status


def _status_of(main: types.ModuleType, arguments: tuple[str, ...]) -> int:
    try:
        _execute(main, *arguments)
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return (stop.code or 0) & 0xFF
        print(stop.code, file=sys.stderr)
        return 1
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
        return 1
    return 0


def _execute(main: types.ModuleType, first: str, *rest: str) -> None:
    is_isolated = getattr(sys.flags, "safe_path", False)
    own_folder = {"-c": "", "-m": os.getcwd()}.get(first, os.path.dirname(os.path.realpath(first)))
    sys.path[:0] = [] if is_isolated else [own_folder]
    if first == "-m":
        sys.argv = list(rest)
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    elif first == "-c":
        sys.argv = [first, *rest[1:]]
        exec(compile(rest[0], "<string>", "exec", dont_inherit=True), vars(main))
    else:
        sys.argv = [first, *rest]
        main.__file__ = os.path.abspath(first)
        exec(compile(Path(first).read_bytes(), main.__file__, "exec", dont_inherit=True), vars(main))


def _shut_down(main: types.ModuleType) -> None:
    """Does what the interpreter does at its exit, which a fork skips."""
    for thread in threading.enumerate():
        if thread is not threading.current_thread() and not thread.daemon:
            thread.join()
    atexit._run_exitfuncs()
    # A file that the script left open is written out only when nothing refers to it any more.
    vars(main).clear()
    gc.collect()
    ctypes.CDLL(None).fflush(None)


def _report_imports(file: Path, inherited: set[str], variables: dict[str, str]) -> None:
    """Lists what this run had to import, so that the worker can import it for the next."""
    modules = [name for name in list(sys.modules) if name not in inherited]
    packages: dict[str, Any] = {name: sys.modules.get(name) for name in {each.partition(".")[0] for each in modules}}
    files = {name: getattr(getattr(package, "__spec__", None), "origin", None) for name, package in packages.items()}
    changed = {name: value for name, value in os.environ.items() if variables.get(name) != value}
    file.write_text(json.dumps({"modules": modules, "files": files, "variables": changed}), "utf-8")
