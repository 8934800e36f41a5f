"""`--mismatch`: results that differ from a reference's in a way that the tool can be blamed for."""

import shlex
from dataclasses import replace
from typing import TYPE_CHECKING

from oracles.formats import table as formats
from oracles.kinds.base import Kind, OracleView
from oracles.kinds.error import read_errors
from oracles.outcome import Outcome, Verdict
from oracles.process import Run
from oracles.spec import Bug
from oracles.standalone import printed
from oracles.standalone.failure import Failure
from oracles.standalone.printed import Difference
from oracles.tools import lookup as tools
from oracles.tools.base import Attempt, Job

if TYPE_CHECKING:
    from oracles.standalone.compare import Arrays

ILL_CONDITIONED = (
    "the model is ill-conditioned: a change in the last bits of its values, or in the order of ties, moves the "
    "reference as much as the mismatch, so this is no sign of a compiler bug"
)
ROUNDING = (
    "the reference computes 16-bit floats in f32, and their rounding or overflow can explain the difference ({}). "
    "To count it all the same, give --rtol or --atol"
)


class Mismatch(Kind):
    """The reference must succeed, be finite where it was, and agree with itself."""

    name, verb = "mismatch", "gives wrong results"
    compares, role_of_pass = True, "is the first after which the result is wrong"

    def is_asked(self, bug: Bug) -> bool:
        return bug.mismatch

    def see(self, oracle: OracleView, job: Job) -> Outcome:
        if not (want := oracle.run_reference(job)).run.ok:
            failed = read_errors(oracle, want, job)
            why = failed.reason or (failed.failure.summary if failed.failure else "")
            return Outcome(Verdict.COULD_NOT_TEST, run=want.run, reason=f"the reference fails: {why}")
        if not (got := oracle.run(job)).run.ok:
            return read_errors(oracle, got, job)
        if not (found := between(got, want, oracle)):
            return Outcome(Verdict.NO_BUG, run=got.run)
        worst = max(found, key=lambda difference: difference.excess)
        failure = Failure(self.name, worst.text, excess=worst.excess, finite=_all_finite(want))
        failure = replace(failure, manner=worst.manner, gap=min(worst.gap, printed.HUGE))
        if not oracle.judge([failure], None, got.run).shows_bug:
            return Outcome(Verdict.COULD_NOT_TEST, run=got.run, reason="the mismatch is faint, or not finite")
        if reason := _why_reference_is_unreliable(found, got, want, job, oracle):
            return Outcome(Verdict.COULD_NOT_TEST, run=got.run, reason=reason)
        return Outcome(Verdict.SAME_BUG, failure, got.run, waited=want.run.seconds, sides=(got, want))

    def is_same(self, pin: Failure, other: Failure) -> bool:
        """A difference that has faded to the edge of the tolerance is rounding, not the bug."""
        return other.excess >= min(pin.excess / 2, 10) and (other.finite or not pin.finite)

    def keeps_symptom(self, before: Failure, after: Failure) -> bool:
        """Other data may meet another fault, such as one of the reference's."""
        return before.manner == after.manner and before.gap / 10 <= after.gap <= before.gap * 10

    def pinned_by(self, failure: Failure) -> list[str]:
        return ["a difference that stays well past the tolerance", "a reference that agrees with itself"]

    def miss(self, bug: Bug, run: Run) -> str:
        whose = (
            f"those of {tools.row(bug.reference_with).as_reference or bug.reference_with}"
            if bug.reference_with
            else "the reference's"
        )
        return f"the results agree with {whose}. --inputs gives your own data"

    def replay(self, oracle: OracleView, failure: Failure) -> str:
        files = ["got.npz", "want.npz"] if oracle.runner.gives_arrays else ["stdout", "wanted"]
        tolerances = ["" if given is None else str(given) for given in (oracle.bug.rtol, oracle.bug.atol)]
        return (
            "reference >wanted 2>log </dev/null || return 2\nrun >stdout 2>log </dev/null || return 2\n"
            f"check differ {shlex.join([*files, *tolerances, 'signless' if _is_signless(oracle) else ''])} >>log 2>&1"
        )


def differing_results(oracle: OracleView, job: Job) -> list[int]:
    """The positions of the results on which the two sides disagree."""
    want, got = oracle.run_reference(job), oracle.run(job)
    return [each.index for each in between(got, want, oracle)] if want.run.ok and got.run.ok else []


def between(got: Attempt, want: Attempt, oracle: OracleView) -> list[Difference]:
    """By the user's tolerances."""
    return differences(got, want, oracle.bug.rtol, oracle.bug.atol, _is_signless(oracle))


def differences(
    got: Attempt, want: Attempt, rtol: float | None, atol: float | None, signless: bool = False
) -> list[Difference]:
    if isinstance(got.results, dict) and isinstance(want.results, dict):
        from oracles.standalone import compare

        return compare.differences(got.results, want.results, rtol, atol, signless)
    return printed.differences(str(got.results), str(want.results), rtol, atol)


def _is_signless(oracle: OracleView) -> bool:
    return oracle.runner.signless or bool(oracle.trusted and oracle.trusted.signless)


def _all_finite(attempt: Attempt) -> bool:
    from oracles.standalone import compare

    results = attempt.results
    return compare.all_finite(results) if isinstance(results, dict) else printed.all_finite(results or "")


def _why_reference_is_unreliable(
    found: list[Difference], got: Attempt, want: Attempt, job: Job, oracle: OracleView
) -> str:
    from oracles.standalone import arrays, compare

    if not (again := oracle.run_reference(job)).run.ok or differences(again, want, 0, 1e-6):
        return "the reference does not agree with itself on a second run"
    inputs = arrays.load(job.inputs) if job.inputs else {}
    if not (isinstance(want.results, dict) and isinstance(got.results, dict)):
        return ""
    explained: set[int] = set()
    if oracle.trusted and oracle.trusted.computes_halves_in_f32 and oracle.bug.rtol is None and oracle.bug.atol is None:
        halves = formats.of(oracle.format).half_floats(job.file)
        explained = compare.within_rounding(found, got.results, want.results, inputs, halves)
        if len(explained) == len(found):
            return ROUNDING.format(found[0].text)
    for nth in range(2):
        if moved := _moved_reference(nth, inputs, want, job, oracle):
            explained |= compare.explained(found, want.results, compare.in_types_of(want.results, moved))
    return ILL_CONDITIONED if len(explained) == len(found) else ""


def _moved_reference(nth: int, inputs: "Arrays", want: Attempt, job: Job, oracle: OracleView) -> "Arrays | None":
    """Its results after a change in the last bits of its inputs, and with such latitude as it knows of."""
    from oracles.standalone import arrays, compare

    has_floats = any(map(compare.is_float, inputs.values()))
    other = oracle.trusted.with_latitude(nth) if oracle.trusted else None
    nudged = replace(job, inputs=job.work / "nudged.npz") if has_floats else job
    for run in filter(None, (other.run if other else None, oracle.run_reference if has_floats else None)):
        for keeps_whole in (False, True):  # a whole number, such as an exponent, may have to stay so to give any result
            if has_floats:
                arrays.save(job.work / "nudged.npz", compare.nudged(inputs, nth, keeps_whole))
            moved = run(nudged)
            if not moved.run.ok or _all_finite(moved) or not _all_finite(want):
                break
        if moved.run.ok and isinstance(moved.results, dict):
            return moved.results
    return None
