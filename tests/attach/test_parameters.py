"""Files that the tool needs reach the bundle or are named, and no more of an archive's weights than the bug needs."""

import json
import subprocess
from pathlib import Path

import iree.runtime
import numpy as np
import pytest

from reducer import Bug, NotReproduced, Tool, attach_file, files, reduce_file
from tests.support.tools import BIN, chain, run

pytestmark = pytest.mark.slow

MODEL = """util.global private @w = #flow.parameter.named<"model"::"w"> : tensor<4xf32>
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %w = util.global.load @w : tensor<4xf32>
  %y = arith.addf %x, %w : tensor<4xf32>
  return %y : tensor<4xf32>
}
"""
USED = np.float32([1234.5, 6789.25])
UNUSED = np.float32([4321.5, 9876.25])


@pytest.fixture(autouse=True)
def archive(work):
    index = iree.runtime.ParameterIndex()
    index.add_buffer("w", USED)
    index.add_buffer("secret.layer", UNUSED)
    index.create_archive_file("my weights.irpa")
    Path("m.mlir").write_text(MODEL)


def contents(bundle):
    return b"".join(path.read_bytes() for path in bundle.rglob("*") if path.is_file())


def test_zeros_stand_in_where_they_show_the_bug(monkeypatch):
    tool = Tool(builtin="iree", device="local-sync", parameters=("model=my weights.irpa",))
    out = reduce_file("m.mlir", tool=tool, jobs=1, file_only=True).output
    bundle = attach_file(out).folder
    for private in (USED.tobytes(), UNUSED.tobytes(), b"secret.layer", b"my weights"):
        assert private not in contents(bundle)
    Path("my weights.irpa").unlink()
    monkeypatch.setenv("PATH", str(BIN), prepend=":")
    assert subprocess.run(["bash", bundle / "repro.sh"], capture_output=True).returncode == 0


def test_values_that_the_bug_needs_are_given_away_by_name():
    Path("m.mlir").write_text(MODEL.replace("4xf32", "2xf32"))
    line = (
        "iree-compile {} --iree-hal-target-backends=vmvx | "
        "iree-run-module --module=- --function=main --input=2xf32=0 '--parameters=model=my weights.irpa'"
    )
    out = Path("m.mlir")
    stored = {"format": 1, "sha256": files.digest(out), "command": [line], "failure": {"kind": "emits", "message": ""}}
    Path("m.json").write_text(json.dumps(stored | {"bug": {"emits": "=1234.5"}, "tool": {"shell": line}}))
    said = run("reducer", "attach", out, "--trust").stdout
    assert "original values remain, in w of my weights.irpa" in said
    held = contents(out.with_suffix(".repro"))
    assert USED.tobytes() in held
    assert UNUSED.tobytes() not in held and b"secret.layer" not in held


def test_a_folder_that_the_bundle_lacks_is_named():
    Path("headers").mkdir()
    line = 'test -d headers && grep -q math.erf {} && echo "error: no erf" >&2 && exit 1; true'
    out = reduce_file(chain(1, 0), Bug(texts=("no erf",)), Tool(shell=line), jobs=1, file_only=True).output
    with pytest.raises(NotReproduced, match="lacks headers"):
        attach_file(out)
