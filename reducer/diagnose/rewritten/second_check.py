"""Runs a change on hostile inputs. A rewrite is meant to be exact for all inputs, and this is the check on that."""

import math
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from oracles.job import Attempt
from oracles.kinds import noise
from oracles.oracle import Oracle
from oracles.process import Run
from oracles.standalone import compare
from oracles.standalone.compare import Arrays
from oracles.standalone.printed import Difference
from oracles.tools.base import Runner
from reducer.diagnose.rewritten import hostile, rounding
from reducer.diagnose.rewritten.hostile import HostileInputs, InputKind
from reducer.diagnose.rewritten.judge import ModelJudge, without_added_outputs
from reducer.diagnose.rewritten.workspace import Model, ModelWorkspace, Pair
from reducer.runs.service import patience
from reducer.wording import counted
from strategies import data

_NOISE = 1e-6  # what float32 loses where an op's formula passes through 1, as exp(x) - 1 does for a tiny x
_SECONDS_FOR_WHOLE_MODEL = 10.0  # A slow model gets only as many cases as fit in this, but at least the next.
_FEWEST_WHOLE_CASES = 3
_LEAST_PATIENCE = 60.0
_MOST_NODES_TESTED_WHOLE = 64
_NUDGES = 3  # In any one of them, the changes of two operands may cancel.


@dataclass(frozen=True)
class HostileResult:
    """What the runs of one or more pairs showed."""

    objection: str = ""  # the first difference
    cases: int = 0  # on which the two agreed
    nodes: int = 0  # that were tested alone
    untested_nodes: int = 0  # that could not be run alone
    cases_under_tool: int = 0

    def __add__(self, other: "HostileResult") -> "HostileResult":
        return HostileResult(
            self.objection or other.objection,
            self.cases + other.cases,
            self.nodes + other.nodes,
            self.untested_nodes + other.untested_nodes,
            self.cases_under_tool + other.cases_under_tool,
        )

    @property
    def evidence(self) -> str:
        said = f"Old and new also agree on {counted(self.cases, 'set')} of unusual inputs, such as extreme values"
        if self.cases_under_tool:
            said += f" ({self.cases_under_tool} of them under your tool too)"
        if self.nodes:
            said += f". That includes runs of {counted(self.nodes, 'changed node')} alone"
        if self.untested_nodes:
            said += f". {counted(self.untested_nodes, 'changed node')} could not be run alone"
        return said


@dataclass(frozen=True)
class _Dispute:
    """A case on which the results differ, unless something explains that."""

    case: HostileInputs
    want: Arrays
    got: Arrays
    differences: list[Difference]


