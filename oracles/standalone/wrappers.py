"""The Python scripts that pip installs in place of a wheel's programs."""

from __future__ import annotations

import os
import re
from functools import cache
from pathlib import Path


@cache
def unwrapped(program: Path) -> Path:
    """The binary behind a pip console script, which starts sooner and keeps its signals."""
    script = program.resolve()
    with script.open("rb") as file:
        head = file.read(2048)
    package = re.search(rb"(?m)^from (\w+)[\w.]* import main", head)
    if not (head.startswith(b"#!") and package):
        return program
    root = f"lib*/python*/*-packages/{package[1].decode()}"
    for folder in ("_mlir_libs", "*/_mlir_libs", "_runtime_libs"):
        for binary in script.parent.parent.glob(f"{root}/{folder}/{script.name}"):
            if os.access(binary, os.X_OK):
                return binary
    return program


def is_script(program: Path) -> bool:
    """Whether it is a script with no binary behind it."""
    with unwrapped(program).open("rb") as file:
        return file.read(2) == b"#!"
