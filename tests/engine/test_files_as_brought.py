"""Fences, prompts, logs, pipes and lit tests give the real bug's repro, or a refusal that names the cause."""

import gzip
import subprocess
from pathlib import Path

import pytest

from reducer import Bug, InputError, NotReproduced, Tool, reduce_file
from reducer.formats import table as formats
from tests.support.onnx_models import parse
from tests.support.tools import BIN, MLIR_OPT, needs_mlir_22, opt, reduce, report, script

pytestmark = needs_mlir_22
SLICE = """func.func @crop(%x: tensor<3x9xf32>) -> tensor<?x7xf32> {
  %0 = tosa.cast %x : (tensor<3x9xf32>) -> tensor<?x9xf32>
  %1 = tosa.const_shape {values = dense<0> : tensor<2xindex>} : () -> !tosa.shape<2>
  %2 = tosa.const_shape {values = dense<[-1, 7]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %3 = tosa.slice %0, %1, %2 : (tensor<?x9xf32>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<?x7xf32>
  return %3 : tensor<?x7xf32>
}
"""
HEALTHY = "func.func @crop() {\n  return\n}\n"
PASSES = ("--tosa-infer-shapes", "--tosa-to-tensor")
TOOL = Tool(command=(MLIR_OPT or "", "{}", *PASSES))
QUICKLY = ("--max-time", 1e-6, "--file-only")


def first_result(text, bug=None, tool=TOOL, name="m.mlir"):
    Path(name).write_bytes(text.encode())
    result = reduce_file(name, bug, tool, jobs=1, max_time=1e-6, file_only=True)
    assert Path(name).read_bytes() == text.encode()
    return result


def readings(text, work):
    Path("m.mlir").write_bytes(text.encode())
    return [each.file.read_bytes().decode() for each in formats.of(Path("m.mlir")).readings(Path("m.mlir"), work)]


def dumps(*bodies):
    return "".join(f"// -----// IR Dump After P{n} (p{n}) //----- //\n{body}\n" for n, body in enumerate(bodies, 1))


@pytest.mark.parametrize(
    "text",
    [
        f"```mlir\n{SLICE}```\n",
        f"\ufeffIt fails:\n\n~~~~\n{SLICE}~~~~\nAny idea?",
        f"```mlir\n{SLICE}",
        f"{SLICE}```\n",
        f"$ cat m.mlir\n{SLICE}",
        f"(venv) me@box:~/src$ cat \\\n  m.mlir\n{SLICE}me@box:~/src$ ",
        f"[me@box src]# cat m.mlir\n{SLICE}",
        f"me@mac src % cat m.mlir\n{SLICE}",
        f"PS C:\\src> type m.mlir\n{SLICE}",
        SLICE.replace("  ", "\u00a0\u00a0").replace("tosa.cast", "\u200btosa.cast"),
    ],
)
def test_what_surrounds_a_pasted_program_goes(work, text):
    assert readings(text, work) == [SLICE]
    assert readings(text.replace("\n", "\r\n"), work) == [SLICE.replace("\n", "\r\n")]


def test_a_clean_file_has_no_other_reading(work):
    odd = "// CHECK: // -----// IR Dump After A\n" * 2 + '// ```\u00a0\n"x.op"() {a = "\u00a0 $ "} : () -> ()\n'
    assert readings(odd + SLICE, work) == readings(dumps(SLICE), work) == []


def test_the_block_with_the_bug_is_found_in_a_whole_issue(work):
    text = f"Run\n```sh\n$ mlir-opt m.mlir\nm.mlir:1:1: error: no\n```\nFine:\n```\n{HEALTHY}```\nBad:\n```mlir\n{SLICE}```\n"
    result = first_result(text)
    assert "tosa.slice" in result.text and "rank-reduced" in result.report["summary"]
    assert result.report["reading"] == "lines 14 to 20 of m.mlir, which holds a Markdown fence and a shell prompt"


def test_a_fenced_model(work):
    text = '```\n<ir_version: 8, opset_import: ["" : 17]> g (float[2] x) => (float[2] y) { y = Nope(x) }\n```\n'
    assert "Nope" in first_result(text, tool=Tool(builtin="onnx-checker"), name="m.onnxtxt").text


