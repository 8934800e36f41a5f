"""Interrupts, kills, flaky bugs and tools that misbehave. None may lose the best result."""

import errno
import os
import random
import signal
from pathlib import Path

import psutil
import pytest

from reducer import InputError, reduce_file
from strategies.mlir.printer import Printed
from tests.support.tools import chain, reduce, report, script, start, wait_for

pytestmark = pytest.mark.slow

HAS_ERF = 'grep -q math.erf "$1"'
OUT = Path("model.reduced.mlir")


def hidden_files(folder):
    return [path.name for path in folder.glob(".*")]


def stalling_test():
    """It logs each file that it judges, and stalls from its ninth run on while the file `stall` exists."""
    Path("stall").touch()
    stall = "if [ -e stall ] && [ $(cat seen | wc -l) -ge 8 ]; then setsid sleep 99 & echo $! >> pids; wait; fi"
    return "--test", script("test.sh", f'{stall}\nmd5sum < "$1" >> seen\n{HAS_ERF}'), "--timeout", 99


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_stopped_run_leaves_its_best_and_nothing_else_and_resumes(work, number, status):
    arguments = chain(200, 77), "-j1", *stalling_test()
    with start(*arguments) as child:
        wait_for(lambda: Path("pids").exists() and Path("pids").read_text())
        assert "Another run is writing" in reduce(*arguments, status=2).stderr
        child.send_signal(number)
        assert child.wait() == status
    wait_for(lambda: is_gone(int(Path("pids").read_text())) and not os.listdir(work.parent / "tmp"))
    assert "math.erf" in OUT.read_text()
    assert 1 < report()["after"]["ops"] < 100
    assert number == signal.SIGKILL or hidden_files(work) == [".model.reduced.mlir.written"]

    Path("stall").unlink()
    before = Path("seen").read_text().splitlines()
    assert "Resuming" in reduce(*arguments, "--resume").stderr
    assert not set(before) & set(Path("seen").read_text().splitlines()[len(before) :])
    assert (report()["before"]["ops"], report()["after"]["ops"], report()["resume"]) == (200, 1, None)
    assert hidden_files(work) == [".model.reduced.mlir.written"]


def test_max_time_ends_verified_and_resume_names_what_changed(work):
    test = script("test.sh", HAS_ERF)
    assert "nothing to resume" in reduce(chain(50, 7), "--test", test, "--resume", "--max-time", 0.001).stderr
    assert (report()["verified"], report()["finished"]) == (True, False)
    assert "BUG has changed" in reduce("model.mlir", "--test", test, "--any-match", "--resume", status=2).stderr
    script("test.sh", f"{HAS_ERF} # edited")
    assert "The tool has changed" in reduce("model.mlir", "--test", test, "--resume", status=2).stderr
    assert "FILE or its inputs have changed" in reduce(chain(51, 7), "--test", test, "--resume", status=2).stderr


@pytest.mark.parametrize("seed", range(6))
def test_a_flaky_bug_is_noticed_and_reduced(work, seed):
    rng = random.Random(seed)
    result = reduce_file(chain(30, 11), lambda path: "math.erf" in path.read_text() and rng.random() < 0.3)
    assert "math.erf" in result.text
    assert result.report["after"]["ops"] == 1
    assert 0.04 < result.report["rate"] < 0.7


def test_a_false_gain_is_taken_back(work):
    lies = [True]

    def shows_bug(path):
        text = path.read_text()
        return "math.erf" in text or (text.count("math.") > 3 and bool(lies) and lies.pop())

    result = reduce_file(chain(30, 28), shows_bug)
    assert not lies
    assert result.report["rate"] is None
    assert "math.erf" in result.text
    assert result.report["after"]["ops"] == 1


def test_a_tool_that_edits_its_input_changes_neither_file(work):
    before = Path(chain(20, 7)).read_text()
    reduce("model.mlir", "--test", script("test.sh", f'{HAS_ERF}; status=$?; echo junk > "$1"; exit $status'))
    assert Path("model.mlir").read_text() == before
    assert "math.erf" in OUT.read_text()


def test_a_tool_that_leaves_daemons_or_stalls_is_outlasted(work):
    body = (
        f'setsid sleep 99 > /dev/null 2>&1 & echo $! >> pids\n{HAS_ERF} || {{ grep -q sin "$1" && sleep 99; exit 1; }}'
    )
    reduce(chain(8, 4), "--timeout", 1, "--test", script("test.sh", body))
    assert report()["after"]["ops"] == 1
    wait_for(lambda: all(is_gone(int(pid)) for pid in Path("pids").read_text().split()))


def test_a_full_disk_leaves_the_best_whole(work, monkeypatch):
    write, room = Printed.write, [None] * 9

    def write_until_full(printed, path):
        if not room:
            path.write_text(printed.text[:50])
            raise OSError(errno.ENOSPC, "No space left on device")
        room.pop()
        write(printed, path)

    monkeypatch.setattr(Printed, "write", write_until_full)
    with pytest.raises((InputError, OSError), match="No space left"):
        reduce_file(chain(200, 77), lambda path: "math.erf" in path.read_text())
    assert "math.erf" in OUT.read_text()
    assert OUT.read_text().endswith("}) : () -> ()\n")


def test_a_crash_that_moves_about_is_pinned_by_its_shared_frames(work):
    """The first run has a stack of its own, as real ones now and then do. Without the op, another pass crashes."""
    body = f"""top="a01 a02 a03 a04"; [ -e ran ] && top="b01 b02 b03"; touch ran
deep="c01 c02 c03 c04"; {HAS_ERF} || deep="d01 d02 d03 d04"; {HAS_ERF} || top="e01"
echo "Stack dump:" >&2; n=0; for frame in $top $deep; do echo " #$((n += 1)) 0x7f0000$frame f$frame()" >&2; done; kill -SEGV $$"""
    reduce(chain(20, 7), "--crash", "--file-only", "--", script("tool.sh", body), "{}")
    assert (report()["after"]["ops"], report()["rate"], report()["summary"]) == (1, None, "SIGSEGV in fc01")
