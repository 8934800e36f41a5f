"""Writes the repro as a test for lit, LLVM's test runner. The test fails until the bug is fixed."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from oracles import placeholders
from oracles.kinds import table as kinds
from oracles.spec import Bug
from oracles.standalone.failure import Failure

# Only a repro in this language is made into a lit test.
LANGUAGE = "mlir"
_CONFIG = """import os
import tempfile

import lit.formats

config.name = "repro"
config.suffixes = [".mlir"]
config.test_format = lit.formats.ShTest()
config.test_exec_root = tempfile.mkdtemp()
config.environment.update({name: os.environ[name] for name in ("PYTHON", "PYTHONPATH", "HOME") if name in os.environ})
"""
# This stands for the test's own path while a command is quoted, since no word of a command can hold it.
_FILE = "\0"
# lit and FileCheck find their keywords anywhere in a line, also inside a word or a string.
_LIT_KEYWORD = re.compile(r"END\.|(?:RUN|XFAIL|REQUIRES|UNSUPPORTED|ALLOW_RETRIES|DEFINE):")
_DIRECTIVE = re.compile(rf"{_LIT_KEYWORD.pattern}|\bCHECK\S{{0,40}}:")
_STRING_COMMENT_OR_DIRECTIVE = re.compile(rf'"(?:[^"\\\n]++|\\.)*+"|//.*|{_DIRECTIVE.pattern}')


def write(folder: Path, text: str) -> None:
    """Writes a test to a new folder, with the configuration that lit needs to run it there."""
    folder.mkdir()
    (folder / "lit.cfg.py").write_text(_CONFIG)
    (folder / "test.mlir").write_bytes(text.encode(errors="surrogateescape"))


def test(ir: str, template: Sequence[str], bug: Bug, failure: Failure, script: str, is_flaky: bool) -> str:
    """The text of the test.

    It runs `template`, a command with `{}` for the file, if one run of that can tell whether the bug is gone.
    Otherwise it runs `script`, one of the bundle's own.
    """
    # A RUN line is a single line, and does not run from the folder that has the bundle's files.
    fits_run_line = not any(re.search(r"[\n\r]|files/", word) for word in template)
    # lit would take the rest of a CHECK line that holds one of its keywords for a command.
    holds_keyword = bool(_LIT_KEYWORD.search(bug.emits or ""))
    can_run_command = template and fits_run_line and not is_flaky
    lines = []
    if can_run_command and not holds_keyword:
        lines = kinds.of(failure).lit(_run_line, template, bug, failure)
    if not lines:
        # The script exits with 1 when the bug is gone.
        lines = [f"""RUN: bash -c 'bash "$0" "$1"; test $? = 1' "%S/../{script}" "%s\""""]
    body = _STRING_COMMENT_OR_DIRECTIVE.sub(_without_directives, ir)
    return "".join(f"// {line}\n" for line in lines) + "\n" + body


def _without_directives(match: re.Match[str]) -> str:
    """Respells a string, a comment or a name so that the IR means the same, and lit finds no directive in it."""
    text = match[0]
    if text.startswith("//"):
        return "" if _DIRECTIVE.search(text) else text
    if text.startswith('"'):
        return _DIRECTIVE.sub(lambda found: f"{found[0][:-1]}\\{ord(found[0][-1]):02X}", text)
    # What is left is a name before its type, as in the argument `%RUN: i32`.
    return text.replace(":", " :")


def _run_line(template: Sequence[str]) -> str:
    """The command as lit takes it: `%s` is the test's path, and any other `%` is doubled."""
    words = (shlex.quote(word.replace("%", "%%")) for word in placeholders.fill_command(template, _FILE))
    return " ".join(word.replace(f"'{_FILE}'", '"%s"').replace(_FILE, "%s") for word in words)
