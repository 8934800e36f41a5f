"""Opens the file that a command is about, and fits the user's BUG and TOOL to it."""

from dataclasses import replace
from pathlib import Path

from oracles import placeholders
from oracles.environment import Environment
from oracles.errors import InputError
from oracles.oracle import Oracle
from oracles.runner import Runner
from oracles.spec import Bug, Tool
from reducer import files
from reducer.formats.base import Source


def with_placeholders(bug: Bug, tool: Tool, file: Path) -> tuple[Bug, Tool]:
    """Pasted commands, with `{}` where they named the file."""
    cwd = Path.cwd()

    def shell(line: str | None, flag: str) -> str | None:
        return None if line is None else placeholders.shell_template(line, file, cwd, flag)

    bug = replace(bug, control=shell(bug.control, "--control"), reference=shell(bug.reference, "--reference"))
    command = placeholders.command_template(tool.command, file, cwd) if tool.command else ()
    return bug, replace(tool, command=command, shell=shell(tool.shell, "--shell"))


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
