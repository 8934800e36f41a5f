"""Versions that can't read the file, and messages that move."""

import shutil
import tempfile
from pathlib import Path

import onnx
import pytest

from oracles.oracle import Oracle
from oracles.outcome import Verdict
from oracles.spec import Bug, Tool
from oracles.standalone.failure import Failure
from reducer import bisect_file
from reducer.bisect.question import BisectQuestion
from reducer.bisect.search import drift
from reducer.bisect.search.sampler import VersionSampler
from reducer.bisect.search.stages import RunStage
from reducer.formats.onnx import older

OPT = shutil.which("mlir-opt-22")
needs_opt = pytest.mark.skipif(not OPT, reason="needs mlir-opt-22")
# The real tool, with a bug in one pass, and in old versions no custom syntax for the repro's op.
OLD_SYNTAX = """grep -q ' tensor.from' "$1" && { echo "$1:2:8: error: no such syntax" >&2; exit 1; }\n"""
BUGGY = """case "$*" in *--cse*) grep -q from_elements "$1" && { echo 'error: boom' >&2; exit 1; } ;; esac\n"""


@pytest.fixture
def opt_releases(installed, repro, tmp_path):
    def run(*texts: str, bug: str = "boom") -> dict:
        for version, text in enumerate(texts, 1):
            (script := tmp_path / f"{version}.sh").write_text(f'{text}exec {OPT} "$@"')
            pattern = installed(str(version), f". {script}")
        tool = Tool(command=("toy-opt", "{}", "--cse"))
        return bisect_file(f"1..{len(texts)}", repro, Bug(texts=(bug,)), tool, builds=pattern).report

    return run


@needs_opt
@pytest.mark.slow
def test_a_release_that_lacks_the_syntax_runs_the_generic_form(opt_releases):
    report = opt_releases(OLD_SYNTAX, OLD_SYNTAX + BUGGY, BUGGY)
    assert report["first_bad"] == "2" and "in generic form" in report["bisection"]["notes"][0]


@needs_opt
@pytest.mark.slow
@pytest.mark.parametrize(
    "old", [OLD_SYNTAX.replace(" tensor.from", "from_"), f'case "$*" in *--cse*) exec {OPT} --no-such ;; esac\n']
)
def test_the_first_release_that_takes_the_file_or_the_flag_is_not_blamed(opt_releases, old):
    report = opt_releases(old, BUGGY)
    assert report["first_bad"] is None and "at least as old as 2" in report["bisection"]["stopped"]


def model(header: str, body: str = "Relu(x)", type: str = "float") -> Path:
    text = f"<{header}> g ({type}[2] x) => ({type}[2] y) {{ y = {body} }}"
    onnx.save(onnx.parser.parse_model(text), file := Path("model.onnx").absolute())
    return file


def sample(file: Path, tool: Tool):
    question = BisectQuestion(file, Bug(texts=("boom",)), tool)
    with Oracle.open(question.bug, tool, "ONNX") as oracle:
        return VersionSampler(question, Path(tempfile.mkdtemp(dir=file.parent))).sample("1", oracle)


@pytest.mark.slow
def test_a_model_from_the_future_runs_at_a_lower_ir_version_or_not_at_all():
    run = sample(model('ir_version: 99, opset_import: ["" : 17]'), Tool(builtin="onnxruntime"))
    assert (run.verdict, run.needs_older_form) == (Verdict.NO_BUG, True)
    assert sample(model('ir_version: 10, opset_import: ["" : 99]'), Tool(builtin="onnxruntime")).stage is RunStage.READ


@pytest.mark.parametrize(("opset", "stage"), [(21, RunStage.READ), (17, RunStage.COMPILE)])
def test_a_later_opset_is_told_by_a_run_whatever_the_tool_says(opset, stage):
    """The opset is the file's last byte."""
    line = "if [ $(tail -c1 {} | od -An -tu1) -gt 20 ]; then echo 'error: too modern'; else grep -q Relu {} || exit 0; echo 'error: other'; fi >&2; exit 1"
    assert sample(model(f'ir_version: 8, opset_import: ["" : {opset}]'), Tool(shell=line)).stage is stage


@pytest.mark.parametrize(("opset", "type", "lowest"), [(13, "float", 7), (13, "float8e4m3fn", 9), (21, "float", None)])
def test_the_ir_version_is_lowered_only_as_far_as_the_model_allows(opset, type, lowest):
    older.write_at_lowest_ir_version(
        model(f'ir_version: 10, opset_import: ["" : {opset}]', type=type), out := Path("o")
    )
    assert (onnx.load(out).ir_version if out.exists() else None) == lowest


def test_source_lines_and_cpp_signatures_do_not_make_another_failure():
    old, new, other = (
        drift.signature(Failure("error", message))
        for message in (
            "/src/graph.cc:1412 void ort::Graph::Resolve(const Options&) node was not found",
            "/build/core/graph.cc:1530 ort::Status ort::Graph::Resolve(const Options&, bool) const node was not found",
            "/src/graph.cc:1412 void ort::Graph::Resolve(const Options&) the graph has a cycle",
        )
    )
    assert old == new != other


def test_a_pasted_source_line_matches_when_it_has_moved(installed, repro):
    installed("1", "", "toycc")
    pattern = installed("2", "echo 'error: graph.cc:1530 boom' >&2; exit 1", "toycc")
    bug = Bug(texts=("graph.cc:1412 boom",))
    assert bisect_file("1..2", repro, bug, Tool(command=("toycc", "{}")), builds=pattern).first_bad == "2"
