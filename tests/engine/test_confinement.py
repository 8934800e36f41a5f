"""A run that the user did not type writes only to its own folder, and a failure that this causes is no bug."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from oracles import confinement, process, warm
from oracles.confinement import Confinement
from oracles.environment import Environment
from oracles.oracle import Oracle
from oracles.outcome import Verdict
from oracles.process import Limits
from reducer import Bug, Tool
from reducer.formats import table as formats
from reducer.stored import report as reports
from tests.support.tools import BIN, IREE_OPT, asked, reduce, run, script

pytestmark = pytest.mark.skipif(not confinement.is_available(), reason="needs Landlock")

ADD = """func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = arith.addf %x, %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
"""
ILLEGAL = ADD.replace("arith.addf %x, %x : tensor<4xf32>", "tosa.abs %x : (tensor<4xf32>) -> tensor<4xf32>")
LAYOUT = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"


def writing_a_library(path, run_line="", body=ADD):
    """IR whose target tells IREE to write a static library to `path`."""
    Path("m.mlir").write_text(f"""{run_line}
#cpu = #hal.executable.target<"llvm-cpu", "static", {{cpu = "generic", cpu_features = "", target_triple = "x86_64-unknown-linux-gnu", data_layout = "{LAYOUT}", native_vector_size = 16 : i64, link_embedded = false, link_static = true, static_library_output = "{path}"}}>
module attributes {{hal.device.targets = [#hal.device.target<"local", [#cpu]> : !hal.device]}} {{
{body}}}
""")
    return "m.mlir"


@pytest.fixture
def mine(work):
    """A file of the user's."""
    file = work / "mine.o"
    file.write_text("mine")
    return file


def outcome_of(file, tool, bug=None):
    with Oracle.open(bug or Bug(), tool, "MLIR") as oracle:
        return asked(oracle, file)


@pytest.mark.parametrize(
    "change",
    [
        "echo x > mine.o",
        "echo x >> mine.o",
        "rm mine.o",
        "mv mine.o other.o",
        "mv mine.o ../private/",
        "echo x > ../private/new && mv ../private/new mine.o",
        "ln mine.o ../private/link && echo x > ../private/link",
        "ln -s $PWD/mine.o ../private/link && echo x > ../private/link",
        "mkdir folder",
        "touch new",
    ],
)
def test_nothing_outside_can_be_changed(work, mine, change):
    private = work.with_name("private")
    private.mkdir()
    done = process.run(["sh", "-c", change], confinement=Confinement((private,)))
    assert done.status != 0
    assert list(work.iterdir()) == [mine] and mine.read_text() == "mine"


def test_a_file_outside_cannot_be_truncated(mine):
    import landlock

