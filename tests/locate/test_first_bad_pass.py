"""The first pass and pattern that make a result wrong, with mlir-opt 22."""

import subprocess
from pathlib import Path

import pytest

from reducer import Bug, Tool
from reducer.diagnose.locate import steps
from reducer.page import single
from reducer.runs.service import Runs
from reducer.search.settings import Settings
from reducer.stored.report import read
from tests.locate.support import ALL, LOWERING, RUN, issue, located, mlir, rows
from tests.support.tools import SAMPLES, script

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("llvm")]

LOOP = (SAMPLES / "wrong-pass/model.mlir").read_text()


def result(line):
    return subprocess.run(["bash", "-o", "pipefail", "-c", line], capture_output=True, text=True, check=True).stdout


def test_a_pipeline_that_is_typed_once_gives_its_pass_and_pattern():
    tool = Tool(transform="mlir-opt {} --cse --sccp --canonicalize --symbol-dce -o {out}", shell=RUN)
    report = located(mlir(LOOP), Bug(mismatch=True), tool)
    assert (report["failing_pass"], report["same_pass_on_original"]) == ("canonicalize", True)
    assert "the pass at fault" in report["pinned_by"] and not report.get("weak_pin")
    rewrite = report["failing_rewrite"]
    assert rewrite["pattern"].endswith("WhileMoveIfDown") and rewrite["op"] == "scf.while" and rewrite["is_confirmed"]
    right = result(RUN.format("m.mlir"))
    assert result(RUN.format(report["change"]["before"])) == right != result(RUN.format(report["change"]["after"]))
    (workaround,) = report["workarounds"]
    assert "disable-patterns" in workaround["line"] and workaround["works_on_original"]
    assert result(f"{workaround['line']} && {RUN.format('m.transformed.mlir')}") == right
    assert report["minimal_tool"]["transform"] == "mlir-opt {} --canonicalize -o {out}"
    assert not {"One pass", "Others", "Float64"} & rows().keys()
    title, text = issue("m.reduced.mlir")
    assert title.startswith("[mlir] `mlir-opt` gives wrong results in `canonicalize`")
    assert "WhileMoveIfDown" in text and "```diff" in text


def test_a_build_without_counters_gives_the_rewrite_by_the_option_of_canonicalize():
    old = script("old-opt", 'case "$*" in *--log-actions-to*|*debug-counter*) exit 1;; esac\nexec mlir-opt "$@"')
    line = f"{old} {{}} --canonicalize {LOWERING} | mlir-runner -e main --entry-point-result=i32"
    report = located(mlir(LOOP), Bug(mismatch=True, reference=RUN), Tool(shell=line))
    assert report["failing_rewrite"]["pattern"] is None
    assert result(RUN.format(report["change"]["before"])) != result(RUN.format(report["change"]["after"]))
    assert "--canonicalize" not in report["workarounds"][0]["line"]
    page = single.write(read(Path("m.reduced.json")), Path("m.reduced.json"), LOOP, Runs()).read_text()
    assert "<dt>Pattern</dt>" in page and "What the culprit changes" in page


def test_a_fault_behind_the_passes_blames_none_of_them():
    line = RUN.replace("{}", "{} --cse") + " | sed s/^/1/"
    report = located(mlir(LOOP), Bug(mismatch=True, reference=RUN), Tool(shell=line))
    assert "failing_pass" not in report
    assert "right after every pass" in rows()["Pass"]


def test_a_repro_that_slips_to_another_pass_is_reduced_again():
    """No two real miscompiles are at hand, so each pass of this tool spoils one marked constant."""
    tool = script(
        "toy-opt",
        """case "$*" in *--first*|*--second*) ;; *) exec mlir-opt "$@";; esac
ir=$(mlir-opt "$1") || exit
dump() { case "$all" in *print-ir*) printf "// -----// IR Dump $1 P ($2) ('builtin.module' operation) //----- //\\n%s\\n" "$ir" >&2;; esac; }
all=$*
for pass in first:11 second:22; do
  case "$all" in *--${pass%:*}*) dump Before ${pass%:*}; ir=$(echo "$ir" | sed "s/constant ${pass#*:} /constant 99 /"); dump After ${pass%:*};; esac
done
echo "$ir" """,
    )
    text = """func.func @main() -> i32 {
  %a = arith.constant 22 : i32
  %b = arith.constant 11 : i32
  %c = arith.muli %b, %b : i32
  %d = arith.addi %a, %c : i32
  return %d : i32
}"""
    total = "grep -o 'constant [0-9]*' | awk '{ sum += $2 } END { print sum + 0 }'"
    bug = Bug(mismatch=True, reference=f"mlir-opt {{}} | {{ {total} || true; }}")
    shell = f"{tool} {{}} --first --second | {{ {total} || true; }}"
    report = located(mlir(text), bug, Tool(shell=shell), skip=[name for name in ALL if name not in ("bypass", "ops")])
    assert (report["failing_pass"], report["same_pass_on_original"]) == ("first", True)
    assert "constant 11 " in Path("m.reduced.mlir").read_text() and report["after"]["ops"] < 4


def test_time_is_kept_for_it():
    from oracles.oracle import Oracle

    with Oracle.open(Bug(mismatch=True, reference=RUN), Tool(shell=RUN), "MLIR") as oracle:
        assert steps.leaving_time(Settings(max_time=100), oracle).max_time == 75
        assert steps.leaving_time(Settings(max_time=100, file_only=True), oracle).max_time == 100
