"""What is made of `reduce --all`: its page, and the tracking issue."""

import html
import json
import re
import subprocess
import zipfile
from dataclasses import replace
from pathlib import Path

import onnx
import pytest
from playwright.sync_api import expect

from reducer import attach_file
from reducer.attach import posting, tracking
from reducer.page.overview import MOST_CELLS, ModelOutline
from strategies.outline import Node
from tests.support.tools import IREE_OPT, reduce, run, script
from tests.triage.test_page import CHROMIUM, opened

MARKUP = "@octocat #1 <img src=x onerror=alert(1)> ``` [a](b)"
MODEL = """func.func @secret_net(%x: f32) -> f32 {
  %0 = math.sin %x : f32
  %1 = math.erf %0 : f32 loc("secret_layer")
  %2 = math.tanh %1 : f32
  %3 = math.erf %2 : f32
  return %3 : f32
}
"""
TOOL = f"""for op in erf tanh; do
  grep -q "math.$op" "$1" && {{ echo "error: 'math.$op' op is refused:" '{MARKUP}' >&2; exit 1; }}
done
exit 0"""


@pytest.fixture(scope="module")
def reduced(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("all"))
        Path("secret model.mlir").write_text(MODEL)
        options = "-o", "out.mlir", "--all", "--html", "--file-only", "-j", 1, "--opt-tool", IREE_OPT
        reduce("secret model.mlir", *options, "--", script("tool.sh", TOOL), "{}")
    return folder


@pytest.fixture
def inside(reduced, work):
    subprocess.run(["cp", "-r", f"{reduced}/.", work], check=True)


def packed(archive):
    with zipfile.ZipFile(archive) as opened:
        return "\n".join(opened.read(name).decode(errors="replace") for name in opened.namelist())


@pytest.mark.slow
@pytest.mark.skipif(not CHROMIUM, reason="needs Debian's chromium")
def test_the_page_marks_each_bug_on_the_model(inside):
    with opened("out.html") as page:
        expect(page.locator(".advice")).to_have_text("We removed 3 ops to get at the rest of the model. It passes.")
        expect(page.locator(".overview .count")).to_have_text(["2", "1"])
        expect(page.locator(".cells > *")).to_have_text(["", "1", "2", "1"])
        expect(page.locator(".outline .marked > text:first-of-type")).to_have_text(
            ["math.erf", "math.tanh", "math.erf"]
        )
        page.locator(".cells a").nth(1).click()
        card = page.locator(".card:target")
        expect(card.locator(".code")).to_contain_text("math.tanh")
        for text in ("math.tanh in @secret_net, at line 4", "confirmed: ", "an empty program does not", "Verified"):
            expect(card.locator("dl")).to_contain_text(text)
        assert "secret" not in card.locator(".issue pre").text_content()
        assert page.locator("img").count() == 0


@pytest.mark.slow
def test_a_tracking_issue_has_a_checklist_and_bundles_and_nothing_of_the_model(inside):
    report = json.loads(Path("out.json").read_text())
    report["pinned_by"].append("the signature of @secret_net")
    report["remainder"] |= {"passes": False, "text": "We could not go on: 'secret_layer' has no type."}
    report |= {"cause_checked": None, "cause": "the type of 'secret_layer' is unknown"}
    Path("out.json").write_text(json.dumps(report))
    made = tracking.make(Path("out.mlir"), None, None)
    text = Path("out.bugs/issue.md").read_text()
    items = re.findall(r"(?m)^- \[ \] \*\*(\w+)\*\*: .*'(math\.\w+)' op.* \((\d) places?\)$", text)
    assert items == [("bug1", "math.erf", "2"), ("bug2", "math.tanh", "1")]
    assert (
        "there may be more bugs" in text and "could not be checked" in text and "These ops cause the original" in text
    )
    assert "octocat" in text and not re.search("octocat|img|#1", re.sub(r"(?s)(`+).*?(?<!`)\1(?!`)", "", text))
    assert not re.search(r"secret|at line", packed("out.bugs.zip"))
    assert [subprocess.run(["bash", f"out.bugs/bug{n}/repro.sh"], capture_output=True).returncode for n in (1, 2)] == [
        0,
        0,
    ]

    url, short = posting.link(many := replace(made, items=made.items * 400), "o/r")
    assert len(url) <= posting.LONGEST_URL and "- [ ] **bug1**" in short.body and "more, in the zip" in short.body
    assert len(many.text().whole.encode()) <= 65_536

    Path("out.bug2.mlir").unlink()
    said = run("reducer", "attach", "out.mlir", "--all").stdout
    assert "Left out out.bug2.mlir" in said and "1 further failure" in Path("out.bugs/issue.md").read_text()
    assert not Path("out.bugs/bug2/repro.sh").exists()
    Path("out.bugs/issue.md").write_text("my notes")
    assert "has been edited" in run("reducer", "attach", "out.mlir", "--all", status=2).stderr


@pytest.mark.slow
def test_a_weak_pin_is_never_called_verified_and_node_names_stay_out_of_the_bundle(work):
    proto = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 19]> g (float[4] x) => (float[4] y) { a = Abs(x) y = Erf(a) }'
    )
    proto.graph.node[1].name = "secret_node"
    onnx.save(proto, "m.onnx")
    silent = script("tool.sh", 'grep -q Erf "$1" && exit 3; exit 0')
    said = reduce("m.onnx", "--html", "--file-only", "-j", 1, "--", silent, "{}").stdout
    page, made = Path("m.reduced.html").read_text(), attach_file("m.reduced.onnx")
    doubt = json.loads(Path("m.reduced.json").read_text())["weak_pin"]
    for text in (said, html.unescape(page), made.issue):
        assert "Not confirmed to be the same bug" in text and doubt in text and "verified" not in text.lower()
    assert "secret_node" in page and "secret" not in packed(made.archive)
    assert "lists no bugs" in run("reducer", "attach", "m.reduced.onnx", "--all", status=2).stderr


def test_the_outline_of_a_large_model_is_small_and_loses_no_bug():
    nodes = [Node("op", "onnx.Add", id=n) for n in range(50_000)]
    cells = ModelOutline(nodes, {7: 1, 8: 2, 49_999: 3, 20_000: 0}).cells()
    assert len(cells) <= MOST_CELLS + 1
    assert [cell.mark for cell in cells if cell.mark is not None] == [1, 2, 0, 3]
