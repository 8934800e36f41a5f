"""The command line of `attach`: its options, its help, and what it prints at the end."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def attach(
    file: Annotated[Path, Argument(metavar="REDUCED_FILE", help="A repro that `reduce` wrote.")],
    report: Annotated[
        Path | None, Option("--report", metavar="REPORT", help="The report of the reduction. Default: beside the file.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="DIR", help="Where to write. Default: NAME.repro. A zip goes beside it."),
    ] = None,
    all_bugs: Annotated[
        bool, Option("--all", help="After `reduce --all`: write one tracking issue, and a bundle for each bug.")
    ] = False,
    post: Annotated[
        str | None, Option(metavar="OWNER/REPO[#N]", help="Open a GitHub issue, or comment on issue N, with your gh.")
    ] = None,
    yes: Annotated[bool, Option("--yes", help="With --post: don't ask first.")] = False,
    trust: Annotated[
        bool, Option("--trust", help="Run the commands in the report, even if you have not run them before.")
    ] = False,
) -> None:
    """Package a repro as a bug report for the maintainers.

    It writes a bundle: a folder with the repro (MLIR, ONNX or .pt2), a script
    that replays the bug, the text of an issue and, where possible, a lit test.

    Examples:
      reducer attach model.reduced.mlir
      reducer attach model.reduced.mlir --all
      reducer attach model.reduced.onnx --post iree-org/iree#123
    """
    # These are imported here so that --help and a mistyped option don't wait for them.
    from reducer import files
    from reducer.attach import bundle, posting, tracking
    from reducer.errors import InputError
    from reducer.reports import summary
    from reducer.stored import report as reports
    from reducer.stored.trust import Consent
    from reducer.terminal.screen import Prompt

    if yes and post is None:
        raise InputError("--yes answers the question that --post asks. Give --post too, or drop it.")
    target = None if post is None else posting.Target.of(post)
    prompt = Prompt()
    maker = tracking if all_bugs else bundle
    made = maker.make(file, report, output, prompt.note, consent=Consent(trust, prompt))
    summary.show_rows(made.rows())
    if not all_bugs:
        bug_count = len(reports.read(report or files.report_of(file)).bugs)
        if bug_count > 1:
            advice = f"this bundle has only the first of {bug_count} bugs. To report them all in one issue, add --all"
            summary.show_rows([("Also", advice)])
    if target:
        posting.post(made, target, yes)
