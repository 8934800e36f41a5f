"""Rewrites a model until it works under the tool: the policy of `fix` for the walk over a model's bugs.

A *cure* changes the whole model, as a newer opset does. A *rewrite* replaces one node by others that compute the same.
A change *spoils* a model if the reference then gives other results for it than for the original. Nodes are named by
their *keys*. The workspace has the table of cures and rewrites of the model's format.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

from oracles.deadline import OutOfTime
from oracles.kinds import table as kinds
from oracles.outcome import Outcome, untested
from oracles.standalone.failure import Failure
from reducer.diagnose.remaining import Stuck
from reducer.diagnose.rewritten.judge import ModelJudge
from reducer.diagnose.rewritten.second_check import SecondCheck
from reducer.diagnose.rewritten.workspace import Change, Model, ModelWorkspace, NodeChange
from reducer.diagnose.walk import Ending, walk
from reducer.fix import suspects
from reducer.fix.report import AppliedRewrite, Rejected
from reducer.fix.suspects import JudgedPart, Suspects
from reducer.reports.summary import labelled
from reducer.search.settings import Settings

_MOST_CHANGES = 60
# Where the whole model takes the tool longer than this, cures too are first tried on the part that fails.
_SLOW_RUN_SECONDS = 5.0
_SPOILED = "the reference then fails on the model, or gives other results"


@dataclass(frozen=True)
class FixState:
    """A model, the changes that made it from the original, and how it does under the tool."""

    model: Model
    changes: tuple[AppliedRewrite, ...]
    outcome: Outcome
    checked: str = ""  # how its results were compared, if it passes


@dataclass(frozen=True)
class RewrittenModel:
    """A model that has not been run yet, and the change that gave it."""

    model: Model
    change: AppliedRewrite


class Fixer:
    """A `WalkPolicy`. It keeps a change if the model then works, or gets to a failure that has not been seen before.

    The judge must have sample inputs. A model passes only if it is right on those and in the second check, which tries
    inputs that the search has not seen.
    """

    def __init__(
        self,
        workspace: ModelWorkspace,
        judge: ModelJudge,
        settings: Settings,
        on_rejection: Callable[[Rejected], None] = lambda _: None,
        on_failure: Callable[[Failure], None] = lambda _: None,
    ) -> None:
        """`on_failure` is told of each failure that comes to light after a change."""
        assert judge.samples
        self._on_failure = on_failure
        self._workspace = workspace
        self._judge = judge
        self._settings = settings
        self._on_rejection = on_rejection
        self._on_change: Callable[[FixState], None] = lambda _: None
        self._second_check = SecondCheck(workspace, judge)
        self._state = FixState(workspace.original, (), untested("it has not been run"))
        self._steps = 0
        self._seen_failures: list[Failure] = []
        self._tried_cures: set[str] = set()
        self._on_trial: AppliedRewrite | None = None
        # Where they were looked for: the part of the original that has its first failure, and the kinds of its ops.
        self.first_part: JudgedPart | None = None
        self.first_ops: list[str] = []

    def run(self, start: FixState, on_change: Callable[[FixState], None] = lambda _: None) -> FixState:
        """Returns the state that it reaches, also if --max-time runs out."""
        self._state = start
        self._on_change = on_change
        end = walk(self, self._workspace.runs)
        if self._state.outcome.passes:
            self._undo_needless_changes()
        elif end.ending is Ending.OUT_OF_TIME and self._on_trial and self._on_trial not in self._state.changes:
            self._reject(self._on_trial, "--max-time ran out while it was being tested")
        return self._state

    def replayed(self, changes: Sequence[AppliedRewrite]) -> FixState:
        """Applies these changes to the original, and runs the result. Those that no longer apply are left out."""
        workspace = self._workspace
        rows = {row.name: row for row in (*workspace.cures, workspace.last_cure, *workspace.rewrites) if row}
        model = workspace.original
        applied = []
        for change in changes:
            if change.rewrite not in rows:
                continue
            edit = self._apply(rows[change.rewrite], workspace.typed(model), change.places, change.bug)
            if edit:
                model = edit.model
                applied.append(edit.change)
        return self._test(model, tuple(applied))

    def has_enough(self) -> bool:
        return self._steps >= _MOST_CHANGES

    def first_failure(self) -> Failure | None:
        """This needs no run, since the model was run when its last change was tested."""
        outcome = self._state.outcome
        if outcome.passes:
            return None
        if outcome.failure is None:
            raise Stuck(outcome.reason)
        if self._steps:
            self._on_failure(outcome.failure)
        self._seen_failures.append(outcome.failure)
        return outcome.failure

    def find_ops(self, failure: Failure) -> Iterator[Suspects]:
        """The search starts only when the first suspects are asked for, so a cure that works saves all of it."""
        return suspects.find(self._workspace, self._state.model, self._judge, failure, self._settings)

    def get_past(self, failure: Failure, guesses: Iterator[Suspects]) -> None:
        self._steps += 1
        changed = self._first_change_that_helps(failure, guesses)
        self._on_trial = None
        if changed is None:
            raise Stuck("no cure or rewrite helps")
        # A new sample input may have shown that the change spoils the results. The next step knows that sample.
        if changed.outcome.passes or not self._judge.is_spoiled(changed.model):
            self._state = changed
            self._on_change(changed)

    def _undo_needless_changes(self) -> None:
        """The last change is the one that made the model work, but it may have made an earlier one needless."""
        for change in reversed(self._state.changes[:-1]):
            if change not in self._state.changes:
                continue
            try:
                fewer = self.replayed([each for each in self._state.changes if each != change])
            except OutOfTime:
                return
            if fewer.outcome.passes and fewer.changes:
                self._state = fewer

    def _test(self, model: Model, changes: tuple[AppliedRewrite, ...]) -> FixState:
        outcome = self._judge.verdict(model)
        if not outcome.passes:
            return FixState(model, changes, outcome)
        evidence = self._judge.evidence
        changed_nodes = {place for change in changes for place in change.places}
        second = self._second_check.of_fix(model, changed_nodes)
        if second.objection:
            return FixState(model, changes, untested(second.objection))
        return FixState(model, changes, outcome, f"{evidence}. {second.evidence}")

    def _test_edit(self, edit: RewrittenModel) -> FixState:
        return self._test(edit.model, (*self._state.changes, edit.change))

    def _first_change_that_helps(self, failure: Failure, guesses: Iterator[Suspects]) -> FixState | None:
        """Tries the cures, then the rewrites. A cure that only leads to another failure waits for the rewrites."""
        workspace = self._workspace
        model = self._state.model
        typed = cache(partial(workspace.typed, model))
        failing_part = cache(lambda guess: self._failing_part(typed(), guess))
        first_part = None
        if self._judge.longest_verdict > _SLOW_RUN_SECONDS:
            first = list(itertools.islice(guesses, 1))
            first_part = failing_part(first[0]) if first else None
            guesses = itertools.chain(first, guesses)
            if model is workspace.original:
                self.first_part = first_part
                self.first_ops = [workspace.op_of(model, key) or "" for each in first for key in each.nodes]

        partial_cure: FixState | None = None
        for cure in workspace.cures:
            if cure.name in self._tried_cures:
                continue
            cured = self._try_cure(cure, failure, part=first_part)
            if cured is None:
                continue
            if cured.outcome.passes or workspace.is_decisive(cure, model):
                return cured
            partial_cure = partial_cure or cured
        # What has only failed on this part may yet help another.
        if first_part is None:
            self._tried_cures.update(cure.name for cure in workspace.cures if cure.name not in workspace.repeated_cures)
        for guess in guesses:
            if model is workspace.original:
                self.first_ops = [workspace.op_of(model, key) or "" for key in guess.nodes]
            needed = workspace.cure_needed_for(model, guess.nodes)
            if needed and needed.name not in (change.rewrite for change in self._state.changes):
                return self._try_cure(needed, failure, must_help=False)
            rewritten = self._try_rewrites(typed(), failing_part(guess), guess, failure)
            if rewritten:
                return rewritten
        if partial_cure or workspace.last_cure is None:
            return partial_cure
        return self._try_cure(workspace.last_cure, failure, must_help=False)

    def _may_help(self, cure: RewrittenModel, row: Change, part: JudgedPart) -> bool:
        """A cure is of no use if it leaves the part's inputs as they are, and the part fails as before with it."""
        if part.part.is_fed_otherwise_in(cure.model):
            return True
        cured_part, _ = self._workspace.apply(row, part.part.model, ())
        if cured_part is part.part.model:
            self._reject(cure.change, "it changes nothing at the nodes that fail")
            return False
        outcome = part.judge.verdict(cured_part)
        if outcome.failure and not self._has_new_failure(outcome):
            self._reject(cure.change, _why_not(outcome))
            return False
        return True

    def _try_cure(
        self, cure: Change, failure: Failure, *, must_help: bool = True, part: JudgedPart | None = None
    ) -> FixState | None:
        """Without `must_help`, the cure is kept even if the failure stays, since it may let a rewrite apply."""
        edit = self._apply(cure, self._state.model, (), labelled(failure))
        if edit is None or (part and not self._may_help(edit, cure, part)):
            return None
        if must_help and self._judge.is_spoiled(edit.model):
            self._reject(edit.change, _SPOILED)
            return None
        cured = self._test_edit(edit)
        if cured.outcome.passes:
            return cured
        now = cured.outcome.failure
        # A cure that only moves the failure to another place has not helped.
        has_helped = now is not None and labelled(now) != labelled(failure) and self._has_new_failure(cured.outcome)
        may_go_on = has_helped if must_help else now is not None
        if not may_go_on:
            self._reject(edit.change, _why_not(cured.outcome))
            return None
        # Every later change would build on this one, so it is checked now.
        objection = self._second_check.of_nodes(self._state.model, edit.model).objection
        if objection:
            self._reject(edit.change, objection)
            return None
        return cured

    def _try_rewrites(
        self, typed: Model, part: JudgedPart | None, guess: Suspects, failure: Failure
    ) -> FixState | None:
        """The first rewrite with which the suspects pass, or else the first that leads to another failure.

        `typed` is the current model with the types of its values.
        """
        if part:
            return self._try_rewrites_on_part(typed, part, guess, failure)
        partial_fix: FixState | None = None
        for rewrite, _, similar in self._rewrites_to_try(typed, guess, failure):
            edit = self._apply(rewrite, typed, similar, labelled(failure))
            if edit is None or not self._keeps_results(edit, is_spoiled=self._judge.is_spoiled(edit.model)):
                continue
            tested = self._test_edit(edit)
            if tested.outcome.passes:
                return tested
            if self._has_new_failure(tested.outcome):
                partial_fix = partial_fix or tested
            else:
                self._reject(edit.change, _why_not(tested.outcome))
        return partial_fix

    def _try_rewrites_on_part(
        self, typed: Model, part: JudgedPart, guess: Suspects, failure: Failure
    ) -> FixState | None:
        """A large model is slow to compile, so only a rewrite that helps the part is tested on the whole."""
        partial_fix: RewrittenModel | None = None
        for rewrite, key, similar in self._rewrites_to_try(typed, guess, failure):
            edit = self._apply(rewrite, typed, [key], labelled(failure))
            if edit is None:
                continue
            edited_part = part.part.cut_from(edit.model)
            if not self._keeps_results(edit, is_spoiled=part.judge.is_spoiled(edited_part)):
                continue
            outcome = part.judge.verdict(edited_part)
            if outcome.passes:
                tested = self._test_on_whole_model(self._extend_to_similar(rewrite, typed, similar, edit))
                if tested:
                    return tested
            elif self._has_new_failure(outcome):
                partial_fix = partial_fix or self._extend_to_similar(rewrite, typed, similar, edit)
            else:
                self._reject(edit.change, _why_not(outcome))
        return self._test_on_whole_model(partial_fix) if partial_fix else None

    def _failing_part(self, typed: Model, guess: Suspects) -> JudgedPart | None:
        """The suspects as a model of their own, if the whole model is large and that part fails too."""
        if self._workspace.is_small(typed):
            return None
        part = suspects.part_with(self._workspace, typed, guess.nodes, self._judge)
        if part is None:
            return None
        failure = part.judge.verdict(part.part.cut_from(self._state.model)).failure
        if failure is None:
            return None
        self._seen_failures.append(failure)
        return part

    def _keeps_results(self, edit: RewrittenModel, *, is_spoiled: bool) -> bool:
        """Rejects a rewrite that is wrong under the reference, which is far cheaper to ask than the tool."""
        objection = _SPOILED if is_spoiled else self._second_check.of_nodes(self._state.model, edit.model).objection
        if objection:
            self._reject(edit.change, objection)
        return not objection

    def _extend_to_similar(
        self, rewrite: Change, typed: Model, similar: list[str], at_one_node: RewrittenModel
    ) -> RewrittenModel:
        """The rewrite at all similar nodes if it keeps the results there too, and otherwise at the one node."""
        if len(similar) <= 1:
            return at_one_node
        edit = self._apply(rewrite, typed, similar, at_one_node.change.bug)
        if edit is None or self._judge.is_spoiled(edit.model):
            return at_one_node
        return at_one_node if self._second_check.of_nodes(typed, edit.model).objection else edit

    def _test_on_whole_model(self, edit: RewrittenModel) -> FixState | None:
        """The rewrite has helped a part, so it is kept even if the whole model fails at another place."""
        if self._judge.is_spoiled(edit.model):
            self._reject(edit.change, _SPOILED)
            return None
        tested = self._test_edit(edit)
        if tested.outcome.passes or tested.outcome.failure:
            return tested
        self._reject(edit.change, tested.outcome.reason)
        return None

    def _apply(self, row: Change, model: Model, keys: Sequence[str], bug: str) -> RewrittenModel | None:
        """None if it changes nothing. `bug` is the failure that the change is meant to avoid, in words."""
        self._workspace.require_time()
        changed, places = self._workspace.apply(row, model, keys)
        if changed is model:
            return None
        old_nodes, old_bytes = self._workspace.size(model)
        new_nodes, new_bytes = self._workspace.size(changed)
        self._on_trial = AppliedRewrite(
            bug=bug,
            rewrite=row.name,
            summary=row.summary,
            places=places,
            where=self._workspace.describe(model, places),
            caveat=row.caveat,
            nodes=new_nodes - old_nodes,
            bytes=new_bytes - old_bytes,
        )
        return RewrittenModel(changed, self._on_trial)

    def _reject(self, change: AppliedRewrite, reason: str) -> None:
        self._on_trial = None
        self._on_rejection(Rejected(change.rewrite, change.summary, change.where, reason))

    def _has_new_failure(self, outcome: Outcome) -> bool:
        failure = outcome.failure
        if failure is None:
            return False
        return not any(kinds.is_same_after_rewrite(seen, failure) for seen in self._seen_failures)

    def _rewrites_to_try(
        self, typed: Model, guess: Suspects, failure: Failure
    ) -> Iterator[tuple[NodeChange, str, list[str]]]:
        """Each rewrite with the key of each suspect, and with the keys of the nodes that are similar to that one."""
        op_of = partial(self._workspace.op_of, typed)
        may_be_a_pattern = len(guess.nodes) > 1 and not failure.is_unhandled_op
        for rewrite in self._workspace.rewrites:
            if rewrite.breaks_pattern and not may_be_a_pattern:
                continue
            for key in guess.nodes:
                yield rewrite, key, [each for each in guess.similar if op_of(each) == op_of(key)]


def _why_not(outcome: Outcome) -> str:
    return f"it still fails: {labelled(outcome.failure)}" if outcome.failure else outcome.reason
