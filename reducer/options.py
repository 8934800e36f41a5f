"""The BUG and TOOL options, which several commands share."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oracles.errors import InputError

if TYPE_CHECKING:
    from oracles.spec import Bug, Tool


def _option(panel: str, flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


_bug = functools.partial(_option, "BUG (default: whatever the first run shows)")
_tool = functools.partial(_option, "TOOL (or any command after --; default: --with iree)")
Words = list[str] | None

_BUG: dict[str, Any] = {
    "texts": Annotated[Words, _bug("--oracle", "TEXT", "An error that holds TEXT. Repeat it: all must match.")],
    "regexes": Annotated[Words, _bug("--oracle-regex", "RE", "An error that matches RE.")],
    "crash": Annotated[bool | None, _bug("--crash", None, "Death by signal or assertion, at the same place.")],
    "hang": Annotated[float | None, _bug("--hang", "S", "No exit within S seconds.")],
    "emits": Annotated[str | None, _bug("--emits", "TEXT", "A successful run whose output holds TEXT.")],
    "mismatch": Annotated[bool | None, _bug("--mismatch", None, "Results that differ from a reference's.")],
    "rtol": Annotated[float | None, _bug("--rtol", "X", "Relative tolerance: 1e-3, wider for 16-bit floats.")],
    "atol": Annotated[float | None, _bug("--atol", "X", "Absolute tolerance, with the same default.")],
    "reference": Annotated[str | None, _bug("--reference", "CMD", "A shell line that prints the right results.")],
    "test": Annotated[str | None, _bug("--test", "SCRIPT", "SCRIPT FILE exits 0, as for llvm-reduce.")],
    "test_must_fail": Annotated[bool | None, _bug("--test-must-fail", None, "Invert it, as for mlir-reduce.")],
    "any_match": Annotated[bool | None, _bug("--any-match", None, "Take any match, not only the same failure.")],
    "control": Annotated[str | None, _bug("--control", "CMD", "A shell line that every candidate must pass.")],
}  # fmt: skip
_TOOL: dict[str, Any] = {
    "builtin": Annotated[str | None, _tool("--with", "NAME", "iree, onnxruntime or onnx-checker.")],
    "shell": Annotated[str | None, _tool("--shell", "LINE", "A shell line, with {} for the file.")],
    "python": Annotated[str | None, _tool("--python", "PATH", "The environment whose tools are under test.")],
    "opt_tool": Annotated[str | None, _tool("--opt-tool", "PATH", "The *-opt that reads the MLIR.")],
    "compile_flags": Annotated[Words, _tool("--compile-flag", "F", "A further flag for iree-compile.")],
    "import_flags": Annotated[Words, _tool("--import-flag", "F", "A further flag for iree-import-onnx.")],
    "entry": Annotated[str | None, _tool("--entry", "NAME", "The MLIR function to run.")],
    "device": Annotated[str | None, _tool("--device", "NAME", "The IREE device to run on.")],
    "provider": Annotated[str | None, _tool("--provider", "NAME", "The onnxruntime execution provider.")],
    "dims": Annotated[Words, _tool("--dim", "NAME=N", "The size of a dynamic dimension at run time.")],
}  # fmt: skip


def takes_bug_and_tool(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the shared options. It receives them as its parameters `bug` and `tool`."""

    @functools.wraps(command)
    def with_specs(context: typer.Context, **values: Any) -> None:
        of_bug, of_tool = ({name: values.pop(name) for name in table} for table in (_BUG, _TOOL))
        bug, tool = _specs(of_bug, of_tool, context.obj or [])
        command(bug=bug, tool=tool, **values)

    keyword = inspect.Parameter.KEYWORD_ONLY
    own = [p for p in inspect.signature(command).parameters.values() if p.name not in ("bug", "tool")]
    parameters = [
        inspect.Parameter("context", keyword, annotation=typer.Context),
        *(parameter.replace(kind=keyword) for parameter in own),
        *(inspect.Parameter(name, keyword, default=None, annotation=a) for name, a in (_BUG | _TOOL).items()),
    ]
    with_specs.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_specs.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_specs


def _specs(bug: dict[str, Any], tool: dict[str, Any], command: list[str]) -> "tuple[Bug, Tool]":
    from oracles.spec import Bug, Tool

    tool |= {"command": command, "dims": dict(map(_dim, tool["dims"] or ()))}
    bug, tool = ({name: value for name, value in side.items() if value is not None} for side in (bug, tool))
    return Bug(**bug), Tool(**tool)


def _dim(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name or not size.isdecimal():
        raise InputError(f"--dim {text} is not NAME=N, as in --dim batch=4.")
    return name, int(size)
