"""The commands `reducer` and `reduce`. Each subcommand imports what it needs only when it runs."""

import functools
import gc
import sys
from collections.abc import Callable
from typing import Any

import typer

from oracles import janitor, warm
from reducer.errors import InputError, NotReproduced
from reducer.reduce.command import reduce
from reducer.terminal import interrupts, streams
from reducer.wording import printable

_SETTINGS: dict[str, Any] = {
    "add_completion": False,
    "pretty_exceptions_enable": False,
    "context_settings": {"help_option_names": ["-h", "--help"]},
}


def _with_exit_status(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def guarded(**values: Any) -> None:
        try:
            with janitor.on_duty():
                command(**values)
        except NotReproduced as answer:
            print(printable(str(answer)), file=sys.stderr)
            raise typer.Exit(1) from None
        except (InputError, OSError) as error:
            print(printable(f"error: {error}"), file=sys.stderr)
            raise typer.Exit(2) from None
        except interrupts.Interrupted as stop:
            raise typer.Exit(stop.status) from None

    return guarded


def _run(app: typer.Typer, commands: dict[str, Callable[..., None]]) -> None:
    for name, command in commands.items():
        app.command(name, no_args_is_help=name != "cache")(_with_exit_status(command))
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    interrupts.install()
    streams.install()
    _own_the_process()
    try:
        app(words[:split], obj=words[split + 1 :])
    finally:
        gc.freeze()  # or else the exit spends a tenth of a second on a last collection


def _own_the_process() -> None:
    """Settings that a library may not make for its caller."""
    gc.set_threshold(100_000)  # programs are large trees with no cycles, which the collector would walk again and again
    sys.setswitchinterval(0.0005)  # a thread that watches a tool needs the interpreter often, and briefly
    warm.may_fork_us = sys.platform == "linux"


def main() -> None:
    from reducer.attach.command import attach
    from reducer.bisect import command as bisection
    from reducer.triage.command import triage

    app = typer.Typer(no_args_is_help=True, **_SETTINGS)
    app.callback(help="Turn a file that breaks an ML compiler into a small repro.")(lambda: None)
    with bisection.usage_errors_abort_git(sys.argv[1:]):
        _run(app, {"reduce": reduce, "attach": attach, "triage": triage, **bisection.COMMANDS})


def reduce_main() -> None:
    _run(typer.Typer(**_SETTINGS), {"reduce": reduce})
