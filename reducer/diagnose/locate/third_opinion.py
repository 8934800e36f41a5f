"""For wrong results: asks further runtimes what the repro computes, since the reference may be the one at fault."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from oracles.environment import Environment
from oracles.errors import InputError
from oracles.job import Attempt
from oracles.kinds import mismatch
from oracles.oracle import Oracle
from oracles.references import reference_of
from oracles.spec import Bug, Tool
from oracles.standalone import diagnostics
from oracles.tools import lookup as tools
from oracles.tools.base import Runner, Setup
from reducer.diagnose.locate.fields import LocatedFields
from reducer.diagnose.locate.finished import CannotLocate, FinishedReduction
from reducer.reports import naming
from reducer.stored.findings import Opinion, Opinions
from reducer.wording import shortened

_VERSION_NUMBER = re.compile(r"\d+(?:\.\w+)+")


def find(reduction: FinishedReduction, work: Path) -> Iterator[LocatedFields]:
    oracle = reduction.oracle
    if not oracle.runner.gives_arrays:
        raise CannotLocate(
            "the command only prints its results, so they can't be compared with a runtime's. "
            "Let it write them to {outputs}"
        )
    opinions = _two_sides(oracle)
    yield {"opinions": opinions}
    names = _independent_runtimes(oracle)
    with contextlib.ExitStack() as opened:

        def started(name: str) -> Runner | None:
            runner = open_runtime(name, reduction)
            if runner:
                opened.callback(runner.close)
            return runner

        # Importing a library takes far longer than its run, so all are opened now, which starts their imports.
        libraries = {name: started(name) for name in names if tools.row(name).module}
        for name in names:
            # A runtime that is no library has to compile the model, so it is asked only if no other has answered.
            if name not in libraries and any(each.agrees_with for each in opinions.others):
                continue
            runner = libraries[name] if name in libraries else started(name)
            opinion = _ask(name, runner, reduction) if runner else None
            if opinion:
                opinions = replace(opinions, others=[*opinions.others, opinion])
                yield {"opinions": opinions}


def open_runtime(name: str, reduction: FinishedReduction, transform: str | None = None) -> Runner | None:
    """Opens a built-in tool from the environment under test, or else from ours. None if neither has it.

    Its optimisation is off where that can be set, unless it is to run the model after a `transform`.
    """
    oracle = reduction.oracle
    tool = Tool(builtin=name, transform=transform, entry=oracle.tool.entry)
    is_unoptimised = not transform and tools.row(name).optimises
    for env in dict.fromkeys([oracle.env, Environment(cwd=oracle.env.cwd)]):
        setup = Setup(Bug(mismatch=True), tool, env, oracle.format, wants_results=True, is_reference=is_unoptimised)
        with contextlib.suppress(InputError):
            return tools.opened(setup)
    return None


def _two_sides(oracle: Oracle) -> Opinions:
    """The names of the two sides that disagree, with no further opinion yet."""
    assert oracle.reference_runner
    tool = naming.of_tool(oracle.runner)
    if oracle.tool.transform and isinstance(oracle.reference_runner, type(oracle.runner)):
        return Opinions(f"the model after {tool}", "the model before it", is_of_transform=True)
    reference = oracle.reference_runner.as_reference or naming.of_tool(oracle.reference_runner)
    return Opinions(f"optimised {tool}" if oracle.runner.optimises else tool, reference)


def _independent_runtimes(oracle: Oracle) -> list[str]:
    """The built-in tools that can run the repro and are part of neither side. Libraries come first, being faster."""
    rows = tools.rows()
    involved = _titles_of_involved_tools(oracle)
    names = []
    for name, row in rows.items():
        reads_format = not row.reads or oracle.format in row.reads
        gives_comparable_results = row.computes and not row.computes_halves_in_f32
        if reads_format and gives_comparable_results and row.title not in involved:
            names.append(name)
    return sorted(names, key=lambda name: not rows[name].module)


def _titles_of_involved_tools(oracle: Oracle) -> set[str]:
    """The tools that either side names, or that its command or script mentions. Backends of one tool share a title."""
    reference = reference_of(oracle.bug, oracle.tool, oracle.format)
    named = [oracle.tool.builtin, reference.builtin if reference else None]
    if oracle.tool.transform and not oracle.tool.names_runner:
        named.append(tools.row(None).reference_for(oracle.format))
    titles = {tools.row(name).title for name in named if name}

    text = naming.all_text(oracle.runner) + (
        naming.all_text(oracle.reference_runner) if oracle.reference_runner else ""
    )
    for row in tools.rows().values():
        # A script spells onnx-reference as onnx.reference, so any character may stand for a hyphen.
        if re.search(rf"\b{row.title.replace('-', '.')}\b", text, re.IGNORECASE):
            titles.add(row.title)
    return titles


def _ask(name: str, runner: Runner, reduction: FinishedReduction) -> Opinion | None:
    """None if the runtime is installed, but can't be imported."""
    got, want = reduction.both_sides(reduction.repro)
    try:
        version = _version_of(runner)
        theirs = reduction.results(runner, reduction.repro)
    except InputError:
        return None
    title = runner.title or name
    if not theirs.run.ok:
        return Opinion(title, version, agrees_with=None, detail=shortened(_last_message(theirs), 200))

    def agree(one: Attempt, other: Attempt) -> bool:
        return not mismatch.between(one, other, reduction.oracle, signless=runner.signless)

    with_tool = agree(got, theirs)
    with_reference = agree(theirs, want)
    if with_reference:
        # A transform is not at fault if this runtime gets the same results from the model that it wrote.
        after = _results_after_transform(name, reduction)
        if after and agree(after, theirs):
            return Opinion(title, version, "tool", "it gets the same results before and after the transform")
        return Opinion(title, version, "both" if with_tool else "reference")
    return Opinion(title, version, "tool" if with_tool else "neither")


def _results_after_transform(name: str, reduction: FinishedReduction) -> Attempt | None:
    """None if the tool under test is no transform, or if the runtime can't run what it writes."""
    transform = reduction.oracle.tool.transform
    runner = open_runtime(name, reduction, transform) if transform else None
    if runner is None:
        return None
    with contextlib.closing(runner):
        attempt = reduction.results(runner, reduction.repro)
    return attempt if attempt.run.ok else None


def _version_of(runner: Runner) -> str:
    number = _VERSION_NUMBER.search(next(iter(runner.versions().values()), ""))
    return number[0] if number else ""


def _last_message(failed: Attempt) -> str:
    texts = [message.text for message in diagnostics.messages(failed.run.stderr) if message.text]
    return texts[-1] if texts else failed.run.end.value
