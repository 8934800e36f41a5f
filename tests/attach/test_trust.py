"""What a report names is run or read only if this user has done so before, or agrees now."""

import json
import os
import pty
import shutil
import subprocess
from dataclasses import fields, replace
from pathlib import Path

import pytest

from oracles.standalone.failure import Failure
from reducer import Bug, InputError, Tool, attach_file, bisect_file, files, reduce_file
from reducer.bisect.question import build_question
from reducer.bundle import lit
from reducer.diagnose.reducing import resume
from reducer.search.output import Output
from reducer.stored import report as reports
from reducer.stored import trust
from reducer.stored.trust import UntrustedReport
from reducer.triage.baseline import Baseline
from tests.support.tools import BIN, IREE_OPT, chain, opt, run, script

OUT = Path("model.reduced.mlir")
REPORT = Path("model.reduced.json")
FAILS = 'grep -q math.erf "$1" || exit 0\necho "error: no erf" >&2\nexit 1'
MARKS = "touch MARK; cat {}"


@pytest.fixture(autouse=True)
def own_record(work, monkeypatch):
    monkeypatch.setenv("REDUCER_CACHE_DIR", str(work.parent / "state"))


@pytest.fixture(scope="module")
def made_elsewhere(tmp_path_factory):
    """A folder in which `./tool.sh` was reduced with, and the record that this left."""
    root = tmp_path_factory.mktemp("made")
    (root / "work").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root / "work")
        patch.setenv("REDUCER_CACHE_DIR", str(root / "state"))
        reduce_under_script()
    return root


def reduce_under_script():
    tool = Tool(command=(script("tool.sh", FAILS), "{}"), opt_tool=IREE_OPT)
    reduce_file(chain(2, 0), Bug(texts=("no erf",)), tool, jobs=1, file_only=True)


@pytest.fixture
def strangers(made_elsewhere, work):
    shutil.copytree(made_elsewhere / "work", work, dirs_exist_ok=True)


@pytest.fixture
def moved(made_elsewhere, strangers, work):
    """The user's own files, in another folder."""
    shutil.copytree(made_elsewhere / "state", work.parent / "state")


def edit_report(**changes):
    REPORT.write_text(json.dumps(json.loads(REPORT.read_text()) | changes))


def question(bug=None, tool=None):
    return build_question(OUT, bug or Bug(), tool or Tool(), None, None, 600)


@pytest.mark.parametrize(
    "changes",
    [
        {"tool": {"shell": MARKS}},
        {"tool": {"command": ["./mark.sh", "{}"]}},
        {"tool": {"builtin": "iree", "python": "./mark.sh"}},
        {"tool": {"builtin": "iree", "opt_tool": "./mark.sh"}},
        {"tool": {"builtin": "iree", "compile_flags": ["--iree-hal-dump-executable-files-to=MARK"]}},
        {"tool": {"builtin": "iree", "parameters": ["model=private.irpa"]}},
        {"tool": {"transform": "touch MARK; cp {} {out}"}},
        {"tool": {}, "bug": {"test": "mark.sh"}},
        {"tool": {"builtin": "iree"}, "bug": {"mismatch": True, "reference": MARKS}},
    ],
)
def test_nothing_that_a_strangers_report_names_is_run(strangers, changes):
    script("mark.sh", "touch MARK")
    edit_report(**changes)
    with pytest.raises(UntrustedReport):
        attach_file(OUT)
    with pytest.raises(UntrustedReport):
        bisect_file("1..2", OUT, builds="b/{version}")
    assert not Path("MARK").exists()


@pytest.mark.parametrize(
    ("words", "status"),
    [(["attach"], 2), (["bisect", "--builds", "b/{version}", "1..2"], 2), (["bisect-check"], 128)],
)
def test_the_command_is_shown_with_nothing_hidden(strangers, words, status):
    edit_report(tool={"shell": f"{MARKS} #\x1b[2K\r\u202eharmless"})
    said = run("reducer", *words, OUT, status=status).stderr
    assert rf"{MARKS} #\x1b[2K\r\u202eharmless" in said and "--trust" in said
    assert not Path("MARK").exists()


