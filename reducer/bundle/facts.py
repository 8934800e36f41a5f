"""Everything that an issue can say about one bug, cleaned of the user's folders and name."""

from dataclasses import dataclass

from oracles.standalone.failure import Failure
from oracles.tools.projects import Project
from reducer.bundle.evidence import IssueEvidence
from reducer.bundle.findings import IssueFindings
from reducer.formats.base import Bundled

# The names of the derived repros. Each is also the stem of its files in the bundle.
IMPORTED = "imported"
ONE_PASS = "one-pass"


@dataclass(frozen=True)
class DerivedRepro:
    """IR that the tool made from the repro: its imported form, or the IR just before the failing pass."""

    name: str
    text: str
    # The shell line under which it shows the bug, or "" if it does not show it.
    command: str = ""
    # The same as an argument list with `{}` for the file, if it is a single command.
    template: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Facts:
    """What the text of an issue is made from."""

    # The tool's name as people know it, and the project that the issue is for.
    tool: str
    project: Project
    failure: Failure
    # The failure in one line, and all that the tool printed.
    summary: str
    output: str
    contents: Bundled
    # Python that writes the input data, if there is little enough of it.
    data: str | None
    # The Python files that `command` runs, by name.
    scripts: dict[str, str]
    command: str
    # The user's own command, if `command` is a shorter one.
    first_command: str
    findings: IssueFindings
    derived: tuple[DerivedRepro, ...]
    versions: dict[str, str]
    provider: str
    # The name of the repro's format, and whether one of our own tools ran it.
    format: str
    is_builtin: bool
    # The share of runs that show a flaky bug.
    rate: float | None
    # The result of `bisect`, as Markdown.
    bisection: str
    has_lit_test: bool
    evidence: IssueEvidence
    # The ops of the original that the repro still has, the last one first.
    ops: tuple[str, ...]
