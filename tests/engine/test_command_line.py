"""The `reduce` command on files as users have them, and on bad input."""

import os
import pty
import subprocess
from pathlib import Path

import pytest

from reducer import Bug, Tool, reduce_file
from tests.support.tools import BIN, IREE_OPT, SAMPLES, chain, reduce, report, script

pytestmark = pytest.mark.slow

HAS_ERF = 'grep -q math.erf "$1"'


def erf_test():
    return "--test", script("test.sh", HAS_ERF)


def test_the_report_follows_the_contract_and_counts_truly(work):
    tool = script("tool.sh", f'echo >> count; if {HAS_ERF}; then echo "error: no erf" >&2; exit 1; fi')
    before = Path(chain(40, 17)).read_bytes()
    done = reduce("model.mlir", "--", tool, "model.mlir")
    found = report()
    assert "No bug was named, so this one is taken: no erf" in done.stderr
    assert "math.erf" in done.stdout
    assert "./tool.sh model.reduced.mlir" in done.stdout
    assert Path("model.mlir").read_bytes() == before
    assert found["runs"] == len(Path("count").read_text())
    assert (found["format"], found["before"]["ops"], found["after"]["ops"]) == (1, 40, 1)
    assert found["after"]["bytes"] == Path("model.reduced.mlir").stat().st_size
    assert found["command"] == found["minimal_command"] == [tool, "{}"]
    assert found["history"][-1]["ops"] == 1
    assert not os.listdir(work.parent / "tmp")


def test_another_failure_is_set_aside_once(work):
    body = f"""if {HAS_ERF}; then echo "error: no erf" >&2; exit 1; fi
line=$(grep -n -m1 math.sin "$1" | cut -d: -f1)
[ -z "$line" ] || {{ echo "$1:$line:1: error: lost $$ sines" | tee -a lost >&2; exit 1; }}"""
    # With more jobs, each run that would meet it may be cancelled first.
    done = reduce(chain(30, 20), "-j1", "--", script("tool.sh", body), "{}")
    assert len(Path("lost").read_text().splitlines()) > 1
    assert [other["file"] for other in report()["other_failures"]] == ["model.reduced.other1.mlir"]
    assert "model.reduced.other1.mlir fails in another way: lost" in done.stdout


def test_any_match_lifts_the_pin(work):
    tool = script("tool.sh", f'if {HAS_ERF}; then echo "error: bad erf"; else echo "error: bad luck"; fi >&2; exit 1')
    for flags, ops in (([], 1), (["--any-match"], 0)):
        reduce(chain(9, 4), "--oracle", "bad", *flags, "--", tool, "{}")
        assert report()["after"]["ops"] == ops


def test_a_hang_is_searched_with_a_short_limit_and_confirmed(work):
    reduce(
        chain(12, 4), "--hang", 1.5, "--file-only", "--", script("tool.sh", f"if {HAS_ERF}; then sleep 99; fi"), "{}"
    )
    assert (report()["after"]["ops"], report()["verified"]) == (1, True)


def test_a_shortcut_that_disagrees_is_dropped(work):
    tool = script(
        "tool.sh", f'if [ -n "$LLVM_DISABLE_SYMBOLIZATION" ] || {HAS_ERF}; then echo error: bad >&2; exit 1; fi'
    )
    reduce(chain(12, 4), "--file-only", "--", tool, "{}")
    assert "math.erf" in Path("model.reduced.mlir").read_text()
    assert report()["after"]["ops"] == 1


def test_files_as_users_save_them_give_the_same_result(work):
    text = Path(chain(12, 4)).read_text()
    reduce("model.mlir", "-j1", *erf_test())
    header = "// -----// IR Dump Before Canonicalizer (canonicalize) //----- //\n"
    elided = text.replace("{\n", "{\n  %w = arith.constant dense_resource<__elided__> : tensor<99xf32>\n", 1)
    Path("my dir").mkdir()
    Path("my dir/modèle.MLIR").write_bytes(b"\xef\xbb\xbf" + (header + elided).replace("\n", "\r\n").encode())
    Path("link.mlir").symlink_to("my dir/modèle.MLIR")
    subprocess.run([IREE_OPT, "model.mlir", "--emit-bytecode", "-o", "bytes.mlirbc"], check=True)
    Path("split.mlir").write_text("// -----\n".join([text.replace("erf", "tan"), text, "not even MLIR\n"]))
    is_erf = script("opt.sh", f'({IREE_OPT} "$1" || {IREE_OPT} "$1" --split-input-file) | grep -q math.erf')
    for name, out in (
        ("my dir/modèle.MLIR", "my dir/modèle.reduced.MLIR"),
        ("link.mlir", "link.reduced.mlir"),
        ("bytes.mlirbc", "bytes.reduced.mlir"),
        ("split.mlir", "split.reduced.mlir"),
    ):
        reduce(name, "-j1", "--test", is_erf)
        assert Path(out).read_text() == Path("model.reduced.mlir").read_text(), name


