"""The entry points of the two programs: `reducer VERB ...`, and `reduce ...`, which is short for `reducer reduce ...`.

A verb is a subcommand. Each is a function in the `command.py` of its package, which is imported only when needed.
"""

import errno
import functools
import gc
import os
import pkgutil
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from oracles import janitor, warm
from oracles.outcome import full_disk
from reducer.errors import InputError, NotReproduced
from reducer.options import VERSION_OPTION
from reducer.terminal import interrupts, streams
from reducer.typer_classes import Verb, VerbGroup
from reducer.wording import printable

VERBS = {
    "reduce": "reducer.reduce.command:reduce",
    "fix": "reducer.fix.command:fix",
    "attach": "reducer.attach.command:attach",
    "triage": "reducer.triage.command:triage",
    "bisect": "reducer.bisect.command:bisect",
    "bisect-check": "reducer.bisect.command:bisect_check",
    "cache": "reducer.bisect.command:cache",
}

_NOT_REPRODUCED = 1
_BAD_USAGE = 2
_ABORT_GIT_BISECT = 128  # `git bisect run` takes any lower exit status for a verdict on the commit.


def main() -> None:
    """The `reducer` program."""
    verb = sys.argv[1] if len(sys.argv) > 1 else None
    # The list of verbs in the help, and shell completion, need all of them. A run needs only its own.
    app = _new_app([verb] if verb in VERBS else list(VERBS))
    app.callback()(_reducer)
    try:
        _run(app)
    except SystemExit as stop:
        if verb == "bisect-check" and stop.code == _BAD_USAGE:
            # Otherwise git would take a mistyped flag for a bad commit, and blame one.
            raise SystemExit(_ABORT_GIT_BISECT) from None
        raise


def reduce_main() -> None:
    """The `reduce` program."""
    _run(_new_app(["reduce"]))


def _reducer(version: Annotated[bool, VERSION_OPTION] = False) -> None:
    """Turn a program that breaks an ML compiler into a small repro of the bug.

    It reads MLIR (.mlir, .mlirbc), ONNX (.onnx) and exported PyTorch (.pt2).
    Start with `reducer reduce FILE`, or `reduce FILE` for short.
    """


def _new_app(verbs: list[str]) -> typer.Typer:
    app = typer.Typer(cls=VerbGroup, no_args_is_help=True, context_settings={"help_option_names": ["-h", "--help"]})
    for verb in verbs:
        function = pkgutil.resolve_name(VERBS[verb])
        needs_arguments = verb != "cache" and "--" not in sys.argv
        app.command(verb, cls=Verb, no_args_is_help=needs_arguments)(_with_exit_status(function))
    return app


def _with_exit_status(verb: Callable[..., None]) -> Callable[..., None]:
    """Turns the errors that we expect of a verb into a message and an exit status, with no traceback."""

    @functools.wraps(verb)
    def run_verb(**values: Any) -> None:
        try:
            # The janitor ends our child processes and removes our temporary files, even if we are killed.
            with janitor.on_duty():
                verb(**values)
        except NotReproduced as answer:
            print(printable(str(answer)), file=sys.stderr)
            sys.exit(_NOT_REPRODUCED)
        except (InputError, OSError) as error:
            is_disk_full = isinstance(error, OSError) and error.errno == errno.ENOSPC
            print(printable(f"error: {full_disk() if is_disk_full else error}"), file=sys.stderr)
            sys.exit(_BAD_USAGE)
        except interrupts.Interrupted as stop:
            sys.exit(stop.status)

    return run_verb


def _run(app: typer.Typer) -> None:
    # What follows `--` is the command of the tool under test. typer never parses it: verbs find it in `Context.obj`.
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    our_words = words[:split]
    tool_command = words[split + 1 :]

    # Ctrl-C now saves the best result, and a closed pipe, as after `| head`, does not end the run.
    interrupts.install()
    streams.install()
    _tune_the_process()
    program = typer.main.get_command(app)
    try:
        program.main(our_words, obj=tool_command)
    finally:
        # Without this, the exit spends a tenth of a second on a last garbage collection.
        gc.freeze()


def _tune_the_process() -> None:
    """Changes settings of the whole process, which the Python API must not do to its caller."""
    # Parsed IR is a large tree with no cycles, which the garbage collector would walk again and again.
    gc.set_threshold(100_000)
    # numpy's threads would spin on a core that a tool needs. The tools' variables come from `os.environ`, which
    # `putenv` leaves as it is.
    if "OPENBLAS_NUM_THREADS" not in os.environ:
        os.putenv("OPENBLAS_NUM_THREADS", "1")
    # A thread that watches a tool needs the interpreter often, and briefly.
    sys.setswitchinterval(0.0005)
    # A worker may then start as a fork of this process, which saves starting Python. That is safe only on Linux.
    warm.may_fork_us = sys.platform == "linux"
