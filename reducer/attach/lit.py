"""A lit test that fails until the bug is fixed."""

import re
import shlex
from collections.abc import Sequence

from oracles import placeholders
from oracles.kinds import table as kinds
from oracles.spec import Bug
from oracles.standalone.failure import Failure

CONFIG = """import os
import tempfile

import lit.formats

config.name = "repro"
config.suffixes = [".mlir"]
config.test_format = lit.formats.ShTest()
config.test_exec_root = tempfile.mkdtemp()
config.environment.update({name: os.environ[name] for name in ("PYTHON", "PYTHONPATH", "HOME") if name in os.environ})
"""
_FILE = "\0"
# lit and FileCheck find their keywords anywhere in a line, also inside a word or a string.
_LIT_KEYWORD = re.compile(r"END\.|(?:RUN|XFAIL|REQUIRES|UNSUPPORTED|ALLOW_RETRIES|DEFINE):")
_DIRECTIVE = re.compile(rf"{_LIT_KEYWORD.pattern}|\bCHECK\S{{0,40}}:")
_STRING_COMMENT_OR_DIRECTIVE = re.compile(rf'"(?:[^"\\\n]++|\\.)*+"|//.*|{_DIRECTIVE.pattern}')


def test(ir: str, template: Sequence[str], bug: Bug, failure: Failure, script: str, is_flaky: bool) -> str:
    """`template` is the command, if one can say by itself whether the bug is gone. Otherwise `script` is asked."""
    is_plain = template and not is_flaky and not any(re.search(r"[\n\r]|files/", word) for word in template)
    holds_keyword = bool(_LIT_KEYWORD.search(bug.emits or ""))  # lit would run the rest of the CHECK line
    lines = kinds.of(failure).lit(_line, template, bug, failure) if is_plain and not holds_keyword else []
    if not lines:
        lines = [f"""RUN: bash -c 'bash "$0" "$1"; test $? = 1' "%S/../{script}" "%s\""""]
    body = _STRING_COMMENT_OR_DIRECTIVE.sub(_without_directives, ir)
    return "".join(f"// {line}\n" for line in lines) + "\n" + body


def _without_directives(match: re.Match[str]) -> str:
    """The same to MLIR, and nothing to lit."""
    text = match[0]
    if text.startswith("//"):
        return "" if _DIRECTIVE.search(text) else text
    if text.startswith('"'):
        return _DIRECTIVE.sub(lambda found: f"{found[0][:-1]}\\{ord(found[0][-1]):02X}", text)
    return text.replace(":", " :")  # as in the argument `%RUN: i32`


def _line(template: Sequence[str]) -> str:
    words = (shlex.quote(word.replace("%", "%%")) for word in placeholders.fill_command(template, _FILE))
    return " ".join(word.replace(f"'{_FILE}'", '"%s"').replace(_FILE, "%s") for word in words)
