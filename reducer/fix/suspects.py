"""Finds the nodes that `fix` should rewrite, and makes a small model of just those, on which a rewrite is cheap to try.

Nodes are named by their *keys*, as the format's workspace gives them.
"""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from oracles.kinds import table as kinds
from oracles.spec import Bug
from oracles.standalone.failure import Failure
from reducer.diagnose.remaining import RemainingModel, Stuck
from reducer.diagnose.rewritten.judge import ModelJudge
from reducer.diagnose.rewritten.workspace import Model, ModelWorkspace, Part
from reducer.errors import InputError
from reducer.formats import subject
from reducer.formats.causes import Ids
from reducer.search.settings import Settings


@dataclass(frozen=True, eq=False)
class Suspects:
    """One guess at the nodes that cause a failure."""

    nodes: list[str]  # in the order of the model
    similar: Ids  # those nodes, and the ones at other places of the model that have the same form


def find(
    workspace: ModelWorkspace, model: Model, judge: ModelJudge, failure: Failure, settings: Settings
) -> Iterator[Suspects]:
    """First the nodes that the failure names. Then those that a quick reduction keeps, since it may take several."""
    working = workspace.working_nodes(model)
    if workspace.is_small(model):
        yield Suspects(working, frozenset(working))
        return
    if not workspace.rewrites:
        return
    bug = bug_for(workspace, failure)
    oracle = workspace.users_oracle.under(workspace.users_oracle.tool, bug)
    inputs = judge.inputs if oracle.runner.needs_inputs else None
    with (
        contextlib.suppress(Stuck, InputError),
        workspace.on_disk(repeatable(workspace, model, failure)) as written,
        subject.opened_under(oracle, workspace.runs, written.file, inputs, **workspace.opening_of(model)) as source,
        contextlib.closing(RemainingModel(source)) as whole,
    ):

        def as_suspects(ops: Ids) -> Suspects:
            similar, _ = whole.causes.places(ops)
            keys = workspace.keys_of(model, ops)
            return Suspects([key for key in working if key in keys], workspace.keys_of(model, similar))

        named = whole.ops_named_by(failure)
        if named:
            yield as_suspects(named)
        kept = whole.ops_of_rough_repro(bug, failure=None, settings=settings)
        if kept and kept != named:
            yield as_suspects(kept)


def bug_for(workspace: ModelWorkspace, failure: Failure) -> Bug:
    """The options under which a reduction sees a failure that `fix` has seen."""
    kind = kinds.of(failure)
    if kind.stops_tool:
        return Bug()
    return workspace.oracle.bug if kind.compares else workspace.users_oracle.bug


def repeatable(workspace: ModelWorkspace, model: Model, failure: Failure) -> Model:
    """The model to reduce. Where results are compared, its random ops are replaced by fixed values."""
    return workspace.with_fixed_draws(model) if kinds.of(failure).compares else model


@dataclass(frozen=True)
class JudgedPart:
    """A part of a model, with a judge of its own."""

    part: Part
    judge: ModelJudge


def part_with(workspace: ModelWorkspace, model: Model, keys: Collection[str], judge: ModelJudge) -> JudgedPart | None:
    """None if the inputs of the part can't be computed, or if its results can't be compared."""
    part = workspace.part_with(model, keys, judge.samples[0].arrays) if judge.samples else None
    part_judge = ModelJudge(workspace, part.model, is_part=True) if part else None
    return JudgedPart(part, part_judge) if part and part_judge and part_judge.samples else None
