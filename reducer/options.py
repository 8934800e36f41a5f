"""The command-line options that several verbs share.

BUG is the group of options that says what counts as the bug, and TOOL the group that says what to run. They are made
from the fields of `Bug` and `Tool`, and from the options that kinds of bug declare in their own files.
"""

import functools
import inspect
import shlex
from collections.abc import Callable, Iterator
from dataclasses import Field, fields
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer

from oracles.errors import InputError
from oracles.kinds import table as kinds
from oracles.kinds.base import KindOption
from oracles.spec import Bug, Tool

_BUG_PANEL = "BUG: what counts as the bug (default: whatever the first run shows)"
_TOOL_PANEL = "TOOL: what to run (or give any command after --, with {} for the file)"


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        print(f"ir-reducer {version('ir-reducer')}")
        raise typer.Exit


VERSION_OPTION = typer.Option("--version", help="Print the version and exit.", callback=_print_version, is_eager=True)

Jobs = Annotated[
    int | None, typer.Option("-j", "--jobs", metavar="N", help="Run N processes at once. Default: one a core.")
]
RunTimeout = Annotated[float | None, typer.Option("--timeout", metavar="S", help="Time limit of one run, in seconds.")]
MemoryLimit = Annotated[float | None, typer.Option("--memory-limit", metavar="GB", help="Memory limit of one run.")]
Inputs = Annotated[Path | None, typer.Option("--inputs", metavar="FILE.npz", help="Data to run the program on.")]
JsonReport = Annotated[
    Path | None, typer.Option("--json", metavar="REPORT", help="Where to write the report. Default: beside OUT.")
]
Steps = Annotated[
    int | None, typer.Option("--steps", metavar="N", help="Stop a captured command once a program has run N times.")
]
ShowTimeline = Annotated[bool, typer.Option("--timeline", help="At the end, list when each process ran.")]


def bytes_of(gigabytes: float | None) -> int | None:
    """The value of `--memory-limit`, in bytes."""
    if gigabytes is None:
        return None
    if not 0 < gigabytes < float("inf"):
        raise InputError("--memory-limit takes a positive number of gigabytes.")
    return int(gigabytes * 1e9)


def require_model_and_no_steps(file: Path, bug: Bug, steps: int | None, verb: str) -> None:
    """For a verb that takes either a FILE or a command. `verb` is how the user types it."""
    if file.suffix.lower() == ".py" and bug.test is None:
        script = shlex.quote(str(file))
        raise InputError(
            f"{file} is Python, and no model. To run it once and take the program that breaks the compiler:\n"
            f"  {verb} -- python {script}\n"
            f"  {verb} --mismatch -- python {script}    (if its results or gradients are wrong)"
        )
    if steps is not None:
        raise InputError("--steps is for a command whose programs are captured, so it goes with no FILE.")


def takes_bug_and_tool(verb: Callable[..., None]) -> Callable[..., None]:
    """Gives a verb the BUG and TOOL options. It receives their values as its parameters `bug` and `tool`.

    A verb that has a parameter `command` gets the words after `--` there, and not in its tool.
    typer reads a command's options from its signature, so the function returned has a parameter for each of them.
    """
    kind_options = {f"kind_option_{number}": option for number, option in enumerate(kinds.options())}
    takes_command = "command" in inspect.signature(verb).parameters

    @functools.wraps(verb)
    def with_bug_and_tool(context: typer.Context, **values: Any) -> None:
        given_to_kinds = {}
        for name, option in kind_options.items():
            value = values.pop(name)
            if value is not None and value is not False:
                given_to_kinds[option.flag] = value
        bug = Bug(kind_options=given_to_kinds, **_take_values(Bug, values))
        command = tuple(context.obj or ())
        tool = Tool(command=() if takes_command else command, **_take_values(Tool, values))
        if takes_command:
            values["command"] = command
        kinds.asked_by(bug)  # It refuses options of different kinds, before any work is done.
        verb(bug=bug, tool=tool, **values)

    own_parameters = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for parameter in inspect.signature(verb).parameters.values()
        if parameter.name not in ("bug", "tool", "command")
    ]
    parameters = [
        inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context),
        *own_parameters,
        *(_parameter_for_field(field, _BUG_PANEL) for field in _option_fields(Bug)),
        *(_parameter_for_kind(name, option) for name, option in kind_options.items()),
        *(_parameter_for_field(field, _TOOL_PANEL) for field in _option_fields(Tool)),
    ]
    with_bug_and_tool.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_bug_and_tool.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_bug_and_tool


def as_words(bug: Bug, tool: Tool) -> list[str]:
    """The words to type on a command line to get this bug and this tool."""
    words: list[str] = []
    for spec in (bug, tool):
        for field in _option_fields(type(spec)):
            words += _words_of_option(field.metadata["flag"], getattr(spec, field.name))
    for flag, value in bug.kind_options.items():
        words += _words_of_option(flag, value)
    if tool.command:
        words += ["--", *tool.command]
    return words


def _words_of_option(flag: str, value: object) -> list[str]:
    if value is None or value is False:
        return []
    if value is True:
        return [flag]
    if isinstance(value, dict):
        return [f"{flag}={name}={size}" for name, size in value.items()]
    if isinstance(value, tuple):
        return [f"{flag}={item}" for item in value]
    return [f"{flag}={value}"]


def _option_fields(spec: type[Bug] | type[Tool]) -> Iterator[Field[Any]]:
    return (field for field in fields(spec) if "flag" in field.metadata)


def _parameter_for_field(field: Field[Any], panel: str) -> inspect.Parameter:
    value_type: Any
    if field.type is bool:
        value_type = bool
    elif get_origin(field.type) in (tuple, dict):
        value_type = list[str]  # The option can be repeated.
    else:
        value_type = get_args(field.type)[0]  # The field's type is `X | None`.
    about = field.metadata
    option = typer.Option(about["flag"], metavar=about["metavar"], help=about["help"], rich_help_panel=panel)
    return _parameter(field.name, value_type, option)


def _parameter_for_kind(name: str, declared: KindOption) -> inspect.Parameter:
    option = typer.Option(declared.flag, metavar=declared.metavar, help=declared.help, rich_help_panel=_BUG_PANEL)
    return _parameter(name, declared.value_type, option)


def _parameter(name: str, value_type: Any, option: Any) -> inspect.Parameter:
    is_switch = value_type is bool
    annotation = Annotated[bool, option] if is_switch else Annotated[value_type | None, option]
    default = False if is_switch else None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def _take_values(spec: type[Bug] | type[Tool], values: dict[str, Any]) -> dict[str, Any]:
    """Removes the options of `Bug` or `Tool` from the parsed values, and returns those that the user gave."""
    given = {}
    for field in _option_fields(spec):
        value = values.pop(field.name)
        if value is not None:
            given[field.name] = value
    if "dims" in given:
        given["dims"] = dict(map(_parse_dim, given["dims"]))
    return given


def _parse_dim(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name or not size.isdecimal():
        raise InputError(f"--dim {text} is not NAME=N, as in --dim batch=4.")
    return name, int(size)
