"""The `attach` command."""

from pathlib import Path

import click

from reducer.options import command, option


@command
@click.argument("file", type=Path, metavar="REDUCED_FILE")
@option("--report REPORT", "Default: beside the file.", Path)
@option("-o --output DIR", "Default: REDUCED_FILE.repro. The zip goes beside it.", Path)
@option("--all", "After `reduce --all`: one tracking issue, and each bug's bundle.", name="all_bugs")
@option("--post OWNER/REPO[#N]", "Open an issue, or comment on issue N, through your own gh.")
@option("--yes", "With --post: don't ask first.")
@option("--trust", "Run what the report names, even if you have not run it before.")
def attach(
    file: Path, report: Path | None, output: Path | None, all_bugs: bool, post: str | None, yes: bool, trust: bool
) -> None:
    """Write a repro that a maintainer can replay, a lit test, and the text of an issue.

    \b
    reducer attach model.reduced.mlir
    reducer attach model.reduced.mlir --all
    reducer attach model.reduced.onnx --post iree-org/iree#123
    """
    from reducer import files
    from reducer.attach import bundle, posting, tracking
    from reducer.errors import InputError
    from reducer.stored import report as reports
    from reducer.stored.trust import Consent
    from reducer.terminal.screen import Prompt
    from reducer.wording import printable

    if yes and post is None:
        raise InputError("--yes answers the question that --post asks. Give --post too, or drop it.")
    target = None if post is None else posting.Target.of(post)
    prompt = Prompt()
    maker = tracking if all_bugs else bundle
    made = maker.make(file, report, output, prompt.note, consent=Consent(trust, prompt))
    for label, text in made.rows():
        print(f"{label:9}{printable(text)}")
    if not all_bugs and (others := reports.read(report or files.report_of(file)).bugs[1:]):
        print(f"{'Also':9}this is the first of {len(others) + 1} bugs. --all writes one tracking issue for them")
    if target:
        posting.post(made, target, yes)
