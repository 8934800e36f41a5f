"""`triage.json`, whose fields `docs/triage.md` describes."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from reducer import files
from reducer.errors import InputError
from reducer.triage import layout
from reducer.triage.grouping import Group
from reducer.triage.toolchain import Toolchain
from reducer.triage.zoo import Zoo

FORMAT = 1
Summary = dict[str, Any]
# The lists of models that are in no group, by their verdict.
LISTS = {"other": "other_failures", "unreadable": "unreadable", "untested": "untested", "lost": "no_verdict"}


def of(zoo: Zoo, groups: Sequence[Group], models: int) -> Summary:
    chains = [chain for chain in zoo.toolchains.values() if isinstance(chain, Toolchain)]
    findings = sorted(zoo.findings.items())
    lists: dict[str, list[dict[str, str]]] = {name: [] for name in LISTS.values()}
    for path, finding in findings:
        if finding.verdict in LISTS:
            reason = finding.failure.summary if finding.failure else finding.reason
            lists[LISTS[finding.verdict]].append({"model": str(path), "reason": reason})
    return {
        "format": FORMAT,
        "finished": False,
        "models": models,
        "checked": zoo.checks,
        "reduced": zoo.reductions,
        "bug": asdict(zoo.bug),
        "versions": {name: version for chain in chains for name, version in chain.versions.items()},
        "packages": {name: version for chain in chains for name, version in chain.packages.items()},
        "groups": [_group(group, zoo.options.out) for group in groups],
        "passed": [str(path) for path, finding in findings if finding.verdict == "passed"],
        **lists,
    }


def _group(group: Group, out: Path) -> dict[str, Any]:
    member, repro = group.reduced or group.members[0], group.repro
    folder = Path(os.path.relpath(group.folder, out)) if group.folder else None
    return {
        "signature": group.signature,
        "members": sorted(str(each.model.path) for each in group.members),
        "repro": str(folder / repro.file) if folder and repro else None,
        "bundle": str(folder / layout.BUNDLE) if folder and repro and repro.issue else None,
        "reduced_from": str(member.model.path) if folder else None,
        "ops": repro.report["after"]["ops"] if folder and repro else None,
        "problem": (repro.problem or None) if repro else None,
        "tool": member.tool.builtin,
        "summary": member.failure.summary,
        "failure": asdict(member.failure),
        "trait": group.trait or None,
        "merged": group.merged,
    }


def write(path: Path, summary: Summary) -> None:
    with files.replacing(path) as partial:
        partial.write_text(json.dumps(summary, indent=2) + "\n")


def read(path: Path) -> Summary:
    try:
        summary = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not the {layout.SUMMARY} of a triage: {error}.") from None
    if not (isinstance(summary, dict) and isinstance(summary.get("format"), int) and "groups" in summary):
        raise InputError(f"{path} is not the {layout.SUMMARY} of a triage.")
    if summary["format"] > FORMAT:
        raise InputError(f"{path} has format {summary['format']}, and this release reads up to {FORMAT}. Upgrade.")
    return summary
