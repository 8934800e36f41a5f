"""What is handed over, and what is said of it, on the real tools."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from oracles.releases import index_settings
from oracles.standalone.failure import Failure
from oracles.tools import iree_switches, iree_target
from reducer import Bug, NotReproduced, Tool, attach_file, bisect_file, reduce_file
from reducer.reports import summary
from reducer.stored.report import ListedBug, Report
from tests.locate.support import ALL, mlir, model
from tests.support.tools import MLIR_OPT, chain, needs_mlir_22, reduce, report, run, script

pytestmark = pytest.mark.slow
HERE = Path(__file__).parent
ORT = Tool(builtin="onnxruntime")
TOSA = "--pass-pipeline=builtin.module(func.func(tosa-infer-shapes,tosa-to-tensor))"


@needs_mlir_22
def test_a_named_location_goes_and_the_one_pass_repro_is_found():
    file = mlir("""func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = tensor.empty() : tensor<4xf32> loc("acme/one")
  %1 = tosa.add %x, %0 : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32> loc("acme/two")
  return %1 : tensor<4xf32>
}""")
    result = reduce_file(file, tool=Tool(command=[MLIR_OPT, "{}", "--cse", "--one-shot-bufferize"]))
    assert "loc(" not in result.text and not result.report["other_failures"]
    assert subprocess.run(result.report["lines"]["One pass"]["text"], shell=True, capture_output=True).returncode == 1


@needs_mlir_22
def test_the_dump_of_a_caller_before_a_timing_report():
    flags = "--mlir-print-ir-before-all", "--mlir-disable-threading", "--mlir-timing"
    Path("log.mlir").write_text(
        subprocess.run([MLIR_OPT, HERE / "calls.mlir", TOSA, *flags], capture_output=True, text=True).stderr
    )
    assert "tosa.slice" in reduce_file("log.mlir", tool=Tool(command=[MLIR_OPT, "{}", TOSA]), file_only=True).text


def test_a_torch_constant_stays_and_the_title_names_the_users_op():
    file = mlir("""func.func @main(%x: !torch.vtensor<[2,8,32],f32>) -> !torch.vtensor<[2,8,37],f32> {
  %two = torch.constant.int 2
  %three = torch.constant.int 3
  %pads = torch.prim.ListConstruct %two, %three : (!torch.int, !torch.int) -> !torch.list<int>
  %mode = torch.constant.str "circular"
  %none = torch.constant.none
  %p = torch.aten.pad %x, %pads, %mode, %none : !torch.vtensor<[2,8,32],f32>, !torch.list<int>, !torch.str, !torch.none -> !torch.vtensor<[2,8,37],f32>
  return %p : !torch.vtensor<[2,8,37],f32>
}""")
    result = reduce_file(file, file_only=True)
    assert "!torch.int" not in result.text.splitlines()[1]
    title = attach_file(result.output).issue.partition("\n")[0]
    assert "aten.pad" in title and "torch.constant" not in title


def test_an_ensemble_with_large_attributes_gives_a_small_valid_repro():
    n = 300
    node = helper.make_node(
        "TreeEnsemble",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=1,
        tree_roots=range(n),
        nodes_modes=numpy_helper.from_array(np.zeros(n, "u1")),
        nodes_featureids=[0] * (n - 1) + [7],
        nodes_splits=numpy_helper.from_array(np.arange(n, dtype="f")),
        nodes_truenodeids=range(0, 2 * n, 2),
        nodes_falsenodeids=range(1, 2 * n, 2),
        nodes_trueleafs=[1] * n,
        nodes_falseleafs=[1] * n,
        leaf_targetids=[0] * 2 * n,
        leaf_weights=numpy_helper.from_array(np.arange(2 * n, dtype="f")),
    )
    graph = helper.make_graph([node], "g", *([helper.make_tensor_value_info(name, 1, [1, 1])] for name in "xy"))
    opsets = [helper.make_opsetid("ai.onnx.ml", 5), helper.make_opsetid("", 21)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), "m.onnx")
    out = reduce_file("m.onnx", tool=Tool(builtin="onnx-reference"), file_only=True).output
    onnx.checker.check_model(out, full_check=True)
    assert out.stat().st_size < 1000


@pytest.mark.parametrize(("op", "is_own"), [("AcmeAttention", True), ("BiasGelu", False)])
def test_the_name_of_an_op_without_a_schema_is_the_users(op, is_own):
    text = f'<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]> g (float[4] x) => (float[4] y) {{ y = com.microsoft.{op}(x) }}'
    onnx.save(onnx.parser.parse_model(text), "m.onnx")
    assert (op in str(reduce_file("m.onnx", tool=ORT, file_only=True).report["names_left"])) is is_own


def test_made_up_inputs_keep_the_users_symptom():
    np.savez("x.npz", arg0=np.float32([1, 100, 200, 250]))
    out = reduce_file(
        shutil.copy(HERE / "to-uint8.mlir", "."),
        Bug(mismatch=True),
        inputs="x.npz",
        file_only=True,
        skip=set(ALL) - {"inputs"},
    ).output
    assert np.load(out.with_suffix(".inputs.npz"))["arg0"].max() >= 128
    assert "disagree" in attach_file(out).issue.partition("\n")[0]


def test_a_reference_that_returns_saved_results_is_refused():
    np.savez("x.npz", arg0=np.float32([1, 2, 3]))
    np.savez("saved.npz", result0=np.float32([3, 1, 2]))
    bug = Bug(mismatch=True, reference="cp saved.npz {outputs} # {} {inputs}")
    with pytest.raises(NotReproduced, match="same results for an empty program"):
        reduce_file(shutil.copy(HERE / "roll.mlir", "."), bug, inputs="x.npz")


def test_output_that_varies_without_any_op_is_no_repro():
    tool = Tool(command=[script("tool.sh", 'grep -q func "$1" && date +%N; true'), "{}"])
    with pytest.raises(NotReproduced, match="not the cause"):
        reduce_file(chain(3, 1), Bug(nondeterministic=True), tool)
    assert not Path("model.reduced.mlir").exists()


def test_a_repro_without_ops_leads_with_that():
    tool = script("tool.sh", '! grep -q chain "$1" || { echo error: no such name >&2; exit 1; }')
    assert "\nEmpty " in reduce(chain(3, 1), "--file-only", "--", tool, "{}").stdout.partition("Reduced")[0]


def test_the_issue_has_the_versions_of_the_python_that_ran():
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "theirs"], check=True)
    site = next(Path("theirs").glob("lib/*/site-packages"))
    (site / "conv.py").write_text("import sys\nif 'erf' in open(sys.argv[1]).read(): sys.exit('error: no erf')")
    (info := site / "conv-7.3.dist-info").mkdir()
    (info / "METADATA").write_text("Name: conv\nVersion: 7.3\n")
    out = reduce_file(
        chain(2, 1), tool=Tool(command=["theirs/bin/python", "-c", "import conv", "{}"]), file_only=True
    ).output
    assert "`conv`: `7.3`" in attach_file(out).issue


def test_bisect_tries_the_inputs_that_reduce_does():
    for version, change in (("1", "pass"), ("2", "m.graph.node[0].op_type = 'Identity'")):
        Path(version).mkdir()
        code = f"import onnx, sys; m = onnx.load(sys.argv[1]); {change}; onnx.save(m, sys.argv[2])"
        script(f"{version}/optimise", f'{sys.executable} -c "{code}" "$@"')
    file = model("g (int64[8] x) => (int64[8] y) { y = Sign(x) }")  # the first set has only 0 and 1
    assert (
        bisect_file(
            "1..2", file, Bug(mismatch=True), Tool(transform="optimise {} {out}"), builds="./{version}"
        ).first_bad
        == "2"
    )


def test_a_model_that_passed_and_fails_for_a_known_cause_fails_the_night():
    Path("zoo").mkdir()
    for name, type in (("known", "double"), ("shipped", "float")):
        model(f"g ({type}[4] x) => ({type}[4] y) {{ y = Atanh(x) }}", f"zoo/{name}.onnx")
    night = "reducer", "triage", "zoo", "--with", "onnxruntime", "--top", 0, "-j", 1
    run(*night, "-o", "first")
    shutil.copy("zoo/known.onnx", "zoo/shipped.onnx")
    run(*night, "--baseline", "first", "--fail-on-new", status=1)
    assert json.loads(Path("triage/triage.json").read_text())["regressed"] == ["zoo/shipped.onnx"]


def test_a_second_list_of_bugs_keeps_edits_and_leaves_nothing_stale():
    def listed(ops, *more):
        tool = script(
            "tool.sh",
            f'op=$(grep -oE "math.({ops})" "$1" | head -1); [ -z "$op" ] || {{ echo "error: no $op" >&2; exit 1; }}',
        )
        reduce("model.mlir", "--all", "--file-only", *more, "--", tool, "{}")
        return [bug["repro"].split(".")[-2] for bug in report()["bugs"]]

    chain(4, 3)
    assert listed("sin|cos|exp") == ["reduced", "bug2", "bug3"]
    Path("model.reduced.bug3.mlir").unlink()
    assert listed("sin|cos|exp", "--resume") == ["reduced", "bug2", "bug3"] and Path("model.reduced.bug3.mlir").exists()
    Path("model.reduced.bug2.mlir").write_text("// mine")
    assert listed("sin") == ["reduced"] and not list(Path().glob("*bug3*"))
    assert listed("sin|cos") == ["reduced", "bug3"] and Path("model.reduced.bug2.mlir").read_text() == "// mine"


def test_the_forms_of_one_op_are_one_row():
    forms = [Failure("error", "failed to legalize", op=op, form=form) for op, form in ("ax", "bx", "ay")]
    bugs = [ListedBug(f"{n}.onnx", "", f"{n}.json", failure, True, [], []) for n, failure in enumerate(forms)]
    columns = [[str(cell) for cell in each.cells] for each in summary.bug_table(Report(bugs=bugs)).columns]
    assert (columns[0], columns[-1]) == (["1", "", "2"], ["0.onnx", "2.onnx", "1.onnx"])


def test_a_flat_index_of_uv_is_a_folder_of_wheels(monkeypatch, tmp_path):
    (tmp_path / "wheels").mkdir()
    (tmp_path / "uv.toml").write_text('[[index]]\nurl = "wheels"\nformat = "flat"\n')
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    settings = index_settings.configured()
    assert (tmp_path / "wheels").as_uri() in set(settings.links) - set(settings.indexes)


def test_amdgpu_is_not_compiled_for_hip():
    flags = iree_target.with_defaults(["--iree-rocm-target=gfx942"], "amdgpu://0")
    said = run("iree-compile", chain(1, 0), *flags, "--compile-to=preprocessing").stdout
    assert '"amdgpu"' in said and '"hip"' not in said


def test_a_phases_own_data_tiling_is_turned_off_too():
    assert list(iree_switches.to_try(["--iree-global-opt-data-tiling"], [])) == ["--iree-global-opt-data-tiling=false"]


def test_names_go_where_the_bug_is_that_the_model_is_invalid():
    file = model("g (float[4] acme) => (float[4] y) { y = Relu<alpha = 1>(acme) }")
    assert reduce_file(file, tool=Tool(builtin="onnx-checker"), jobs=1).report["names_left"] == []
