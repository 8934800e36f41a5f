"""The text of an issue, in the form that the tool's project asks for and within a limit on its length.

The issue goes with a zip of the bundle. Where the text would be too long, parts of it are left to that zip.
"""

import platform
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from oracles import machine
from oracles.tools.projects import IssueParts
from reducer.bundle import portable, title
from reducer.bundle.facts import IMPORTED, ONE_PASS, Facts
from reducer.bundle.markdown import block, code, folded
from reducer.bundle.script import INPUTS
from reducer.wording import shortened

LONGEST_BODY = 65_536  # This is GitHub's limit.
_OUTPUT_LINES = 30
_OUTPUT_COLUMNS = 300
_LINES_OF_A_SHORT_SCRIPT = 15
# The parts that can be left out, the least needed first.
_OPTIONAL_PARTS = (IMPORTED, "output", "listings", ONE_PASS, "data", "repro", "findings", "bisection", "command")
_TITLES_OF_DERIVED = {IMPORTED: "The imported MLIR", ONE_PASS: "The IR just before the failing pass"}


@dataclass(frozen=True)
class Issue:
    """A title and a body in Markdown, and the names of the parts that did not fit."""

    title: str
    body: str
    left_out: tuple[str, ...]

    @property
    def whole(self) -> str:
        return f"# {self.title}\n\n{self.body}"


def fits_github(issue: Issue) -> bool:
    # GitHub counts characters. Counting bytes errs on the safe side.
    return len(issue.whole.encode()) <= LONGEST_BODY


def compose(facts: Facts, fits: Callable[[Issue], bool] | None = None) -> Issue:
    """The fullest issue that `fits` accepts. By default, that is the fullest one that GitHub takes."""
    fits = fits or fits_github
    left_out = list(_OPTIONAL_PARTS)
    # Start from the bare text, and put back each part that fits, the most needed first.
    for part in reversed(_OPTIONAL_PARTS):
        with_part = [other for other in left_out if other != part]
        if fits(_issue_without(facts, with_part)):
            left_out = with_part
    return _issue_without(facts, left_out)


def steps(facts: Facts) -> str:
    """The repro and its command, without the IR that was derived from it."""
    return "\n\n".join(_steps(facts, left_out=()))


def version_list(versions: dict[str, str]) -> str:
    return "\n".join(f"- {code(name)}: {code(version)}" for name, version in versions.items() if version)


def _issue_without(facts: Facts, left_out: Collection[str]) -> Issue:
    has_output = facts.output.strip() and "output" not in left_out
    output = _start_of_output(facts) if has_output else ""
    distribution = _distribution()
    parts = IssueParts(
        problem="\n\n".join(_problem(facts, left_out)),
        folded_output=folded("Output", output) if output else "",
        output=output,
        steps="\n\n".join([*_steps(facts, left_out), *_derived_repros(facts, left_out)]),
        context="\n\n".join(_context(facts, left_out)),
        versions=version_list(facts.versions),
        platform_item=f"- Platform: {code(f'{platform.system()}, {distribution}, {platform.machine()}')}",
        distribution=code(distribution),
        machine=code(platform.machine()),
        processor=code(machine.processor()),
        format=facts.format,
        is_builtin=facts.is_builtin,
        stage=facts.failure.stage,
        provider=facts.provider,
        marked_provider=code(facts.provider) if facts.provider else "",
    )
    sections = [f"### {heading}\n\n{text}" for heading, text in facts.project.form(parts) if text]
    return Issue(title.of(facts), "\n\n".join(sections) + "\n", tuple(left_out))


def _problem(facts: Facts, left_out: Collection[str]) -> Iterator[str]:
    yield block(facts.summary)
    sentences = facts.findings.sentences
    yield from sentences[:1] if "findings" in left_out else sentences
    if "listings" not in left_out:
        for heading, text in facts.findings.listings:
            yield folded(heading, text)
    if facts.rate:
        yield f"The bug is flaky: it showed in about {facts.rate:.0%} of runs."


def _start_of_output(facts: Facts) -> str:
    lines = facts.output.strip().splitlines()
    shown = [shortened(line, _OUTPUT_COLUMNS) for line in lines[:_OUTPUT_LINES]]
    if len(lines) > _OUTPUT_LINES:
        shown.append(f"... and {len(lines) - _OUTPUT_LINES} more lines, in output.txt")
    return block("\n".join(shown))


def _steps(facts: Facts, left_out: Collection[str]) -> Iterator[str]:
    contents = facts.contents
    text = None if "repro" in left_out else contents.text
    if contents.runs_itself and text:
        yield f"Run {code(contents.text_file)}. It fails for as long as the bug is there:"
        yield block(text, "python")
        return

    # This Python writes the binary files that the command reads, since an issue can hold only text.
    preparation = ""
    if text is None:
        yield f"{code(contents.files[0])} is in the zip."
    elif contents.text_file:
        preparation = contents.from_text
        yield f"Save this as {code(contents.text_file)}:"
        yield block(text, contents.language)
    else:
        yield f"Use {code(contents.files[0])} from the zip. The text below is only for reading:"
        yield block(text, contents.language)
    if facts.data and "data" not in left_out:
        preparation += facts.data
    elif INPUTS in contents.files:
        yield f"The input data, `{INPUTS}`, is in the zip."
    if preparation:
        yield "This writes the files that the command reads:"
        yield block(preparation, "python")

    if "command" in left_out:
        yield "The command is in `repro.sh`, in the zip."
    else:
        for name, script in facts.scripts.items():
            is_short = script.count("\n") <= _LINES_OF_A_SHORT_SCRIPT
            shown = block(script, "python")
            yield f"Save this as {code(name)}:\n\n{shown}" if is_short else folded(name, shown)
        yield "Then run:"
        yield block(facts.command, "sh")
    if f"{portable.FOLDER}/" in facts.command:
        yield f"The folder `{portable.FOLDER}/`, which the command uses, is in the zip."


def _derived_repros(facts: Facts, left_out: Collection[str]) -> Iterator[str]:
    for derived in facts.derived:
        if derived.name in left_out or derived.text == facts.contents.text:
            continue
        paragraphs = [f"{code(derived.name + '.mlir')}:", block(derived.text, "mlir")]
        if derived.command:
            paragraphs.append(block(derived.command, "sh"))
        yield folded(_TITLES_OF_DERIVED[derived.name], "\n\n".join(paragraphs))


def _context(facts: Facts, left_out: Collection[str]) -> Iterator[str]:
    if facts.bisection and "bisection" not in left_out:
        yield facts.bisection
    if facts.first_command and "command" not in left_out:
        yield "The bug was first seen with this command, which shows it on the repro too:"
        yield block(facts.first_command, "sh")
    if facts.evidence.text:
        yield facts.evidence.text
    lit = ", and `lit/` holds a lit test that fails until it is fixed" if facts.has_lit_test else ""
    yield f"Reduced with ir-reducer. In the zip, `repro.sh` exits 0 only if this bug shows{lit}."


def _distribution() -> str:
    """The name of the operating system. The kernel's release is avoided, since it may name a company or a host."""
    try:
        return platform.freedesktop_os_release()["PRETTY_NAME"]
    except OSError:
        return platform.mac_ver()[0]
