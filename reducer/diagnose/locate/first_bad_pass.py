"""The first pass after which the result is wrong: the IR after each is lowered and run the reference's way."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from oracles import dumps
from oracles.programs import is_opt
from oracles.tools.base import Job
from reducer import files
from reducer.diagnose.locate import bad_rewrite, change, pass_workaround, probe
from reducer.diagnose.locate.finished import CannotLocate, FailingFile, Fields, FinishedReduction, WrongCulprit
from reducer.diagnose.locate.midway import MidwayJudge
from reducer.wording import listed
from strategies import halving


@dataclass(frozen=True)
class Found:
    """The step of a run that turns a right result into a wrong one."""

    step: dumps.PassRun
    judge: MidwayJudge

    @property
    def name(self) -> str:
        return self.step.name


def find(reduction: FinishedReduction, work: Path) -> Iterator[Fields]:
    on_original = reduction.runs.start(partial(_on_original, reduction))
    found = _first_bad(reduction.repro, reduction, work)
    yield {"failing_pass": found.name}
    if wanted := on_original.result():
        yield {"same_pass_on_original": wanted == found.name}
        if wanted != found.name and reduction.may_reduce_again:
            note = f"On the original, {wanted} is at fault. Reducing again, with that pass pinned."
            raise WrongCulprit(note, partial(_objection, wanted, reduction))
    before, after = work / "before.mlir", work / "after.mlir"
    before.write_bytes(found.step.before.ir)
    after.write_bytes(found.step.after)
    yield {"change": change.keep(before, after, reduction)}
    rewrite, reason = None, None
    try:
        rewrite, before, after = bad_rewrite.find(found.step, found.judge, reduction, work)
        yield {"failing_rewrite": rewrite, "change": change.keep(before, after, reduction)}
    except CannotLocate as why:
        reason = why
    if workaround := pass_workaround.find(found.step, rewrite, reduction):
        yield {"workarounds": [workaround]}
    if reason:
        raise CannotLocate(str(reason), label="Pattern")


def _runs_opt(words: list[str]) -> bool:
    return any(map(is_opt, words))


def _first_bad(repro: FailingFile, reduction: FinishedReduction, work: Path) -> Found:
    command = reduction.oracle.runner.as_command()
    assert command
    run, log = probe.run(replace(repro, tool=command), probe.DUMPS, reduction, work, only=_runs_opt)
    if not run.ok:
        raise CannotLocate("the command fails when it is asked for the IR after each pass")
    if not (steps := dumps.steps(log)):
        raise CannotLocate("the IR dumps show no pass that changes the program")
    judge = MidwayJudge(repro, reduction, work)
    # One place past the last step stands for the tool's own, wrong result.
    right, wrong = halving.boundary(0, len(steps) + 1, lambda n: judge.is_wrong(steps[n - 1].after))
    if right == len(steps):
        raise CannotLocate("the result is right after every pass, so the fault lies in what follows them")
    if wrong > right + 1:
        names = listed(list(dict.fromkeys(step.name for step in steps[right:wrong])), 6)
        later = " or later" if wrong > len(steps) else ""
        raise CannotLocate(f"it goes wrong in {names}{later}, but the reference can't run the IR in between")
    return Found(steps[right], judge)


def _on_original(reduction: FinishedReduction) -> str | None:
    with contextlib.suppress(CannotLocate), files.work_folder() as work:
        if original := reduction.original.result():
            return _first_bad(original, reduction, work).name
    return None


def _objection(wanted: str, reduction: FinishedReduction, job: Job) -> str:
    """That a repro slips to another pass is rare, so only a second search pays for this pin."""
    with files.work_folder() as work:
        try:
            name = _first_bad(replace(reduction.repro, file=job.file, inputs=job.inputs), reduction, work).name
        except CannotLocate as reason:
            return str(reason)
    return "" if name == wanted else f"{name} is at fault, and not {wanted}"
