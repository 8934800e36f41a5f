"""`attach --all`: one tracking issue with a checklist of a model's bugs, and a bundle for each bug."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from reducer import files
from reducer.attach import bundle, destination
from reducer.attach.bundle import Attachment, ReplayedBundle
from reducer.bundle import issue
from reducer.bundle.build import ISSUE, Note
from reducer.bundle.issue import Issue
from reducer.bundle.markdown import code, folded
from reducer.errors import InputError, NotReproduced
from reducer.runs.service import Runs
from reducer.stored import report as reports
from reducer.stored import trust
from reducer.stored.report import ListedBug, Remainder, Report
from reducer.wording import counted, listed

_HOW_THEY_WERE_FOUND = (
    "Found and reduced with ir-reducer, which removed each bug's ops from the model to reach the next bug. The zip "
    "has a folder for each bug, with its own `issue.md` and a `repro.sh` that exits 0 only if that bug shows."
)


@dataclass(frozen=True)
class TrackingIssue(Attachment):
    """The folder holds the issue, and a bundle for each bug in a folder of its own."""

    items: tuple[tuple[ListedBug, ReplayedBundle], ...]
    # For each bug that has no bundle, the reason.
    left_out: tuple[str, ...]
    rest: Remainder

    def text(self, fits: Callable[[Issue], bool] | None = None) -> Issue:
        """To fit, the issue first leaves repros to the zip, the longest first, and then the end of the checklist."""
        fits = fits or issue.fits_github
        checklist = [_checklist_item(bug, made) for bug, made in self.items]
        repros = {made.folder.name: _folded_repro(made) for _, made in self.items}
        longest_first = sorted(repros, key=lambda name: -len(repros[name]))

        def shortened_by(count: int) -> Issue:
            dropped = longest_first[:count]
            items_shown = len(checklist) - (count - len(dropped))
            kept = [text for name, text in repros.items() if name not in dropped]
            return replace(self._compose(checklist[:items_shown], kept), left_out=tuple(dropped))

        counts = range(len(repros) + len(checklist))
        fewest = bisect_left(counts, True, key=lambda count: fits(shortened_by(count)))
        return shortened_by(fewest)

    def rows(self) -> Iterator[tuple[str, str]]:
        yield "Bundles", f"{self.folder} and {self.archive} (each replayed in an empty folder, where its bug shows too)"
        if not self.can_be_attached:
            yield "Size", self.how_to_share
        yield "Issue", str(self.issue_file)
        for _, made in self.items:
            yield made.folder.name, made.facts.summary
            yield from made.disclosures
        for reason in self.left_out:
            yield "Left out", reason

    def _compose(self, checklist: list[str], repros: list[str]) -> Issue:
        all_facts = [made.facts for _, made in self.items]
        tools = listed([code(tool[:40]) for tool in dict.fromkeys(facts.tool for facts in all_facts)], 3)
        if len(checklist) < len(self.items):
            checklist = [*checklist, f"- [ ] {len(self.items) - len(checklist)} more, in the zip"]
        versions = {name: version for facts in all_facts for name, version in facts.versions.items() if version}
        sections = {
            "Bugs": "\n".join(checklist),
            "The rest of the model": self._rest_of_model(),
            "To reproduce": "\n\n".join([_HOW_THEY_WERE_FOUND, *repros]),
            "Version": issue.version_list(versions),
        }
        body = "\n\n".join(f"### {heading}\n\n{text}" for heading, text in sections.items() if text)
        return Issue(f"Tracking: {counted(len(all_facts), 'bug')} of {tools} in one model", f"{body}\n", ())

    def _rest_of_model(self) -> str:
        """The report's own text is not used, since it may quote a message with the model's names."""
        if self.rest.passes:
            sentences = ["Without the ops that fail, the model passes."]
        else:
            sentences = ["The search stopped before the rest of the model passed, so there may be more bugs."]
        unlisted = len(self.left_out) + len(self.rest.stepped_over)
        if unlisted:
            sentences.append(f"Not in this list: {counted(unlisted, 'further failure')}.")
        if self.rest.untested:
            failures = counted(self.rest.untested, "failure")
            sentences.append(f"Some ops are untested: those of {failures} that removing other ops may have caused.")
        return " ".join(sentences)


def make(
    file: Path,
    report: Path | None,
    folder: Path | None,
    note: Note = lambda _: None,
    runs: Runs | None = None,
    consent: trust.Consent | None = None,
) -> TrackingIssue:
    """As `bundle.make`, for every bug that `reduce --all` listed in the report of `file`, the first repro."""
    files.require_readable(file)
    list_file = report or files.report_of(file)
    folder = folder or file.with_suffix(".bugs")
    first_report = reports.read(list_file)
    if not first_report.bugs or not first_report.remainder:
        raise InputError(f"{list_file} lists no bugs. `reduce --all` lists them in the report of the first repro.")
    consent = consent or trust.Consent()
    destination.require_free(folder)
    items: list[tuple[ListedBug, ReplayedBundle]] = []
    left_out: list[str] = []
    with files.work_folder() as work:
        stage = work / "bugs"
        for number, bug in enumerate(first_report.bugs, 1):
            repro = file if number == 1 else _further_repro(bug, first_report, file, list_file, consent)
            report_file = list_file if number == 1 else files.report_of(repro)
            try:
                made = bundle.make(repro, report_file, stage / f"bug{number}", note, runs, consent)
            except trust.UntrustedReport:
                raise
            except (InputError, NotReproduced) as error:
                left_out.append(f"{repro}: {error}")
                continue
            # One zip will hold all the bundles.
            made.archive.unlink()
            items.append((bug, replace(made, folder=folder / made.folder.name)))
        if not items:
            raise NotReproduced("\n".join(["None of the bugs has a bundle.", *left_out]))
        tracking = TrackingIssue(folder, tuple(items), tuple(left_out), first_report.remainder)
        (stage / ISSUE).write_text(tracking.text().whole, "utf-8")
        destination.write(stage, folder)
    return tracking


def _further_repro(
    bug: ListedBug, first_report: Report, first_repro: Path, list_file: Path, consent: trust.Consent
) -> Path:
    """A stranger's list could name any file of the user's, so one outside its usual place needs their consent."""
    usual = trust.usual_place(bug.repro, first_repro)
    repro = usual if usual.exists() else list_file.parent / bug.repro
    if repro.exists() and not trust.is_at(repro, usual):
        consent.settle(list_file, [trust.of_file(first_report, "a further bug's repro", repro)])
    return repro


def _checklist_item(bug: ListedBug, made: ReplayedBundle) -> str:
    remarks = []
    if bug.places:
        remarks.append(counted(bug.places, "place"))
    if not bug.finished:
        remarks.append("not fully reduced")
    if made.facts.evidence.is_weak:
        remarks.append("not confirmed to be the same bug as in the model")
    item = f"- [ ] **{made.folder.name}**: {made.text().title}"
    return f"{item} ({', '.join(remarks)})" if remarks else item


def _folded_repro(made: ReplayedBundle) -> str:
    paragraphs = [issue.steps(made.facts), made.facts.evidence.text]
    return folded(made.folder.name, "\n\n".join(text for text in paragraphs if text))