@pytest.mark.parametrize(
    ("fault", "message", "caveat", "lines"),
    [
        ("%bad = math.sin %0 : f32 !", "invalid type identifier", "reduced as text", 4),
        ('%bad = "arith.addi"(%0, %0) : (f32, f32) -> f32', "must be signless", "not verified", 8),
    ],
)
def test_a_file_that_does_not_parse_or_verify_is_still_reduced(work, fault, message, caveat, lines):
    Path("model.mlir").write_text(Path(chain(20, 4)).read_text().replace("  return", f"  {fault}\n  return"))
    done = reduce("model.mlir", "--oracle-regex", message, "--file-only", "--", "iree-opt", "{}")
    assert caveat in done.stdout
    assert len(Path("model.reduced.mlir").read_text().splitlines()) <= lines


def test_a_miss_shows_what_the_tool_printed(work):
    done = reduce(
        SAMPLES / "expand/model.mlir", "-o", "o.mlir", "--tries", 1, "--oracle", "failed to legalise", status=1
    )
    assert "The closest line to 'failed to legalise':\n  failed to legalize operation" in done.stderr
    assert not os.listdir()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("missing.mlir", "does not exist"),
        ("empty.mlir", "is empty"),
        ("cut.mlir", "looks cut short"),
        ("cut.mlir --oracle legalize", "looks cut short"),
        ("binary.mlir", "is binary"),
        ("wide.mlir", "UTF-16"),
        (". ", "is not a file"),
        ("model.mlir -- no-such-tool {}", "Can't find no-such-tool"),
        ("model.mlir --shell iree-opt", "does not name"),
        ("model.mlir -- iree-opt other.mlir", "does not name model.mlir"),
        ("model.mlir --oracle-regex (", "not a regular expression"),
        ("model.mlir --crash --hang 3", "name different bugs"),
        ("model.mlir --test plain.sh", "chmod +x"),
        ("model.mlir --test bare.sh", "no #! line"),
        ("model.mlir --test dos.sh", "Windows line ends"),
        ("model.mlir --test always.sh", "also accepts a file with no ops"),
        ("model.mlir -o ./model.mlir", "would overwrite your own"),
        ("model.mlir --json model.mlir", "would overwrite your own"),
        ("model.mlir -o nowhere/out.mlir", "there is no folder"),
        ("model.mlir -o /proc/out.mlir", "Can't write in"),
        ("model.mlir --skip nothing", "not a strategy"),
        ("model.mlir -j 0", "positive"),
        ("model.mlir --with onnxruntime", "reads ONNX models"),
        ("model.mlir --mismatch --entry other", "not a public function"),
    ],
)
def test_bad_input_gets_one_message(work, arguments, complaint):
    text = Path(chain(9, 4)).read_text()
    for name, content in {
        "empty.mlir": b"\n",
        "cut.mlir": text[:90].encode(),
        "binary.mlir": bytes(range(256)),
        "wide.mlir": text.encode("utf-16"),
    }.items():
        Path(name).write_bytes(content)
    for name, content in {
        "plain.sh": "#!/bin/sh\n",
        "bare.sh": "exit 0\n",
        "dos.sh": "#!/bin/sh\r\n",
        "always.sh": "#!/bin/sh\n",
    }.items():
        Path(name).write_text(content)
        Path(name).chmod(0o644 if name == "plain.sh" else 0o755)
    done = reduce(*arguments.split(), status=2)
    assert complaint in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_strategies_are_listed_and_skipped(work):
    assert "bypass" in reduce("--list-strategies").stdout
    reduce(chain(9, 4), "--skip", "names", *erf_test())
    assert "@chain" in Path("model.reduced.mlir").read_text()


def test_a_terminal_gets_a_live_line(work):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [BIN / "reduce", chain(9, 4), "--test", script("t.sh", f"sleep 0.2; {HAS_ERF}")],
        stdout=theirs,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
    ):
        os.close(theirs)
        seen = b""
        while b"Run " not in seen:
            seen += os.read(ours, 1 << 16)
    os.close(ours)
    assert b" runs " in seen
    assert b"\x1b[2K" in seen


def test_the_python_api_takes_a_callable_or_a_built_in_oracle(work):
    result = reduce_file(chain(20, 7), lambda path: "math.erf" in path.read_text())
    assert result.report["after"]["ops"] == 1
    assert result.text == result.output.read_text()
    result = reduce_file(
        "model.mlir", Bug(emits="math.erf"), Tool(command=["iree-opt", "{}", "--canonicalize"]), output="e.mlir"
    )
    assert (result.report["after"]["ops"], result.report_path) == (1, Path("e.json"))


def test_nothing_but_our_command_need_be_on_path(work):
    Path("bin").mkdir()
    reduce(SAMPLES / "expand/model.mlir", "-o", "model.reduced.mlir", env=os.environ | {"PATH": str(work / "bin")})
    assert (report()["after"]["ops"], report()["failing_pass"]) == (1, "convert-torch-onnx-to-torch")
