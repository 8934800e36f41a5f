"""Python of ours that runs in the user's folder. It must import nothing from there: a stranger may have filled it.

Python looks for modules first in the folder of the script, or with `-c` in the working folder.
"""

import ast
import inspect
import os
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from oracles import process
from oracles.standalone import parsing

# A script starts with this. It can have no `from __future__`, since that is an import too, and would come first.
SCRIPT_START = """import sys
if __name__ == "__main__" and not getattr(sys.flags, "safe_path", False):
    del sys.path[0]  # Import nothing from the folder of this script."""


def run(
    python: Path, code: str, *arguments: str, cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> process.Run:
    """Asks an interpreter a short question. `-I` would not do, since PYTHONPATH may hold the tools under test."""
    # Python 3.13 imports a module before it starts on the code, and only the variable holds that back.
    variables = {**(os.environ if env is None else env), "PYTHONSAFEPATH": "1"}
    argv: list[str | Path] = [python, "-c", f"{SCRIPT_START}\n{code}", *arguments]
    return process.run(argv, process.Limits(60), cwd=cwd, env=variables)


@cache
def source_of(function: Callable[..., Any]) -> str:
    """The source of a function for such a script. Its annotations become strings, which need no imports."""
    source = inspect.getsource(function)
    annotations: list[Any] = []
    with parsing.LOCK:
        tree = ast.parse(source)
    for node in ast.walk(tree):
        annotations += filter(None, (getattr(node, "annotation", None), getattr(node, "returns", None)))
    encoded = source.encode()  # The offsets of `ast` count bytes.
    lines = encoded.splitlines(keepends=True)
    for each in sorted(annotations, key=lambda node: (node.lineno, node.col_offset), reverse=True):
        if ast.unparse(each) in ("str", "int", "float", "bool", "None"):
            continue
        start = sum(map(len, lines[: each.lineno - 1])) + each.col_offset
        end = sum(map(len, lines[: each.end_lineno - 1])) + each.end_col_offset
        encoded = encoded[:start] + repr(ast.unparse(each)).encode() + encoded[end:]
    return encoded.decode()
