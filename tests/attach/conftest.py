"""A user with a home folder and a name, who has reduced a file and now attaches it."""

import os
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from reducer import Tool, reduce_file

LLVM = Path("/usr/lib/llvm-22/bin")
OURS = Path(sys.executable).parent
SLICE = """func.func @crop(%x: tensor<3x9xf32>) -> tensor<?x7xf32> {
  %0 = tosa.cast %x : (tensor<3x9xf32>) -> tensor<?x9xf32>
  %1 = tosa.const_shape {values = dense<0> : tensor<2xindex>} : () -> !tosa.shape<2>
  %2 = tosa.const_shape {values = dense<[-1, 7]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %3 = tosa.slice %0, %1, %2 : (tensor<?x9xf32>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<?x7xf32>
  return %3 : tensor<?x7xf32>
}
"""


@dataclass
class Desk:
    home: Path
    elsewhere: Path
    slice = SLICE

    def reduce(self, bug, *command, text=SLICE, name="secret.mlir", tool=None, whole=False, **options):
        """Unless `whole`, the time is up at once, which gives a verified file and its report."""
        Path(name).write_text(text)
        limit = None if whole else 1e-6
        return reduce_file(name, bug, tool or Tool(command=command), jobs=1, max_time=limit, **options).output

    def attach(self, *arguments, answer="", **variables):
        command = [sys.executable, "-c", "from reducer.cli import main; main()", "attach", *map(str, arguments)]
        return subprocess.run(command, input=answer, capture_output=True, text=True, env=os.environ | variables)

    def bundle(self, out):
        """The zip, unpacked far from where it was made."""
        done = self.attach(out)
        assert done.returncode == 0, done.stderr
        with zipfile.ZipFile(out.with_suffix(".repro.zip")) as archive:
            archive.extractall(self.elsewhere)
        return self.elsewhere / "repro"

    def run(self, *command, first=None):
        path = os.pathsep.join(map(str, filter(None, [first, LLVM, OURS, "/usr/bin", "/bin"])))
        return subprocess.run(command, cwd="/", env={"PATH": path}, capture_output=True, text=True, errors="replace")

    def replay(self, bundle, *arguments, first=None):
        return self.run("sh", bundle / "repro.sh", *arguments, first=first).returncode

    def lit(self, bundle, first=None):
        """Whether the test passes. A test that lit can't read is neither a pass nor a failure."""
        said = self.run(OURS / "lit", bundle / "lit", first=first).stdout
        assert "PASS: " in said or "FAIL: " in said, said
        return "PASS: " in said

    def script(self, path, body):
        (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/bash\n{body}\n")
        path.chmod(0o755)
        return path

    def release(self, program, body):
        """A folder with another release of a tool."""
        return self.script(self.elsewhere / "release" / program, body).parent


@pytest.fixture
def desk(tmp_path, monkeypatch):
    if not (LLVM / "mlir-opt").exists():
        pytest.skip("needs Debian's mlir-22-tools")
    (work := tmp_path / "quillon" / "my modèls").mkdir(parents=True)
    for name, value in {"HOME": work.parent, "LOGNAME": "quillon", "PATH": f"{LLVM}:{os.environ['PATH']}"}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(work)
    return Desk(work.parent, tmp_path / "moved $(false) here")
