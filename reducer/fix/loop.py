"""The loop of `fix`: cure the model's first failure, go on to the next, and undo each change that is not needed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from oracles.kinds import table as kinds
from oracles.outcome import Outcome
from oracles.standalone.failure import Failure
from reducer.fix import suspects
from reducer.fix.bench import Bench
from reducer.fix.judge import Judge
from reducer.fix.report import Change
from reducer.fix.suspects import Suspects
from reducer.reports.summary import labelled
from reducer.search.settings import Settings
from strategies.onnx import graphs, origins, storage
from strategies.onnx.model import Model
from strategies.rewrites import apply
from strategies.rewrites.base import Cure, Rewrite, opset_of
from strategies.rewrites.table import CURES, INLINE, LAST_CURE, REWRITES

_MOST_CHANGES = 60
_LARGEST_TRIED_WHOLE = 3  # nodes


@dataclass(frozen=True)
class State:
    """A model, how it came from the original, and how it does."""

    model: Model
    changes: tuple[Change, ...]
    outcome: Outcome


class Fixer:
    """A change is kept if the model works with it, or gets to a failure that has not been seen before."""

    def __init__(self, bench: Bench, judge: Judge, settings: Settings) -> None:
        self._bench, self._judge, self._settings = bench, judge, settings
        self._seen: list[Failure] = []
        self._tried_cures: set[str] = set()

    def run(self, state: State, on_change: Callable[[State], None] = lambda _: None) -> State:
        for _ in range(_MOST_CHANGES):
            if not ((failure := state.outcome.failure) and self._has_time):
                break
            self._seen.append(failure)
            if not (following := self._step(state, failure)):
                break
            # A fresh sample may have shown that the change spoils the results. The next step knows that sample.
            if following.outcome.passes or self._judge.keeps_results(following.model):
                on_change(state := following)
        return self._without_needless(state) if state.outcome.passes else state

    def replayed(self, changes: Sequence[Change]) -> State:
        """Those that no longer apply are left out."""
        model, made = self._bench.original, list[Change]()
        for change in changes:
            row = next((each for each in (*CURES, LAST_CURE, *REWRITES) if each.name == change.rewrite), None)
            if row and (found := self._applied(row, self._bench.helpers.typed(model), change.places, change.bug)):
                model, made = found[0], [*made, found[1]]
        return State(model, tuple(made), self._judge.verdict(model))

    @property
    def _has_time(self) -> bool:
        return self._bench.runs.seconds_left > 0

    def _step(self, state: State, failure: Failure) -> State | None:
        """A change that only leads to another failure waits until none has been found that does more."""
        fallback: State | None = None
        for cure in CURES:
            if cure.name not in self._tried_cures and (cured := self._cured(state, cure, failure)):
                # Each bug of an old opset would otherwise be met, and rewritten, one by one.
                if cured.outcome.passes or cure is INLINE or opset_of(state.model.proto) < 13:
                    return cured
                fallback = fallback or cured
        self._tried_cures.update(cure.name for cure in CURES if cure.name != "fold")
        typed = self._bench.helpers.typed(state.model)
        in_functions = {graphs.key(node) for each in state.model.proto.functions for node in graphs.nodes(each)}
        for found in suspects.find(self._bench, state.model, self._judge, failure, self._settings):
            if in_functions.intersection(found.nodes):  # a node has types, and so rewrites, only where it is called
                return self._cured(state, INLINE, failure, must_help=False)
            best = None
            for each in self._rewritten(state, typed, found, failure):
                best = each if each[2].passes else best or each
                if each[2].passes:
                    break
            if best:
                model, change, outcome, is_of_part = best
                return State(model, (*state.changes, change), self._judge.verdict(model) if is_of_part else outcome)
        return fallback or self._cured(state, LAST_CURE, failure, must_help=False)

    def _cured(self, state: State, cure: Cure, failure: Failure, must_help: bool = True) -> State | None:
        if not (self._has_time and (found := self._applied(cure, state.model, (), labelled(failure)))):
            return None
        if must_help and not self._judge.keeps_results(found[0]):
            return None
        outcome = self._judge.verdict(found[0])
        is_kept = outcome.passes or self._is_new(outcome) or not must_help
        return State(found[0], (*state.changes, found[1]), outcome) if is_kept else None

    def _rewritten(
        self, state: State, typed: Model, found: Suspects, failure: Failure
    ) -> Iterator[tuple[Model, Change, Outcome, bool]]:
        """Each rewrite that helps, applied at every like place; how it did; and whether that was on a part alone."""
        is_small = sum(node.op_type != "Constant" for node in typed.nodes.values()) <= _LARGEST_TRIED_WHOLE
        part = None if is_small else suspects.part_with(self._bench, typed, found.nodes, self._judge)
        if part and (own := part.judge.verdict(part.of(state.model, typed))).failure:
            self._seen.append(own.failure)
        else:
            part = None
        for rewrite, id in ((rewrite, id) for rewrite in REWRITES for id in found.nodes):
            if not self._has_time or (rewrite.breaks_pattern and (failure.is_unhandled_op or len(found.nodes) < 2)):
                continue
            like = [each for each in found.alike if each in typed.nodes and _are_like(typed, each, id)]
            if not (made := self._applied(rewrite, typed, [id] if part else like, labelled(failure))):
                continue
            judge, model = (part.judge, part.of(made[0], typed)) if part else (self._judge, made[0])
            if not judge.keeps_results(model):
                continue
            if not ((outcome := judge.verdict(model)).passes or self._is_new(outcome) or rewrite.prepares):
                continue
            if whole := self._everywhere(rewrite, typed, like, made) if part else made:
                yield *whole, outcome, bool(part)

    def _everywhere(
        self, rewrite: Rewrite, typed: Model, like: list[str], at_one: tuple[Model, Change]
    ) -> tuple[Model, Change] | None:
        everywhere = self._applied(rewrite, typed, like, at_one[1].bug) if like[1:] else None
        return next((each for each in (everywhere, at_one) if each and self._judge.keeps_results(each[0])), None)

    def _applied(self, row: Cure | Rewrite, model: Model, keys: Sequence[str], bug: str) -> tuple[Model, Change] | None:
        helpers = self._bench.helpers
        new, places = (row.apply(model, helpers), []) if isinstance(row, Cure) else apply.at(row, model, keys, helpers)
        if not new or new is model:
            return None
        nodes, size = (measure(new) - measure(model) for measure in (lambda each: len(each.nodes), _bytes))
        where = origins.describe(replace(model, inherited=None), places)
        return new, Change(bug, row.name, row.summary, places, where, row.caveat, nodes, size)

    def _is_new(self, outcome: Outcome) -> bool:
        """Wrong numbers tell nothing of their cause, so they are new only after an error."""
        failure = outcome.failure
        return bool(failure) and not any(failure and _is_same(each, failure) for each in self._seen)

    def _without_needless(self, state: State) -> State:
        """The last change is the one that made it work."""
        for change in reversed(state.changes[:-1]):
            if self._has_time and change in state.changes:
                fewer = self.replayed([each for each in state.changes if each != change])
                state = fewer if fewer.outcome.passes else state
        return state


def _is_same(one: Failure, other: Failure) -> bool:
    if kinds.of(one).is_vague(one):
        return one.kind == other.kind
    return (one.wording, one.op, one.source) == (other.wording, other.op, other.source)


def _are_like(model: Model, one: str, other: str) -> bool:
    return model.nodes[one].op_type == model.nodes[other].op_type


def _bytes(model: Model) -> int:
    return model.proto.ByteSize() + storage.weight_bytes(model)