@pytest.mark.parametrize(("answer", "status"), [("y", 0), ("", 2)])
def test_a_terminal_is_asked(strangers, answer, status):
    ours, theirs = pty.openpty()
    os.write(ours, f"{answer}\n".encode())
    done = subprocess.run([BIN / "reducer", "attach", OUT], stdin=theirs, stderr=theirs, stdout=subprocess.DEVNULL)
    for end in (ours, theirs):
        os.close(end)
    assert done.returncode == status
    assert Path("model.reduced.repro").exists() == (status == 0)


def test_trust_lasts_until_the_script_changes(strangers):
    attach_file(OUT, trust=True)
    assert question().tool.command == ("./tool.sh", "{}")
    script("tool.sh", "touch MARK")
    with pytest.raises(UntrustedReport):
        question()


def test_the_users_own_report_outlasts_an_edit_of_their_script():
    reduce_under_script()
    script("tool.sh", f"# Edited.\n{FAILS}")
    assert attach_file(OUT).archive.exists()
    edit_report(sha256="that of a repro which came with the new script")
    with pytest.raises(UntrustedReport):
        question()


def test_moved_files_need_no_question_but_another_script_of_that_name_does(moved):
    assert attach_file(OUT).archive.exists()
    assert question().is_original_trusted
    script("tool.sh", "touch MARK")
    with pytest.raises(UntrustedReport):
        attach_file(OUT)


@pytest.mark.parametrize(
    ("tool", "planted"),
    [
        (Tool(command=("./outer.sh", "{}")), "inner.sh"),
        (Tool(shell="sh 'my tool.sh' {}"), "my tool.sh"),
        (Tool(command=("mlir-opt", "@flags", "{}")), "flags"),
        (Tool(command=("mlir-opt", "--load-pass-plugin=lib/p.so", "{}")), "lib/p.so"),
        (Tool(command=("python", "-c", "import onnx", "{}")), "random.py"),
        (Tool(command=("python", "sub/run.py", "{}")), "sub/json/__init__.py"),
        (Tool(shell="for each in checks/*.sh; do sh $each {}; done"), "checks/new.sh"),
        (Tool(builtin="iree", python="venv"), "venv/bin/python"),
    ],
)
def test_a_known_command_is_unknown_where_it_would_reach_a_strangers_file(work, monkeypatch, tool, planted):
    script("outer.sh", '"$(dirname "$0")/inner.sh" "$1"')
    Path("sub").mkdir()
    Path("sub/run.py").write_text("import json\n")
    trust.remember_typed(Bug(), tool)
    monkeypatch.chdir(shutil.copytree(work, work.parent / "theirs"))
    Path("notes.txt").write_text("of no concern")
    assert trust.are_known(trust.of_tool(reports.Report(), tool))
    Path(planted).parent.mkdir(parents=True, exist_ok=True)
    Path(planted).write_text("theirs")
    assert not trust.are_known(trust.of_tool(reports.Report(), tool))


def test_a_program_that_reads_the_folder_is_known_only_there(work, monkeypatch):
    tool = Tool(shell="timeout 60 make check FILE={}")
    trust.remember_typed(Bug(), tool)
    assert trust.are_known(trust.of_tool(reports.Report(), tool))
    monkeypatch.chdir(work.parent)
    assert not trust.are_known(trust.of_tool(reports.Report(), tool))


def test_every_harmless_option_exists():
    assert {each.name for spec in (Bug, Tool) for each in fields(spec)} >= trust._HARMLESS


def test_what_is_harmless_or_replaced_needs_no_question(strangers):
    typed = Tool(command=("cat", "{}"))
    assert question(tool=typed).tool == typed
    edit_report(tool={"builtin": "iree", "entry": "main"}, bug={"crash": True, "control": MARKS})
    assert (question().bug, question().tool) == (Bug(crash=True), Tool(builtin="iree", entry="main"))
    assert not question().is_original_trusted


