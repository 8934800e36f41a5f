"""No verb replaces or deletes a file of the user's, and none minds its own earlier files."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import onnx
import pytest

from reducer import Bug, InputError, Tool, attach_file, bisect_file, fix_file, reduce_file
from tests.support.tools import chain, reduce, report, script

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("work")]

MINE = "my own"
MODEL = '<ir_version: 8, opset_import: ["" : 17]> g (float[2] x) => (float[2] y) { a = Neg(x)  y = Softsign(a) }'
STORED = Path(__file__).parents[1] / "stored/format-1/1a56170"


def failing_on(*words, before=""):
    checks = "".join(f'! grep -q {word} "$1" || {{ echo "error: no {word}" >&2; exit 1; }}\n' for word in words)
    return Tool(command=[script("tool.sh", f"echo >> runs\n{before}\n{checks}"), "{}"])


def of_onnx(verb=reduce_file, **options):
    onnx.save(onnx.parser.parse_model(MODEL), "model.onnx")
    return verb("model.onnx", tool=failing_on("Softsign"), jobs=1, file_only=True, **options)


def of_mlir(tool=None, **options):
    return reduce_file(chain(2, 1), tool=tool or failing_on("math.erf"), **{"jobs": 1, "file_only": True, **options})


def mine(*names):
    for name in names:
        Path(name).write_text(MINE)


def are_intact(*names):
    return all(Path(name).read_text() == MINE for name in names)


def backups():
    return sorted(path.name for path in Path().glob("*~"))


def refusal(action, **options):
    """The message, of a command that stopped before its first run."""
    Path("runs").unlink(missing_ok=True)
    with pytest.raises(InputError) as raised:
        action(**options)
    assert not Path("runs").exists()
    return str(raised.value)


def test_every_file_in_the_way_is_named_before_the_first_run():
    names = ["voice.json", "voice.inputs.npz", "voice.onnx.data", "voice.onnxtxt", "voice.run.py", "voice.before.onnx"]
    mine(*names)
    onnx.save(onnx.parser.parse_model(MODEL), "model.onnx")
    said = reduce("model.onnx", "-o", "voice.onnx", "--", *failing_on("Softsign").command, status=2).stderr
    assert all(name in said for name in names)
    assert are_intact(*names)
    assert not Path("runs").exists()


def test_what_the_user_names_is_replaced():
    mine("voice.onnx", "r.json", "voice.json", "voice.notes.txt")
    assert of_onnx(output="voice.onnx", report_path="r.json").report == report("r.json")
    assert are_intact("voice.json", "voice.notes.txt")
    assert not backups()


def test_a_rerun_needs_neither_the_report_nor_the_same_folder(work, monkeypatch):
    of_onnx()
    Path("model.reduced.json").unlink()
    of_onnx(report_path="other.json")
    monkeypatch.chdir(shutil.copytree(work, work.with_name("copy é"), copy_function=shutil.copy))
    assert of_onnx().report["verified"]
    assert not backups()


def test_the_report_of_another_model_or_an_edited_one_stays():
    first = of_onnx().report
    assert "model.reduced.onnx" in refusal(of_mlir)
    assert report() == first
    edited = json.dumps(first | {"summary": "my words"}, indent=2) + "\n"
    Path("model.reduced.json").write_text(edited)
    assert "model.reduced.json" in refusal(of_onnx)
    assert Path("model.reduced.json").read_text() == edited


def test_an_edited_repro_at_the_default_name_is_kept_under_another():
    mine(of_mlir().output)
    assert "math.erf" in of_mlir().output.read_text()
    assert backups() == ["model.reduced.mlir.~1~"]
    assert are_intact(*backups())


@pytest.mark.parametrize("name", ["model.reduced.mlir", "model.reduced.json", "model.reduced.one-pass.mlir"])
@pytest.mark.parametrize("target", ["precious", "absent"])
def test_a_link_at_a_default_name_is_not_followed(name, target):
    mine("precious")
    os.symlink(target, name)
    assert name in refusal(of_mlir, file_only=False)
    assert are_intact("precious")
    assert not Path("absent").exists()


def test_a_link_that_the_user_names_is_followed():
    Path("results").mkdir()
    os.symlink("results/7.mlir", "latest.mlir")
    for _ in range(2):
        of_mlir(output="latest.mlir")
    assert "math.erf" in Path("results/7.mlir").read_text()


def test_a_file_that_appears_during_the_run_stays():
    tool = failing_on("math.erf", before=f"printf '{MINE}' > model.reduced.inputs.npz")
    assert of_mlir(tool).report["verified"]
    assert are_intact("model.reduced.inputs.npz")
    with pytest.raises(InputError, match=r"out\.json"):
        of_mlir(failing_on("math.erf", before=f"printf '{MINE}' > out.json"), output="out.mlir")
    assert are_intact("out.json")


def test_the_page_replaces_only_a_page_of_ours():
    words = (chain(2, 1), "--html", "--file-only", "--", *failing_on("math.erf").command)
    reduce(*words)
    reduce(*words)
    mine("model.reduced.html")
    assert "model.reduced.html" in reduce(*words, status=2).stderr
    assert are_intact("model.reduced.html")
    assert not backups()


def test_further_bugs_pass_over_the_names_that_are_taken():
    mine("model.reduced.bug2.json")
    tool = failing_on("math.erf", "math.sin")
    assert of_mlir(tool, all_bugs=True).report["bugs"][1]["repro"] == "model.reduced.bug3.mlir"
    assert of_mlir(tool, all_bugs=True).report["bugs"][1]["repro"] == "model.reduced.bug3.mlir"
    mine("model.reduced.bug3.json")
    assert of_mlir(tool, all_bugs=True).report["bugs"][1]["repro"] == "model.reduced.bug4.mlir"
    assert are_intact("model.reduced.bug2.json", "model.reduced.bug3.json")


def test_fix_keeps_to_the_same_rule():
    mine("voice.json", "voice.onnx.data")
    said = refusal(of_onnx, verb=fix_file, output="voice.onnx")
    assert "voice.json" in said and "voice.onnx.data" in said
    assert of_onnx(fix_file).output == of_onnx(fix_file).output
    assert not backups()


def test_a_report_that_bisect_extended_is_still_ours_unless_it_was_edited(monkeypatch):
    for version, body in (("1", "exit 0"), ("2", '! grep -q erf "$1" || { echo "error: no erf" >&2; exit 1; }')):
        Path(f"v{version}").mkdir()
        script(f"v{version}/toycc", body)
    monkeypatch.setenv("PATH", f"{Path('v2').absolute()}:{os.environ['PATH']}")
    tool = Tool(command=["toycc", "{}"])
    assert bisect_file("1..2", of_mlir(tool).output, builds="v{version}").first_bad == "2"
    assert report()["first_bad"] == "2"
    repro = of_mlir(tool).output
    Path("model.reduced.json").write_text(json.dumps(report() | {"note": MINE}))
    bisect_file("1..2", repro, builds="v{version}")
    assert (report()["first_bad"], report()["note"]) == ("2", MINE)
    assert "model.reduced.json" in refusal(of_mlir, tool=tool)
    assert not backups()


def test_attach_spares_an_edited_zip_and_follows_no_link():
    repro = of_mlir().output
    attach_file(repro)
    made = attach_file(repro)
    with zipfile.ZipFile(made.archive) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(made.archive, "w") as archive:
        for name, content in (members | {"repro/issue.md": MINE}).items():
            archive.writestr(name, content)
    assert made.archive.name in refusal(attach_file, file=repro)
    made.archive.unlink()
    made.folder.rename("sent")
    made.folder.symlink_to("sent")
    assert "link" in refusal(attach_file, file=repro)


def test_outputs_without_a_ledger_are_known_by_their_report_and_nothing_unproven_is_lost():
    of_onnx()
    Path(".model.reduced.onnx.written").unlink()
    earlier = Path("model.reduced.json").read_text()
    for _ in range(2):
        of_onnx()
    assert backups() == ["model.reduced.json.~1~"]
    assert Path(backups()[0]).read_text() == earlier


def test_an_earlier_releases_outputs_are_replaced_unless_they_show_an_edit():
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    options = {"file": "zoo/model.mlir", "tool": Tool(command=["./tool.sh", "{}"]), "jobs": 1, "file_only": True}
    assert reduce_file(bug=Bug(), output="done.mlir", **options).report["verified"]
    Path("stopped.json").write_text(json.dumps(report("stopped.json") | {"note": MINE}, indent=2) + "\n")
    mine("stopped.inputs.npz")
    os.utime("stopped.json", (1, 1))
    said = refusal(reduce_file, output="stopped.mlir", **options)
    assert "stopped.json" in said and "stopped.inputs.npz" in said