class SecondCheck:
    """A case counts only if the old model runs on it. The new one must then run too, and give the same results."""

    def __init__(self, workspace: ModelWorkspace, judge: ModelJudge) -> None:
        self._workspace, self._judge = workspace, judge
        self._known: dict[Hashable, HostileResult] = {}

    def of_nodes(self, before: Model, after: Model, only: Collection[str] | None = None) -> HostileResult:
        """Runs each changed node alone, under the reference. `only` limits them to those keys."""
        return _until_objection(self._of_node(pair) for pair in self._pairs(before, after, only))

    def of_fix(self, fixed: Model, rewritten: Collection[str]) -> HostileResult:
        """For a model that works on ordinary inputs. `rewritten` has the keys of the nodes that a rewrite took on."""
        original = self._workspace.original
        found = self.of_nodes(original, fixed)
        if not found.objection:
            found += self._of_whole(fixed)
        if found.objection or self._workspace.is_small(original) or not self._workspace.gives_results:
            return found
        # Each part costs the tool a compilation, so one node stands for all of its op type.
        by_op = {pair.op: pair for pair in self._pairs(original, fixed, rewritten) if pair}
        return found + _until_objection(self._under_tool(pair, self._cases_of(pair)) for pair in by_op.values())

    def of_conversion(self, other: ModelWorkspace, converted: Model) -> HostileResult:
        """For a model of another format that takes the original's inputs in their order. The tool runs it."""
        original = self._workspace.original
        cases = self._cases_for_whole(original)
        # The tool may be far slower than the reference.
        cases = cases if self._is_tested_whole(original) else cases[:_FEWEST_WHOLE_CASES]
        reference, wants = self._reference_results(original, cases)
        if reference is None:
            return HostileResult()
        valid = [(case, want) for case, want in zip(cases, wants, strict=True) if want is not None]
        inputs = [case.arrays for case, _ in valid]
        attempts = other.run_on_each(other.oracle, other.oracle.runner, converted, inputs, math.inf)
        objection = self._objection(Pair(original, converted), reference, valid, attempts, is_tool=True)
        return HostileResult(objection, cases=len(valid), cases_under_tool=len(valid))

    def _pairs(self, before: Model, after: Model, only: Collection[str] | None) -> Iterable[Pair | None]:
        return self._workspace.changed_pairs(before, after, self._judge.samples[0].arrays, only)

    def _cases_of(self, pair: Pair) -> list[HostileInputs]:
        return hostile.cases(self._workspace.input_facts(pair.before), pair.frozen)

    def _is_tested_whole(self, model: Model) -> bool:
        """Such a model meets every case as a whole, under the tool too. In a deep one, only the rewritten nodes do."""
        return len(self._workspace.working_nodes(model)) <= _MOST_NODES_TESTED_WHOLE

    def _of_node(self, pair: Pair | None) -> HostileResult:
        if pair is None:
            return HostileResult(untested_nodes=1)
        key = self._workspace.identity(pair.before), self._workspace.identity(pair.after)
        if key not in self._known:
            before, after = map(self._workspace.without_declared_results, (pair.before, pair.after))
            found = self._under_reference(replace(pair, before=before, after=after), self._cases_of(pair))
            self._known[key] = found + (HostileResult(nodes=1) if found.cases else HostileResult(untested_nodes=1))
        return self._known[key]

    def _of_whole(self, fixed: Model) -> HostileResult:
        """A stale shape shows only here, when the sizes of the inputs change."""
        original = self._workspace.original
        cases = self._cases_for_whole(fixed)
        pair = Pair(original, fixed)
        found = self._under_reference(pair, cases)
        if found.objection or not (self._is_tested_whole(original) and self._workspace.gives_results):
            return found
        return found + self._under_tool(pair, cases)

    def _cases_for_whole(self, fixed: Model) -> list[HostileInputs]:
        original, sample = self._workspace.original, self._judge.samples[0]
        # The sizes that may change are those that the fixed model leaves dynamic.
        facts = self._workspace.input_facts(fixed, sample.arrays)
        cases = [case for case in hostile.cases(facts, each_alone=self._is_tested_whole(original)) if case.is_moderate]
        if self._is_tested_whole(original):
            return cases
        affordable = _SECONDS_FOR_WHOLE_MODEL / max(sample.want.run.seconds, 1e-3)
        return cases[: max(_FEWEST_WHOLE_CASES, math.floor(affordable))]

    def _under_reference(self, pair: Pair, cases: Sequence[HostileInputs]) -> HostileResult:
        reference, wants = self._reference_results(pair.before, cases)
        if reference is None:
            return HostileResult()
        valid = [(case, want) for case, want in zip(cases, wants, strict=True) if want is not None]
        # The same reference is asked first. Another steps in where that lacks a kernel for the new ops.
        for oracle in self._references(first=reference):
            attempts = self._run(oracle, oracle.reference_runner, pair.after, [case.arrays for case, _ in valid])
            if attempts[0].stage != "load":
                objection = self._objection(pair, reference, valid, attempts, is_tool=False)
                return HostileResult(objection, cases=len(valid))
        return HostileResult()

    def _under_tool(self, pair: Pair, cases: Sequence[HostileInputs]) -> HostileResult:
        """The tool has to get the new ops right too, on the values for which it can be expected to."""
        cases = [case for case in cases if case.is_moderate]
        reference, wants = self._reference_results(pair.before, cases)
        if reference is None:
            return HostileResult()
        # A compiler may rely on the declared shapes, so other axes or sizes in an operand are no input for it.
        valid = []
        for case, want in zip(cases, wants, strict=True):
            has_known_values = case is cases[0] or case.kind is InputKind.RESIZED
            if want is not None and (has_known_values or self._workspace.fits_declared_shapes(pair.before, want)):
                valid.append((case, want))
        oracle = self._workspace.oracle
        if pair.op:
            oracle.runs.add()
        attempts = self._run(oracle, oracle.runner, pair.after, [case.arrays for case, _ in valid])
        if not attempts[0].run.ok:
            # The tool can't take this part out of its model, which says nothing about the change.
            return HostileResult()
        return HostileResult(
            self._objection(pair, reference, valid, attempts, is_tool=True), cases_under_tool=len(valid)
        )

    def _objection(
        self,
        pair: Pair,
        reference: Oracle,
        valid: Sequence[tuple[HostileInputs, Arrays]],
        attempts: Sequence[Attempt],
        *,
        is_tool: bool,
    ) -> str:
        subject = f"the {pair.op} '{pair.key}'" if pair.op else "the model"
        subject += " under your tool" if is_tool else ""
        disputes = []
        for (case, want), attempt in zip(valid, attempts, strict=False):
            if not (attempt.run.ok and isinstance(attempt.results, dict)):
                said = attempt.run.stderr.strip().rpartition("\n")[2][:200]
                return f"{subject} now fails with {case.label} ({said or 'it crashes, or takes too long'})"
            got = without_added_outputs(attempt.results, want)
            disputes.append(_Dispute(case, want, got, self._differences(case, got, want, is_tool=is_tool)))
        for explain in (self._without_open_questions, self._without_ill_conditioned, self._without_rounding):
            disputes = [each for each in disputes if each.differences]
            if disputes:
                disputes = explain(pair.before, reference, disputes)
        for each in disputes:
            found = self._beyond_rounding(pair.before, reference, each)
            if found:
                return f"{subject} gives other results with {each.case.label} ({found[0].text})"
        return ""

    def _beyond_rounding(self, before: Model, reference: Oracle, dispute: _Dispute) -> list[Difference]:
        """This takes several runs for one case, so it comes last, and only for differences that are all small."""
        if not (dispute.differences and all(each.is_small for each in dispute.differences)):
            return dispute.differences
        inputs = self._workspace.saved(dispute.case.arrays)
        # The tool's results may lack their signs and their float64, which the reference would not make up for.
        paired = compare.paired(dispute.got, dispute.want, signless=self._workspace.oracle.runner.signless)
        got = Attempt(Run(0), results=dict(zip(dispute.want, (ours for ours, _ in paired), strict=True)))
        want = Attempt(Run(0), results=dispute.want)
        model = self._workspace.with_fixed_draws(before)
        return self._workspace.beyond_rounding(dispute.differences, got, want, reference, model, inputs)

    def _differences(self, case: HostileInputs, got: Arrays, want: Arrays, *, is_tool: bool) -> list[Difference]:
        bug, signless = self._workspace.users_oracle.bug, is_tool and self._workspace.oracle.runner.signless
        if len(got) == len(want):
            both = compare.paired(got, want, signless=False)
            got = _with_wanted(got, want, [_has_no_result(case, ours, theirs) for ours, theirs in both])
        found = compare.differences(got, want, None, None, signless)
        wider: list[tuple[float | None, float | None]] = [(None, _NOISE)]
        if is_tool and (bug.rtol, bug.atol) != (None, None):
            wider.append((bug.rtol, bug.atol))
        for rtol, atol in wider if found else ():
            still = {each.index for each in compare.differences(got, want, rtol, atol, signless)}
            found = [each for each in found if each.index in still]
        return found

    def _without_open_questions(self, before: Model, reference: Oracle, disputes: list[_Dispute]) -> list[_Dispute]:
        """ONNX leaves open what many ops make of a NaN or an overflow. That shows where two references disagree."""
        asked = [each for each in disputes if not each.case.is_moderate]
        if not asked:
            return disputes
        other = next((each for each in self._workspace.own_references() if each is not reference), None)
        if other is None:
            return disputes
        left = [each for each in disputes if each.case.is_moderate]
        opinions = self._results(other, before, [each.case.arrays for each in asked])
        for each, opinion in zip(asked, opinions, strict=True):
            if opinion is not None and len(opinion) == len(each.want):
                is_open = [_disagree(*both) for both in zip(opinion.values(), each.want.values(), strict=True)]
                got = _with_wanted(each.got, each.want, is_open)
                each = replace(each, differences=self._differences(each.case, got, each.want, is_tool=False))
            left.append(each)
        return left

    def _without_ill_conditioned(self, before: Model, reference: Oracle, disputes: list[_Dispute]) -> list[_Dispute]:
        """A difference proves nothing if a change in the last bits of the inputs moves the original as far."""
        left = [each for each in disputes if each.case.kind is InputKind.EDGE]
        asked = [each for each in disputes if each.case.kind is not InputKind.EDGE]
        signless = self._workspace.oracle.runner.signless
        for seed in range(_NUDGES):
            moved = self._results(reference, before, [noise.nudged(each.case.arrays, seed) for each in asked])
            disputed = []
            for each, results in zip(asked, moved, strict=True):
                suspects = noise.suspects(each.differences, each.got, each.want, None, None, signless=signless)
                unexplained = [one for one in suspects if not results or noise.beyond_movement([results], one)]
                if unexplained:
                    disputed.append(replace(each, differences=[one.difference for one in unexplained]))
            asked = disputed
        return left + asked

    def _without_rounding(self, before: Model, reference: Oracle, disputes: list[_Dispute]) -> list[_Dispute]:
        inputs = [each.case.arrays for each in disputes]
        tipped = [self._results(reference, model, inputs) for model in self._workspace.tipped(before)]
        left = []
        for number, each in enumerate(disputes):
            others = list(filter(None, (results[number] for results in tipped)))
            left.append(_without(each, rounding.explained(each.got, each.want, others)))
        return left

    def _references(self, first: Oracle | None = None) -> Iterable[Oracle]:
        """Ours come before the user's, since they take many sets of inputs in one process."""
        if first:
            yield first
        yield from (each for each in self._workspace.own_references() if each is not first)
        if self._judge.reference is self._workspace.oracle and first is not self._workspace.oracle:
            yield self._workspace.oracle

    def _reference_results(
        self, model: Model, cases: Sequence[HostileInputs]
    ) -> tuple[Oracle | None, list[Arrays | None]]:
        """The first reference that runs the model on its ordinary inputs, with its results for each case."""
        for oracle in self._references():
            results = self._results(oracle, model, [case.arrays for case in cases])
            if results[0] is not None:
                return oracle, results
        return None, []

    def _results(self, reference: Oracle, model: Model, inputs: Sequence[Arrays]) -> list[Arrays | None]:
        """None for each set of inputs that the reference refuses."""
        attempts = self._run(reference, reference.reference_runner, model, inputs)
        found = [each.results if each.run.ok and isinstance(each.results, dict) else None for each in attempts]
        return found + [None] * (len(inputs) - len(found))

    def _run(self, oracle: Oracle, runner: Runner | None, model: Model, inputs: Sequence[Arrays]) -> list[Attempt]:
        assert runner
        # A hostile operand may keep a reference busy for ever. The tool has to compile first, however long that takes.
        is_tool = runner is self._workspace.oracle.runner
        seconds = math.inf if is_tool else patience(self._judge.samples[0].want.run.seconds, _LEAST_PATIENCE)
        return self._workspace.run_on_each(oracle, runner, self._workspace.with_fixed_draws(model), inputs, seconds)


