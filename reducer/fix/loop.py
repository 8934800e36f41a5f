"""The loop of `fix`: cure the model's first failure, go on to the next, and undo each change that is not needed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from oracles.deadline import OutOfTime
from oracles.kinds import table as kinds
from oracles.outcome import Outcome, untested
from oracles.standalone.failure import Failure
from reducer.diagnose.rewritten.judge import ModelJudge
from reducer.diagnose.rewritten.second_check import SecondCheck
from reducer.diagnose.rewritten.size import is_small
from reducer.diagnose.rewritten.workspace import ModelWorkspace
from reducer.fix import suspects
from reducer.fix.report import AppliedRewrite, Rejected
from reducer.fix.suspects import ModelPart, Suspects
from reducer.reports.summary import labelled
from reducer.search.settings import Settings
from strategies.onnx import graphs, origins, storage
from strategies.onnx.model import Model
from strategies.rewrites import apply
from strategies.rewrites.base import Cure, Rewrite, opset_of
from strategies.rewrites.table import CURES, INLINE, LAST_CURE, REWRITES

_MOST_CHANGES = 60
_FIRST_MODERN_OPSET = 13
_SPOILED = "the reference does not give the original's results for it"


@dataclass(frozen=True)
class FixState:
    """A model, how it came from the original, and how it does."""

    model: Model
    changes: tuple[AppliedRewrite, ...]
    outcome: Outcome
    checked: str = ""  # how its results were compared, if it passes


@dataclass(frozen=True)
class RewrittenModel:
    """A model, and the change that gave it."""

    model: Model
    change: AppliedRewrite


class Fixer:
    """A change is kept if the model works with it, or gets to a failure that has not been seen before.

    The judge must have samples. A model passes only if it has met both those and the second check.
    """

    def __init__(
        self,
        bench: ModelWorkspace,
        judge: ModelJudge,
        settings: Settings,
        on_rejection: Callable[[Rejected], None] = lambda _: None,
    ) -> None:
        assert judge.samples
        self._bench, self._judge, self._settings, self._on_rejection = bench, judge, settings, on_rejection
        self._second_check = SecondCheck(bench, judge)
        self._seen: list[Failure] = []
        self._tried_cures: set[str] = set()
        self._on_trial: AppliedRewrite | None = None

    def run(self, state: FixState, on_change: Callable[[FixState], None] = lambda _: None) -> FixState:
        """When --max-time runs out, this gives the state that it has reached."""
        try:
            for _ in range(_MOST_CHANGES):
                failure = state.outcome.failure
                if failure is None:
                    break
                self._seen.append(failure)
                following = self._step(state, failure)
                if following is None:
                    break
                # A fresh sample may have shown that the change spoils the results. The next step knows that sample.
                if following.outcome.passes or not self._judge.is_spoiled(following.model):
                    state = following
                    on_change(state)
            # The last change is the one that made it work, but it may have made an earlier one needless.
            for change in reversed(state.changes[:-1]) if state.outcome.passes else ():
                state = self._without(change, state)
        except OutOfTime:
            if self._on_trial and self._on_trial not in state.changes and not state.outcome.passes:
                self._reject(self._on_trial, "--max-time ran out before its trial had ended")
        return state

    def replayed(self, changes: Sequence[AppliedRewrite]) -> FixState:
        """Those that no longer apply are left out."""
        rows = {row.name: row for row in (*CURES, LAST_CURE, *REWRITES)}
        model, made = self._bench.original, list[AppliedRewrite]()
        for change in changes:
            row = rows.get(change.rewrite)
            edit = self._applied(row, self._bench.helpers.typed(model), change.places, change.bug) if row else None
            if edit:
                model = edit.model
                made.append(edit.change)
        return self._judged(model, tuple(made))

    def _without(self, change: AppliedRewrite, state: FixState) -> FixState:
        if change not in state.changes:
            return state
        fewer = self.replayed([each for each in state.changes if each != change])
        return fewer if fewer.outcome.passes and fewer.changes else state

    def _judged(self, model: Model, changes: tuple[AppliedRewrite, ...]) -> FixState:
        outcome = self._judge.verdict(model)
        if not outcome.passes:
            return FixState(model, changes, outcome)
        evidence = self._judge.evidence
        found = self._second_check.of_fix(model, {place for change in changes for place in change.places})
        if found.objection:
            return FixState(model, changes, untested(found.objection))
        return FixState(model, changes, outcome, f"{evidence}. {found.evidence}")

    def _step(self, state: FixState, failure: Failure) -> FixState | None:
        """A change that only leads to another failure waits until none has been found that does more."""
        fallback: FixState | None = None
        for cure in CURES:
            cured = None if cure.name in self._tried_cures else self._cured(state, cure, failure)
            if cured is None:
                continue
            # Each bug of an old opset would otherwise be met, and rewritten, one by one.
            if cured.outcome.passes or cure is INLINE or opset_of(state.model.proto) < _FIRST_MODERN_OPSET:
                return cured
            fallback = fallback or cured
        self._tried_cures.update(cure.name for cure in CURES if cure.name != "fold")
        typed = self._bench.helpers.typed(state.model)
        in_functions = {graphs.key(node) for each in state.model.proto.functions for node in graphs.nodes(each)}
        for found in suspects.find(self._bench, state.model, self._judge, failure, self._settings):
            if in_functions.intersection(found.nodes):  # a node has types, and so rewrites, only where it is called
                return self._cured(state, INLINE, failure, must_help=False)
            rewritten = self._rewritten(state, typed, found, failure)
            if rewritten:
                return rewritten
        return fallback or self._cured(state, LAST_CURE, failure, must_help=False)

    def _cured(self, state: FixState, cure: Cure, failure: Failure, *, must_help: bool = True) -> FixState | None:
        edit = self._applied(cure, state.model, (), labelled(failure))
        if edit is None:
            return None
        if must_help and self._judge.is_spoiled(edit.model):
            self._reject(edit.change, _SPOILED)
            return None
        cured = self._judged(edit.model, (*state.changes, edit.change))
        if cured.outcome.passes:
            return cured
        if not (self._is_new(cured.outcome) if must_help else cured.outcome.failure):
            self._reject(edit.change, _why_not(cured.outcome))
            return None
        # Every later change would build on this one, so it is checked now.
        objection = self._second_check.of_nodes(state.model, edit.model).objection
        if objection:
            self._reject(edit.change, objection)
            return None
        return cured

    def _rewritten(self, state: FixState, typed: Model, found: Suspects, failure: Failure) -> FixState | None:
        """The first rewrite with which the suspects pass, or else the first that leads to another failure."""
        part = self._failing_part(state, typed, found)
        lesser: list[RewrittenModel | FixState] = []
        for rewrite, id, like in _candidates(typed, found, failure):
            edit = self._applied(rewrite, typed, [id] if part else like, labelled(failure))
            if edit is None or not self._is_exact(edit, typed, part, state):
                continue
            if part:
                outcome = part.judge.verdict(part.of(edit.model, typed))
                whole = None
            else:
                whole = self._judged(edit.model, (*state.changes, edit.change))
                outcome = whole.outcome
            if not (outcome.passes or self._is_new(outcome)):
                self._reject(edit.change, _why_not(outcome))
            elif outcome.passes:
                whole = whole or self._on_whole_model(state, self._everywhere(rewrite, typed, like, edit))
                if whole:
                    return whole
            elif not lesser:
                lesser.append(whole or self._everywhere(rewrite, typed, like, edit))
        if not lesser:
            return None
        return lesser[0] if isinstance(lesser[0], FixState) else self._on_whole_model(state, lesser[0])

    def _failing_part(self, state: FixState, typed: Model, found: Suspects) -> ModelPart | None:
        """The suspects as a model of their own, if that fails too."""
        if is_small(typed):
            return None
        part = suspects.part_with(self._bench, typed, found.nodes, self._judge)
        failure = part.judge.verdict(part.of(state.model, typed)).failure if part else None
        if failure is None:
            return None
        self._seen.append(failure)
        return part

    def _is_exact(self, edit: RewrittenModel, typed: Model, part: ModelPart | None, state: FixState) -> bool:
        """Under the reference, which is far cheaper to ask than the tool."""
        is_spoiled = part.judge.is_spoiled(part.of(edit.model, typed)) if part else self._judge.is_spoiled(edit.model)
        objection = _SPOILED if is_spoiled else self._second_check.of_nodes(state.model, edit.model).objection
        if objection:
            self._reject(edit.change, objection)
        return not objection

    def _everywhere(self, rewrite: Rewrite, typed: Model, like: list[str], at_one: RewrittenModel) -> RewrittenModel:
        """The rewrite at every like place, if it is as exact there."""
        edit = self._applied(rewrite, typed, like, at_one.change.bug) if len(like) > 1 else None
        if edit is None or self._judge.is_spoiled(edit.model):
            return at_one
        return at_one if self._second_check.of_nodes(typed, edit.model).objection else edit

    def _on_whole_model(self, state: FixState, edit: RewrittenModel) -> FixState | None:
        """For a rewrite that has helped on a part."""
        if self._judge.is_spoiled(edit.model):
            self._reject(edit.change, _SPOILED)
            return None
        judged = self._judged(edit.model, (*state.changes, edit.change))
        if judged.outcome.passes or judged.outcome.failure:
            return judged
        self._reject(edit.change, judged.outcome.reason)
        return None

    def _applied(self, row: Cure | Rewrite, model: Model, keys: Sequence[str], bug: str) -> RewrittenModel | None:
        self._bench.require_time()
        helpers = self._bench.helpers
        if isinstance(row, Cure):
            new, places = row.apply(model, helpers), list[str]()
        else:
            new, places = apply.at(row, model, keys, helpers)
        if new is None or new is model:
            return None
        added_nodes, added_bytes = len(new.nodes) - len(model.nodes), _bytes(new) - _bytes(model)
        where = origins.describe(replace(model, inherited=None), places)
        self._on_trial = AppliedRewrite(bug, row.name, row.summary, places, where, row.caveat, added_nodes, added_bytes)
        return RewrittenModel(new, self._on_trial)

    def _reject(self, change: AppliedRewrite, reason: str) -> None:
        self._on_trial = None
        self._on_rejection(Rejected(change.rewrite, change.summary, change.where, reason))

    def _is_new(self, outcome: Outcome) -> bool:
        """Wrong numbers tell nothing of their cause, so they are new only after an error."""
        failure = outcome.failure
        return failure is not None and not any(_is_same(each, failure) for each in self._seen)


def _candidates(typed: Model, found: Suspects, failure: Failure) -> Iterator[tuple[Rewrite, str, list[str]]]:
    """Each rewrite with each suspect, and with the places that are like that suspect."""
    may_be_a_pattern = len(found.nodes) > 1 and not failure.is_unhandled_op
    for rewrite in REWRITES:
        if rewrite.breaks_pattern and not may_be_a_pattern:
            continue
        for id in found.nodes:
            like = [each for each in found.alike if each in typed.nodes and _are_like(typed, each, id)]
            yield rewrite, id, like


def _why_not(outcome: Outcome) -> str:
    return f"it still fails: {labelled(outcome.failure)}" if outcome.failure else outcome.reason


def _is_same(one: Failure, other: Failure) -> bool:
    if kinds.of(one).is_vague(one):
        return one.kind == other.kind
    return (one.wording, one.op, one.source) == (other.wording, other.op, other.source)


def _are_like(model: Model, one: str, other: str) -> bool:
    return model.nodes[one].op_type == model.nodes[other].op_type


def _bytes(model: Model) -> int:
    return model.proto.ByteSize() + storage.weight_bytes(model)
