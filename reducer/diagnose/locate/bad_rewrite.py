"""The one rewrite within a pass that makes the result wrong, found by stopping the pass after so many."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from oracles import dumps
from oracles.programs import is_opt
from reducer.diagnose.locate import failing_pass, one_pass, stages
from reducer.diagnose.locate.finished import CannotLocate, FinishedReduction
from reducer.diagnose.locate.midway import MidwayJudge
from reducer.stored.findings import FailingRewrite
from strategies import halving

_SERIAL = "--mlir-disable-threading"
_MOST_REWRITES = 1 << 12
Limited = Callable[[int], bytes | None]  # the IR after so many rewrites


def find(
    step: dumps.PassRun, judge: MidwayJudge, reduction: FinishedReduction, work: Path
) -> tuple[FailingRewrite, Path, Path]:
    """With the IR just before and after it."""
    alone = _Alone(step, judge, reduction, work)
    tries = alone.tries()
    if tries == []:
        raise CannotLocate(f"{step.name} applies no rewrite patterns")
    if tries:
        limited, total = alone.by_counter, len(tries)
    else:
        limited, total = alone.by_option, _enough(alone.by_option, judge, step.name)
    made: dict[int, bytes | None] = {total: alone.whole} if tries else {}

    def ir(count: int) -> bytes:
        if count not in made:
            made[count] = limited(count)
        return made[count] or b""

    def is_wrong(count: int) -> bool | None:
        return judge.is_wrong(ir(count)) if ir(count) else None

    right, wrong = halving.boundary(-1, total, is_wrong)
    if right < 0 and wrong == 0:
        raise CannotLocate(f"{step.name} is wrong with no pattern applied: a fold, or its own code, is at fault")
    if wrong > right + 1:
        raise CannotLocate(f"the IR after fewer than {wrong} of the rewrites of {step.name} can't be run")
    (before := work / "before.mlir").write_bytes(ir(right))
    (after := work / "after.mlir").write_bytes(ir(wrong))
    if not tries:
        return FailingRewrite(wrong), before, after
    pattern, op = tries[wrong - 1]
    without = alone.run(option=disabling(pattern)) if pattern else None
    return (
        FailingRewrite(wrong, pattern or None, op or None, bool(without) and judge.is_wrong(without or b"") is False),
        before,
        after,
    )


def disabling(pattern: str) -> str:
    """The option of canonicalize. It wants the whole name, with its namespace."""
    return f'disable-patterns="{pattern}"'


def _enough(limited: Limited, judge: MidwayJudge, name: str) -> int:
    count = 1
    while count <= _MOST_REWRITES and (ir := limited(count)):
        if judge.is_wrong(ir):
            return count
        count *= 4
    raise CannotLocate(f"this build can't count the rewrites of {name}")


class _Alone:
    """The pass on the IR just before it."""

    def __init__(self, step: dumps.PassRun, judge: MidwayJudge, reduction: FinishedReduction, work: Path) -> None:
        self._reduction, self._source, self._out = reduction, work / "alone.mlir", work / "rewritten.mlir"
        self._source.write_bytes(step.before.ir)
        tool = reduction.oracle.tool
        commands = [words for words in stages.of(tool) if any(map(is_opt, words))]
        for opt in one_pass.opts(commands, reduction.oracle.env, tool.opt_tool):
            for pipeline in failing_pass.pipelines(step.before, tool, opt, work):
                self._opt, self._pipeline = opt, pipeline
                if (whole := self.run()) and judge.is_wrong(whole):
                    self.whole = whole
                    return
        raise CannotLocate(f"{step.name} does not go wrong when it runs alone")

    def run(self, *flags: str, option: str = "") -> bytes | None:
        reduction, pipeline = self._reduction, self._pipeline
        if option:
            pipeline = re.sub(r"(?:\{(.*)\})?(\)+)$", lambda m: f"{{{m[1] or ''} {option}}}{m[2]}", pipeline, count=1)
        all_flags = [f"--pass-pipeline={pipeline}", _SERIAL, *flags]
        reduction.oracle.runs.add()
        source = replace(reduction.repro, file=self._source)
        done = reduction.probe(
            "rewrites", source, lambda job: self._opt.run(job.file, self._out, all_flags, job.limits)
        )
        return self._out.read_bytes() if done.ok else None

    def tries(self) -> list[tuple[str, str]] | None:
        """Each pattern that is tried, with its op. None for a build that does not log its actions."""
        log = self._out.with_name("actions.log")
        if not self.run(f"--log-actions-to={log}") or not log.exists():
            return None
        return dumps.tried_patterns(log.read_text("utf-8", "replace"))

    def by_counter(self, count: int) -> bytes | None:
        return self.run(f"--mlir-debug-counter=apply-pattern-skip=0,apply-pattern-count={count}")

    def by_option(self, count: int) -> bytes | None:
        return self.run(option=f"max-iterations=1 max-num-rewrites={count}")