def _until_objection(findings: Iterable[HostileResult]) -> HostileResult:
    total = HostileResult()
    for each in findings:
        total += each
        if total.objection:
            break
    return total


def _without(dispute: _Dispute, explained: set[int]) -> _Dispute:
    """A result of another shape or type has no such excuse."""
    left = [each for each in dispute.differences if each.is_of_form or each.index not in explained]
    return replace(dispute, differences=left)


def _with_wanted(got: Arrays, want: Arrays, masks: Sequence[data.Array]) -> Arrays:
    """`got`, with the elements of `want` where the mask of each result is set."""
    if len(got) != len(want):
        return got
    found = {}
    for (name, ours), theirs, mask in zip(compare.in_order_of(want, got).items(), want.values(), masks, strict=True):
        is_alike = (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        found[name] = np.where(mask, theirs, ours) if is_alike else ours
    return found


def _has_no_result(case: HostileInputs, got: data.Array, want: data.Array) -> data.Array:
    """Where the original overflows on huge values, and where the order of a sum decides between NaN and infinity."""
    if got.shape != want.shape or not (compare.is_float(want) and compare.is_float(got)):
        return np.zeros(want.shape, bool)
    if case.kind is InputKind.EXTREME:
        return np.asarray(~np.isfinite(want))
    return np.asarray(np.isnan(want) & ~np.isfinite(got))


def _disagree(one: data.Array, other: data.Array) -> data.Array:
    if one.shape != other.shape:
        return np.zeros(other.shape, bool)
    if not compare.is_float(other):
        return np.asarray(one != other)
    return ~np.isclose(one.astype(np.float64), other.astype(np.float64), rtol=1e-2, atol=_NOISE, equal_nan=True)
