"""`--mismatch`: results that differ from a reference's in a way that the tool can be blamed for."""

import shlex
from typing import TYPE_CHECKING

from oracles.job import Attempt, Job
from oracles.kinds.base import Kind, OracleView
from oracles.kinds.error import read_errors
from oracles.outcome import Outcome, Verdict
from oracles.process import Run
from oracles.spec import Bug
from oracles.standalone import printed
from oracles.standalone.failure import Failure
from oracles.standalone.printed import Difference
from oracles.tools import lookup as tools

if TYPE_CHECKING:
    from oracles.kinds.rounding import Inquiry


class Mismatch(Kind):
    """The reference must succeed, be finite where it was, and agree with itself."""

    name, verb = "mismatch", "gives wrong results"
    compares, role_of_pass = True, "is the first after which the result is wrong"

    def is_asked(self, bug: Bug) -> bool:
        return bug.mismatch

    def see(self, oracle: OracleView, job: Job) -> Outcome:
        want = oracle.run_reference(job)
        if not want.run.ok:
            failed = read_errors(oracle, want, job)
            why = failed.reason or (failed.failure.summary if failed.failure else "")
            return Outcome(Verdict.COULD_NOT_TEST, run=want.run, reason=f"the reference fails: {why}")
        got = oracle.run(job)
        if not got.run.ok:
            return read_errors(oracle, got, job)
        found = between(got, want, oracle)
        if not found:
            return Outcome(Verdict.NO_BUG, run=got.run)

        faint = Outcome(Verdict.COULD_NOT_TEST, run=got.run, reason="the mismatch is faint, or not finite")
        if not oracle.judge([self._failure(found, want)], None, got.run).shows_bug:
            return faint
        if not repeats(oracle.run_reference(job), want):
            reason = "the reference does not agree with itself on a second run"
            return Outcome(Verdict.COULD_NOT_TEST, run=got.run, reason=reason)
        inquiry = _inquiry(found, got, want, oracle, job)
        if not inquiry.remaining:
            if inquiry.excuse.clears_tool:
                return Outcome(Verdict.NO_BUG, run=got.run, remark=inquiry.excuse.text)
            return Outcome(Verdict.COULD_NOT_TEST, run=got.run, reason=inquiry.excuse.text)
        failure = self._failure(inquiry.remaining, want)
        if not oracle.judge([failure], None, got.run).shows_bug:
            return faint
        return Outcome(Verdict.SAME_BUG, failure, got.run, waited=want.run.seconds, sides=(got, want))

    def _failure(self, found: list[Difference], want: Attempt) -> Failure:
        worst = max(found, key=lambda difference: (not difference.is_small, difference.excess))
        return Failure(
            self.name,
            worst.text,
            excess=worst.excess,
            finite=_all_finite(want),
            manner=worst.manner,
            gap=min(worst.gap, printed.HUGE),
        )

    def is_same(self, pin: Failure, other: Failure) -> bool:
        """A difference that has faded to the edge of the tolerance is rounding, not the bug."""
        return other.excess >= min(pin.excess / 2, 10) and (other.finite or not pin.finite)

    def keeps_symptom(self, before: Failure, after: Failure) -> bool:
        """Other data may meet another fault, such as one of the reference's."""
        return before.manner == after.manner and before.gap / 10 <= after.gap <= before.gap * 10

    def pinned_by(self, failure: Failure) -> list[str]:
        return ["a difference far beyond the tolerance", "reference results that are the same on every run"]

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
        options = [*tolerances, "signless" if _is_signless(oracle) else "", f"{failure.gap:.3g}"]
        return (
            "reference >wanted 2>log </dev/null || return 2\nrun >stdout 2>log </dev/null || return 2\n"
            f"check differ {shlex.join([*files, *options])} >>log 2>&1"
        )


def differing_results(oracle: OracleView, job: Job) -> list[int]:
    """The positions of the results on which the two sides disagree. Small differences may be noise, so they yield."""
    want, got = oracle.run_reference(job), oracle.run(job)
    found = between(got, want, oracle) if want.run.ok and got.run.ok else []
    large = [each for each in found if not each.is_small]
    return [each.index for each in large or found]


def between(got: Attempt, want: Attempt, oracle: OracleView, *, signless: bool = False) -> list[Difference]:
    """By the user's tolerances, without those that are too faint to be the pinned bug."""
    found = differences(got, want, oracle.bug.rtol, oracle.bug.atol, signless or _is_signless(oracle))
    return printed.without_faint(found, oracle.pin.gap) if oracle.pin else found


def repeats(again: Attempt, first: Attempt) -> bool:
    """Whether two runs of one program agree. Threads may sum in another order, which changes the last bits."""
    if not again.run.ok:
        return False
    return not differences(again, first, 0, 1e-6) and not differences(again, first, None, None)


def beyond_rounding(
    found: list[Difference], got: Attempt, want: Attempt, oracle: OracleView, job: Job
) -> list[Difference]:
    """Leaves out the small differences that further runs of the reference on this job explain."""
    small = [each for each in found if each.is_small]
    unexplained = _inquiry(small, got, want, oracle, job).remaining if small else []
    return [each for each in found if not each.is_small or each in unexplained]


def _inquiry(found: list[Difference], got: Attempt, want: Attempt, oracle: OracleView, job: Job) -> "Inquiry":
    from oracles.kinds.rounding import Inquiry  # it imports numpy

    inquiry = Inquiry(found, got, want, oracle, job, signless=_is_signless(oracle))
    inquiry.hold()
    return inquiry


def differences(
    got: Attempt, want: Attempt, rtol: float | None, atol: float | None, signless: bool = False
) -> list[Difference]:
    if isinstance(got.results, dict) and isinstance(want.results, dict):
        from oracles.standalone import compare

        return compare.differences(got.results, want.results, rtol, atol, signless)
    return printed.differences(str(got.results), str(want.results), rtol, atol)


def _is_signless(oracle: OracleView) -> bool:
    return oracle.runner.signless or bool(oracle.reference_runner and oracle.reference_runner.signless)


def _all_finite(attempt: Attempt) -> bool:
    from oracles.standalone import compare

    results = attempt.results
    return compare.all_finite(results) if isinstance(results, dict) else printed.all_finite(results or "")
