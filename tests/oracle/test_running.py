import sys
from pathlib import Path

import psutil
import pytest

from oracles import placeholders, process, warm
from oracles.environment import unwrapped
from oracles.oracle import Oracle
from oracles.outcome import Verdict
from oracles.process import End, Limits
from oracles.spec import Bug, Tool
from tests.support.tools import BIN, asked, script, wait_for


def is_gone(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(
    ("line", "end"),
    [
        ("sleep 99 & echo $!", End.EXITED),
        ("sleep 99 & echo $!; wait", End.TIMED_OUT),
        ("setsid sleep 99 & echo $!; wait", End.TIMED_OUT),
    ],
)
@pytest.mark.slow
def test_children_die_with_their_run(line, end):
    run = process.run(["sh", "-c", line], Limits(2))
    assert run.end is end
    wait_for(lambda: is_gone(int(run.stdout)))


def test_memory_is_limited():
    hog = "import time; a = b'x' * 400_000_000; time.sleep(99)"
    assert (
        process.run(["sh", "-c", f'{sys.executable} -c "{hog}"; :'], Limits(60, 100_000_000)).end is End.OUT_OF_MEMORY
    )


def test_a_flood_keeps_its_two_ends_and_is_searched_whole():
    flood = "head -c 100000000 /dev/zero"
    run = process.run(["sh", "-c", f"printf 'first \\377'; {flood}; echo needle; {flood}; echo last"], watch="needle")
    assert run.seen
    assert run.stdout.startswith("first \ufffd")
    assert run.stdout.endswith("last\n")
    assert len(run.stdout) < 4 * process.KEPT_BYTES


def test_standard_input_is_empty():
    assert process.run(["cat"], Limits(30)).ok


def test_a_pip_wrapper_gives_way_to_its_binary():
    assert unwrapped(BIN / "iree-compile").read_bytes()[:2] != b"#!"


def test_a_killed_worker_is_replaced(work):
    pool = warm.Pool(Path(sys.executable), ["json"])
    try:
        for _ in range(2):
            assert pool.run(["version", "json"], Limits(60), work, work).stdout.startswith("json ")
            (worker,) = [child for child in psutil.Process().children() if child.cmdline()[-1:] == ["json"]]
            worker.kill()
    finally:
        pool.close()


@pytest.mark.parametrize(
    ("bug", "body", "verdict"),
    [
        (Bug(texts=["boom"]), "echo error: boom >&2; exit 1", Verdict.SAME_BUG),
        (Bug(texts=["boom"]), "echo error: bang >&2; exit 1", Verdict.OTHER_FAILURE),
        (Bug(texts=["boom"]), "echo boom", Verdict.NO_BUG),
        (Bug(texts=["boom"], control="false {}"), "echo error: boom >&2; exit 1", Verdict.COULD_NOT_TEST),
        (Bug(crash=True), "kill -SEGV $$", Verdict.SAME_BUG),
        (Bug(crash=True), "exit 245", Verdict.SAME_BUG),
        (Bug(crash=True), "kill -KILL $$", Verdict.COULD_NOT_TEST),
        (Bug(), "echo 'LLVM ERROR: No space left on device' >&2; kill -ABRT $$", Verdict.COULD_NOT_TEST),
        (Bug(hang=0.3), "sleep 99", Verdict.SAME_BUG),
        (Bug(hang=30), "exit 1", Verdict.OTHER_FAILURE),
        (Bug(emits="slow"), 'echo slow > "$3"', Verdict.SAME_BUG),
        (Bug(emits="slow"), "echo slow; exit 1", Verdict.OTHER_FAILURE),
        (Bug(test="tool.sh", test_must_fail=True), "exit 1", Verdict.SAME_BUG),
        (Bug(test="tool.sh", test_must_fail=True), "kill -KILL $$", Verdict.COULD_NOT_TEST),
        (Bug(test="tool.sh", test_must_fail=True), "no-such-tool", Verdict.COULD_NOT_TEST),
        (Bug(mismatch=True, reference="echo 1 # {}"), "echo 2", Verdict.SAME_BUG),
        (Bug(mismatch=True, reference="date +%N # {}"), "echo 2", Verdict.COULD_NOT_TEST),
    ],
)
def test_verdicts(work, bug, body, verdict):
    Path("mine.txt").write_text("mine")
    Path("model.mlir").touch()
    with Oracle.open(bug, Tool(command=(script("tool.sh", body), "{}", "-o", "mine.txt")), "MLIR") as oracle:
        assert asked(oracle, "model.mlir").verdict is verdict
    assert Path("mine.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("line", "filled"),
    [
        ("a {} | b '{}' \"x {}\"", "a 'my $f' | b '''my $f''' \"x \"'my $f'\"\""),
        ("a {} -o t.mlir && b ./t.mlir > log.txt", "a 'my $f' -o /p/t.mlir && b /p/t.mlir > /p/log.txt"),
        ("a {} --p='cse{}' 2>&1 | grep -o x.y", "a 'my $f' --p='cse{}' 2>&1 | grep -o x.y"),
    ],
)
def test_shell_lines_are_filled(line, filled):
    assert placeholders.fill_shell(line, "my $f", Path("/p")) == filled


def test_a_pasted_command_gets_its_placeholder(work):
    (file := Path("m.mlir")).touch()
    template = placeholders.command_template(["opt", f"--in={work}/m.mlir", "-o", "m.mlir", "d={1: {}}"], file, work)
    assert placeholders.fill_command(template, "c", Path("/p")) == ["opt", "--in=c", "-o", "/p/m.mlir", "d={1: {}}"]
