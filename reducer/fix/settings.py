"""What else makes the original work: a flag, a pass or an optimiser left out, or the newest release."""

import contextlib
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from oracles import deadline, opt_help, placeholders, process
from oracles.errors import InputError
from oracles.oracle import Oracle
from oracles.outcome import Answer, Outcome
from oracles.programs import is_opt
from oracles.spec import Tool
from oracles.standalone.failure import Failure
from oracles.tools import iree_switches
from oracles.tools import lookup as tools
from reducer.diagnose import stages
from reducer.diagnose.locate.optimiser_search import OptimiserSearch
from reducer.diagnose.workarounds.case import WorkaroundResult
from reducer.formats.base import Source
from reducer.runs.service import Question
from reducer.wording import listed
from strategies.command.parts import PartKind

Verdict = Callable[[Oracle], Outcome]  # on the original
_MOST_PASSES = 60
_INSTALL_SECONDS = 900


def that_work(
    file: Path, source: Source, oracle: Oracle, verdict: Verdict, failure: Failure, inputs: Path | None
) -> Iterator[str]:
    """`oracle` is the tool as the user set it, and `inputs` are those on which it fails."""
    if optimisers := oracle.runner.optimisers():

        def that_ran(level: str, off: Sequence[str]) -> dict[str, bool]:
            asked, blank = Question("optimisers", oracle, source.on_disk(inputs)), source.empty_program
            return source.runs.perform(asked, lambda job: optimisers.that_ran(job, level, off, blank))

        search = OptimiserSearch(optimisers, source.runs, lambda r: verdict(replace(oracle, runner=r)).answer, that_ran)
        if search.cures(optimisers.levels[0]):
            guilty = search.fewest(optimisers.levels[-1])
            yield optimisers.line(str(file), None if guilty else optimisers.levels[0], guilty)
        return

    def works(tool: Tool) -> bool | None:
        with oracle.under(tool) as other:
            answer = verdict(other)
        return None if answer.failure and answer.failure.kind != failure.kind else answer.passes

    yield from _switches(oracle, failure, works)
    yield from (line for line, tool in _without_a_pass(oracle.tool, file) if works(tool))


def _switches(oracle: Oracle, failure: Failure, works: Callable[[Tool], bool | None]) -> Iterator[str]:
    """None of them acts on an op that IREE can't import, or lower from its input."""
    commands = stages.of(oracle.tool)
    at = next((n for n, words in enumerate(commands) if Path(words[0]).name == "iree-compile"), None)
    if at is None or failure.stage == "import" or failure.op.startswith(("onnx.", "torch.")):
        return
    program, *flags = commands[at]

    def cures(*switches: str) -> bool | None:
        switched = [program, *iree_switches.with_switches(flags, switches)]
        return works(stages.replaced(oracle.tool, [*commands[:at], switched, *commands[at + 1 :]]))

    known = opt_help.of(oracle.env.program(program), hidden=True).flags
    as_run = oracle.runner.programs()[0] if oracle.tool.builtin else flags
    yield from filter(cures, iree_switches.worth_trying_alone(list(iree_switches.to_try(as_run, known)), cures))


def _without_a_pass(tool: Tool, file: Path) -> Iterator[tuple[str, Tool]]:
    """Each pass in turn, wherever it stands."""
    if not any(is_opt(word) for words in stages.of(tool) for word in words):
        return
    given = stages.parsed(stages.of(tool))
    steps = given.left(PartKind.PASS, PartKind.FLAG)
    for name in list(dict.fromkeys(step.name for step in steps))[:_MOST_PASSES] if steps[1:] else ():
        milder = stages.replaced(tool, replace(given, gone=frozenset(s for s in steps if s.name == name)).words)
        line = shlex.join(placeholders.fill_command(milder.command, file))
        line = placeholders.fill_shell(shell, file) if (shell := milder.under_test.shell) else line
        yield f"without {name}, and so without what that does: {line}", milder


def newest_release(source: Source, oracle: Oracle, verdict: Verdict) -> Iterator[str]:
    """It is installed for this one run, from the index that the user's settings name."""
    import uv

    from reducer import index_settings

    _, packages = tools.of(oracle.tool).needs(oracle.tool, oracle.format, oracle.kind.compares)
    if not (oracle.tool.builtin and packages):
        raise InputError("--try-newest needs a built-in tool. For a command, use `reducer bisect --package`.")
    packages += ["onnxruntime"] if oracle.format == "ONNX" else []
    folder, index = source.opening.work / "newest", index_settings.configured()
    for words in (
        ["venv", "--no-project", "--python", sys.executable, str(folder)],
        ["pip", "install", "--python", str(folder / "bin" / "python"), *index.uv_flags, *packages],
    ):
        limits = process.Limits(min(_INSTALL_SECONDS, source.runs.seconds_left))
        variables = oracle.env.variables(**index.variables)
        # uv reads its settings from the working folder, where a stranger's file may name another index.
        run = process.run([uv.find_uv_bin(), *words], limits, cwd=source.opening.work, env=variables)
        if not run.ok:
            deadline.check()
            said = index_settings.without_secrets(run.stderr.strip()[-300:])
            raise InputError(f"The newest release can't be installed: {said}")
    with contextlib.closing(Oracle.open(oracle.bug, replace(oracle.tool, python=str(folder)), oracle.format)) as newest:
        if verdict(replace(newest, runs=oracle.runs)).passes:
            yield f"the newest release: {', '.join(map(' '.join, newest.runner.versions().items()))}"


_MOST_SHOWN = 5


def field_and_text(result: WorkaroundResult) -> tuple[str, str]:
    """The list of the report in which a result belongs, and its entry there."""
    if result.answer is Answer.PASSES:
        return "settings", result.line
    if result.answer is Answer.SHOWS:
        return "settings_that_fail", result.name
    return "settings_untested", f"{result.name} ({result.reason})"


def rows(that_fail: Sequence[str], untested: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The labelled lines of the summary for the settings that were not seen to work."""
    if that_fail:
        yield "No help", f"the bug still shows with {listed(that_fail, _MOST_SHOWN)}"
    for entry in untested[:_MOST_SHOWN]:
        yield "Untested", f"we could not tell whether this avoids the bug: {entry}"
    if len(untested) > _MOST_SHOWN:
        yield "", f"and {len(untested) - _MOST_SHOWN} more, which the report lists"
