"""Keeps the keys of caches the same from release to release, though options are added.

A key holds the options that name the bug and the tool. Those of the first release are always in it. A later option is
in it only where the user gives it, so a new option needs no change here.
"""

from dataclasses import asdict
from typing import Any

from oracles.spec import Bug, Tool

_FIRST_BUG_OPTIONS = {
    "texts",
    "regexes",
    "crash",
    "hang",
    "emits",
    "mismatch",
    "rtol",
    "atol",
    "reference",
    "test",
    "test_must_fail",
    "any_match",
    "control",
}
_FIRST_TOOL_OPTIONS = {
    "command",
    "shell",
    "builtin",
    "python",
    "opt_tool",
    "compile_flags",
    "import_flags",
    "entry",
    "device",
    "provider",
    "dims",
}


def as_key(spec: Bug | Tool) -> dict[str, Any]:
    always_in_key = _FIRST_BUG_OPTIONS if isinstance(spec, Bug) else _FIRST_TOOL_OPTIONS
    defaults = asdict(type(spec)())
    return {name: value for name, value in asdict(spec).items() if name in always_in_key or value != defaults[name]}
