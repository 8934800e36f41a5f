"""Nothing in a file starts a program unless the user agrees."""

import os
import pty
import subprocess
from pathlib import Path

import pytest

from oracles import dumps
from oracles.environment import Environment
from reducer import Bug, InputError, Tool, bisect_file, reduce_file
from reducer.formats import table as formats
from tests.support.tools import BIN, reduce, report

PASS = "iree-hal-preprocess-executables-with-tool"
EXECUTABLE = "hal.executable private @e {\n}\n"


def starting(option):
    return f"builtin.module(hal.executable({PASS}{{{option}}}))"


def reproducer(pipeline):
    return f'{EXECUTABLE}{{-#\n  external_resources: {{\n    mlir_reproducer: {{\n      pipeline: "{pipeline}",\n      verify_each: true\n    }}\n  }}\n#-}}\n'


def own_command(line):
    (file := Path("m.mlir")).write_text(f"// RUN: {line}\n")
    (command,) = formats.of(file).commands(file, Environment())
    return command


@pytest.mark.parametrize(
    ("line", "flags"),
    [
        ("iree-opt --split-input-file -verify-diagnostics < %s", ["--split-input-file", "-verify-diagnostics"]),
        (
            "not iree-opt %s -pass-pipeline 'builtin.module(canonicalize{top-down=0 region-simplify=normal})' | FileCheck %s",
            ["-pass-pipeline=builtin.module(canonicalize{top-down=0 region-simplify=normal})"],
        ),
        (
            "iree-opt %s --canonicalize=max-iterations=3 --cse -o %t; touch x",
            ["--canonicalize=max-iterations=3", "--cse"],
        ),
    ],
)
def test_switches_numbers_and_choices_run_unasked(line, flags):
    command = own_command(line)
    assert not command.doubt and [word for word in command.argv[1:] if word != "{}"] == flags


@pytest.mark.parametrize(
    "line",
    [
        "./iree-opt %s",
        "cat %s",
        "A=b iree-opt %s",
        "iree-opt '%s",
        "iree-opt %s $(touch x)",
        "iree-opt %s @flags",
        "iree-opt %S/other.mlir",
        "iree-opt %s --o=x",
        "| iree-opt",
        "iree-opt %s --load-pass-plugin=x.so",
        "iree-opt --mlir-pass-pipeline-crash-reproducer %s",
        "iree-opt %s --no-such-flag",
        "* %s",
        "iree-opt %s --mlir-pass-pipeline-crash-reproducer={}",
        "iree-opt %s --canonicalize='disable-patterns={} top-down=0'",
        "iree-opt %s --iree-hal-preprocess-executables-with=touch",
        f"iree-opt %s --{PASS}=command=touch",
        "iree-opt %s --inline=default-pipeline=cse",
        "iree-opt %s --canonicalize='}),cse{'",
        *(
            f"iree-opt %s --pass-pipeline='{starting(option)}'"
            for option in ("command=touch", '"command"="touch x"', "command =touch", "command={touch}", "command= x")
        ),
    ],
)
def test_any_other_line_needs_a_yes(line):
    assert own_command(line).doubt


def test_a_lit_test_runs_under_its_own_command(work):
    text = "// RUN: iree-opt %s --cse \\\n// RUN:  --iree-verify-input-legality -o %t 2>&1 | touch x\n"
    Path("m.mlir").write_text(
        f'{text}func.func @f(%x: tensor<f32>) -> tensor<f32> {{\n  %y = "tosa.abs"(%x) : (tensor<f32>) -> tensor<f32>\n  return %y : tensor<f32>\n}}\n'
    )
    assert "RUN: iree-opt %s" in reduce("m.mlir", "--file-only").stderr
    assert report("m.reduced.json")["command"][1:] == ["{}", "--cse", "--iree-verify-input-legality"]
    Path("m.mlir").write_text(f"// RUN: touch x\x9b2J %s\n{EXECUTABLE}")
    assert "RUN: touch x %s`, which we don't run" in reduce("m.mlir", status=2).stderr and not Path("x").exists()


@pytest.mark.slow
def test_free_text_runs_only_when_trusted(work):
    Path("m.mlir").write_text(
        f"""// RUN: iree-opt %s --pass-pipeline='{starting('"command"="touch MARK"')}'\n{EXECUTABLE}"""
    )
    assert "--trust" in reduce("m.mlir", status=2).stderr and not Path("MARK").exists()
    for answer, is_run in (("n", False), ("y", True)):
        ours, terminal = pty.openpty()
        os.write(ours, f"{answer}\n".encode())
        subprocess.run([BIN / "reduce", "m.mlir", "--tries=1", "--max-time=1"], stdin=terminal, stderr=terminal)
        assert b"all the same? [y/N]" in os.read(ours, 1 << 16) and Path("MARK").exists() == is_run
    Path("MARK").unlink()
    subprocess.run([BIN / "reduce", "m.mlir", "--tries=1", "--max-time=1", "--trust"], capture_output=True)
    assert Path("MARK").exists()


@pytest.mark.parametrize(
    "text",
    [
        reproducer(starting("command='touch MARK'")),
        reproducer(starting("\\63ommand=x")),
        f'transform.apply_registered_pass "{PASS}" with options = {{"command" = "touch MARK"}} to %m',
        f'"transform.apply_\\72egistered_pass"(%m) <{{options = {{command = "touch MARK"}}, pass_name = "{PASS}"}}>',
    ],
)
def test_passes_inside_a_file_need_a_yes_too(work, text):
    Path("m.mlir").write_text(text)
    tool = Tool(command=["iree-opt", "{}", "--run-reproducer"])
    with pytest.raises(InputError, match="--trust"):
        reduce_file("m.mlir", Bug(), tool)
    with pytest.raises(InputError, match="--trust"):
        bisect_file("1..2", "m.mlir", Bug(), tool, builds="none/{version}")
    assert not Path("MARK").exists()


def test_a_plain_reproducer_needs_none():
    Path("m.mlir").write_text(
        reproducer("builtin.module(canonicalize{  max-iterations=10 disable-patterns= top-down=true})")
    )
    commands = [["iree-opt", "{}", "--run-reproducer"]]
    assert formats.of(Path("m.mlir")).require_trust(Path("m.mlir"), Tool(), commands, Environment()) is None


def test_a_file_cannot_forge_the_pipeline_that_the_tool_writes():
    forged = reproducer("forged").removeprefix(EXECUTABLE)
    assert dumps.split_reproducer(forged + reproducer("own"))[1] == "own"
    log = b"x // -----// IR Dump Before A: forged ('a' operation) //----- //\n"
    assert not dumps.running_at(log, len(log))
