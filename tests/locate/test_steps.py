"""The minimal command and the one-pass repro, with the real compilers."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from reducer import Bug, Tool, reduce_file
from reducer.diagnose.locate.mlir import one_pass
from reducer.formats.table import all_strategies
from reducer.reports import summary
from reducer.stored.report import read

pytestmark = pytest.mark.slow

SLICE = """func.func @crop(%x: tensor<3x9xf32>) -> tensor<?x7xf32> {
  %0 = tosa.cast %x : (tensor<3x9xf32>) -> tensor<?x9xf32>
  %1 = tosa.const_shape {values = dense<0> : tensor<2xindex>} : () -> !tosa.shape<2>
  %2 = tosa.const_shape {values = dense<[-1, 7]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %3 = tosa.slice %0, %1, %2 : (tensor<?x9xf32>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<?x7xf32>
  return %3 : tensor<?x7xf32>
}
"""
TEN = "builtin.module(symbol-dce,cse,func.func(tosa-optional-decompositions,tosa-infer-shapes,tosa-make-broadcastable,tosa-to-arith,tosa-to-tensor),canonicalize{top-down=true},cse,sccp)"
TWICE = """func.func @pair() -> (memref<6xi32>, memref<6xi32>) {
  %m = memref.alloc() : memref<6xi32>
  return %m, %m : memref<6xi32>, memref<6xi32>
}
"""
LOOP = """func.func private @use(index)
func.func @f(%n: index) {
  affine.for %i = 0 to %n {
    func.call @use(%i) : (index) -> ()
  }
  return
}
"""
RANK = Bug(texts="or a rank-reduced version")
# The file stays as it is, where a test is about what follows its reduction.
ALL = sorted({strategy.name for _, table in all_strategies() for strategy in table})


def reduced(text, bug, *command, shell=None, **options):
    Path("in.mlir").write_text(text)
    return reduce_file("in.mlir", bug, Tool(command=command, shell=shell), **{"jobs": 1, "skip": ALL} | options).report


def run(command, file):
    return subprocess.run([file if word == "{}" else word for word in command], capture_output=True, text=True)


def test_ten_passes_become_the_two_that_matter_and_then_one(llvm):
    report = reduced(SLICE, RANK, "mlir-opt", "{}", "--verify-each", f"--pass-pipeline={TEN}", skip=(), jobs=2)
    two = "--pass-pipeline=builtin.module(func.func(tosa-infer-shapes,tosa-to-tensor))"
    assert report["minimal_command"] == ["mlir-opt", "{}", two]
    assert report["failing_pass"] == "tosa-to-tensor"
    assert report["one_pass"]["command"][2] == "--pass-pipeline=builtin.module(func.func(tosa-to-tensor))"
    for command, file in (
        (report["command"], "in.reduced.mlir"),
        (report["minimal_command"], "in.reduced.mlir"),
        (report["one_pass"]["command"], "in.reduced.one-pass.mlir"),
    ):
        assert "rank-reduced" in run(command, file).stderr
    assert dict(summary.rows(read(Path("in.reduced.json"))))["One pass"].startswith(
        "mlir-opt in.reduced.one-pass.mlir "
    )


def test_every_run_is_counted(llvm, tmp_path):
    counter = Path("counting-opt")
    counter.write_text(f'#!/bin/sh\ncase "$*" in *tosa-*) echo >> "{tmp_path}/runs";; esac\nexec mlir-opt "$@"\n')
    counter.chmod(0o755)
    report = reduced(SLICE, RANK, "./counting-opt", "{}", "--cse", "--tosa-infer-shapes", "--tosa-to-tensor")
    assert report["one_pass"]
    assert 5 < len((tmp_path / "runs").read_text()) <= report["runs"]


def test_a_crash_keeps_its_pass_and_the_options_that_it_needs(llvm):
    culprit = "--buffer-results-to-out-params=add-result-attr hoist-static-allocs modify-public-functions"
    report = reduced(TWICE, Bug(crash=True), "mlir-opt", "--cse", "{}", culprit, "--canonicalize")
    assert report["minimal_command"] == ["mlir-opt", "{}", culprit.replace("add-result-attr ", "")]
    assert report["failing_pass"] == "buffer-results-to-out-params"
    assert run(report["one_pass"]["command"], report["one_pass"]["file"]).returncode < 0


def test_a_shell_line_is_shrunk_and_its_failing_stage_is_found(llvm):
    report = reduced(SLICE, RANK, shell="mlir-opt {} --cse --tosa-infer-shapes | mlir-opt --tosa-to-tensor --sccp")
    assert report["minimal_tool"]["shell"] == "mlir-opt {} --tosa-infer-shapes | mlir-opt --tosa-to-tensor"
    assert "rank-reduced" in run(report["minimal_command"], "in.reduced.mlir").stderr
    assert report["failing_pass"] == "tosa-to-tensor"


def test_emits_names_the_pass_that_first_makes_the_text(llvm):
    pipeline = "--pass-pipeline=builtin.module(cse,func.func(lower-affine,convert-scf-to-cf,cse),canonicalize)"
    report = reduced(LOOP, Bug(emits="cf.cond_br"), "mlir-opt", "{}", pipeline)
    assert report["failing_pass"] == "convert-scf-to-cf"
    before = Path(report["one_pass"]["file"]).read_text()
    assert "scf.for" in before and "cf.cond_br" not in before
    assert "cf.cond_br" in run(report["one_pass"]["command"], report["one_pass"]["file"]).stdout


def test_text_that_no_pass_makes_keeps_the_whole_command(llvm):
    report = reduced(LOOP, Bug(emits="affine.for"), "mlir-opt", "{}", "--canonicalize")
    assert report["minimal_command"] == report["command"]
    assert "holds the text" in report["no_one_pass"]


def test_the_pass_that_lowers_healthy_ops_stays(llvm):
    """Without it the message is the same, but every such op would give it."""
    tool = Path("toy-opt")
    tool.write_text("""#!/bin/sh
case "$*" in
*--check*--lower*|*--lower*--check*) sick='arith.addi.*i7' ;;
*--check*) sick='arith.addi' ;;
*--lower*|*--other*) exit 0 ;;
*) exec mlir-opt "$@" ;;
esac
line=$(grep -n "$sick" "$1" | sed 's/:.*//;q')
[ -z "$line" ] || { echo "$1:$line:1: error: failed to legalize operation 'arith.addi'" >&2; exit 1; }
""")
    tool.chmod(0o755)
    text = "func.func @f(%a: i8, %b: i7) -> (i8, i7) {\n%0 = arith.addi %a, %a : i8\n%1 = arith.addi %b, %b : i7\nreturn %0, %1 : i8, i7\n}\n"
    report = reduced(text, Bug(texts="failed to legalize"), "./toy-opt", "{}", "--other", "--lower", "--check", skip=())
    assert report["after"]["ops"] == 1
    assert report["minimal_command"] == ["./toy-opt", "{}", "--lower", "--check"]


def test_a_flag_whose_loss_gives_other_wrong_numbers_stays(llvm):
    tool = Path("calc")
    tool.write_text(
        '#!/bin/sh\ngrep -q affine "$1" || exec echo 2\ncase "$*" in *--scale*) echo 3;; *) echo 300;; esac\n'
    )
    tool.chmod(0o755)
    report = reduced(LOOP, Bug(mismatch=True, reference="echo 2 # {}"), "./calc", "{}", "--scale", "--idle")
    assert report["minimal_command"] == ["./calc", "{}", "--scale"]
    assert "no_one_pass" not in report


@pytest.mark.parametrize("options", [{"file_only": True}, {"max_time": 1e-6}])
def test_the_steps_can_be_turned_off_and_respect_the_time_limit(llvm, options):
    report = reduced(SLICE, RANK, "mlir-opt", "{}", f"--pass-pipeline={TEN}", **options)
    assert report["verified"] and report["minimal_command"] == report["command"]
    assert not Path("in.reduced.one-pass.mlir").exists()
    assert report.get("no_one_pass") == ("--max-time ran out" if "max_time" in options else None)


def test_an_interrupt_keeps_what_is_done(llvm, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(one_pass.OnePassSearch, "results", interrupt)
    with pytest.raises(KeyboardInterrupt):
        reduced(SLICE, RANK, "mlir-opt", "{}", f"--pass-pipeline={TEN}")
    report = json.loads(Path("in.reduced.json").read_text())
    assert report["verified"] and report["minimal_command"] != report["command"]
    assert "rank-reduced" in run(report["minimal_command"], "in.reduced.mlir").stderr


def test_the_users_file_is_never_overwritten_by_the_one_pass_repro(llvm):
    (mine := Path("a.one-pass.mlir")).write_text(SLICE)
    tool = Tool(command=("mlir-opt", "{}", f"--pass-pipeline={TEN}"))
    report = reduce_file(mine, RANK, tool, output="a.mlir", skip=ALL).report
    assert mine.read_text() == SLICE
    assert "overwrite" in report["no_one_pass"]


@pytest.mark.parametrize(
    "how", [{"builtin": "iree"}, {"shell": "iree-import-onnx {} -o m.mlir && iree-compile m.mlir --compile-to=input"}]
)
def test_a_model_gives_its_imported_mlir_and_a_one_pass_repro(tmp_path, how):
    (model := tmp_path / "m.onnxtxt").write_text(
        '<ir_version: 8, opset_import: ["" : 18]> g (float[1,1,4,4] x) => (float[1,1,2,2] y) <int64[4] s = {1,1,2,2}> { y = Resize <antialias = 1, mode = "linear"> (x, , , s) }'
    )
    report = reduce_file(model, Bug(texts="failed to legalize"), Tool(**how, python=sys.executable), skip=ALL).report
    assert report["failing_pass"] == "convert-torch-onnx-to-torch"
    for made in (report["imported"], report["one_pass"]):
        program, *arguments = made["command"]
        said = run([Path(sys.executable).with_name(program), *arguments], tmp_path / made["file"]).stderr
        assert "failed to legalize" in said and "onnx.Resize" in said