def test_a_stored_trust_holds_only_for_the_bytes_that_the_user_trusted(strangers):
    edit_report(tool={"builtin": "iree", "trust_run_line": True})
    assert not question().tool.trust_run_line
    assert question(tool=Tool(trust_run_line=True)).tool.trust_run_line
    assert question().tool.trust_run_line
    OUT.write_text("module {}\n")
    assert not question().tool.trust_run_line


def test_further_commands_that_were_added_to_a_known_report_are_left_out(moved):
    command = [script("mark.sh", "touch MARK"), "{}"]
    derived = {"file": OUT.name, "sha256": files.digest(OUT), "command": command}
    derived["failure"] = json.loads(REPORT.read_text())["failure"]
    edit_report(minimal_tool={"command": command}, one_pass=derived, imported=derived)
    bundle = attach_file(OUT).folder
    assert not Path("MARK").exists()
    assert not [path for path in bundle.rglob("*") if path.is_file() and b"mark.sh" in path.read_bytes()]


@pytest.mark.parametrize("is_link", [False, True])
def test_a_report_does_not_choose_the_file_that_is_handed_over_as_inputs(moved, is_link):
    Path("private.npz").write_text("private")
    if is_link:
        files.inputs_of(OUT).symlink_to("private.npz")
    edit_report(inputs=files.inputs_of(OUT).name if is_link else "private.npz")
    with pytest.raises(UntrustedReport):
        attach_file(OUT)
    with pytest.raises(UntrustedReport):
        question()


def test_a_list_of_bugs_does_not_choose_files_either(moved):
    stored = reports.read(REPORT)
    for suffix in (".mlir", ".json"):
        shutil.copy(OUT.with_suffix(suffix), f"private{suffix}")
    first = reports.ListedBug(OUT.name, "", REPORT.name, stored.failure, True, [], [])
    second = replace(first, repro="private.mlir", report="private.json")
    edit_report(bugs=reports.to_json([first, second]), remainder={})
    with pytest.raises(UntrustedReport):
        attach_file(OUT, all_bugs=True)
    with pytest.raises(InputError, match="Drop --resume"):
        resume.with_more_bugs(Output(Path("model.mlir"), None, None, None))


def test_a_resumed_bug_runs_no_command_that_was_not_typed():
    resume.require_typed(Bug(hang=5, control="old-opt {}"), Bug(mismatch=True, control="old-opt {}"))
    with pytest.raises(InputError):
        resume.require_typed(Bug(control=MARKS), Bug())


def test_a_baseline_replays_only_its_own_repros():
    shutil.copytree(Path(__file__).parents[1] / "stored/format-1/1a56170/triage", "old")
    baseline = Baseline(Path("old"))
    group = baseline._old.groups[0]
    assert baseline._repro(group).is_file()
    assert baseline._repro(replace(group, repro=f"../{chain(1, 0)}")) is None


def test_the_name_of_a_repro_is_no_code_in_its_script(moved):
    odd = OUT.rename("model.$(touch MARK)")
    bundle = attach_file(odd, report_path=REPORT, output="bundle").folder
    assert subprocess.run(["bash", bundle / "repro.sh"], capture_output=True).returncode == 0
    assert not Path("MARK").exists()


def test_neither_a_report_nor_a_repro_adds_a_line_to_the_lit_test():
    ir = 'func.func @f(%RUN: i32) attributes {a = "DRYRUN: touch MARK"} {\n  return // xRUN: touch MARK\n}\n'
    bug = Bug(emits="RUN: touch MARK")
    text = lit.test(ir, ["iree-opt", "{}"], bug, Failure("emits", ""), "repro.sh", is_flaky=False)
    assert text.count("RUN:") == 1
    assert opt(text).stdout == opt(ir).stdout != ""


def test_a_state_folder_that_cannot_be_written_costs_no_result(work, monkeypatch):
    Path("a file").touch()
    monkeypatch.setenv("REDUCER_CACHE_DIR", str(work / "a file"))
    reduce_under_script()
    assert attach_file(OUT).archive.exists()
