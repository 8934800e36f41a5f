"""The fields of a report that the locating steps can fill in."""

from typing import TypedDict

from oracles.spec import Tool
from reducer.stored import findings
from reducer.stored.report import DerivedFile


class LocatedFields(TypedDict, total=False):
    """What one step has found so far. The keys are those of the report's JSON, as `stored/report.py` describes them."""

    failing_step: findings.FailingStep | None
    failing_part: findings.FailingStep
    exported: str
    failing_stage: findings.FailingStage
    failing_pass: str
    same_pass_on_original: bool
    failing_rewrite: findings.FailingRewrite
    imported: DerivedFile
    one_pass: DerivedFile | None
    no_one_pass: str
    guilty_optimizers: list[str]
    optimization_level: str
    failing_phase: str
    failing_dispatch: findings.Dispatch
    change: findings.BeforeAndAfter
    workarounds: list[findings.Workaround]
    opinions: findings.Opinions
    precision: findings.Precision
    repro_profile: list[findings.ProfileDifference]
    minimal_command: list[str]
    minimal_tool: Tool
    controls: list[str]
    lines: dict[str, findings.RunLine] | None
    not_located: dict[str, str] | None
    located_files: dict[str, str]
    locating_runs: int
