"""Bisects simulated histories with flaky bugs, skips and unrelated failures, and counts the wrong answers."""

import argparse
import random
from collections import Counter
from collections.abc import Sequence

from oracles.outcome import Verdict
from reducer.bisect.search.algorithm import Bisector, NextVersion, StepBudget
from reducer.bisect.search.evidence import Goal, RunEvidence, VersionRun
from reducer.errors import NotReproduced

BUG, PASS = VersionRun(Verdict.SAME_BUG, "bug"), VersionRun(Verdict.NO_BUG)
SKIPS = VersionRun(Verdict.COULD_NOT_TEST), VersionRun(Verdict.OTHER_FAILURE, "foreign")


class SimulatedHistory:
    """The bug lives from `start` to before `stop`. In a third of the histories, its rate changes on the way."""

    def __init__(self, seed: int) -> None:
        self.chance = chance = random.Random(seed)
        self.length = chance.randint(2, 60)
        self.start = chance.randint(0, self.length)
        self.stop = chance.choice([self.length + 1, chance.randint(self.start + 1, self.length + 1)])
        rate = chance.choice([1, 0.7, 0.5, 0.3, 0.15])
        self.rates = rate, rate if chance.random() < 2 / 3 else chance.choice([1, 0.7, 0.5, 0.3, 0.15])
        self.turn, self.noise = chance.randint(self.start, self.stop), chance.choice([0, 0, 0.4])
        broken = chance.choice([0, 0, 0.2])
        self.skips = {n: chance.choice(SKIPS) for n in range(1, self.length) if chance.random() < broken}
        self.good = chance.choice([PASS, VersionRun(Verdict.OTHER_FAILURE, "unsupported")])
        self.runs = 0

    def run(self, version: str) -> VersionRun:
        n, self.runs = int(version), self.runs + 1
        if n in self.skips:
            return self.skips[n]
        if self.chance.random() < self.noise:
            return VersionRun(Verdict.OTHER_FAILURE, "noise")
        return BUG if self.start <= n < self.stop and self.chance.random() < self.rates[n >= self.turn] else self.good

    def stored(self, version: str) -> Sequence[VersionRun]:
        return ()

    def begin(self, step: NextVersion) -> None: ...

    def end(self, step: NextVersion, evidence: RunEvidence) -> None: ...


def outcome(seed: int) -> str:
    history = SimulatedHistory(seed)
    search = Bisector(
        [str(n) for n in range(history.length + 1)], history, Goal(), StepBudget(99, builds=seed % 2 == 0)
    )
    try:
        found = search.find()
    except NotReproduced:
        return "no answer"
    pairs = [(each, truth) for each, truth in ((found.appears, history.start), (found.goes, history.stop)) if each]
    if not pairs:
        return "no answer"
    answer = "right" if all(str(truth) in each.candidates for each, truth in pairs) else "wrong"
    rate = "steady" if history.rates[0] == history.rates[1] else "changing"
    in_doubt = search.evidence.rate_not_ruled_out(pairs[0][0].before) is not None
    return f"{rate} rate, {answer}, {'in doubt' if in_doubt else 'with no doubt'}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.bisect_simulation", description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=4000)
    for name, count in sorted(Counter(map(outcome, range(parser.parse_args().count))).items()):
        print(f"{count:6}  {name}")


if __name__ == "__main__":
    main()
