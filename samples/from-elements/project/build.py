"""Builds build/compile around the iree-compile that is named on the command line."""

import shutil
import sys
from pathlib import Path

shutil.rmtree("build", ignore_errors=True)
sources = [Path("driver.py"), *sorted(Path("passes").glob("*.py"))]
for source in sources:
    compile(source.read_text(), str(source), "exec")
header = f"#!/usr/bin/env python3\nIREE_COMPILE = {sys.argv[1]!r}\nPASSES = []\n"
program = Path("build/compile")
program.parent.mkdir()
program.write_text("\n".join([header, *(source.read_text() for source in sources), "main()\n"]))
program.chmod(0o755)
