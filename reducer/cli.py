"""The commands `reducer` and `reduce`. Each subcommand imports what it needs only when it runs."""

import errno
import gc
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from oracles import janitor, warm
from oracles.outcome import full_disk
from reducer.errors import InputError, NotReproduced
from reducer.reduce.command import reduce
from reducer.terminal import interrupts, streams
from reducer.wording import printable


def _with_exit_status(callback: Callable[..., None], **values: Any) -> None:
    try:
        with janitor.on_duty():
            callback(**values)
    except NotReproduced as answer:
        print(printable(str(answer)), file=sys.stderr)
        sys.exit(1)
    except (InputError, OSError) as error:
        is_full = isinstance(error, OSError) and error.errno == errno.ENOSPC
        print(printable(f"error: {full_disk() if is_full else error}"), file=sys.stderr)
        sys.exit(2)
    except interrupts.Interrupted as stop:
        sys.exit(stop.status)


def _run(program: click.Command, *commands: click.Command) -> None:
    """What follows `--` is the tool's command."""
    for command in commands:
        assert command.callback
        command.callback = partial(_with_exit_status, command.callback)
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    interrupts.install()
    streams.install()
    _own_the_process()
    try:
        program.main(words[:split], obj=words[split + 1 :])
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
    from reducer.fix.command import fix
    from reducer.triage.command import triage

    group = click.Group(
        "reducer",
        [reduce, fix, attach, triage, *bisection.COMMANDS],
        context_settings=reduce.context_settings,
        help="Turn a file that breaks an ML compiler into a small repro.",
    )
    with bisection.usage_errors_abort_git(sys.argv[1:]):
        _run(group, *group.commands.values())


def reduce_main() -> None:
    _run(reduce, reduce)
