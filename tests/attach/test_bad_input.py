"""Nothing private gets in, nothing of the user's is lost, and text stays text."""

import json
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from oracles.environment import Environment
from reducer import Bug, Tool
from reducer.bundle import markdown, variables
from reducer.bundle.portable import Portable
from reducer.bundle.privacy import Redactor

pytestmark = pytest.mark.slow

PASSES = "--pass-pipeline=builtin.module(func.func(tosa-infer-shapes,tosa-to-tensor))"
NASTY = """``` `touch pwned` $(touch pwned) '"; @octocat <img src=x> </details> #12 %s {}"""


@pytest.fixture
def out(desk):
    return desk.reduce(Bug(texts="rank-reduced"), "mlir-opt", "{}", PASSES)


def edit_report(out, **fields):
    path = out.with_suffix(".json")
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def live_text(source):
    """All that a Markdown reader takes for prose or HTML, and not for code."""
    blocks = MarkdownIt().parse(source)
    tokens = [*blocks, *(child for block in blocks for child in block.children or ())]
    return " ".join(token.content for token in tokens if token.type in ("text", "html_block", "html_inline"))


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda out: out.with_suffix(".json").unlink(), "has no report"),
        (lambda out: out.with_suffix(".json").write_text("{"), "is not a report"),
        (lambda out: edit_report(out, format=99), "Upgrade"),
        (lambda out: edit_report(out, failure=None), "not the report of a reduction"),
        (lambda out: edit_report(out, rate="often"), "is damaged"),
        (lambda out: edit_report(out, rate=7), "not a share of runs"),
        (lambda out: edit_report(out, inputs="gone.npz"), "is missing"),
        (lambda out: edit_report(out, bisection={"appears": 1}), "bisection is damaged"),
        (lambda out: out.unlink(), "does not exist"),
    ],
)
def test_a_bad_report_gets_a_clear_message(desk, out, damage, said):
    damage(out)
    done = desk.attach(out)
    assert (done.returncode, said in done.stderr, "Traceback" in done.stderr) == (2, True, False), done.stderr
    assert not out.with_suffix(".repro").exists()


def test_a_changed_file_is_verified_afresh(desk, out):
    out.write_text(out.read_text().replace("@crop", "@renamed"))
    done = desk.attach(out)
    assert done.returncode == 0 and "has been edited" in done.stderr
    assert "can't tell which values or names remain, because the file was edited" in done.stdout


def test_a_bug_that_no_longer_shows_gives_no_bundle(desk, out):
    out.write_text("module {}\n")
    assert desk.attach(out).returncode == 1
    assert not list(Path().glob("*.repro*"))


def test_a_bug_that_needs_a_variable_of_the_users_gives_no_bundle(desk, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    out = desk.reduce(
        Bug(texts="bad"), tool=Tool(shell='[ -z "$TOKEN" ] || ! grep -q tosa {} || { echo "error: bad" >&2; false; }')
    )
    done = desk.attach(out)
    assert done.returncode == 1 and "environment variable" in done.stderr
    assert not list(Path().glob("*.repro*"))


def test_only_an_untouched_bundle_is_replaced(desk, out):
    assert [desk.attach(out, "-o", "b").returncode for _ in range(2)] == [0, 0]
    for mine in (Path("b/issue.md"), Path("c/notes.txt"), Path("d.zip")):
        mine.parent.mkdir(exist_ok=True)
        mine.write_text("mine")
        assert desk.attach(out, "-o", mine.parts[0].removesuffix(".zip")).returncode == 2
        assert mine.read_text() == "mine"


def test_nothing_private_gets_in(desk, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    (tools := desk.home / "my build/bin").mkdir(parents=True)
    (tools / "mlir-opt").symlink_to(shutil.which("mlir-opt"))
    (flags := desk.home / "flags.txt").write_text("--verify-each\n")
    desk.script(desk.home / "wrap.sh", f'"{tools}/mlir-opt" "@$2" "$1" "$3" "$4"')
    command = (f"{desk.home}/wrap.sh", "{}", str(flags), PASSES, f"-o={desk.home}/x.mlir")
    out = desk.reduce(Bug(texts="rank-reduced"), *command, name=Path("secret.mlir").absolute())
    out.write_text(out.read_text().rstrip() + f' loc("{Path.cwd()}/net.py":1:1)\n// by quillon\n')
    bundle = desk.bundle(out)
    assert desk.replay(bundle) == 0
    for path in filter(Path.is_file, bundle.rglob("*")):
        for private in ("quillon", "secret", "modèls", "my build", "hunter2", str(desk.home.parent)):
            assert private not in path.read_text(), path


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("at /home/ann/a b.py", "at a b.py"),
        ("in /data/my models/x.mlir:3", "in x.mlir:3"),
        ("see https://github.com/llvm/llvm-project/issues", None),
        ("/onnxruntime_src/core/graph.cc:12 /usr/lib/libc.so a/b", None),
        ("max's", "user's"),
        ("PYTHONPATH=/usr/lib/python3:/home/ann/secret/lib", "PYTHONPATH=/usr/lib/python3:lib"),
    ],
)
def test_only_what_is_private_is_cut(text, clean):
    assert Redactor(("/data/my models",), "max").text(text) == (clean or text)


