"""`reducer triage -- pytest`, and a night that bisects what is new."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.support.captured import python
from tests.support.tools import BIN, run, script

pytestmark = pytest.mark.slow

SUITE = """
import pytest

@pytest.mark.parametrize("name", ["Sqrt", "Atanh", "Atanh `<b>@x</b>"])
def test_op(name):
    ort.InferenceSession(model(os.environ.get("OP") or name.split()[0]))

@pytest.fixture(scope="module")
def shared():
    return ort.InferenceSession(model("Acosh"))

def test_first(shared): pass
def test_second(shared): pass

def test_refuses():
    with pytest.raises(Exception):
        ort.InferenceSession(model("Asinh"))

@pytest.mark.xfail
def test_known():
    ort.InferenceSession(model("Asinh"))

def test_own():
    assert 1 == 2

def test_numbers():
    assert ort.InferenceSession(LOOK_UP).run(None, feeds(0))[0] == 5
"""


def summary():
    return json.loads(Path("triage/triage.json").read_text())


def names(tests):
    return [(each["test"] if isinstance(each, dict) else each).partition("::")[2] for each in tests]


def triage(*words, status=0):
    done = subprocess.run([BIN / "reducer", "triage", *words], capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return summary()


def test_a_suite_is_grouped_by_cause_and_compared_with_the_last_night(work):
    python(SUITE, "test_ops.py")
    suite = [BIN / "pytest", "-q", "--tb=no", "-p", "no:cacheprovider"]
    found = triage("--file-only", "--", *suite, "-n", "2")
    assert sorted(names(group["tests"]) for group in found["groups"]) == [
        ["test_first", "test_second"],
        ["test_op[Atanh `<b>@x</b>]", "test_op[Atanh]"],
    ]
    assert names(found["tests_without_compiler"]) == ["test_own"]
    assert names(found["tests_unexplained"]) == ["test_numbers"]
    assert "test_op[Atanh]" in Path("triage/index.html").read_text()
    rendered = MarkdownIt().render(Path("triage/triage.md").read_text())
    assert "test_op[Atanh]" in rendered and "<b>" not in rendered

    found = triage("--file-only", "--baseline", "triage", "--fail-on-new", "--", "env", "OP=Sqrt", *suite)
    assert [group["status"] for group in found["groups"]] == ["still there"]
    assert [(gone["status"], gone["reason"]) for gone in found["gone"]] == [("fixed", "Of its 2 tests, 2 passed.")]
    assert len(list(Path("triage/captured").iterdir())) == 1


def test_a_command_that_fails_with_nothing_to_show_is_no_success(work):
    assert triage("--", sys.executable, "-c", "pass")["groups"] == []
    assert triage("--", sys.executable, "-c", "exit(4)", status=1)["is_cut_short"]


def test_a_new_group_is_bisected_and_later_nights_keep_its_culprit(work):
    """The tool is a stand-in, since no real compiler can be built in a test."""

    def commit(subject, body):
        script("tool/check.sh", f"# {subject}\n{body}")
        identity = ["-c", "user.name=dev", "-c", "user.email=dev@example.invalid"]
        subprocess.run(["git", "-C", "tool", "add", "."], check=True)
        subprocess.run(["git", "-C", "tool", *identity, "commit", "-qm", subject], check=True)
        return subprocess.check_output(["git", "-C", "tool", "rev-parse", "HEAD"], text=True).strip()

    subprocess.run(["git", "init", "-q", "tool"], check=True)
    Path("zoo").mkdir()
    Path("zoo/m.mlir").write_text("func.func @f(%a: f32) -> f32 {\n%b = math.sin %a : f32\nreturn %b : f32\n}\n")
    tool = ["--repo", "tool", "--file-only", "--", "tool/check.sh", "{}"]
    failing = 'if grep -q math.sin "$1"; then echo "error: cannot lower math.sin" >&2; exit 1; fi'
    commit("Start", "true")
    triage("zoo", *tool)
    commit("Tidy", "true")
    culprit = commit("Break it", failing)
    commit("Tidy again", failing)

    for status, flags in (("new", ["--bisect"]), ("still there", [])):
        (group,) = triage("zoo", "--baseline", "triage", *flags, *tool)["groups"]
        assert (group["status"], group["first_bad"]) == (status, culprit), group["bisect_note"]
        for page in ("index.html", "triage.md", f"{group['bundle']}/issue.md"):
            assert culprit[:10] in Path("triage", page).read_text()
        commit(f"After the night on which it was {status}", failing)
    assert "--bisect needs --baseline" in run("reducer", "triage", "zoo", "--bisect", status=2).stderr
