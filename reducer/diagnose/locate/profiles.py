"""For a slowdown: compares the two sides' profiles of the repro, which names the node, dispatch, kernel or pass."""

from collections.abc import Iterator
from pathlib import Path

from reducer.diagnose.locate.fields import LocatedFields
from reducer.diagnose.locate.finished import CannotLocate, FinishedReduction
from reducer.search import slowdown

# A pass is named as the culprit if it loses this share of the repro's added time.
_LEAST_SHARE = 0.4


def find(reduction: FinishedReduction, work: Path) -> Iterator[LocatedFields]:
    reduction.require_time()
    losses = slowdown.compare_profiles(reduction.runs, reduction.oracle, reduction.repro.on_disk)
    rows = slowdown.largest_differences(losses)
    if not rows:
        raise CannotLocate("the tool or its reference gave no profile")
    yield {"repro_profile": rows}
    worst = losses[0]
    measured = reduction.best.failure.measurement
    assert measured
    is_of_passes = reduction.oracle.bug.slower_compile or not reduction.oracle.tool.builtin
    # The time may be lost outside all passes, such as in the parser or the linker.
    if is_of_passes and worst.added > _LEAST_SHARE * measured.added:
        yield {"failing_pass": worst.label}