def test_a_user_with_the_name_of_an_op_keeps_the_op():
    ir = '"tosa.max"(%0) {max = 1} : f32 loc("max")'
    assert Redactor((), "max").ir(ir) == ir.replace('loc("max")', 'loc("user")')


def test_shell_and_markdown_in_names_commands_and_diagnostics_stay_text(desk, monkeypatch):
    tool = desk.script(desk.home / "bin/echoer", 'grep -q tosa "$1" || exit 0; printf "error: %s\\n" "$2" >&2; exit 1')
    monkeypatch.setenv("PATH", str(tool.parent), prepend=os.pathsep)
    out = desk.reduce(Bug(), "echoer", "{}", NASTY, name="`touch pwned` $(touch pwned) @octocat <b>.mlir")
    bundle = desk.bundle(out)
    assert desk.replay(bundle, first=tool.parent) == 0
    assert not desk.lit(bundle, tool.parent)
    assert NASTY in (bundle / "output.txt").read_text()
    issue = (bundle / "issue.md").read_text()
    assert "@octocat" in issue
    assert not any(each in live_text(issue) for each in ("@octocat", "<img", "#12", "pwned"))
    assert not list(desk.home.parent.rglob("pwned"))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(st.sampled_from(["`", "```", "~~~", "\n", "\r", "\x0c", " ", "\\", "@x", "<b>", "]", "(", "\u2028"])).map(
        "".join
    )
)
def test_any_text_stays_code(text):
    for shown in (markdown.code(text), markdown.block(text), markdown.link(text, "https://example.com/a")):
        assert live_text(f"A\n\n{shown}\n\nB").split() == ["A", "B"]


def test_a_short_folder_name_inside_another_path_is_no_leak():
    privacy = Redactor(("/src",), "")
    assert not privacy.leak_in(b"c/runtime/src/iree/hal.c https://example.com/home/page")
    assert privacy.leak_in(b"at /src/net.py") == "/src/"


def test_a_word_that_happens_to_name_a_file_is_left_alone(desk):
    Path("main").write_text("notes")
    Path("flags.txt").write_text("--cse")
    moved = Portable(Environment(), Redactor.of([]), desk.home)
    assert moved.command(["run", "-e", "main", "@flags.txt", "--by=quillon"]) == [
        "run",
        "-e",
        "main",
        "@files/flags.txt",
        "--by=user",
    ]


@pytest.mark.parametrize(
    ("line", "left"),
    [
        ("env -i KEY=1 tool {}", "env -i tool {}"),
        ("/usr/bin/env -u HOME KEY=1 tool {}", "/usr/bin/env -u HOME tool {}"),
        ("cd build\nKEY='a b' tool {}", "cd build\ntool {}"),
        ("if true; then KEY=1 tool {}; fi", "if true; then tool {}; fi"),
        ("KEY=1\ntool {}", "KEY=1\ntool {}"),
    ],
)
def test_a_variable_is_found_wherever_a_command_may_start(line, left):
    assert variables.names(Tool(shell=f"{line} -D OTHER=1")) == ["KEY"]
    assert variables.without(Tool(shell=line), "KEY").shell == left
