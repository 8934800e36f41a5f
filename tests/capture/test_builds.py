"""Compilers that run as programs of their own, which the tracer sees."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from oracles.spec import Bug
from tests.support.captured import python, replays
from tests.support.tools import BIN, IREE_OPT, reduce, report, script

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs ptrace")]

GOOD = "func.func @f() { return }\n"


@pytest.fixture
def sources(work):
    Path("good.mlir").write_text(GOOD)
    Path("bad.mlir").write_text("not mlir\n" * 20_000)  # It is larger than a pipe's buffer.


@pytest.mark.parametrize(
    "line",
    [
        "{opt} bad.mlir --cse -o out.mlir",
        "cat bad.mlir | {opt} --cse -o out.mlir",
        "{opt} - --cse -o=out.mlir < bad.mlir",
        "{opt} <(cat bad.mlir) --cse -o out.mlir",
        "mkdir sub; cp bad.mlir sub/IN.MLIR; cd sub; {opt} --cse IN.MLIR; s=$?; rm IN.MLIR; exit $s",
    ],
    ids=["file", "pipe", "redirection", "process substitution", "deleted file"],
)
def test_the_input_of_the_step_that_fails_is_recorded(sources, line):
    build = f"{IREE_OPT} good.mlir -o first.mlir; {IREE_OPT} --version > /dev/null; {line.format(opt=IREE_OPT)}"
    recorded, (replay,) = replays(["bash", "-c", build])
    assert recorded.status == 1 and Path("first.mlir").exists()
    assert replay.file.read_bytes() == Path("bad.mlir").read_bytes()
    assert replay.tool.command[0] == IREE_OPT and {"{}", "--cse"} <= set(replay.tool.command)
    assert not any("out.mlir" in word for word in replay.tool.command)


def test_a_wrapper_is_named_in_place_of_its_binary(sources):
    _, (replay,) = replays(["sh", "-c", f"cat bad.mlir | {BIN}/iree-opt --cse"])
    assert Path(replay.tool.command[0]) in (BIN / "iree-opt", Path("iree-opt"))
    assert replay.file.read_bytes() == Path("bad.mlir").read_bytes()


def test_a_failure_that_the_build_expects_is_not_its_bug(sources):
    _, found = replays(["sh", "-c", f"sh -c '{IREE_OPT} bad.mlir; true'; exit 3"])
    assert found == []


def test_a_compile_from_python_is_reduced_under_its_own_flags(work):
    command = python(
        """
        import iree.compiler
        text = "func.func @f(%a: i32) -> i32 { %b = arith.addi %a, %a : i32\\n %c = llvm.freeze %b : i32\\n return %c : i32 }"
        try:
            iree.compiler.compile_str(text, target_backends=["vmvx"])
        except Exception:
            raise SystemExit(1)
        """,
        start="",
    )
    reduce("--file-only", "-o", "m.mlir", "--", *command)
    assert report("m.json")["after"]["ops"] == 1
    assert "--iree-hal-target-backends=vmvx" in report("m.json")["command"]


def test_a_compiler_that_hangs_is_stopped(sources):
    hanging = script("fake-opt", "sleep 600")
    recorded, (replay,) = replays(["sh", "-c", f"{hanging} good.mlir"], Bug(hang=1), longest_call=1)
    assert "had lasted 1 s" in recorded.ending
    assert replay.file.read_text() == GOOD


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_a_program_that_checks_for_leaks_still_passes(work):
    Path("main.c").write_text("int main() { return 0; }")
    if subprocess.run(["sh", "-c", "gcc -fsanitize=address main.c && ./a.out"]).returncode:
        pytest.skip("needs AddressSanitizer")
    assert replays(["sh", "-c", "./a.out && ./a.out"])[0].status == 0


def test_signals_reach_the_processes_that_we_trace(work):
    line = "sleep 600 & kill -STOP $!; kill -CONT $!; kill -TERM $!; wait $!; echo $? > status; yes | head -1"
    assert replays(["sh", "-c", line])[0].status == 0
    assert Path("status").read_text() == f"143{os.linesep}"
