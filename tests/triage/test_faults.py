"""Bad models, bad paths, and runs that are stopped."""

import json
import os
import signal
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.tools import IREE_OPT, SAMPLES, reduce, script, wait_for
from tests.support.zoos import LOWER, members, model, small_zoo, start_triage, triage

pytestmark = pytest.mark.slow


def test_a_bad_model_costs_only_its_own_row(work):
    for name in ("Relu", "Unknown", "Hangs", "Eats"):
        model(f"zoo/{name}.mlir", "Abs", name)
    Path("zoo/cut.mlir").write_text(Path("zoo/Relu.mlir").read_text()[:-40])
    Path("zoo/cut.onnx").write_bytes((SAMPLES / "onnx-import/model.onnx").read_bytes()[:999])
    Path("zoo/empty.mlir").touch()
    Path("zoo/self.onnx").symlink_to("self.onnx")
    Path("zoo/nowhere.onnx").symlink_to("missing")
    Path("zoo/back").symlink_to(work / "zoo")
    eat = f"exec {sys.executable} -c 'import time; held = b\"x\" * 600_000_000; time.sleep(99)'"
    tool = script(
        "tool.sh", f'grep -q Hangs "$1" && exec sleep 99\ngrep -q Eats "$1" && {eat}\nexec {IREE_OPT} "$1" "{LOWER}"'
    )
    summary, said = triage("zoo", "--timeout", 4, "--memory-limit", 0.4, "--top", 0, "--", tool, "{}")
    assert {group["failure"]["kind"]: group["members"] for group in summary["groups"]} == {
        "error": ["zoo/Unknown.mlir"],
        "hang": ["zoo/Hangs.mlir"],
    }
    assert summary["passed"] == ["zoo/Relu.mlir"]
    assert [(row["model"], "out of memory" in row["reason"]) for row in summary["untested"]] == [
        ("zoo/Eats.mlir", True)
    ]
    reasons = {Path(row["model"]).name: row["reason"] for row in summary["unreadable"]}
    wanted = {
        "cut.mlir": "cut short",
        "cut.onnx": "cut short",
        "empty.mlir": "empty",
        "self.onnx": "link loop",
        "nowhere.onnx": "not exist",
    }
    assert reasons.keys() == wanted.keys() and all(text in reasons[name] for name, text in wanted.items())
    assert "zoo/back is a link loop" in said


def test_a_linker_that_can_not_start_is_no_bug(work, monkeypatch):
    (linker := work / "my tools/iree-lld").parent.mkdir()
    linker.symlink_to(Path(IREE_OPT).with_name("iree-lld"))
    monkeypatch.setenv("IREE_LLVM_EMBEDDED_LINKER_PATH", str(linker))
    model("zoo/fine.mlir", "Relu")
    model("zoo/unknown.mlir", "Unknown")
    summary, _ = triage("zoo", "--top", 0, status=1)
    assert members(summary) == [["zoo/unknown.mlir"]]
    assert [(row["model"], "has a space" in row["reason"]) for row in summary["no_verdict"]] == [
        ("zoo/fine.mlir", True)
    ]
    assert "can't start its linker" in reduce("zoo/fine.mlir", status=2).stderr


def test_time_outs_are_told_apart_by_their_repros(work):
    for name, kinds in {"a": ("Abs", "Spins"), "b": ("Spins", "Neg"), "c": ("Waits",)}.items():
        model(f"zoo/{name}.mlir", *kinds)
    tool = script("tool.sh", 'grep -qE "Spins|Waits" "$1" && exec sleep 99\nexit 0')
    summary, _ = triage("zoo", "--timeout", 0.7, "--file-only", "--", tool, "{}")
    assert [group["signature"] for group in summary["groups"]] == ["hang: [onnx.Spins]", "hang: [onnx.Waits]"]
    assert members(summary) == [["zoo/a.mlir", "zoo/b.mlir"], ["zoo/c.mlir"]]


def test_a_compiler_behind_a_script_is_watched_too(work):
    model("zoo/a.mlir", "Relu")
    script("my-opt", f'exec {IREE_OPT} "$@"')
    arguments = "zoo", "--opt-tool", IREE_OPT, "--", script("tool.sh", './my-opt "$1"'), "{}"
    assert [triage(*arguments)[0]["checked"] for _ in range(2)] == [1, 0]
    script("my-opt", f'exec {IREE_OPT} --verify-each "$@"')
    assert triage(*arguments)[0]["checked"] == 1


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (["empty"], "There are no models in empty"),
        (["loop"], "loop is a link loop"),
        (["missing"], "missing does not exist"),
        (["zoo", "--fail-on-new"], "needs --baseline"),
        (["zoo", "--baseline", "zoo/a.mlir"], "is not the triage.json"),
        (["zoo", "-j", 0], "positive"),
        (["zoo", "--", "no-such-opt", "{}"], "Can't find no-such-opt"),
        (["zoo", "--", IREE_OPT], "Put {} where"),
        (["zoo", "--shell", "no-such-opt {}"], "No model got a verdict"),
        (["zoo", "--with", "onnxruntime"], "reads ONNX models"),
        (["zoo", "-o", "site"], "would overwrite your own index.html"),
    ],
)
def test_bad_usage_gets_a_message(work, arguments, text):
    model("zoo/a.mlir", "Relu")
    for name in ("empty", "site"):
        Path(name).mkdir()
    Path("site/index.html").write_text("mine")
    Path("loop").symlink_to("loop")
    assert text in triage(*arguments, status=2)[1]
    assert Path("site/index.html").read_text() == "mine"


@pytest.mark.parametrize(("number", "status", "runs"), [(signal.SIGINT, 130, 3), (signal.SIGKILL, -9, 16)])
def test_a_stopped_run_goes_on(work, number, status, runs):
    """It is stopped among the checks, or in the first reduction."""
    small_zoo()
    Path("stall").touch()
    Path("seen").touch()
    stall = f"if [ -e stall ] && [ $(wc -l < seen) -ge {runs} ]; then echo $$ > pid; exec sleep 99; fi"
    tool = script("tool.sh", f'{stall}\necho "$1" >> seen\nexec {IREE_OPT} "$1" "{LOWER}"')
    arguments = "zoo", "-j", 1, "--file-only", "--", tool, "{}"
    with start_triage(*arguments) as child:
        wait_for(lambda: Path("pid").exists() and Path("pid").read_text())
        assert "Another run is writing" in triage(*arguments, status=2)[1]
        child.send_signal(number)
        assert child.wait() == status
    pid = int(Path("pid").read_text())
    wait_for(lambda: not os.listdir(work.parent / "tmp"))
    wait_for(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE)
    assert not json.loads(Path("triage/triage.json").read_text())["finished"]
    Path("stall").unlink()
    summary, _ = triage(*arguments)
    assert summary["checked"] == max(0, 5 - runs // 3)  # a model that fails takes three
    assert [(len(group["members"]), group["ops"]) for group in summary["groups"]] == [(3, 1), (1, 1)]
