"""Keeps two versions of the tool ready at once, and measures one beside the other."""

from dataclasses import replace

from oracles.outcome import Outcome, untested
from oracles.standalone.failure import Failure
from reducer.bisect.search.tester import Tester
from reducer.bisect.timing.steps import why_untestable


class Comparer:
    """Each tester holds one version. Times are not stored, since they hold only for the moment and the machine."""

    def __init__(self, first: Tester, second: Tester) -> None:
        self._testers = (first, second)
        # The first slowdown that is seen fixes the quantity, so that all levels are of one.
        self._pin: Failure | None = None
        self.comparisons = 0

    def compare(self, version: str, reference: str) -> Outcome:
        ours, theirs = self._testers
        # A build is slow, so a version stays where it is.
        if ours.current_version == reference or theirs.current_version == version:
            ours, theirs = theirs, ours
        ours.progress(f"Measuring {ours.describe(version)} beside {ours.short(reference)}")
        self.comparisons += 1
        outcome = self._measured(ours, version, theirs, reference)
        if outcome.shows_bug and self._pin is None:
            self._pin = outcome.failure
        measurement = outcome.measurement
        ours.progress(f"  {measurement.text}" if measurement else f"  skipped, {why_untestable(outcome)}")
        return outcome

    def _measured(self, ours: Tester, version: str, theirs: Tester, reference: str) -> Outcome:
        of_reference = theirs.oracle(reference)
        if of_reference is None:
            return untested(f"{theirs.short(reference)} is not available: {theirs.why_unavailable}")
        oracle = ours.oracle(version)
        if oracle is None:
            return untested(f"{ours.short(version)} is not available: {ours.why_unavailable}")
        both = replace(oracle, reference_runner=of_reference.runner, pin=self._pin)
        # One runner makes the inputs for all versions.
        return theirs.checked(ours.checked(self._testers[0].sampler.repro.run(both)))
