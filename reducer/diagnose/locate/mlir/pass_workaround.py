"""Finds a workaround for a pass that is known to give wrong results: the command without its pattern, or without it."""

from oracles import dumps
from reducer.diagnose.locate.finished import FinishedReduction
from reducer.diagnose.workarounds import mlir_passes
from reducer.stored.findings import FailingRewrite, Workaround


def find(culprit: dumps.PassRun, rewrite: FailingRewrite | None, reduction: FinishedReduction) -> Workaround | None:
    """The mildest command that works on the repro and is not seen to fail on the original, or else the mildest."""
    pattern = rewrite.pattern if rewrite and rewrite.is_confirmed else None
    case = reduction.workaround_case("workaround", reduction.repro)
    mildest = None
    for tool in mlir_passes.without_culprit(reduction.oracle.tool, culprit.name, culprit.within, pattern):
        line = mlir_passes.command_line(tool, reduction.file)
        with reduction.oracle.under(tool) as oracle:
            if not case.attempt(culprit.name, line, oracle).works:
                continue
            found = Workaround(line, reduction.works_on_original(oracle))
        if found.works_on_original is not False:
            return found
        mildest = mildest or found
    return mildest
