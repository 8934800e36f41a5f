"""Asks further runtimes for the repro's results, since the reference may be the one that is wrong."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from oracles.environment import Environment
from oracles.errors import InputError
from oracles.kinds import mismatch
from oracles.oracle import reference_of
from oracles.spec import Bug, Tool
from oracles.standalone import diagnostics
from oracles.tools import lookup as tools
from oracles.tools.base import Attempt, Runner, Setup
from reducer.diagnose.locate.finished import CannotLocate, Fields, FinishedReduction
from reducer.reports import naming
from reducer.stored.findings import Opinion, Opinions
from reducer.wording import shortened


def find(reduction: FinishedReduction, work: Path) -> Iterator[Fields]:
    oracle = reduction.oracle
    assert oracle.trusted
    if not oracle.runner.gives_arrays:
        raise CannotLocate("results that are only printed can't be compared with a runtime's. See {outputs}")
    reference = oracle.trusted.as_reference or naming.of_tool(oracle.trusted)
    tool = naming.of_tool(oracle.runner)
    opinions = Opinions(f"optimised {tool}" if oracle.runner.optimises else tool, reference)
    if isinstance(oracle.trusted, type(oracle.runner)) and oracle.tool.transform:
        opinions = Opinions(f"the model after {tool}", "the model before it", is_of_transform=True)
    yield {"opinions": opinions}
    for name in _others(reduction):
        # One that has to compile the model is asked only where no other has answered.
        if not tools.row(name).module and any(each.agrees_with for each in opinions.others):
            continue
        if opinion := _asked(name, *reduction.both_sides(reduction.repro), reduction):
            yield {"opinions": (opinions := replace(opinions, others=[*opinions.others, opinion]))}


def opened(name: str, reduction: FinishedReduction, transform: str | None = None) -> Runner | None:
    """From the environment under test, or else from ours. One that can do without optimisation does."""
    oracle = reduction.oracle
    for env in dict.fromkeys([oracle.env, Environment(cwd=oracle.env.cwd)]):
        setup = Setup(
            Bug(mismatch=True),
            Tool(builtin=name, transform=transform, entry=oracle.tool.entry),
            env,
            oracle.format,
            True,
        )
        try:
            return tools.opened(replace(setup, is_reference=not transform and tools.row(name).optimises))
        except InputError:
            continue
    return None


def _others(reduction: FinishedReduction) -> list[str]:
    """Libraries first. One that a side's own script calls, or another of its backends, is no second mind."""
    oracle, rows = reduction.oracle, tools.rows()
    reference = reference_of(oracle.bug, oracle.tool, oracle.format)
    named = [oracle.tool.builtin, reference and reference.builtin]
    if oracle.tool.transform and not oracle.tool.names_runner:
        named.append(tools.row(None).reference_for(oracle.format))
    involved = {tools.row(name).title for name in named if name}
    used = naming.all_text(oracle.runner) + (naming.all_text(oracle.trusted) if oracle.trusted else "")
    involved |= {row.title for row in rows.values() if re.search(rf"(?i)\b{row.title.replace('-', '.')}\b", used)}
    able = [name for name, row in rows.items() if oracle.format in (row.reads or [oracle.format]) and row.computes]
    fresh = [name for name in able if rows[name].title not in involved and not rows[name].computes_halves_in_f32]
    return sorted(fresh, key=lambda name: not rows[name].module)


def _asked(name: str, got: Attempt, want: Attempt, reduction: FinishedReduction) -> Opinion | None:
    if not (runner := opened(name, reduction)):
        return None
    try:
        version, theirs = next(iter(runner.versions().values()), ""), reduction.results(runner, reduction.repro)
    except InputError:  # it is installed, but can't be imported
        return None
    finally:
        runner.close()
    title, version = runner.title or name, number[0] if (number := re.search(r"\d+(?:\.\w+)+", version)) else ""
    if not theirs.run.ok:
        said = next((m.text for m in reversed(diagnostics.messages(theirs.run.stderr)) if m.text), theirs.run.end.value)
        return Opinion(title, version, None, shortened(said, 200))

    def agree(one: Attempt, other: Attempt) -> bool:
        return not mismatch.between(one, other, reduction.oracle, signless=runner.signless)

    with_tool, with_reference = agree(got, theirs), agree(theirs, want)
    if with_reference and (line := reduction.oracle.tool.transform) and (both := opened(name, reduction, line)):
        # The transform is in the right if this runtime gets the same from the model that it wrote.
        try:
            after = reduction.results(both, reduction.repro)
        finally:
            both.close()
        if after.run.ok and agree(after, theirs):
            return Opinion(title, version, "tool", "it gets the same results before and after the transform")
    side = {(True, True): "both", (True, False): "tool", (False, True): "reference", (False, False): "neither"}
    return Opinion(title, version, side[with_tool, with_reference])
