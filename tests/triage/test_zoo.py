"""Triage from the command line, under the real IREE and onnxruntime."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support.tools import BIN, run
from tests.support.zoos import TOOL, members, model, small_zoo, triage

pytestmark = pytest.mark.slow

LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"


def save(path, text, **options):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 19]> g {text}'), path, **options)


def test_the_light_models_have_two_bugs(work):
    summary, _ = triage(LIGHT, "--with", "iree", "--file-only")
    assert [len(each) for each in members(summary)] == [5, 4]
    assert summary["versions"].keys() == {"iree-compile", "onnx"}  # what a cluster's workers must match
    for group in summary["groups"]:
        assert len(onnx.load(work / "triage" / group["repro"]).graph.node) <= 4


def test_groups_repros_and_bundles_and_a_second_run(work):
    small_zoo()
    summary, said = triage("zoo", *TOOL)
    assert members(summary) == [["zoo/a/net.mlir", "zoo/b/net.mlir", "zoo/ç d/NET.MLIR"], ["zoo/rare.mlir"]]
    assert (summary["format"], summary["passed"], summary["checked"]) == (1, ["zoo/fine.mlir"], 5)
    common, rare = summary["groups"]
    assert (common["reduced_from"], common["ops"]) == ("zoo/b/net.mlir", 1)
    assert "onnx.Common" in common["signature"] and common["summary"][:40] in said
    assert "onnx.Rare" in Path("triage", rare["repro"]).read_text()
    assert (
        subprocess.run(
            [work / "triage" / common["bundle"] / "repro.sh"], env={"PATH": f"{BIN}:{os.defpath}"}
        ).returncode
        == 0
    )

    again, _ = triage("zoo", *TOOL)
    assert (again["checked"], again["reduced"], again["groups"]) == (0, 0, summary["groups"])

    model("zoo/rare.mlir", "Relu")
    model("zoo/cheaper.mlir", "Common")
    changed, _ = triage(".", *TOOL)  # its own output is no part of the zoo
    assert (changed["checked"], changed["reduced"], len(changed["groups"])) == (2, 0, 1)
    assert os.listdir("triage/groups") == [Path(common["repro"]).parent.name]

    Path("triage", common["bundle"], "issue.md").write_text("my notes")
    assert triage("zoo", "--top", 0, *TOOL, "--verify-each")[0]["checked"] == 6
    assert Path("triage", common["bundle"], "issue.md").read_text() == "my notes"
    assert triage("zoo", "--top", 0, "--fresh", *TOOL)[0]["checked"] == 6


def test_one_op_is_split_by_what_the_working_models_lack(work):
    Path("zoo").mkdir()
    for name, attributes, size in [
        ("plain", 'mode = "linear"', 8),
        ("smooth", 'mode = "linear", antialias = 1', 8),
        ("smooth2", 'mode = "linear", antialias = 1', 16),
        ("crop", 'mode = "linear", exclude_outside = 1', 8),
    ]:
        save(
            f"zoo/{name}.onnx",
            f"(float[1,1,{size},{size}] x) => (float[1,1,{size // 2},{size // 2}] y) <float[4] s = {{1,1,0.5,0.5}}> {{ y = Resize <{attributes}> (x, , s) }}",
        )
    summary, _ = triage("zoo", "--with", "iree", "--top", 0)
    assert members(summary) == [["zoo/smooth.onnx", "zoo/smooth2.onnx"], ["zoo/crop.onnx"]]
    assert [group["trait"] for group in summary["groups"]] == ["antialias", "exclude_outside"]


def test_wrong_numbers_are_named_by_their_repro(work):
    Path("zoo").mkdir()
    pool = "AveragePool <ceil_mode = 1, count_include_pad = 1, kernel_shape = [3, 3], strides = [2, 2]>"
    save("zoo/pool.onnx", f"(float[1,1,2,2] x) => (float[1,1,1,1] y) {{ y = {pool} (x) }}")
    save("zoo/dynamic.onnx", "(float[n] x) => (float[n] y) { y = Relu (x) }")
    summary, said = triage("zoo", "--with", "iree", "--mismatch", "--file-only", "--dim", "n=3", "--dim", "typo=2")
    assert [group["signature"] for group in summary["groups"]] == ["mismatch: [onnx.AveragePool]"]
    assert Path("triage", summary["groups"][0]["bundle"], "inputs.npz").exists()
    assert summary["passed"] == ["zoo/dynamic.onnx"]
    assert "--dim typo fits none" in said and "--dim n " not in said


def test_changed_external_data_is_checked_again(work):
    Path("zoo").mkdir()
    proto = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 19]> g (float[999] x) => (float[999] y) { y = Add (x, w) }'
    )
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(999, np.float32), "w"))
    onnx.save(proto, "zoo/m.onnx", save_as_external_data=True, location="w.bin")
    assert triage("zoo", "--with", "onnx-checker")[0]["passed"] == ["zoo/m.onnx"]
    Path("zoo/w.bin").write_bytes(bytes(999 * 4))
    assert triage("zoo", "--with", "onnx-checker")[0]["checked"] == 1
    Path("zoo/w.bin").unlink()
    assert "is missing" in triage("zoo", "--with", "onnx-checker")[0]["unreadable"][0]["reason"]


def test_a_baseline_tells_new_from_fixed_from_unknown(work):
    for name in ("Stays", "Mended", "Removed", "Hidden"):
        model(f"zoo/{name}.mlir", name)
    triage("zoo", *TOOL)
    assert triage("zoo", "--baseline", "triage/triage.json", "--fail-on-new", *TOOL)[0]["gone"] == []

    model("zoo/Mended.mlir", "Relu")
    model("zoo/Hidden.mlir", "Fresh", "Hidden")
    Path("zoo/Removed.mlir").unlink()
    summary, said = triage("zoo", "--baseline", "triage/triage.json", "--fail-on-new", *TOOL, status=1)
    assert {group["failure"]["op"]: group["status"] for group in summary["groups"]} == {
        "onnx.Stays": "still there",
        "onnx.Fresh": "new",
    }
    fates = {Path(group["members"][0]).stem: group for group in summary["gone"]}
    assert {name: fate["status"] for name, fate in fates.items()} == {
        "Mended": "fixed",
        "Removed": "not seen",
        "Hidden": "not seen",
    }
    assert "Its repro still fails" in fates["Hidden"]["reason"]
    assert "reducer bisect OLD..NEW triage/groups/onnx-Fresh-" in said


def test_the_bisect_command_spans_the_two_releases(work):
    model("zoo/new.mlir", "Fresh")
    Path("old.json").write_text(json.dumps({"format": 1, "groups": [], "packages": {"iree-base-compiler": "3.11.0"}}))
    group = triage("zoo", "--baseline", "old.json", "--file-only")[0]["groups"][0]
    assert group["bisect"] == f"reducer bisect 3.11.0..3.14.0 triage/{group['repro']} --package iree-base-compiler"
    assert "Bundle" in run("reducer", "attach", f"triage/{group['repro']}").stdout
