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
_DIRECTIVE = re.compile(r"\b(?:END\.|(?:RUN|XFAIL|REQUIRES|UNSUPPORTED|ALLOW_RETRIES|(?:RE)?DEFINE|CHECK\S{0,40}):)")


def test(ir: str, template: Sequence[str], bug: Bug, failure: Failure, script: str, is_flaky: bool) -> str:
    """`template` is the command, if one can say by itself whether the bug is gone. Otherwise `script` is asked."""
    plain = template and not is_flaky and not any(re.search(r"[\n\r]|files/", word) for word in template)
    lines = (kinds.of(failure).lit(_line, template, bug, failure) if plain else []) or [
        f"""RUN: bash -c 'bash "$0" "$1"; test $? = 1' "%S/../{script}" "%s\""""
    ]
    body = re.sub(r"//.*", lambda comment: "" if _DIRECTIVE.search(comment[0]) else comment[0], ir)
    return "".join(f"// {line}\n" for line in lines) + "\n" + body


def _line(template: Sequence[str]) -> str:
    words = (shlex.quote(word.replace("%", "%%")) for word in placeholders.fill_command(template, _FILE))
    return " ".join(word.replace(f"'{_FILE}'", '"%s"').replace(_FILE, "%s") for word in words)
