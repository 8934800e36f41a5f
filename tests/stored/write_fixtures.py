"""Has a release of ir-reducer write the files that `test_stored_files.py` opens.

Run it once for each release, from the root of the repository:

    python tests/stored/write_fixtures.py COMMIT [PART...]

The files go into `tests/stored/format-1/COMMIT/`. Each PART is a key of `PARTS`, and the default is all of them.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RELEASES = Path(__file__).resolve().with_name("format-1")
# Some releases know a script by its time, which git does not keep.
SCRIPT_TIME = 1700000000
# This stands for the working folder, in a cache key that holds an absolute path.
WORK = "{work}"

MODEL = """\
func.func @chain(%0: f32) -> f32 {
  %1 = math.sin %0 : f32
  %2 = math.erf %1 : f32
  %3 = math.cos %2 : f32
  %4 = math.tanh %3 : f32
  return %4 : f32
}
"""
# It has two bugs in MLIR and one in ONNX. With RUN_LOG set it stalls from its seventh run on, so that it can be stopped.
TOOL = """\
#!/bin/sh
if [ -n "$RUN_LOG" ]; then
  echo >> "$RUN_LOG"
  [ "$(wc -l < "$RUN_LOG")" -le 6 ] || sleep 20
fi
for op in math.erf math.tanh HardSwish; do
  if grep -q $op "$1"; then
    echo "error: cannot lower '$op' op with 32 bits" >&2
    exit 1
  fi
done
"""
UNDER_TOOL = ["--", "./tool.sh", "{}"]
BISECT = ["bisect", "good..bad", "done.mlir", "--repo", "repo", "--build", "true"]
# The command line, with the key of each search's cache written down.
MAIN = """\
import json, os, pathlib, sys
from reducer.bisect import cache
from reducer.cli import main
place = cache.place
def recording(kind, label, *key):
    if kind == cache.SEARCHES:
        pathlib.Path(os.environ["KEY_LOG"]).write_text(json.dumps({"label": label, "key": key}, default=str))
    return place(kind, label, *key)
cache.place = recording
sys.argv[0] = "reducer"
main()
"""


def make_repository(folder, tool):
    """Three commits whose hashes are always the same. The second brings the bug, and `tool` is the script with it."""
    folder.mkdir()
    who = {"NAME": "Test", "EMAIL": "test@example.com", "DATE": f"{SCRIPT_TIME} +0000"}
    env = {f"GIT_{role}_{name}": value for role in ("AUTHOR", "COMMITTER") for name, value in who.items()}
    env |= {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}

    def git(*args):
        subprocess.run(["git", *args], cwd=folder, env=env, check=True, capture_output=True)

    git("init", "-b", "main")
    for tag, subject, script in (
        ("good", "Start", "#!/bin/sh\n"),
        ("culprit", "Lower erf", tool),
        ("bad", "Go on", tool),
    ):
        (folder / "tool.sh").write_text(script)
        (folder / "tool.sh").chmod(0o755)
        git("add", ".")
        git("commit", "--allow-empty", "-m", subject)
        git("tag", tag)


def start(*args, **variables):
    return subprocess.Popen([sys.executable, "-c", MAIN, *args], env=os.environ | variables)


def run(*args):
    assert start(*args).wait() == 0


def finished_reduction():
    run("reduce", "zoo/model.mlir", "-o", "done.mlir", "-j1", *UNDER_TOOL)


def stopped_reduction():
    log = Path("../runs").resolve()
    log.write_text("")
    process = start("reduce", "zoo/model.mlir", "-o", "stopped.mlir", "-j1", *UNDER_TOOL, RUN_LOG=str(log))
    while process.poll() is None and len(log.read_text()) <= 6:
        time.sleep(0.1)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130


def all_bugs():
    run("reduce", "zoo/model.mlir", "-o", "all.mlir", "--all", "-j1", *UNDER_TOOL)


def bisection():
    make_repository(Path("repo"), Path("tool.sh").read_text())
    run(*BISECT)
    shutil.rmtree("repo")
    kept = Path("bisect-cache")
    kept.mkdir(exist_ok=True)
    (verdicts,) = Path(os.environ["REDUCER_CACHE_DIR"]).rglob("verdicts.json")
    shutil.copy(verdicts, kept)
    key = Path(os.environ["KEY_LOG"]).read_text().replace(str(Path.cwd()), WORK)
    (kept / "key.json").write_text(json.dumps(json.loads(key)) + "\n")


def bundle():
    run("attach", "done.mlir")


def triage():
    run("triage", "zoo", "-j1", *UNDER_TOOL)


def triage_of_all_bugs():
    run("triage", "zoo", "--all", "-o", "triage-all", "--baseline", "triage", "--top", "0", "-j1", *UNDER_TOOL)


def fix():
    import onnx
    import onnx.parser

    text = '<ir_version: 8, opset_import: ["": 17]> g (float[4] x) => (float[4] z) { y = HardSwish(x) z = Neg(y) }'
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    run("fix", "model.onnx", "-j1", *UNDER_TOOL)


PARTS = {
    "done": finished_reduction,
    "stopped": stopped_reduction,
    "all": all_bugs,
    "bisect": bisection,
    "bundle": bundle,
    "triage": triage,
    "triage-all": triage_of_all_bugs,
    "fix": fix,
}


def main(commit, parts):
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        archive = subprocess.check_output(["git", "archive", commit, "oracles", "reducer", "strategies"])
        subprocess.run(["tar", "x", "-C", scratch], input=archive, check=True)
        os.environ["PYTHONPATH"] = str(scratch)
        os.environ["REDUCER_CACHE_DIR"] = str(scratch / "cache")
        os.environ["KEY_LOG"] = str(scratch / "key")
        work = scratch / "work"
        if (RELEASES / commit).exists():
            shutil.copytree(RELEASES / commit, work)
        else:
            (work / "zoo").mkdir(parents=True)
            (work / "zoo/model.mlir").write_text(MODEL)
            (work / "tool.sh").write_text(TOOL)
        os.chdir(work)
        os.chmod("tool.sh", 0o755)
        os.utime("tool.sh", (SCRIPT_TIME, SCRIPT_TIME))
        for part in parts:
            PARTS[part]()
        # A bisection names its folder of logs by an absolute path, which is of no use on another machine.
        for report in work.glob("*.json"):
            report.write_text(report.read_text().replace(str(scratch), "/scratch"))
        # The pages are large. A bundle's `check` folder is a copy of the release's code, which its zip holds too.
        left_out = shutil.ignore_patterns("*.html", "check")
        shutil.copytree(work, RELEASES / commit, dirs_exist_ok=True, ignore=left_out)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:] or PARTS)
