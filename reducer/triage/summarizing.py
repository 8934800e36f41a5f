"""Makes the summary, which becomes `triage.json`, from what a triage has found so far."""

import os
from collections.abc import Sequence
from pathlib import Path

from reducer.formats import table as formats
from reducer.triage import blocking, layout
from reducer.triage.grouping import Group
from reducer.triage.summary import WORDING, GroupSummary, SecondMember, Summary, Ungrouped
from reducer.triage.toolchain import Toolchain
from reducer.triage.zoo import Zoo


def summarize(zoo: Zoo, groups: Sequence[Group], model_count: int) -> Summary:
    toolchains = [each for each in zoo.toolchains.values() if isinstance(each, Toolchain)]
    summary = Summary(
        wording=WORDING,
        finished=False,
        models=model_count,
        checked=zoo.checks,
        reduced=zoo.reductions,
        bug=zoo.bug,
        versions={name: version for each in toolchains for name, version in each.versions.items()},
        packages={name: version for each in toolchains for name, version in each.packages.items()},
        groups=[_summarize_group(group, zoo.options.out) for group in groups],
    )
    _add_models_without_a_group(summary, zoo, groups)
    if zoo.options.all:
        summary.blockers = blocking.blocked(groups, zoo.surveys)
        summary.fixes = blocking.fixes(groups, summary.blockers, len(summary.passed))
    return summary


def _add_models_without_a_group(summary: Summary, zoo: Zoo, groups: Sequence[Group]) -> None:
    lists_by_verdict = {
        "other": summary.other_failures,
        "once": summary.failed_once,
        "like empty": summary.like_empty,
        "unreadable": summary.unreadable,
        "untested": summary.untested,
        "lost": summary.no_verdict,
    }
    grouped = {path for group in groups for path in group.models}
    for path, finding in sorted(zoo.findings.items()):
        if finding.verdict == "passed":
            summary.passed.append(str(path))
            if _was_run_as_clean_copy(path, zoo):
                summary.passed_as_copy.append(str(path))
        elif finding.verdict in lists_by_verdict and path not in grouped:
            reason = finding.failure.summary if finding.failure else finding.reason
            lists_by_verdict[finding.verdict].append(Ungrouped(str(path), reason))


def _was_run_as_clean_copy(path: Path, zoo: Zoo) -> bool:
    """A file that can run code as it is loaded reaches the tool as a copy that we wrote, unless the user trusts it."""
    format = formats.of(path)
    toolchain = zoo.toolchain_of(path)
    is_trusted = isinstance(toolchain, Toolchain) and all(tool.trust_run_line for tool in toolchain.tools)
    return format.can_run_code and not is_trusted


def _summarize_group(group: Group, out: Path) -> GroupSummary:
    member = group.reduced or group.members[0]
    summary = GroupSummary(
        signature=group.signature,
        members=sorted(map(str, group.models)),
        tool=member.tool.builtin,
        summary=member.failure.summary,
        failure=member.failure,
        trait=group.trait or None,
        merged=group.merged,
        needs_no_input=member.finding.needs_no_input,
        split_off=group.split_off or None,
        hidden=all(each.turn > 0 for each in group.members),
    )
    if group.second:
        second, explanation = group.second
        summary.second_member = SecondMember(str(second.model.path), explanation.holds, explanation.text)
    repro = group.repro
    if repro is None:
        return summary
    summary.problem = repro.problem or None
    summary.cure = repro.cure or None
    if group.folder and repro.report:
        folder = Path(os.path.relpath(group.folder, out))
        summary.repro = str(folder / repro.file)
        summary.bundle = str(folder / layout.BUNDLE) if repro.issue else None
        summary.reduced_from = str(member.model.path)
        summary.ops = repro.report.effort.after.ops
        summary.first_bad = repro.report.rest.get("first_bad")
        summary.bisection = repro.report.rest.get("bisection", {}).get("summary")
    return summary
