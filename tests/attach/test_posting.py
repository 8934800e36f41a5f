"""Posting, through a stand-in gh. The real gh is asked only for its manual."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from reducer import Bug
from reducer.stored.bisection import BisectionResult, Transition, Version

pytestmark = pytest.mark.slow

PASSES = "--pass-pipeline=builtin.module(func.func(tosa-infer-shapes,tosa-to-tensor))"
STAND_IN = r"""
manual=$(GH_NO_UPDATE_NOTIFIER=1 REAL "$1" "$2" --help) || exit 9
grep -qF "  gh $1 $2 " <<<"$manual" || { echo "no such command" >&2; exit 9; }
printf '%s\0' "$@" > "$HOME/arguments"
grep -qF "gh $1 $2 {<number>" <<<"$manual" && { [[ $3 =~ ^[0-9]+$ ]] || exit 9; shift; }
shift 2
while [ $# -gt 0 ]; do
  grep -qE -- "^ +(-., )?$1 [^ ]" <<<"$manual" || { echo "$1 is no flag that takes a value" >&2; exit 9; }
  [ "$1" = --body-file ] && cp "$2" "$HOME/body"
  shift 2 || exit 9
done
[ -z "$REFUSE" ] || { echo "$REFUSE" >&2; exit 1; }
echo https://github.com/o/r/issues/7
"""


@pytest.fixture
def out(desk):
    return desk.reduce(Bug(texts="rank-reduced"), "mlir-opt", "{}", PASSES)


@pytest.fixture
def sent(desk, monkeypatch):
    if not (real := shutil.which("gh")):
        pytest.skip("needs Debian's gh, for its manual")
    stand_in = desk.script(desk.home / "bin/gh", STAND_IN.replace("REAL", real))
    monkeypatch.setenv("PATH", str(stand_in.parent), prepend=os.pathsep)
    return lambda: (path := desk.home / "arguments").exists() and path.read_text().split("\0")


@pytest.fixture
def no_gh(desk, monkeypatch):
    (folder := desk.home / "tools").mkdir()
    for tool in ("bash", "cat", "cp", "dirname", "grep", "mkdir", "mktemp", "rm", "mlir-opt"):
        (folder / tool).symlink_to(shutil.which(tool))
    monkeypatch.setenv("PATH", str(folder))


def test_a_comment_is_shown_and_agreed_to_first(desk, out, sent):
    done = desk.attach(out, "--post", "o/r#7", answer="y\n")
    issue = out.with_suffix(".repro").joinpath("issue.md").read_text()
    assert done.returncode == 0, done.stderr
    assert sent()[:5] == ["issue", "comment", "7", "--repo", "o/r"]
    assert (desk.home / "body").read_text() == issue
    assert done.stdout.index(issue) < done.stdout.index("[y/N]") < done.stdout.index("by hand")


def test_a_new_issue_takes_the_title(desk, out, sent):
    assert desk.attach(out, "--post", "o/r", "--yes").returncode == 0
    assert sent()[:3] == ["issue", "create", "--title"]
    issue = out.with_suffix(".repro").joinpath("issue.md").read_text()
    assert issue == f"# {sent()[3]}\n\n{(desk.home / 'body').read_text()}"


@pytest.mark.parametrize(
    ("arguments", "answer", "status"),
    [
        ((), "y\n", 0),
        (("--post", "o/r"), "\n", 0),
        (("--post", "o/r"), "", 2),
        (("--yes",), "", 2),
        (("--post", "-R/x", "--yes"), "", 2),
    ],
)
def test_nothing_is_sent_without_post_and_a_yes(desk, out, sent, arguments, answer, status):
    assert desk.attach(out, *arguments, answer=answer).returncode == status
    assert not sent()


def test_a_failed_post_loses_nothing(desk, out, sent):
    done = desk.attach(out, "--post", "o/r#7", "--yes", REFUSE="HTTP 403")
    assert done.returncode == 2 and "HTTP 403" in done.stderr and "issue.md" in done.stderr
    assert desk.replay(out.with_suffix(".repro").absolute()) == 0


def test_the_stand_in_refuses_what_the_manual_lacks(sent):
    assert subprocess.run(["gh", "issue", "comment", "7", "--title", "x"], capture_output=True).returncode == 9


@pytest.mark.parametrize("padding", [0, 9_000, 70_000])
def test_without_gh_a_link_is_printed_and_all_stays_within_githubs_limits(desk, out, no_gh, padding):
    out.write_text(out.read_text() + "// é\n" * (padding // 5))
    done = desk.attach(out, "--post", "o/r")
    url = re.search(r"https://github.com/o/r/issues/new\S+", done.stdout)[0]
    query, issue = parse_qs(urlsplit(url).query), out.with_suffix(".repro").joinpath("issue.md").read_text()
    assert len(url) <= 8191 and len(issue) <= 65_536 and len(query["title"][0]) <= 256
    assert ("func.func @crop" in query["body"][0], "func.func @crop" in issue) == (not padding, padding < 65_536)
    assert ("paste" in done.stdout.replace(url, "")) == bool(padding)


def test_the_bisections_result_is_given_with_links(desk, out):
    def commit(digit, subject):
        return Version(digit * 40, subject, "An Author", "2024-01-01", f"https://github.com/o/r/commit/{digit * 40}")

    result = BisectionResult("a", "b", None, str(desk.home), f"reducer bisect --repo {desk.home}")
    result.appears = Transition(commit("0", "Before"), commit("1", "Fold @slices <b>"), (), {}, "", "it fails")
    result.reverted_by = commit("2", "Revert")
    report = Path(out.with_suffix(".json"))
    report.write_text(json.dumps(json.loads(report.read_text()) | result.fields()))
    issue = (desk.bundle(out) / "issue.md").read_text()
    assert f"- First bad: [`1111111111`](https://github.com/o/r/commit/{'1' * 40}) `Fold @slices <b>`" in issue
    assert "- Reverted by [`2222222222`]" in issue
    assert "quillon" not in issue and "An Author" not in issue
