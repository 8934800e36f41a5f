"""A Python command of the user's runs in forks of a warm interpreter, and behaves there as it does alone."""

import sys
from dataclasses import replace
from pathlib import Path

import pytest

from oracles.job import Shortcuts
from oracles.oracle import Oracle
from reducer import Bug, Tool, reduce_file
from reducer.runs.service import Runs
from tests.support.tools import IREE_OPT, chain, question

WAS_WARM = "import sys\nwas_warm = 'packaging.version' in sys.modules\n"


def runs_of(tool, times=1, forked=True):
    with Oracle.open(Bug(), tool, "MLIR") as oracle:
        asked = replace(question(oracle, chain(1, 0)), shortcuts=Shortcuts(forked=forked))
        return [Runs().ask(asked).run for _ in range(times)]


def python(code):
    Path("check.py").write_text(code)
    return Tool(command=(sys.executable, "check.py", "{}"))


@pytest.mark.parametrize(
    "ending",
    [
        "print(__name__, sys.argv[0], os.path.basename(sys.argv[1]), sys.path[0], __file__)",
        "sys.exit('error: no good')",
        "sys.exit(256 + 3)",
        "raise ValueError('no good')",
        "os.abort()",
        "import atexit; atexit.register(print, 'last')",
        "import threading, time; threading.Thread(target=lambda: (time.sleep(0.1), print('late'))).start()",
        "left_open = open(1, 'w', closefd=False); left_open.write('buffered')",
        "import helper; print(helper.ARGUMENTS)",
    ],
)
def test_a_fork_ends_as_the_interpreter_does(ending):
    Path("helper.py").write_text("import sys\nARGUMENTS = len(sys.argv)")
    tool = python(f"import os, sys\nimport packaging\n{ending}\n")
    (alone,), (forked,) = runs_of(tool, forked=False), runs_of(tool)
    assert (forked.status, forked.stdout) == (alone.status, alone.stdout)
    assert forked.stderr.splitlines()[-1:] == alone.stderr.splitlines()[-1:]


def test_what_one_run_imports_late_is_there_for_the_next_but_the_users_module_is_not():
    Path("helper.py").write_text("print('helper')")
    tool = python(f"{WAS_WARM}import helper, requests, packaging.version\nprint(was_warm)")
    assert [run.stdout.split() for run in runs_of(tool, 2)] == [["helper", "False"], ["helper", "True"]]


@pytest.mark.parametrize(
    ("line", "is_forked"),
    [("{python} check.py {{}}", True), ("./check.py {{}}", True), ("{python} check.py {{}} | cat", False)],
)
def test_a_shell_line_is_forked_only_if_it_is_one_plain_command(line, is_forked):
    python(f"#!{sys.executable}\nimport packaging, sys\nprint('ir_reducer_jobs' in sys.modules)")
    Path("check.py").chmod(0o755)
    (run,) = runs_of(Tool(shell=line.format(python=sys.executable)))
    assert run.stdout.strip() == str(is_forked)


def test_a_module_beside_the_script_still_hides_an_installed_one():
    Path("packaging.py").write_text("MINE = True")
    runs = runs_of(python("import packaging, requests\nprint(packaging.MINE)"), 2)
    assert [run.stdout for run in runs] == ["True\n"] * 2


@pytest.mark.slow
def test_a_fork_that_disagrees_is_dropped():
    """In a fork this script finds the bug in any program that has an op."""
    tool = python(
        "import sys, packaging\n"
        "wanted = 'math.' if 'ir_reducer_jobs' in sys.modules else 'math.erf'\n"
        "sys.exit('error: no good' if wanted in open(sys.argv[1]).read() else 0)"
    )
    result = reduce_file(chain(8, 5), tool=replace(tool, opt_tool=IREE_OPT), jobs=1, file_only=True)
    assert result.report["verified"] and result.report["after"]["ops"] == 1 and "math.erf" in result.text
