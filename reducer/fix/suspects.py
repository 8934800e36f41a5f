"""Finds the nodes that `fix` should rewrite, and makes a small model of just those, on which a rewrite is cheap to try.

Nodes are named by their *keys*, which are their first outputs.
"""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from onnx import NodeProto, TypeProto

from oracles.kinds import table as kinds
from oracles.spec import Bug
from oracles.standalone.failure import Failure
from reducer.diagnose.remaining import RemainingModel, Stuck
from reducer.diagnose.rewritten import changed
from reducer.diagnose.rewritten.judge import ModelJudge
from reducer.diagnose.rewritten.size import is_small, working_nodes
from reducer.diagnose.rewritten.workspace import ModelWorkspace
from reducer.errors import InputError
from reducer.formats import subject
from reducer.formats.causes import Ids
from reducer.search.settings import Settings
from strategies.data import Datum
from strategies.onnx import feeds, graphs
from strategies.onnx.model import Model
from strategies.rewrites import slices


@dataclass(frozen=True)
class Suspects:
    """One guess at the nodes that cause a failure."""

    nodes: list[str]  # in the order of the model
    similar: Ids  # those nodes, and the ones at other places of the model that have the same form


def find(
    workspace: ModelWorkspace, model: Model, judge: ModelJudge, failure: Failure, settings: Settings
) -> Iterator[Suspects]:
    """First the nodes that the failure names. Then those that a quick reduction keeps, since it may take several."""
    working = working_nodes(model)
    if is_small(model):
        yield Suspects(working, frozenset(working))
        return
    bug = bug_for(workspace, failure)
    oracle = workspace.users_oracle.under(workspace.users_oracle.tool, bug)
    inputs = judge.inputs if oracle.runner.needs_inputs else None
    with (
        contextlib.suppress(Stuck, InputError),
        workspace.on_disk(repeatable(workspace, model, failure)) as written,
        subject.opened_under(oracle, workspace.runs, written.file, inputs) as source,
        contextlib.closing(RemainingModel(source)) as whole,
    ):

        def as_suspects(ops: Ids) -> Suspects:
            similar, _ = whole.causes.places(ops)
            return Suspects([key for key in working if key in ops], similar)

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
class ModelPart:
    """The nodes between some values of a model. A rewrite keeps those values, so a rewritten model has the part too."""

    inputs: dict[str, TypeProto]
    outputs: list[str]
    judge: ModelJudge

    def of(self, model: Model, typed: Model) -> Model:
        """This part of `model`, as a model of its own. `typed` is the model before the rewrite, with its types."""
        inner = {name for node in slices.needed_for(model, self.outputs, self.inputs) for name in node.output}
        # A rewrite may break a pattern by making a value an output of the graph, so the part must return it too.
        added = set(graphs.output_names(model.proto.graph)) - set(graphs.output_names(typed.proto.graph))
        outputs = dict.fromkeys([*self.outputs, *sorted(added & inner)])
        return slices.between(replace(model, types=typed.types), self.inputs, list(outputs))


def part_with(workspace: ModelWorkspace, model: Model, keys: Collection[str], judge: ModelJudge) -> ModelPart | None:
    """The part that holds these nodes, with the sizes and the data that it has within `model`, which must be typed.

    None if its inputs can't be computed, or if its results can't be compared.
    """
    nodes = [node for node in model.proto.graph.node if _is_or_holds(node, keys)]
    produced = {name for node in nodes for name in node.output}
    read = dict.fromkeys(name for node in nodes for name in slices.outer_reads(node))
    constants = slices.constants(model)
    input_names = [name for name in read if name not in produced and name not in constants]
    outputs = [name for node in nodes for name in node.output if model.uses[name] and name not in read]
    has_typed_outputs = bool(outputs) and all(graphs.is_typed(model.type_of(name)) for name in outputs)
    if not (judge.samples and has_typed_outputs):
        return None

    values = dict(judge.samples[0].arrays)
    missing = [name for name in input_names if name not in values]
    if missing:
        values |= workspace.helpers.evaluate(feeds.exposed(model, missing), judge.samples[0].arrays) or {}
    if not values.keys() >= set(input_names):
        return None

    inputs = {name: changed.type_of(model, name, values[name]) for name in input_names}
    data = {name: Datum(values[name]) for name in input_names}
    part = replace(slices.between(model, inputs, outputs), data=data)
    part_judge = ModelJudge(workspace, part, is_part=True)
    return ModelPart(inputs, outputs, part_judge) if part_judge.samples else None


def _is_or_holds(node: NodeProto, keys: Collection[str]) -> bool:
    """Whether the node, or one in its subgraphs, has one of these keys."""
    inner = (each for graph in graphs.subgraphs(node) for each in graphs.nodes(graph))
    return graphs.key(node) in keys or any(graphs.key(each) in keys for each in inner)
