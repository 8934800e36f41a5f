"""Runs IREE up to its input phase, then our own passes, then the rest of IREE."""

import subprocess
import sys


def iree(source: str, phase: str, text: str = "") -> bytes:
    command = [IREE_COMPILE, source, "--iree-hal-target-backends=llvm-cpu", phase]  # noqa: F821
    run = subprocess.run(command, input=text.encode(), stdout=subprocess.PIPE)
    if run.returncode:
        sys.exit(1)
    return run.stdout


def main() -> None:
    text = iree(sys.argv[1], "--compile-to=input").decode()
    for rewrite in PASSES:  # noqa: F821
        text = rewrite(text)
    iree("-", "--compile-from=input", text)