def test_a_miss_names_the_fence_and_the_tool(work):
    with pytest.raises(NotReproduced, match=rf"(?s)m.mlir holds a Markdown fence.*succeeds.*It ran: {MLIR_OPT}.*22\."):
        first_result(f"```\n{HEALTHY}```\n")


@pytest.mark.slow
def test_a_syntax_error_is_reduced_only_on_request(work):
    for text in (SLICE.replace("tosa.cast", "tosa.cast ?"), f"```\n{SLICE}?\n```\n"):
        with pytest.raises(InputError, match=r"can't parse.*name it with --oracle"):
            first_result(text)
    assert "```" in first_result(f"```\n{SLICE}```\n", Bug(texts="unexpected character")).text


@pytest.mark.slow
def test_a_tool_with_its_own_words_for_a_syntax_error(work):
    body = f'{MLIR_OPT} "$1" >/dev/null 2>&1 || {{ echo "error: bad input" >&2; exit 1; }}'
    tool = Tool(command=(script("convert", body), "{}"))
    with pytest.raises(InputError, match="name it with --oracle"):
        first_result(f"{HEALTHY}?", tool=tool)
    with pytest.raises(NotReproduced, match="no part of it shows the bug"):
        first_result(f"```\nsome prose\n```\n```\n{HEALTHY}```\n", tool=tool)


def test_the_last_dump_that_shows_the_bug_is_reduced(work):
    failed = opt(
        SLICE,
        "--pass-pipeline=builtin.module(func.func(cse,tosa-infer-shapes,tosa-to-tensor))",
        "--mlir-print-ir-after-all",
        tool=MLIR_OPT,
    ).stderr
    assert "error: " in failed and "Failed" in failed
    result = first_result(failed + dumps(HEALTHY))
    assert "tosa.slice" in result.text
    assert result.report["reading"].startswith("dump 2 (IR Dump After TosaInferShapes")
    with pytest.raises(NotReproduced, match="is a log of 2 IR dumps, and no part of it shows the bug"):
        first_result(dumps(HEALTHY, HEALTHY))


def test_other_output_is_cut_from_a_dump(work):
    quoting = '// error: a\n"x.op"() {a = "b: error: c"} : () -> ()\n'
    for other in ("m.mlir:2:3: error: no\n  %0 = x\n", 'loc("a b"): warning: no\n', "Stack dump:\n0. x\n"):
        assert readings(f"starting\n{dumps(quoting + other)}", work) == [quoting]


def test_standard_input(work):
    Path("stdin.mlir").write_text("mine")
    reduce("-", *QUICKLY, "--", *TOOL.command, input=SLICE)
    assert "saved as stdin-2.mlir" in reduce("-", "--", "true", input=SLICE, status=2).stderr
    assert [Path(name).read_text() for name in ("stdin.mlir", "stdin-2.mlir")] == ["mine", SLICE]
    assert report("stdin-2.reduced.json")["verified"] and not Path("stdin-3.mlir").exists()
    assert "empty" in reduce("-", input="", status=2).stderr
    model = parse("g (float[2] x) => (float[2] y) { y = Relu(x) }").SerializeToString()
    heads = (model, b"<\n  ir_version: 8", b"ML\xefR", SLICE.encode())
    assert [formats.suffix_for(head) for head in heads] == [".onnx", ".onnxtxt", ".mlirbc", ".mlir"]


@pytest.mark.parametrize("name", ["m.mlir", "m.onnx", "m.onnx.gz"])
def test_gzip_is_named(work, name):
    Path(name).write_bytes(gzip.compress(SLICE.encode()))
    with pytest.raises(InputError, match="compressed with gzip"):
        reduce_file(name)


def test_a_closed_pipe_does_not_end_a_reduction(work):
    Path("m.mlir").write_text(SLICE)
    argv = [BIN / "reduce", "m.mlir", *map(str, QUICKLY), "--", *TOOL.command]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as running:
        running.stdout.close()
    assert running.returncode == 0 and report("m.reduced.json")["verified"]
