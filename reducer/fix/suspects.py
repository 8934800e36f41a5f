"""The nodes at fault for a failure, and a small model of just those, on which an idea is cheap to try."""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from onnx import NodeProto, TypeProto

from oracles.kinds import table as kinds
from oracles.spec import Bug
from oracles.standalone.failure import Failure
from reducer.diagnose.rest import RemainingFailure, RemainingModel, Stuck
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
    """Nodes by their keys."""

    nodes: list[str]
    alike: Ids  # those, and the like places of the model


def find(
    bench: ModelWorkspace, model: Model, judge: ModelJudge, failure: Failure, settings: Settings
) -> Iterator[Suspects]:
    """First those that the failure names. Then those of a rough repro, since it may take several to bring it on."""
    working = working_nodes(model)
    if is_small(model):
        yield Suspects(working, frozenset(working))
        return
    bug = bug_for(bench, failure)
    oracle = bench.asked.under(bench.asked.tool, bug)
    inputs = judge.inputs if oracle.runner.needs_inputs else None
    with (
        contextlib.suppress(Stuck, InputError),
        bench.on_disk(bench.with_fixed_draws(model) if kinds.of(failure).compares else model) as file,
        subject.opened_under(oracle, bench.runs, file.file, inputs) as source,
        contextlib.closing(RemainingModel(source)) as rest,
    ):
        if named := rest.place(failure):
            yield Suspects([id for id in working if id in named], rest.causes.places(named)[0])
        ops = rest.ops_of_rough_repro(RemainingFailure(failure, bug, frozenset()), settings, is_pinned=False)
        if ops and ops != named:
            yield Suspects([id for id in working if id in ops], rest.causes.places(ops)[0])


def bug_for(bench: ModelWorkspace, failure: Failure) -> Bug:
    """The BUG under which `reduce` sees a failure that the judge has seen."""
    if not kinds.of(failure).stops_tool:
        return bench.oracle.bug if kinds.of(failure).compares else bench.asked.bug
    return Bug()


@dataclass(frozen=True)
class ModelPart:
    """The nodes between some values of a model. A rewrite keeps those values, so it has this part too."""

    inputs: dict[str, TypeProto]
    outputs: list[str]
    judge: ModelJudge

    def of(self, model: Model, typed: Model) -> Model:
        """`typed` is the model before the rewrite."""
        inner = {name for node in slices.needed_for(model, self.outputs, self.inputs) for name in node.output}
        exposed = set(graphs.output_names(model.proto.graph)) - set(graphs.output_names(typed.proto.graph))
        outputs = dict.fromkeys([*self.outputs, *(name for name in sorted(exposed) if name in inner)])
        return slices.between(replace(model, types=typed.types), self.inputs, list(outputs))


def part_with(bench: ModelWorkspace, model: Model, keys: Collection[str], judge: ModelJudge) -> ModelPart | None:
    """`model` has its types. The part has the sizes and the data that it has within the model."""
    top = [n for n in model.proto.graph.node if any(graphs.key(each) in keys for each in _with_inner(n))]
    made = {name for node in top for name in node.output}
    read = dict.fromkeys(name for node in top for name in slices.outer_reads(node))
    wanted = [name for name in read if name not in made and name not in slices.constants(model)]
    outputs = [name for node in top for name in node.output if model.uses[name] and name not in read]
    if not (judge.samples and outputs and all(graphs.is_typed(model.type_of(name)) for name in outputs)):
        return None
    given = judge.samples[0].arrays
    computed = [name for name in wanted if name not in given]
    flows = given | ((bench.helpers.evaluate(feeds.exposed(model, computed), given) or {}) if computed else {})
    if not flows.keys() >= set(wanted):
        return None
    inputs = {name: changed.type_of(model, name, flows[name]) for name in wanted}
    part = replace(slices.between(model, inputs, outputs), data={name: Datum(flows[name]) for name in wanted})
    return ModelPart(inputs, outputs, own) if (own := ModelJudge(bench, part, is_part=True)).samples else None


def _with_inner(node: NodeProto) -> Iterator[NodeProto]:
    yield node
    yield from (inner for graph in graphs.subgraphs(node) for inner in graphs.nodes(graph))
