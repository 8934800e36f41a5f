"""The command line itself: its flags, its help, its exit statuses, and what it imports before it starts work."""

import importlib.metadata
import os
import re
import subprocess
import sys

import pytest
import typer

from oracles.spec import Bug, Tool
from reducer import cli, options
from reducer.formats.table import FORMATS
from reducer.typer_classes import Verb
from tests.support.tools import run

BUG_AND_TOOL = """--oracle --oracle-regex --crash --hang --out-of-memory --nondeterministic --emits --mismatch --rtol
    --atol --reference --reference-with --test --test-must-fail --any-match --control --with --shell --transform --python
    --opt-tool --compile-flag --import-flag --entry --device --parameters --provider --dim --trust"""
RELEASED_FLAGS = {
    "reduce": f"""-o --output --json --inputs -j --jobs --all --list-each --timeout --max-time --resume --tries
        --memory-limit --skip --file-only --html --timeline --list-strategies {BUG_AND_TOOL}""",
    "fix": f"""-o --output --json --inputs -j --jobs --timeout --max-time --resume --cosine --try-newest --file-only
        --timeline {BUG_AND_TOOL}""",
    "attach": "--report -o --output --all --post --yes --trust",
    "triage": f"""-o --output -j --jobs --all --timeout --max-time --memory-limit --top --file-only --fresh --baseline
        --fail-on-new --cluster {BUG_AND_TOOL}""",
    "bisect": f"""--repo --build --package --builds --find-links --probes --report --json --inputs --timeout --max-time
        --original {BUG_AND_TOOL}""",
    "bisect-check": f"--build --runs --good-if --report --inputs --timeout {BUG_AND_TOOL}",
    "cache": "--clear",
}


def help_of(capsys, monkeypatch, *verb):
    monkeypatch.setattr("typer.rich_utils.MAX_WIDTH", 80)
    with pytest.raises(SystemExit) as stop:
        typer.main.get_command(cli._new_app(list(cli.VERBS))).main([*verb, "-h"], prog_name="reducer")
    assert stop.value.code == 0
    return re.sub(r"\x1b\[[\d;]*m", "", capsys.readouterr().out)


@pytest.mark.parametrize("verb", cli.VERBS)
def test_the_help_shows_every_released_flag_in_full(verb, capsys, monkeypatch):
    text = help_of(capsys, monkeypatch, verb)
    assert set(RELEASED_FLAGS[verb].split()) <= set(text.split())
    assert "…" not in text
    assert "<bool>" not in text


def test_each_verb_has_a_summary_that_fits_on_one_line(capsys, monkeypatch):
    panel = help_of(capsys, monkeypatch).partition("Commands")[2]
    rows = [line.strip("│| ") for line in panel.splitlines() if line.startswith(("│", "|"))]
    assert [row.split()[0] for row in rows] == list(cli.VERBS)
    assert all(row.endswith(".") and not row.endswith("...") for row in rows)


@pytest.mark.parametrize("verb", ["reduce", "fix", "triage"])
def test_the_help_names_every_format(verb, capsys, monkeypatch):
    text = help_of(capsys, monkeypatch, verb)
    for format in FORMATS.values():
        assert format.name in text
        assert format.suffixes[0] in text


@pytest.mark.parametrize("command_class", [Verb, typer.core.TyperCommand])
def test_a_bug_and_a_tool_survive_being_written_as_words_and_parsed(command_class):
    received = []
    app = typer.Typer()

    @app.command(cls=command_class)
    @options.takes_bug_and_tool
    def verb(bug: Bug, tool: Tool):
        received.append((bug, tool))

    program = typer.main.get_command(app)
    pairs = [
        (Bug(), Tool()),
        (Bug(texts=("-a b", "é=[x]"), crash=True), Tool(shell="opt {} | cat", trust_run_line=True)),
        (Bug(mismatch=True, rtol=0.0), Tool(builtin="iree", compile_flags=("--x=1", "--y"), dims={"a=b": 3, "n": 0})),
        (Bug(hang=2.5), Tool()),
    ]
    for bug, tool in pairs:
        program.main(options.as_words(bug, tool), standalone_mode=False)
    assert received == pairs


@pytest.mark.slow
@pytest.mark.parametrize("program", ["reduce", "reducer"])
def test_the_version_is_the_installed_one(program):
    assert run(program, "--version").stdout.split() == ["ir-reducer", importlib.metadata.version("ir-reducer")]


@pytest.mark.slow
def test_the_shell_completes_verbs_and_flags():
    def completions(program, line):
        request = {
            f"_{program.upper()}_COMPLETE": "complete_bash",
            "COMP_WORDS": line,
            "COMP_CWORD": str(line.count(" ")),
        }
        return run(program, env=os.environ | request).stdout.split()

    assert completions("reducer", "reducer bi") == ["bisect", "bisect-check"]
    assert completions("reducer", "reducer triage --mis") == ["--mismatch"]
    assert completions("reduce", "reduce --list-s") == ["--list-strategies"]


@pytest.mark.slow
def test_bad_usage_exits_2_but_aborts_git_bisect():
    assert "--jobs" in run("reduce", "model.mlir", "-j", "four", status=2).stderr
    assert "--memory-limit" in run("reduce", "model.mlir", "--memory-limit", "nan", status=2).stderr
    run("reducer", status=2)
    run("reducer", "bisect-check", "model.mlir", "--no-such-flag", status=128)


@pytest.mark.slow
@pytest.mark.parametrize(("entry_point", "verb"), [("reduce_main", []), ("main", ["reduce"])])
def test_a_reduction_imports_neither_the_help_nor_pydantic_nor_another_verb(entry_point, verb):
    code = f"import atexit, sys; atexit.register(lambda: print(*sys.modules)); from reducer import cli; cli.{entry_point}()"
    words = [*verb, "missing.mlir", "-j2", "--timeout=1.5", "--oracle=text", "-o", "out.mlir", "--", "tool", "--help"]
    done = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)
    assert done.returncode == 2
    assert "missing.mlir" in done.stderr
    unwanted = {"pydantic", "click", "typer.rich_utils", "reducer.attach", "reducer.bisect", "reducer.triage"}
    assert not unwanted & set(done.stdout.split())
