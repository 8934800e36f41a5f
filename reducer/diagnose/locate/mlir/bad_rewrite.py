"""Finds the one rewrite within a pass that makes the result wrong.

The pass is run alone and stopped after a number of rewrites, and a binary search finds the first number that gives a
wrong result. A build that logs its actions is stopped by a debug counter, and also tells the pattern's name. Other
builds are stopped by the pass's `max-num-rewrites` option.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from oracles import dumps
from reducer.diagnose import stages
from reducer.diagnose.locate.finished import CannotLocate, FinishedReduction
from reducer.diagnose.locate.mlir import failing_pass, one_pass, probe
from reducer.diagnose.locate.mlir.midway import MidwayJudge
from reducer.diagnose.workarounds import mlir_passes
from reducer.stored.findings import FailingRewrite
from strategies import halving

_MOST_REWRITES = 4096
# The end of a pipeline of one pass: the pass's options, if it has any, and the closing brackets of its nest.
_PIPELINE_END = re.compile(r"(?:\{(?P<options>.*)\})?(?P<brackets>\)+)$")


def find(
    culprit: dumps.PassRun, judge: MidwayJudge, reduction: FinishedReduction, work: Path
) -> tuple[FailingRewrite, Path, Path]:
    """Gives the rewrite, and files with the IR just before and just after it."""
    alone = _PassAlone(culprit, judge, reduction, work)
    tried_patterns = alone.tried_patterns()
    if tried_patterns == []:
        raise CannotLocate(f"{culprit.name} applies no rewrite patterns")
    known_ir: dict[int, bytes | None] = {}
    if tried_patterns:
        stop_after = alone.stop_by_counter
        total = len(tried_patterns)
        known_ir[total] = alone.full_result
    else:
        stop_after = alone.stop_by_option
        total = _count_that_goes_wrong(stop_after, judge, culprit.name)

    def ir_after(count: int) -> bytes:
        if count not in known_ir:
            known_ir[count] = stop_after(count)
        return known_ir[count] or b""

    def is_wrong_after(count: int) -> bool | None:
        ir = ir_after(count)
        return judge.is_wrong(ir) if ir else None

    last_right, first_wrong = halving.boundary(-1, total, is_wrong_after)
    if first_wrong == 0:
        raise CannotLocate(f"{culprit.name} is wrong with no pattern applied: a fold, or its own code, is at fault")
    if first_wrong > last_right + 1:
        raise CannotLocate(f"the IR after fewer than {first_wrong} of the rewrites of {culprit.name} can't be run")
    before = work / "before.mlir"
    after = work / "after.mlir"
    before.write_bytes(ir_after(last_right))
    after.write_bytes(ir_after(first_wrong))
    if not tried_patterns:
        return FailingRewrite(first_wrong), before, after

    pattern, op = tried_patterns[first_wrong - 1]
    without_pattern = alone.run(option=mlir_passes.option_disabling(pattern)) if pattern else None
    is_confirmed = judge.is_wrong(without_pattern) is False if without_pattern else False
    return FailingRewrite(first_wrong, pattern or None, op or None, is_confirmed), before, after


def _count_that_goes_wrong(stop_after: Callable[[int], bytes | None], judge: MidwayJudge, pass_name: str) -> int:
    """An upper bound for the search, where no log tells how many rewrites there are."""
    count = 1
    while count <= _MOST_REWRITES:
        ir = stop_after(count)
        if not ir:
            break
        if judge.is_wrong(ir):
            return count
        count *= 4
    raise CannotLocate(f"this build can't count the rewrites of {pass_name}")


class _PassAlone:
    """Runs one pass on the IR that it was given in the full pipeline. Each run gives the new IR, or None."""

    def __init__(self, culprit: dumps.PassRun, judge: MidwayJudge, reduction: FinishedReduction, work: Path) -> None:
        self._reduction = reduction
        self._source = work / "alone.mlir"
        self._out = work / "rewritten.mlir"
        self._source.write_bytes(culprit.before.ir)
        tool = reduction.oracle.tool
        commands = [words for words in stages.of(tool) if stages.runs_opt_tool(words)]
        # Keep the first opt tool and pipeline with which the pass goes wrong again.
        for opt in one_pass.opt_tools(commands, reduction.oracle.env, tool.opt_tool):
            for pipeline in failing_pass.pipelines(culprit.before, tool, opt, work):
                self._opt = opt
                self._pipeline = pipeline
                result = self.run()
                if result and judge.is_wrong(result):
                    self.full_result = result
                    return
        raise CannotLocate(f"{culprit.name} was not seen to go wrong when it runs alone")

    def run(self, *flags: str, option: str = "") -> bytes | None:
        """`flags` are added to the opt tool's, and `option` to the pass's."""
        reduction = self._reduction
        pipeline = _with_option(self._pipeline, option) if option else self._pipeline
        all_flags = [f"--pass-pipeline={pipeline}", probe.NO_THREADS, *flags]
        reduction.oracle.runs.add()
        source = replace(reduction.repro, file=self._source)
        done = reduction.probe(
            "rewrites", source, lambda job: self._opt.run(job.file, self._out, all_flags, job.limits)
        )
        return self._out.read_bytes() if done.ok else None

    def tried_patterns(self) -> list[tuple[str, str]] | None:
        """Each pattern that the pass tries, with its op. None for a build that does not log its actions."""
        log = self._out.with_name("actions.log")
        if not self.run(f"--log-actions-to={log}") or not log.exists():
            return None
        return dumps.tried_patterns(log.read_text("utf-8", "replace"))

    def stop_by_counter(self, count: int) -> bytes | None:
        return self.run(f"--mlir-debug-counter=apply-pattern-skip=0,apply-pattern-count={count}")

    def stop_by_option(self, count: int) -> bytes | None:
        return self.run(option=f"max-iterations=1 max-num-rewrites={count}")


def _with_option(pipeline: str, option: str) -> str:
    def extended(end: re.Match[str]) -> str:
        options = f"{end['options'] or ''} {option}"
        return "{" + options + "}" + end["brackets"]

    return _PIPELINE_END.sub(extended, pipeline, count=1)
