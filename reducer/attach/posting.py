"""Posts the issue's text through the user's own `gh`, or gives a link that does the same by hand."""

import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlencode

from oracles import process
from reducer.attach.bundle import Attachment
from reducer.bundle.issue import Issue
from reducer.errors import InputError
from reducer.wording import printable

LONGEST_URL = 8000  # GitHub refuses a link of over 8,191 bytes.
_TARGET = re.compile(r"([A-Za-z0-9][\w-]*/[\w.-]+)(?:#([1-9]\d*))?", re.ASCII)


@dataclass(frozen=True)
class Target:
    """A repository, or an issue in it."""

    repo: str
    number: str | None

    @staticmethod
    def of(text: str) -> "Target":
        match = _TARGET.fullmatch(text)
        if not match:
            raise InputError(f"--post {text} is neither OWNER/REPO nor OWNER/REPO#N, as in llvm/llvm-project#123.")
        return Target(match[1], match[2])

    @property
    def action(self) -> str:
        return f"comment on {self.repo}#{self.number}" if self.number else f"new issue in {self.repo}"


def post(bundle: Attachment, target: Target, yes: bool) -> None:
    """Shows the issue and posts it, once the user agrees. With `yes`, they have agreed already."""
    gh = shutil.which("gh")
    if not gh:
        _by_hand(bundle, target)
        return
    text = bundle.text()
    print(f"\n{text.whole}")
    if not bundle.can_be_attached:
        print(bundle.how_to_share)
    if not (yes or _agrees(f"Post this as a {target.action}? [y/N] ")):
        print("Nothing was sent.")
        return
    with tempfile.TemporaryDirectory(prefix="reduce-") as folder:
        body = Path(folder, "body.md")
        # A comment has no title of its own, so the title goes into its text.
        body.write_text(text.whole if target.number else text.body, "utf-8")
        verb = ["comment", target.number] if target.number else ["create", "--title", text.title]
        run = process.run([gh, "issue", *verb, "--repo", target.repo, "--body-file", body], process.Limits(120))
    if not run.ok:
        said = printable(run.output).strip()[:1000] or f"it {run.end.value} with status {run.status}"
        raise InputError(
            f"gh failed: {said}\nThe text is in {bundle.issue_file}, and the bundle is whole. "
            "See whether the post arrived before you try again."
        )
    print(f"Posted   {printable(run.stdout).strip()}")
    print(f"gh can't attach files. {bundle.how_to_share}")


def link(bundle: Attachment, repo: str) -> tuple[str, Issue]:
    """A link that opens a new issue with as much of the text filled in as fits, and that text."""

    def url(text: Issue) -> str:
        query = urlencode({"title": text.title, "body": text.body}, quote_via=quote)
        return f"https://github.com/{repo}/issues/new?{query}"

    text = bundle.text(lambda text: len(url(text)) <= LONGEST_URL)
    if len(url(text)) > LONGEST_URL:
        text = Issue(text.title, "", text.left_out)
    return url(text), text


def _by_hand(bundle: Attachment, target: Target) -> None:
    url, text = link(bundle, target.repo)
    print("\ngh is not installed, so nothing was sent.")
    if target.number:
        print(f"To comment, paste {bundle.issue_file} at https://github.com/{target.repo}/issues/{target.number}")
    print(f"This link opens a new issue with the text filled in:\n{url}")
    if text.left_out:
        print(f"A link can't hold all of the text. For the rest, paste {bundle.issue_file} in its place.")
    print(bundle.how_to_share)


def _agrees(question: str) -> bool:
    try:
        return input(question).strip().lower() in ("y", "yes")
    except EOFError:
        raise InputError("There is nobody to ask, so nothing was sent. In a script, add --yes.") from None
