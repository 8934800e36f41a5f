"""The phases of iree-compile. A run that is to show a bug need not go past the one that fails."""

from oracles.job import Job

MAIN = ("input", "flow", "stream", "executable-targets")


def flags(job: Job) -> list[str]:
    if job.shortcuts.stop_after:
        return [f"--compile-to={job.shortcuts.stop_after}"]
    return [f"--dump-compilation-phases-to={job.work / 'phases'}"] if job.shortcuts.notes_phase else []


def failed(job: Job) -> str:
    """Each phase that ends leaves a file `NAME.NUMBER.PHASE.mlir`. Nothing if the failure came after all of them."""
    passed = {file.suffixes[-2][1:] for file in (job.work / "phases").glob("*.*.mlir")}
    return next((phase for phase in MAIN if phase not in passed), "")
