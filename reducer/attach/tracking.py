"""`attach --all`: one issue with a checklist of a model's bugs, and a bundle for each."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from reducer import files
from reducer.attach import bundle, destination, issue
from reducer.attach.bundle import Note, Packed, ReplayedBundle
from reducer.attach.issue import Issue
from reducer.attach.markdown import code
from reducer.errors import InputError, NotReproduced
from reducer.stored import report as reports
from reducer.stored import trust
from reducer.stored.report import ListedBug, Remainder, Report
from reducer.wording import counted, listed


@dataclass(frozen=True)
class Tracking(Packed):
    """A folder and its zip, with the issue and a folder for each bug."""

    items: tuple[tuple[ListedBug, ReplayedBundle], ...]
    left_out: tuple[str, ...]  # why a bug has no bundle
    rest: Remainder

    def text(self, fits: Callable[[Issue], bool] | None = None) -> Issue:
        """As it has to get shorter, repros are left to the zip, the longest first, and then the checklist's end."""
        fits = fits or issue.fits_github
        details = {made.folder.name: _details(made) for _, made in self.items}
        checklist, by_length = [_item(*item) for item in self.items], sorted(details, key=lambda n: -len(details[n]))

        def without(parts: int) -> Issue:
            gone, shown = by_length[:parts], len(checklist) - max(0, parts - len(by_length))
            kept = [text for name, text in details.items() if name not in gone]
            return replace(self._with(checklist[:shown], kept), left_out=tuple(gone))

        return without(bisect_left(range(len(details) + len(checklist)), True, key=lambda n: fits(without(n))))

    def rows(self) -> Iterator[tuple[str, str]]:
        yield "Bundles", f"{self.folder} and {self.archive}, each replayed in an empty folder"
        if not self.can_be_attached:
            yield "Size", self.how_to_share
        yield "Issue", str(self.folder / "issue.md")
        for _, made in self.items:
            yield made.folder.name, made.facts.summary
            yield from made.given_away()
        yield from (("Left out", why) for why in self.left_out)

    def _with(self, checklist: list[str], details: list[str]) -> Issue:
        facts = [made.facts for _, made in self.items]
        tools = listed([code(tool[:40]) for tool in dict.fromkeys(each.tool for each in facts)], 3)
        if hidden := len(self.items) - len(checklist):
            checklist = [*checklist, f"- [ ] {hidden} more, in the zip"]
        versions = {name: version for each in facts for name, version in each.versions.items() if version}
        sections = {
            "Bugs": "\n".join(checklist),
            "The rest of the model": self._of_rest(),
            "To reproduce": "\n\n".join([_HOW, *details]),
            "Version": "\n".join(f"- {code(name)}: {code(version)}" for name, version in versions.items()),
        }
        body = "\n\n".join(f"### {title}\n\n{text}" for title, text in sections.items() if text)
        return Issue(f"Tracking: {counted(len(facts), 'bug')} of {tools} in one model", f"{body}\n", ())

    def _of_rest(self) -> str:
        """Not in the report's words, which may quote a message with the model's names."""
        rest = self.rest
        parts = ["With the ops of its bugs cut out, the model passes."]
        if not rest.passes:
            parts = ["The search stopped before the rest of the model passed, so there may be more bugs."]
        if unlisted := len(self.left_out) + len(rest.stepped_over):
            parts.append(f"Not in this list: {counted(unlisted, 'further failure')}.")
        if rest.untested:
            parts.append(f"The ops of {counted(rest.untested, 'failure')} that a cut may have caused are untested.")
        return " ".join(parts)


_HOW = (
    "Found and reduced with ir-reducer: each bug's ops were cut out of the model to reach the next. The zip has a "
    "folder for each, with its own `issue.md`, and a `repro.sh` that exits 0 only if that bug shows."
)


def make(
    file: Path,
    report: Path | None,
    folder: Path | None,
    note: Note = lambda _: None,
    consent: trust.Consent | None = None,
) -> Tracking:
    files.require_readable(file)
    path, folder = report or files.report_of(file), folder or file.with_suffix(".bugs")
    found = reports.read(path)
    if not (found.bugs and found.remainder):
        raise InputError(f"{path} lists no bugs. `reduce --all` lists them in the report of OUT, the first repro.")
    consent = consent or trust.Consent()
    destination.require_free(folder)
    items, left_out = list[tuple[ListedBug, ReplayedBundle]](), list[str]()
    with files.work_folder() as work:
        stage = work / "bugs"
        for number, bug in enumerate(found.bugs, 1):
            repro, own = (file, path) if number == 1 else _files_of(bug, found, file, path, consent)
            try:
                made = bundle.make(repro, own, stage / f"bug{number}", note, consent=consent)
            except trust.UntrustedReport:
                raise
            except (InputError, NotReproduced) as error:
                left_out.append(f"{repro}: {error}")
                continue
            made.archive.unlink()
            items.append((bug, replace(made, folder=folder / made.folder.name)))
        if not items:
            raise NotReproduced("\n".join(["None of the bugs has a bundle.", *left_out]))
        tracking = Tracking(folder, tuple(items), tuple(left_out), found.remainder)
        (stage / "issue.md").write_text(tracking.text().whole, "utf-8")
        destination.write(stage, folder)
    return tracking


def _files_of(bug: ListedBug, found: Report, out: Path, path: Path, consent: trust.Consent) -> tuple[Path, Path]:
    """A further bug's repro and report. The list could name any file of the user's, which would then be handed over."""
    usual = trust.usual_place(bug.repro, out)
    repro = usual if usual.exists() else path.parent / bug.repro
    if repro.exists() and not trust.is_at(repro, usual):
        consent.settle(path, [trust.of_file(found, "a further bug's repro", repro)])
    return repro, files.report_of(repro)


def _item(bug: ListedBug, made: ReplayedBundle) -> str:
    remarks = [counted(bug.places, "place")] if bug.places else []
    remarks += [] if bug.finished else ["not fully reduced"]
    remarks += ["weakly pinned"] if made.facts.evidence.is_weak else []
    return f"- [ ] **{made.folder.name}**: {made.text().title}" + (f" ({', '.join(remarks)})" if remarks else "")


def _details(made: ReplayedBundle) -> str:
    parts = "\n\n".join(filter(None, (issue.steps(made.facts), made.facts.evidence.text)))
    return f"<details><summary>{made.folder.name}</summary>\n\n{parts}\n\n</details>"
