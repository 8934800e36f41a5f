"""Gives the user the bundle of one bug, as a folder and a zip. `reducer.bundle` builds and replays it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from reducer import files
from reducer.attach import destination
from reducer.bundle import build, issue
from reducer.bundle.build import ISSUE, Note
from reducer.bundle.facts import Facts
from reducer.runs.service import Runs
from reducer.search.settings import Settings
from reducer.stored import trust
from reducer.wording import printable, size

LARGEST_ATTACHMENT = 25_000_000  # This is GitHub's limit for a zip.


@dataclass(frozen=True)
class Attachment:
    """A folder with the text of an issue in it, and a zip of that folder beside it."""

    folder: Path

    def text(self, fits: Callable[[issue.Issue], bool] | None = None) -> issue.Issue:
        """The fullest issue that `fits` accepts. By default, that is the fullest one that GitHub takes."""
        raise NotImplementedError

    def rows(self) -> Iterator[tuple[str, str]]:
        """Labels and lines that tell the user what was written."""
        raise NotImplementedError

    @property
    def archive(self) -> Path:
        return destination.zip_of(self.folder)

    @property
    def issue_file(self) -> Path:
        return self.folder / ISSUE

    @property
    def can_be_attached(self) -> bool:
        return self.archive.stat().st_size <= LARGEST_ATTACHMENT

    @property
    def how_to_share(self) -> str:
        if self.can_be_attached:
            return f"Drag {self.archive} into the post by hand."
        return (
            f"{self.archive} is {size(self.archive.stat().st_size)}, and GitHub attaches at most "
            f"{size(LARGEST_ATTACHMENT)}. Put it elsewhere, and link to it in the post."
        )

    def how_to_file(self) -> tuple[str, str]:
        """The last row on the screen, for a user who has not asked us to post the issue."""
        share = "attach" if self.can_be_attached else "link to a copy of"
        return "Next", f"paste {self.issue_file} into a new issue, and {share} {self.archive}"


@dataclass(frozen=True)
class ReplayedBundle(Attachment):
    """The bundle of one bug, which has shown that bug from an empty folder."""

    facts: Facts
    # Rows that say which of the user's weights, names, variables and files it gives away.
    disclosures: tuple[tuple[str, str], ...]

    def text(self, fits: Callable[[issue.Issue], bool] | None = None) -> issue.Issue:
        return issue.compose(self.facts, fits)

    def rows(self) -> Iterator[tuple[str, str]]:
        yield "Bundle", f"{self.folder} and {self.archive} (replayed in an empty folder, where the bug shows too)"
        if not self.can_be_attached:
            yield "Size", self.how_to_share
        yield "Failure", printable(self.facts.summary)
        yield "Issue", str(self.issue_file)
        yield from self.disclosures


def make(
    file: Path,
    report: Path | None,
    folder: Path | None,
    note: Note = lambda _: None,
    runs: Runs | None = None,
    consent: trust.Consent | None = None,
) -> ReplayedBundle:
    """Writes the bundle of a reduced `file`. By default, its `report` and the bundle's `folder` are beside it.

    A caller whose user has set limits on time or memory passes `runs`. `attach` itself has no such options.
    """
    files.require_readable(file)
    folder = folder or file.with_suffix(".repro")
    destination.require_free(folder)
    with files.work_folder() as work:
        stage = work / "bundle"
        built = build.build(file, report, stage, runs or Settings().runs(), consent or trust.Consent(), note)
        destination.write(stage, folder)
    return ReplayedBundle(folder, built.facts, built.disclosures)
