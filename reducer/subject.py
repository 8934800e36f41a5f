"""Opens the file that a command is about, and fits the user's BUG and TOOL to it."""

import contextlib
import tempfile
from dataclasses import replace
from pathlib import Path

from oracles import placeholders
from oracles.command import IREE_PHASES
from oracles.environment import Environment
from oracles.errors import InputError
from oracles.oracle import Oracle
from oracles.runner import Runner
from oracles.spec import BUILTINS, Bug, Tool
from reducer import files
from reducer.formats.base import Source
from strategies.outline import Node


def with_placeholders(bug: Bug, tool: Tool, file: Path) -> tuple[Bug, Tool]:
    """Pasted commands, with `{}` where they named the file."""
    cwd = Path.cwd()

    def shell(line: str | None, flag: str) -> str | None:
        return None if line is None else placeholders.shell_template(line, file, cwd, flag)

    bug = replace(bug, control=shell(bug.control, "--control"), reference=shell(bug.reference, "--reference"))
    command = placeholders.command_template(tool.command, file, cwd) if tool.command else ()
    return bug, replace(tool, command=command, shell=shell(tool.shell, "--shell"))


def tools_to_try(bug: Bug, tool: Tool, is_onnx: bool) -> list[Tool]:
    """The tool that was named, or the built-in ones in the order in which they are asked for the bug."""
    is_iree = tool.builtin == "iree" or not (tool.is_named or tool.provider)
    if bug.emits is not None and is_iree and not any("compile-to" in flag for flag in tool.compile_flags):
        # A compiled module holds no ops, so the text is looked for in the IR after each main phase.
        flags = ((*tool.compile_flags, f"--compile-to={phase}") for phase in (*IREE_PHASES, "end"))
        return [replace(tool, builtin="iree", compile_flags=each) for each in flags]
    if tool.is_named or bug.test is not None:
        return [tool]
    names = list(BUILTINS[: 2 if bug.mismatch else 3])
    if tool.provider:
        names = ["onnxruntime"]
    elif not is_onnx or tool.compile_flags or tool.import_flags or tool.device:
        names = ["iree"]
    return [replace(tool, builtin=name) for name in names]


def open_source(
    file: Path, bug: Bug, tool: Tool, work: Path, inputs: Path | None = None, runner: Runner | None = None
) -> Source:
    """`work` is a private folder that lasts until the source is closed."""
    files.require_readable(file)
    if bug.test is not None and tool.is_named:
        raise InputError("A --test script runs the tool itself. Drop the command, --shell or --with.")
    oracle = Oracle(bug, tool, is_onnx=files.is_onnx(file), env=Environment(tool.python), runner=runner)
    try:
        if files.is_onnx(file):
            from reducer.formats.onnx_source import OnnxSource

            return OnnxSource(file, oracle, work, inputs)
        from reducer.formats.mlir_source import MlirSource

        return MlirSource(file, oracle, work, inputs)
    except BaseException:
        oracle.runner.close()
        raise


def runnable(file: Path, tool: Tool, inputs: Path | None, work: Path) -> tuple[Path, Path | None]:
    """The file as tools take it, and data to run it on: `inputs`, or what lies beside it, or seeded data."""
    if inputs is None and files.inputs_of(file).exists():
        inputs = files.inputs_of(file)
    # Our own environment reads it, since the one under test may not be there yet.
    reader = Tool(
        builtin="onnxruntime" if files.is_onnx(file) else "iree",
        entry=tool.entry,
        dims={} if inputs else tool.dims,
    )
    source = open_source(file, Bug(mismatch=True), reader, work, inputs)
    try:
        return source.file, next(source.input_sets())
    finally:
        source.close()


def outline_of(file: Path, tool: Tool) -> list[Node]:
    """The graph of a file, as `tool` reads it."""
    with tempfile.TemporaryDirectory(prefix="reduce-", ignore_cleanup_errors=True) as work:
        reader = replace(tool, dims={}, device=None)
        with contextlib.closing(open_source(file, Bug(), reader, Path(work))) as source:
            return source.outline()
