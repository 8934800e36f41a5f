"""What we print and pack runs."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from reducer import Bug, Tool
from reducer.attach import bundle as bundles
from reducer.attach import posting
from reducer.wording import printable

pytestmark = pytest.mark.slow
HEAD = '<ir_version: 8, opset_import: ["" : 17]> '
FAILS = 'grep -q tosa.slice "$1" || exit 0\necho "error: bad slice" >&2; exit 1'


def pasted(out):
    stored = json.loads(out.with_suffix(".json").read_text())
    return stored, subprocess.run(["bash", "-c", stored["paste"]], capture_output=True, text=True)


def test_a_load_error_that_holds_the_path_gets_a_bundle(desk):
    text = HEAD + "g (float[2] x, int64[2] k) => (float[2] y) { y = Add(x, k) }"
    out = desk.reduce(Bug(), text=text, name="m.onnxtxt", tool=Tool(builtin="onnxruntime"))
    assert "Load model from" in bundles.make(out, None, None).facts.summary


def test_a_long_message_with_many_operands_gets_a_bundle(desk):
    operands, types = ", ".join(f"%{n}" for n in range(400)), ", ".join(["index"] * 400)
    message = f'$1:2:3: error: cycle through %90 = \\"stream.async.dispatch\\"({operands}) : ({types}) -> i1 - inside'
    tool = desk.script(desk.home / "tool.sh", FAILS.replace("error: bad slice", message))
    assert "cycle through" in bundles.make(desk.reduce(Bug(), str(tool), "{}"), None, None).facts.summary


def test_the_run_line_feeds_a_sequence_in_the_named_environment(desk):
    text = HEAD + "g (seq(float[2]) s) => (float[2] y) <int64 k = {9}> { y = SequenceAt(s, k) }"
    tool = Tool(builtin="onnxruntime", python=sys.prefix)
    stored, done = pasted(desk.reduce(Bug(), text=text, name="m.onnxtxt", tool=tool))
    assert "SequenceAt" in done.stderr and "paste_problem" not in stored


def test_the_run_line_finds_a_command_where_we_did_and_trying_it_writes_nothing(desk):
    desk.script(desk.home / "env/bin/mycc", f'echo x > "$3"\n{FAILS}')
    (desk.home / "env/bin/python").symlink_to(sys.executable)
    Path("mine").write_text("mine")
    out = desk.reduce(Bug(), tool=Tool(command=("mycc", "{}", "-o", "mine"), python=str(desk.home / "env")))
    assert Path("mine").read_text() == "mine"
    stored, done = pasted(out)
    assert "bad slice" in done.stderr and "paste_problem" not in stored


def test_a_run_line_that_does_not_show_the_bug_says_so(desk, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    only_for_us = f'[[ $PATH == "{os.environ["PATH"]}" ]] && {{ echo "error: no licence" >&2; exit 1; }}\n{FAILS}'
    stored, done = pasted(desk.reduce(Bug(), str(desk.script(desk.home / "tool.sh", only_for_us)), "{}"))
    assert "no licence" in done.stderr and "no licence" in stored["paste_problem"]


def test_lit_sees_standard_error(desk, monkeypatch):
    if not shutil.which("FileCheck"):
        pytest.skip("needs Debian's llvm-22-tools")
    tool = desk.release("mycc", 'grep -q tosa.slice "$1" && echo "remark: slow path" >&2; exit 0')
    monkeypatch.setenv("PATH", str(tool), prepend=":")
    made = bundles.make(desk.reduce(Bug(emits="slow path"), "mycc", "{}"), None, None).folder.absolute()
    assert not desk.lit(made, tool)
    assert desk.lit(made, desk.release("mycc", "exit 0"))


def test_lit_is_given_our_python_and_a_large_zip_is_announced(desk, monkeypatch, capsys):
    tool = desk.script(desk.home / "tool.sh", FAILS)
    made = bundles.make(desk.reduce(Bug(), str(tool), "{}"), None, None)
    python = desk.script(desk.home / "python", f'touch {desk.home}/used; exec {sys.executable} "$@"')
    desk.run("env", f"PYTHON={python}", "lit", made.folder.absolute() / "lit")
    assert (desk.home / "used").exists()
    assert "Size" not in dict(made.rows())
    with made.archive.open("ab") as archive:
        archive.truncate(25_000_001)
    monkeypatch.setenv("PATH", "")
    posting.post(made, posting.Target.of("a/b"), yes=False)
    assert "at most 25.0 MB" in dict(made.rows())["Size"] and "Drag" not in capsys.readouterr().out


def test_c1_controls_do_not_reach_the_screen():
    assert printable("a\x9b2Jb\x9d0;title\x9c é") == "ab0;title é"
