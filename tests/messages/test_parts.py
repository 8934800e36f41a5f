"""Runs tell the reason in a message from its framing and its place."""

import subprocess
from pathlib import Path

import pytest

from oracles.standalone import places, reading, sameness, wording
from oracles.standalone.failure import Failure
from reducer import Bug, NotReproduced, Tool, attach_file, bisect_file, reduce_file
from reducer.diagnose.confirm import unrelated
from tests.fix.support import write
from tests.support.tools import BIN, IREE_OPT, chain, script

OPENVINO = Tool(builtin="openvino")
TWO_UNKNOWN_OPS = """g (float[3,2,2] x) => (float[3] y, float[3,2,2] z) {
  a = Tanh(x)
  y = Det(a)
  z = com.microsoft.Inverse(a)
}"""


def reduced_under(body):
    """Reduces a chain of ops under a script, for the messages that no real tool can be made to print."""
    file = chain(6, 3, "chain.mlir")
    Path(file).write_text(Path(file).read_text().replace("@chain", "@acme_ranker"))
    return reduce_file(file, tool=Tool(command=(script("tool.sh", body), "{}"), opt_tool=IREE_OPT), jobs=1)


@pytest.mark.slow
def test_the_reason_under_a_generic_first_line_is_the_bug_in_every_verb():
    result = reduce_file(write(TWO_UNKNOWN_OPS), tool=OPENVINO, jobs=1)
    report = result.report
    assert report["after"]["ops"] == 1 and report["verified"] and not report.get("weak_pin")
    assert report["summary"].count("Det") + report["summary"].count("Inverse") == 1
    assert unrelated.DOES_NOT_MATCH in report["controls"]

    bundle = attach_file(result.output)
    assert "No conversion rule" in bundle.issue.partition("\n")[0]
    assert "### Device used for inference" in bundle.issue
    Path("broken.onnx").write_bytes(Path("m.onnx").read_bytes()[:30])
    replay = ["env", f"PYTHON={BIN / 'python'}", bundle.folder / "repro.sh"]
    assert subprocess.run([*replay, Path("broken.onnx").absolute()], capture_output=True).returncode == 2


@pytest.mark.slow
def test_bisect_reads_each_version_without_the_framing(monkeypatch):
    frame = "echo 'RuntimeError: Exception from core.cpp:84:' >&2"
    broken = f"""grep -q func "$1" || {{ {frame}; echo 'Unable to read the model' >&2; exit 1; }}"""
    has_bug = f"""grep -q math.erf "$1" && {{ {frame}; echo 'No rule for this op' >&2; exit 1; }}"""
    for version, body in (("1", broken), ("2", f"{broken}\n{has_bug}")):
        Path("builds", version).mkdir(parents=True)
        script(
            f"builds/{version}/toycc", f'grep -q \'module {{$\' "$1" && ! grep -q func "$1" && exit 0\n{body}\nexit 0'
        )
    monkeypatch.setenv("PATH", f"{Path('builds/2').absolute()}:/usr/bin:/bin")
    result = reduce_file(chain(4, 2), tool=Tool(command=("toycc", "{}"), opt_tool=IREE_OPT), file_only=True)
    assert result.report["summary"] == "RuntimeError: No rule for this op"
    assert bisect_file("1..2", result.output, builds="builds/{version}").first_bad == "2"


@pytest.mark.slow
def test_a_failure_that_an_unrelated_file_has_too_is_not_called_verified():
    result = reduced_under(
        """grep -qE 'math.erf|`' "$1" && { echo 'error: compilation failed' >&2; exit 1; }; exit 0"""
    )
    assert result.report["weak_pin"] == unrelated.MATCHES


@pytest.mark.slow
def test_a_mangled_name_is_a_place_and_the_name_goes():
    name = """name=$(grep -oE '(@|sym_name = ")\\w+' "$1" | head -n 1 | sed 's/.*[@"]//' | tr a-z A-Z)"""
    fail = """{ echo "error: no kernel can be built for ZN4${name}Ev on this target" >&2; exit 1; }"""
    result = reduced_under(f"""{name}\ngrep -q math.erf "$1" && {fail}\nexit 0""")
    assert result.report["names_left"] == [] and result.report["after"]["ops"] == 1
    assert attach_file(result.output).archive.is_file()


@pytest.mark.slow
def test_a_copy_that_fails_in_other_words_is_shown_beside_the_original():
    body = """grep -q math.erf "$1" || exit 0
case $1 in *chain.mlir) echo 'error: the stack is too small' >&2;; *) echo 'error: no such kernel' >&2;; esac
exit 1"""
    with pytest.raises(NotReproduced, match=r"(?s)The file: the stack is too small.*Our copy: no such kernel"):
        reduced_under(body)


def error(message):
    return Failure("error", message, status=1)


@pytest.mark.parametrize(
    ("original", "renamed", "third"),
    [
        (
            'E: "/home/a/net.py":12:0: op is not in place',
            "E: unknown: op is not in place",
            'E: "b":1:0: op is not in place',
        ),
        ("Node(conv_1) has too many inputs", "Node has too many inputs", "Node(a_b) has too many inputs"),
        ("no code for 'Acme' at all", "no code for 'F' at all", "no code for 'Other' at all"),
    ],
)
def test_what_changes_with_a_name_leaves_the_pin(original, renamed, third):
    pin = sameness.without_place(error(original), error(renamed))
    assert sameness.in_one_build(pin, error(third)) and sameness.in_one_build(pin, error(original))
    assert not sameness.in_one_build(pin, error(f"{third} and it ran out of memory"))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("the input rank is not supported", "the output rank is not supported"),
        ("this op is supported here", "this op is not supported here"),
        ("error: 'a'", "error: 'b'"),
        ("failed: 'x' is too wide for the target", "failed: 'x' has no lowering that we know of"),
    ],
)
def test_other_words_are_no_place(one, other):
    assert places.template(one, other) is None


def test_arithmetic_on_symbolic_sizes_is_a_size():
    long = "AssertionError: can't split FloorDiv(s77*s27 + 3, 2) + Max(1, u0 - 1)*(sN + 1) into 4 parts"
    assert wording.key(long) == wording.key("AssertionError: can't split s3 into 2 parts")
    assert wording.key(long) != wording.key("AssertionError: can't merge s3 into 2 parts")
    assert wording.key("no kernel for Conv(11)") != wording.key("no kernel for Pad(11)")


def test_a_list_of_unsupported_ops_is_a_failure_for_each():
    run = reading.Finished(1, stderr="RuntimeError: No rule for operations: Det-17, acme.Rotary")
    found, _ = reading.failures(run, Path("m.onnx"), [])
    assert [each.message.rpartition(" ")[2] for each in found] == ["Det-17", "acme.Rotary"]
    named, _ = reading.failures(run, Path("m.onnx"), Bug(texts=("Rotary",)).patterns)
    assert named == found[1:]
