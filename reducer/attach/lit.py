"""A lit test that fails until the bug is fixed."""

import re
import shlex
from collections.abc import Sequence

from oracles import placeholders
from oracles.failure import Failure
from oracles.spec import Bug

CONFIG = """import tempfile

import lit.formats

config.name = "repro"
config.suffixes = [".mlir"]
config.test_format = lit.formats.ShTest()
config.test_exec_root = tempfile.mkdtemp()
"""
_FILE = "\0"
_DIRECTIVE = re.compile(r"//.*\b(?:END\.|(?:RUN|XFAIL|REQUIRES|UNSUPPORTED|ALLOW_RETRIES|\w*DEFINE|CHECK\S*):).*")


def test(ir: str, template: Sequence[str], bug: Bug, failure: Failure, script: str, is_flaky: bool) -> str:
    """`template` is the command, if one can say by itself whether the bug is gone. Otherwise `script` is asked."""
    plain = template and not is_flaky and not any(re.search(r"[\n\r]|files/", word) for word in template)
    if plain and failure.kind in ("error", "crash") and failure.status:
        lines = [f"RUN: {_line(template)}"]
    elif plain and failure.kind == "hang":
        lines = [f"RUN: timeout {bug.hang:g} {_line(template)}"]
    elif plain and bug.emits and template[0] != "bash" and bug.emits.isprintable() and bug.emits == bug.emits.strip():
        pairs = zip(["", *template], template, strict=False)
        printing = ["-" if before == "-o" else re.sub(r"^(--?o=).*", r"\1-", word) for before, word in pairs]
        # Only standard output: standard error may echo the CHECK line itself.
        lines = [f'RUN: {_line(printing)} | FileCheck "%s"', f"CHECK-NOT{{LITERAL}}: {bug.emits}"]
    else:
        lines = [f"""RUN: bash -c 'bash "$0" "$1"; test $? = 1' "%S/../{script}" "%s\""""]
    return "".join(f"// {line}\n" for line in lines) + "\n" + _DIRECTIVE.sub("", ir)


def _line(template: Sequence[str]) -> str:
    words = (shlex.quote(word.replace("%", "%%")) for word in placeholders.fill_command(template, _FILE))
    return " ".join(word.replace(f"'{_FILE}'", '"%s"').replace(_FILE, "%s") for word in words)
