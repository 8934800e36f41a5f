"""`reduce -- python SCRIPT`, under the real onnxruntime, OpenVINO and JAX."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from oracles.spec import Bug
from oracles.standalone.failure import Failure
from reducer.capture import recording, suspects
from reducer.capture.record import AFTER_STEPS, Ending, Record
from tests.support.captured import python, replays
from tests.support.tools import BIN, reduce, report, run, start, wait_for

pytestmark = pytest.mark.slow

MISMATCH = Bug(mismatch=True)


def test_a_hidden_failure_is_reduced_and_can_be_repeated_without_the_script(work):
    command = python(
        """
        open("starts", "a").write("x")
        for op in ("Sqrt", "Atanh"):
            try:
                ort.InferenceSession(model(op))
            except Exception:
                sys.exit("could not start")
        """,
        "my app é.py",
    )
    done = reduce("--", *command)
    found = report("captured.reduced.json")
    assert Path("starts").read_text() == "x"
    assert found["after"]["ops"] == 1 and "Atanh" in found["summary"]
    assert "my app é.py:" in found["call_site"] and "my app é.py:" in done.stdout
    assert Path("captured").stat().st_mode & 0o077 == 0

    Path("my app é.py").rename("kept.py")
    again = shlex.split(done.stderr.partition("without your command: ")[2].splitlines()[0])
    run(*again)
    assert report("captured.reduced.json")["sha256"] == found["sha256"]
    run("reducer", "attach", "captured.reduced.onnx")
    assert not any("could not start" in path.read_text(errors="replace") for path in Path().glob("*.repro/*.*"))


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("ort.InferenceSession(model('Sqrt')); {}['oops']", "outside of any compiler that we record: KeyError: 'oops'"),
        (
            """
            try:
                ort.InferenceSession(model("Atanh"))
            except Exception:
                pass
            {}["oops"]
            """,
            "got past the failure",
        ),
        ("ort.InferenceSession(LOOK_UP).run(None, {'x': np.ones(4, 'f')})", "no captured program shows the bug"),
        ("ort.InferenceSession(LOOK_UP).run(None, feeds(1) | {'x': np.ones(5, 'f')})", "has shape [5]"),
        ("ort.InferenceSession('missing.onnx')", "could not be recorded"),
        ("ort.InferenceSession(model('Sqrt')); os.abort()", "no captured program shows the bug"),
    ],
    ids=["own error", "expected failure", "missing input", "wrong shape", "missing file", "own crash"],
)
def test_a_fault_of_the_script_gives_no_repro(work, body, said):
    done = subprocess.run([BIN / "reduce", "--", *python(body)], capture_output=True, text=True)
    assert done.returncode == 1 and said in done.stderr, done.stderr
    assert sorted(os.listdir()) == ["app.py"]


def test_a_replay_that_fails_otherwise_than_the_command_does_not_count():
    record = Record("1", 1, Path(), {}, "", [], [], Ending.FAILED, "ValueError: Required inputs (['i']) are missing")
    assert suspects.objection(record, Failure("error", "Fail: indices element out of data bounds"), Bug())
    assert not suspects.objection(record, Failure("error", "ValueError: Required inputs (['x1']) are missing"), Bug())

    said = "Fail: [ONNXRuntimeError] : 1 : FAIL : {}Fatal error: x:Adam(-1) is not a registered function/op"
    record = Record("1", 1, Path(), {}, "", [], [], Ending.FAILED, said.format(""))
    assert not suspects.objection(record, Failure("error", said.format("Load model from <file> failed:")), Bug())
    other = "Fail: [ONNXRuntimeError] : 1 : FAIL : Type Error: T is bound to different types"
    assert suspects.objection(record, Failure("error", other), Bug())


def test_the_script_sees_and_prints_what_it_would_without_us(work):
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text("print('the customisation ran')")
    command = python(
        """
        import sitecustomize
        print(sys.path, sitecustomize.__file__, input(), os.environ.get("OPENBLAS_NUM_THREADS"), flush=True)
        ort.InferenceSession(LOOK_UP).run(None, {})
        """
    )
    how = {"input": "typed\n", "capture_output": True, "text": True}
    prefixed = ["sh", "-c", 'PYTHONPATH=site${PYTHONPATH:+:$PYTHONPATH} exec "$@"', "sh", *command]
    for line in (command, ["env", "PYTHONPATH=site", *command], prefixed):
        variables = os.environ | {"PYTHONPATH": "site"} if line == command else None
        alone = subprocess.run(line, env=variables, **how)
        ours = subprocess.run([BIN / "reduce", "--", *line], env=variables, **how)
        assert "the customisation ran" in alone.stdout
        assert alone.stdout in ours.stdout
        assert ours.stderr.startswith(alone.stderr)
        assert "exited with status 1. It handed 1 program" in ours.stderr


def test_a_python_that_takes_no_hooks_keeps_its_own_path(work):
    Path("src").mkdir()
    Path("src/mine.py").touch()
    assert replays(["env", "PYTHONPATH=src", sys.executable, "-S", "-c", "import mine"])[0].status == 0


def test_the_inputs_of_the_run_that_fails_are_kept_with_the_options(work):
    command = python(
        """
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.add_session_config_entry("session.disable_prepacking", "1")
        session = ort.InferenceSession(LOOK_UP, options, disabled_optimizers=["ConstantFolding"])
        for index in (0, 1, 7, 2):
            try:
                session.run(None, feeds(index, 0))
            except Exception:
                pass
        """
    )
    _, (replay,) = replays(command)
    assert np.load(replay.inputs)["i"].tolist() == [7, 0]
    assert replay.tool.setting_values == {
        "graph_optimization_level": "ORT_ENABLE_BASIC",
        "session.disable_prepacking": "1",
        "disabled_optimizers": ["ConstantFolding"],
    }


def test_a_kill_leaves_the_first_and_the_latest_inputs_and_the_weights(work):
    command = python(
        """
        import onnx, shutil
        os.mkdir("models")
        loaded = onnx.load_from_string(parsed("(float[4] x) => (float[4] y) { y = Add(x, w) }"))
        loaded.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(4, "f"), "w"))
        onnx.save(loaded, "models/m.onnx", save_as_external_data=True, location="w é.bin", size_threshold=0)
        session = ort.InferenceSession("models/m.onnx")
        shutil.rmtree("models")
        for step in range(50):
            session.run(None, {"x": np.full(4, step, "f")})
        os.kill(os.getpid(), 9)
        """
    )
    recorded, found = replays(command, MISMATCH)
    assert recorded.status == -9
    assert [np.load(each.inputs)["x"][0] for each in found] == [0, 49]
    assert (found[0].file.parent / "w é.bin").stat().st_size == 16


def test_steps_stops_an_endless_script(work):
    command = python(
        """
        import itertools
        session = ort.InferenceSession(LOOK_UP)
        for step in itertools.count(1):
            session.run(None, feeds(0))
            print("step", step)
        """
    )
    done = reduce("--mismatch", "--steps", "3", "--", *command, status=1)
    assert done.stdout.splitlines() == ["step 1", "step 2", "step 3"]
    assert done.stderr.endswith("no captured program shows the bug.\n")


@pytest.mark.parametrize("call", ["jax.jit(loss)", "jax.jit(jax.grad(loss))", "jax.grad(jax.jit(loss))"])
def test_steps_counts_the_users_jax_functions_and_not_its_own_ops(work, call):
    script = f"""
        import jax, jax.numpy as jnp, numpy as np
        x = jnp.ones(3)
        for _ in range(10):
            x = jnp.sin(x) + np.ones(3, "f")
        def loss(x):
            return jnp.cos(x).sum()
        step = {call}
        for number in range(1, 100):
            step(x)
            print(number, file=open("done", "w"), flush=True)
        """
    with recording.of(python(script, start=""), MISMATCH, 3, None) as recorded:
        assert (recorded.stopped, recorded.problems) == (AFTER_STEPS, [])
    assert Path("done").read_text() == "3\n"


def test_a_signal_to_us_ends_the_command_too(work):
    child = start("--", "sh", "-c", "sleep 600 & echo $! > pid; wait")
    wait_for(lambda: Path("pid").exists() and Path("pid").read_text())
    sleeper = psutil.Process(int(Path("pid").read_text()))
    child.send_signal(signal.SIGTERM)
    child.communicate(timeout=60)
    assert child.returncode == 143
    wait_for(lambda: not sleeper.is_running() or sleeper.status() == psutil.STATUS_ZOMBIE)


def test_a_folder_with_the_users_files_is_left_alone(work):
    command = python("ort.InferenceSession(model('Atanh'))")
    assert replays(command)[1][0].file == replays(command)[1][0].file == Path("replay0/model.onnx")
    Path("replay0/notes.txt").write_text("mine")
    assert replays(command)[1][0].file == Path("replay0-2/model.onnx")
    assert Path("replay0/notes.txt").read_text() == "mine"


def test_openvino_is_recorded_from_a_model_that_it_has_read(work):
    command = python(
        """
        sys.modules["openvino.tools.ovc"] = None  # Its import sends usage statistics.
        import openvino as ov
        read = ov.Core().read_model(LOOK_UP)
        ov.compile_model(read, "CPU", {"PERFORMANCE_HINT": "LATENCY"})(list(feeds(2).values()))
        """
    )
    _, (replay,) = replays(command, MISMATCH)
    assert (replay.tool.builtin, replay.tool.settings) == ("openvino", ("PERFORMANCE_HINT=LATENCY",))
    assert np.load(replay.inputs)["i"].tolist() == [2]


def test_jax_is_recorded_with_the_arguments_that_its_module_takes(work):
    script = "import jax, numpy as np\njax.jit(lambda unused, x: jax.lax.sin(x))(1.0, np.arange(3, dtype='f'))"
    _, (replay,) = replays(python(script, start=""), MISMATCH)
    assert replay.tool.builtin == "xla"
    assert "stablehlo.sine" in replay.file.read_text() and "app.py" in replay.file.read_text()
    assert {name: array.tolist() for name, array in np.load(replay.inputs).items()} == {"arg0": [0, 1, 2]}


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["app.py"], "reduce -- python app.py"),
        (["--", "app.py"], "-- python app.py"),
        (["--mismatch"], "Name a FILE"),
        (["--", sys.executable, "{}"], "name that file before --"),
        (["-o", "nowhere/m.onnx", "--", sys.executable, "app.py"], "Can't write in nowhere"),
    ],
)
def test_bad_usage_is_explained_before_anything_runs(work, words, said):
    python("open('started', 'w')", start="")
    assert said in reduce(*words, status=2).stderr
    assert not Path("started").exists()
