"""The first pass after which the result is wrong: the IR after each is lowered and run the reference's way."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from oracles import dumps
from oracles.programs import is_opt
from oracles.tools.base import Job
from reducer import files
from reducer.errors import NotReproduced
from reducer.locate import bad_rewrite, change, halving, pass_workaround, probe, stages
from reducer.locate.budget import Budget, Fields, Repro, Unavailable
from reducer.locate.judge import Judge
from reducer.reduce.search import search
from reducer.reduce.trials import Trials
from reducer.wording import listed


@dataclass(frozen=True)
class Found:
    """The step of a run that turns a right result into a wrong one."""

    step: dumps.Step
    judge: Judge

    @property
    def name(self) -> str:
        return self.step.name


def applies(budget: Budget) -> bool:
    return budget.oracle.kind.compares and any(_runs_opt(words) for words in stages.of(budget.oracle.tool))


def find(budget: Budget, work: Path) -> Iterator[Fields]:
    found = _first_bad(budget.repro, budget, work)
    yield {"failing_pass": found.name}
    if wanted := _on_original(budget, work):
        yield {"same_pass_on_original": wanted == found.name}
        if wanted != found.name and (pinned := _reduced_again(wanted, budget)):
            yield {"failing_pass": wanted, "same_pass_on_original": True}
            found = _first_bad((budget := pinned).repro, budget, work)
    before, after = work / "before.mlir", work / "after.mlir"
    before.write_bytes(found.step.before.ir)
    after.write_bytes(found.step.after)
    yield {"change": change.keep(before, after, budget)}
    rewrite, reason = None, None
    try:
        rewrite, before, after = bad_rewrite.find(found.step, found.judge, budget, work)
        yield {"failing_rewrite": rewrite, "change": change.keep(before, after, budget)}
    except Unavailable as why:
        reason = why
    if workaround := pass_workaround.find(found.step, rewrite, budget):
        yield {"workarounds": [workaround]}
    if reason:
        raise Unavailable(str(reason), label="Pattern")


def _runs_opt(words: list[str]) -> bool:
    return any(map(is_opt, words))


def _first_bad(repro: Repro, budget: Budget, work: Path) -> Found:
    command = budget.oracle.runner.as_command()
    assert command
    run, log = probe.run(replace(repro, tool=command), probe.DUMPS, budget, work, only=_runs_opt)
    if not run.ok:
        budget.require_time()
        raise Unavailable("the command fails when it is asked for the IR after each pass")
    if not (steps := dumps.steps(log)):
        raise Unavailable("the IR dumps show no pass that changes the program")
    judge = Judge(repro, budget, work)
    # One place past the last step stands for the tool's own, wrong result.
    right, wrong = halving.boundary(0, len(steps) + 1, lambda n: judge.is_wrong(steps[n - 1].after))
    if right == len(steps):
        raise Unavailable("the result is right after every pass, so the fault lies in what follows them")
    if wrong > right + 1:
        names = listed(list(dict.fromkeys(step.name for step in steps[right:wrong])), 6)
        later = " or later" if wrong > len(steps) else ""
        raise Unavailable(f"it goes wrong in {names}{later}, but the reference can't run the IR in between")
    return Found(steps[right], judge)


def _on_original(budget: Budget, work: Path) -> str | None:
    try:
        return _first_bad(budget.original, budget, work).name if budget.original else None
    except Unavailable:
        return None


def _reduced_again(wanted: str, budget: Budget) -> Budget | None:
    """The repro has slipped to another pass's bug. That is rare, so only this second search pays for the pin."""
    start = budget.start
    if not (budget.original and budget.original.file == start.source.file and budget.has_time):
        return None

    def other_pass(job: Job) -> str:
        with files.work_folder() as work:
            try:
                name = _first_bad(replace(budget.repro, file=job.file, inputs=job.inputs), budget, work).name
            except Unavailable as reason:
                return str(reason)
        return "" if name == wanted else f"{name} is at fault, and not {wanted}"

    budget.journal.progress.note(f"On the original, {wanted} is at fault. Reducing again, with that pass pinned.")
    trials = Trials(replace(budget.oracle, objection=other_pass), budget.settings)
    try:
        return replace(budget, best=search(replace(start, trials=trials), budget.journal, budget.settings))
    except NotReproduced:
        budget.journal.keep(budget.best)
        return None