    if landlock.landlock_abi_version() < 3:
        pytest.skip("Landlock covers truncate(2) from Linux 6.2 on")
    process.run([sys.executable, "-c", "import os; os.truncate('mine.o', 0)"], confinement=Confinement(()))
    assert mine.read_text() == "mine"


def test_the_private_folder_is_free_and_so_are_we(work, mine):
    private = work.with_name("private")
    private.mkdir()
    open_before = len(os.listdir("/proc/self/fd"))
    line = 'cd "$1" && mkdir a && cat "$2" > a/x && mv a/x y && rmdir a && echo x > /dev/null'
    command = ["sh", "-c", line, "sh", private, mine.absolute()]
    assert process.run(command, confinement=Confinement((private, work / "missing"))).ok
    assert (private / "y").read_text() == "mine"
    assert len(os.listdir("/proc/self/fd")) == open_before
    mine.unlink()


@pytest.mark.parametrize("is_trusted", [False, True])
def test_the_fork_of_a_worker_is_confined_unless_trusted(work, mine, is_trusted):
    tool = "import tempfile\nOPTIONS = {}\ndef load(path):\n tempfile.mkstemp(prefix='made')\n open(path, 'w').close()"
    private = work.with_name("private")
    private.mkdir()
    pool = warm.Pool(Path(sys.executable), ["numpy"], Environment(is_trusted=is_trusted))
    done = pool.run(["run_model", tool, mine], Limits(), work, private)
    pool.close()
    assert done.ok == is_trusted
    assert mine.read_text() == ("" if is_trusted else "mine")
    assert list(private.glob("made*"))


def test_what_a_confined_job_imports_is_compiled_only_once(work, monkeypatch):
    Path("lazy.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(work))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    private = work.with_name("private")
    private.mkdir()
    pool = warm.Pool(Path(sys.executable), ["json"])
    for _ in range(2):
        assert pool.run(["names_in", "lazy"], Limits(), work, private).ok
    pool.close()
    assert list(work.glob("__pycache__/lazy.*.pyc"))


@pytest.mark.slow
def test_an_attribute_under_a_run_line_overwrites_nothing_unless_trusted(mine):
    file = writing_a_library(mine, "// RUN: iree-opt --iree-transformation-pipeline %s")
    assert "--trust" in reduce(file, "--file-only", status=1).stderr
    assert mine.read_text() == "mine" and not Path("m.reduced.mlir").exists()
    reduce(file, "--file-only", "--tries=1", "--trust", status=1)
    assert mine.read_bytes().startswith(b"\x7fELF")


@pytest.mark.parametrize("spelling", ["mine.o", r"m\69ne.o", "bytecode"])
def test_a_refused_write_is_no_bug_of_a_built_in_tool(mine, spelling):
    file = writing_a_library(mine if spelling == "bytecode" else spelling)
    if spelling == "bytecode":
        subprocess.run([IREE_OPT, file, "--emit-bytecode", "-o", "m.mlirbc"], check=True)
        file = "m.mlirbc"
    outcome = outcome_of(file, Tool(builtin="iree"))
    assert outcome.verdict is Verdict.COULD_NOT_TEST and "--trust" in outcome.reason
    assert mine.read_text() == "mine"


def test_a_real_bug_in_a_file_that_names_a_path_is_still_one(mine):
    tool = Tool(command=("iree-opt", "{}", "--iree-verify-input-legality"), is_confined=True)
    assert outcome_of(writing_a_library(mine, body=ILLEGAL), tool).shows_bug


def test_a_tool_that_says_that_it_was_refused_shows_no_bug(mine):
    Path("m.mlir").write_text(ADD)
    command = (script("tool.sh", "echo x > mine.o"), "{}")
    assert outcome_of("m.mlir", Tool(command=command, is_confined=True)).verdict is Verdict.COULD_NOT_TEST
    assert outcome_of("m.mlir", Tool(command=command)).passes


def test_the_users_own_flag_may_name_a_folder_and_opens_no_other(mine):
    tool = Tool(builtin="iree", compile_flags=("--iree-hal-dump-executable-sources-to=dumps",))
    assert outcome_of(writing_a_library(mine), tool).verdict is Verdict.COULD_NOT_TEST
    assert list(Path("dumps").iterdir()) and mine.read_text() == "mine"


def test_only_flags_that_name_a_path_open_one(work):
    plain = ["--compile-to=flow", "--iree-llvmcpu-target-cpu=generic", "--x=builtin.module(cse)", "--opset", "17"]
    assert not list(confinement.paths_named_by(plain, work))
    (work / "out").mkdir()
    assert list(confinement.paths_named_by(["--save-params-to", "out/w.irpa"], work)) == [work / "out"]


def test_the_users_own_control_is_free_under_a_built_in_tool(work):
    Path("m.mlir").write_text("no MLIR")
    assert outcome_of("m.mlir", Tool(builtin="iree"), Bug(control="cp {} seen")).shows_bug
    assert Path("seen").exists()


@pytest.mark.slow
def test_a_run_line_stays_confined_in_every_verb(work, mine, monkeypatch):
    """The tool stands for one that the IR has told to write."""
    builds = work.with_name("builds")
    for version in ("1", "2"):
        (builds / version).mkdir(parents=True)
        unless_old = "true" if version == "1" else f'exec {IREE_OPT} "$@"'
        script(
            builds / version / "iree-opt", f'case "$*" in *legality*) (: > {mine}) 2>/dev/null ;; esac\n{unless_old}'
        )
    monkeypatch.setenv("PATH", f"{builds / '2'}:{BIN}:{os.environ['PATH']}")
    Path("m.mlir").write_text(f"// RUN: iree-opt %s --cse --iree-verify-input-legality\n{ILLEGAL}")
    reduce("m.mlir")
    assert reports.read(Path("m.reduced.json")).tool.is_confined
    run("reducer", "attach", "m.reduced.mlir")
    run("reducer", "bisect", "1..2", "m.reduced.mlir", "--builds", f"{builds}/{{version}}")
    assert mine.read_text() == "mine"


def test_without_landlock_a_run_line_needs_a_yes(monkeypatch):
    file = Path("m.mlir")
    file.write_text("// RUN: iree-opt %s --cse\n")
    monkeypatch.setattr(confinement, "is_available", lambda: False)
    (command,) = formats.of(file).commands(file, Environment())
    assert command.argv and "Landlock" in command.doubt
