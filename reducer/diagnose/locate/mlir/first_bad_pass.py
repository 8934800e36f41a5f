"""For wrong results: finds the first pass after which the program computes something else.

The command is run once with the IR dumped after each pass. A binary search then gives those dumps to the reference.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from oracles import dumps
from oracles.job import Job
from reducer import files
from reducer.diagnose import stages
from reducer.diagnose.locate import change
from reducer.diagnose.locate.fields import LocatedFields
from reducer.diagnose.locate.finished import CannotLocate, FailingFile, FinishedReduction, WrongCulprit
from reducer.diagnose.locate.mlir import bad_rewrite, pass_workaround, probe
from reducer.diagnose.locate.mlir.midway import MidwayJudge
from reducer.wording import listed
from strategies import halving


@dataclass(frozen=True)
class _BadPass:
    """The run of a pass that turns a right result into a wrong one, and the judge that saw it."""

    run: dumps.PassRun
    judge: MidwayJudge


def find(reduction: FinishedReduction, work: Path) -> Iterator[LocatedFields]:
    search_on_original = reduction.runs.start(partial(_bad_pass_of_original, reduction))
    culprit = _first_bad_pass(reduction.repro, reduction, work)
    yield {"failing_pass": culprit.run.name}

    of_original = search_on_original.result()
    if of_original:
        is_same_pass = of_original == culprit.run.name
        yield {"same_pass_on_original": is_same_pass}
        if not is_same_pass and reduction.may_reduce_again:
            note = f"In the original, {of_original} is at fault. Reducing again, to a repro that fails in that pass."
            raise WrongCulprit(note, partial(_objection, of_original, reduction))

    before = work / "before.mlir"
    after = work / "after.mlir"
    before.write_bytes(culprit.run.before.ir)
    after.write_bytes(culprit.run.after)
    yield {"change": change.save(before, after, reduction)}

    # A workaround is looked for even if the rewrite within the pass can't be found.
    rewrite = None
    why_no_rewrite = ""
    try:
        rewrite, before, after = bad_rewrite.find(culprit.run, culprit.judge, reduction, work)
        yield {"failing_rewrite": rewrite, "change": change.save(before, after, reduction)}
    except CannotLocate as reason:
        why_no_rewrite = str(reason)
    workaround = pass_workaround.find(culprit.run, rewrite, reduction)
    if workaround:
        yield {"workarounds": [workaround]}
    if why_no_rewrite:
        raise CannotLocate(why_no_rewrite, label="Pattern")


def _first_bad_pass(repro: FailingFile, reduction: FinishedReduction, work: Path) -> _BadPass:
    command = reduction.oracle.runner.as_command()
    assert command
    run, log = probe.run(replace(repro, tool=command), probe.DUMP_ALL, reduction, work, gets_flags=stages.runs_opt_tool)
    if not run.ok:
        raise CannotLocate("the command fails when it is asked for the IR after each pass")
    passes = dumps.steps(log)
    if not passes:
        raise CannotLocate("the IR dumps show no pass that changes the program")

    judge = MidwayJudge(repro, reduction, work)
    # Position n is the IR after n passes. The position past the last stands for the tool's own, wrong result.
    last_right, first_wrong = halving.boundary(0, len(passes) + 1, lambda n: judge.is_wrong(passes[n - 1].after))
    if last_right == len(passes):
        raise CannotLocate("the result is right after every pass, so the fault lies in what follows them")
    if first_wrong > last_right + 1:
        names = listed(list(dict.fromkeys(each.name for each in passes[last_right:first_wrong])), 6)
        later = " or later" if first_wrong > len(passes) else ""
        raise CannotLocate(f"the result goes wrong in {names}{later}, but the reference can't run the IR in between")
    return _BadPass(passes[last_right], judge)


def _bad_pass_of_original(reduction: FinishedReduction) -> str | None:
    with contextlib.suppress(CannotLocate), files.work_folder() as work:
        original = reduction.original.result()
        if original:
            return _first_bad_pass(original, reduction, work).run.name
    return None


def _objection(wanted: str, reduction: FinishedReduction, job: Job) -> str:
    """Why a candidate does not count, or "" if the `wanted` pass is at fault in it.

    This check is costly and a repro seldom slips to another pass, so only a second reduction uses it.
    """
    candidate = replace(reduction.repro, file=job.file, inputs=job.inputs)
    with files.work_folder() as work:
        try:
            name = _first_bad_pass(candidate, reduction, work).run.name
        except CannotLocate as reason:
            return str(reason)
    return "" if name == wanted else f"{name} is at fault, and not {wanted}"
