"""Puts a bundle together in a private folder, replays it, and only then gives it to the user."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from oracles import placeholders
from oracles.oracle import Oracle
from oracles.process import Run
from oracles.programs import is_opt
from oracles.spec import Tool
from oracles.standalone.failure import Failure
from reducer import files
from reducer.attach import (
    archives,
    culprit,
    destination,
    evidence,
    issue,
    lit,
    located,
    portable,
    replay,
    script,
    variables,
    versions,
)
from reducer.attach import case as cases
from reducer.attach.case import CheckedRepro
from reducer.attach.issue import DerivedRepro, Facts
from reducer.attach.privacy import Privacy
from reducer.attach.script import INPUTS, Recipe
from reducer.errors import InputError, NotReproduced
from reducer.formats import table as formats
from reducer.formats.base import Bundled
from reducer.formats.mlir.row import copy_ir
from reducer.reports import naming, remains
from reducer.runs.copies import OnDisk
from reducer.runs.service import OUT_OF_TIME, Question, Runs
from reducer.stored import reach, report, trust
from reducer.wording import listed, printable, size

Note = Callable[[str], None]
LARGEST_ATTACHMENT = 25_000_000  # GitHub's limit for a zip


@dataclass(frozen=True)
class Packed:
    """A folder with an issue's text, and its zip."""

    folder: Path

    def text(self, fits: Callable[[issue.Issue], bool] | None = None) -> issue.Issue:
        """The fullest one that fits."""
        raise NotImplementedError

    def rows(self) -> Iterator[tuple[str, str]]:
        raise NotImplementedError

    @property
    def archive(self) -> Path:
        return destination.zip_of(self.folder)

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


@dataclass(frozen=True)
class ReplayedBundle(Packed):
    """Of one bug. It has been replayed."""

    facts: Facts
    remains: tuple[tuple[str, str], ...]  # rows that say what is left of the original
    copies: tuple[str, ...]  # files of the user's that the command reads

    def text(self, fits: Callable[[issue.Issue], bool] | None = None) -> issue.Issue:
        return issue.compose(self.facts, fits)

    def rows(self) -> Iterator[tuple[str, str]]:
        yield "Bundle", f"{self.folder} and {self.archive}, replayed in an empty folder"
        if not self.can_be_attached:
            yield "Size", self.how_to_share
        yield "Failure", printable(self.facts.summary)
        yield "Issue", str(self.folder / "issue.md")
        yield from self.given_away()

    def given_away(self) -> Iterator[tuple[str, str]]:
        yield from self.remains
        if self.copies:
            yield "Copied", f"{', '.join(self.copies)}, which the command reads. Look at what you share"


def make(
    file: Path,
    report: Path | None,
    folder: Path | None,
    note: Note = lambda _: None,
    runs: Runs | None = None,
    consent: trust.Consent | None = None,
) -> ReplayedBundle:
    files.require_readable(file)
    folder = folder or file.with_suffix(".repro")
    destination.require_free(folder)
    case = cases.load(file, report, runs or Runs(), consent or trust.Consent(), note)
    if case.is_changed:
        note(f"{file} has changed since its report, so it was run afresh.")
    with case.oracle, files.work_folder() as work:
        (stage := work / "bundle").mkdir()
        bundle = _Builder(case, stage, note).build(folder)
        destination.write(stage, folder)
    return bundle


def _own_ops(case: CheckedRepro, repro: str) -> tuple[str, ...]:
    """Each phrase of `origins` starts with the op's name. The last comes first, as the others may only feed it."""
    names = (origin.split()[0].rstrip(",") for origin in reversed(case.report.evidence.origins))
    return tuple(name for name in dict.fromkeys(names) if name.removeprefix("aten.") in repro)


@dataclass(frozen=True)
class _Weights:
    """What a bundle holds of the user's archives."""

    text: str
    holds_values: bool


class _Builder:
    def __init__(self, case: CheckedRepro, stage: Path, note: Note) -> None:
        self._case, self._stage, self._note, env = case, stage, note, case.oracle.env
        named = [Path(name).parent for name in (case.report.input, case.report.output) if name]
        tools = [*filter(None, (env.find(words[0]) for words in case.oracle.runner.programs())), env.named_python]
        roots = [tool.parent.parent for tool in tools if tool and len(tool.parts) > 4]
        self._privacy = Privacy.of([case.file.parent, Path(tempfile.gettempdir()), *named, *roots])
        self._portable = portable.Portable(env, self._privacy, stage)

    def build(self, folder: Path) -> ReplayedBundle:
        case, stage = self._case, self._stage
        held = formats.of(case.file).bundle(case.file, stage, case.oracle, self._privacy, case.shows_bug)
        if case.inputs:
            held = replace(held, files=(*held.files, shutil.copyfile(case.inputs, stage / INPUTS).name))
        held = self._with_script(held)
        main = Recipe.of(case.oracle, held.files[0], bool(case.inputs), self._portable, stage)
        first = self._first_recipe(main)
        run, weights = self._replayed_with_least_weights(main, held)
        if not run.ok and case.runs.seconds_left <= 0:
            raise NotReproduced(f"{OUT_OF_TIME} before the bundle was replayed.")
        if not run.ok:
            said = "".join(f"\n  {line[:240]}" for line in printable(run.output).splitlines()[:12])
            raise NotReproduced(
                "The bug shows here, but not from a bundle in an empty folder, so none was written. It may need a "
                "folder or an environment variable of yours. Name files, and set variables, in the command itself."
                + self._left_behind()
                + said
            )
        output = self._privacy.text(run.stdout)
        (stage / "output.txt").write_text(output, "utf-8")
        stored = {"imported": case.report.location.imported, "one-pass": case.report.location.one_pass}
        derived = [made for name, each in stored.items() if each and (made := self._derived(name, each))]
        has_lit = self._write_lit(held, main, first, derived)
        facts = self._facts(held, main, first, derived, output, has_lit)
        (stage / "issue.md").write_text(issue.compose(facts).whole, "utf-8")
        self._require_no_leak()
        left = dict(remains.rows(case.report, is_edited=case.is_changed))
        if weights.holds_values:
            others = "" if left["Weights"].startswith("none") else f". In the repro itself, {left['Weights']}"
            left["Weights"] = f"original values remain, in {weights.text}{others}"
        elif weights.text:
            left["Archive"] = f"only zeros of the same sizes, which show the bug too, stand in for {weights.text}"
        kept = variables.names(case.oracle.tool)
        if kept:
            left["Sets"] = (
                f"the command sets {', '.join(kept)}, and the bundle shows the values. Look at what you share"
            )
        return ReplayedBundle(folder, facts, tuple(left.items()), tuple(self._portable.copies.values()))

    def _replayed_with_least_weights(self, main: Recipe, held: Bundled) -> tuple[Run, _Weights]:
        """Weights are private, so the bundle gets their values only if zeros lose the bug."""
        case, stage = self._case, self._stage
        for with_values in (False, True):
            parts = []
            for archive, name in self._portable.archives.items():
                entries = archives.write_part(archive, stage / name, case.file, with_values=with_values)
                parts.append(f"{', '.join(entries) or 'no entry'} of {archive.name} ({name})")
            run = self._replayed("repro.sh", main, case.oracle, case.failure, held.files)
            if run.ok or not parts:
                break
        return run, _Weights("; ".join(parts), holds_values=with_values)

    def _left_behind(self) -> str:
        """A sentence on what the command may use from the user's folder, and the bundle lacks."""
        oracle = self._case.oracle
        options = trust.active_options(oracle.bug) | trust.active_options(oracle.tool)
        texts = [str(word) for value in options.values() for word in (value if isinstance(value, tuple) else [value])]
        taken = {path.resolve() for path in (*self._portable.copies, *self._portable.archives)}
        names = [
            name for name in reach.in_folder(texts, oracle.env.cwd) if (oracle.env.cwd / name).resolve() not in taken
        ]
        return f" The bundle lacks {listed(sorted(names), 10)}, which the command may use." if names else ""

    def _with_script(self, held: Bundled) -> Bundled:
        """The one that `reduce` wrote and ran, if it stands alone. With a command of the user's it does not."""
        case, made = self._case, self._case.report.commands.script
        if not (made and made.stands_alone and case.oracle.tool.builtin) or made.problem:
            return held
        source = case.file.with_name(Path(made.file).name)
        if case.is_changed or not source.is_file() or files.digest(source) != made.sha256:
            self._note(f"{source.name} is left out: it is missing, or no longer goes with the repro.")
            return held
        name = shutil.copyfile(source, self._stage / "repro.py").name
        return replace(held, text=source.read_text("utf-8"), text_file=name, language="python", runs_itself=True)

    def _first_recipe(self, main: Recipe) -> Recipe:
        """The command as the user gave it. One that needs further files is not worth them."""
        case, tool = self._case, self._case.report.tool
        if tool == case.oracle.tool:
            return main
        (scratch := self._stage.with_name("first")).mkdir()
        moved = portable.Portable(case.oracle.env, self._privacy, scratch)
        with case.oracle.under(tool) as oracle:
            if case.is_changed and not replace(case, oracle=oracle).shows_bug(case.file):
                return main
            try:
                first = Recipe.of(oracle, main.file, bool(case.inputs), moved, self._stage)
            except InputError:
                return main
        needs_the_same = (moved.copies, moved.archives) == (self._portable.copies, self._portable.archives)
        return first if needs_the_same else main

    def _replayed(self, name: str, recipe: Recipe, oracle: Oracle, failure: Failure, needs: Sequence[str]) -> Run:
        script.write(self._stage / name, recipe, oracle, failure, needs, self._case.tries, self._privacy)
        modules = [side.module.partition(".")[0] for side in (oracle.runner, oracle.trusted) if side and side.module]
        python = oracle.env.interpreter(*modules, "numpy" if INPUTS in needs else "json")
        question = Question("bundle", oracle, OnDisk(self._stage / name))
        # The script also runs a --reference line. The user typed that, so it may write where it likes.
        env = oracle.env if oracle.bug.reference is None else replace(oracle.env, is_confined=False)
        replaying = partial(replay.run, self._stage, name, env, self._portable.folders, python)
        return self._case.runs.perform(question, replaying)

    def _derived(self, name: str, made: report.DerivedFile) -> DerivedRepro | None:
        """A file that `reduce` made from OUT. It goes in only if it is as it was, and replays."""
        case, target = self._case, self._stage / f"{name}.mlir"
        source = case.file.with_name(Path(made.file).name)
        if case.is_changed or not source.is_file() or files.digest(source) != made.sha256:
            self._note(f"{source.name} is left out: it is missing, or no longer goes with the repro.")
            return None
        text = copy_ir(source, target, self._privacy)
        if not made.failure:
            return DerivedRepro(name, text, "")
        tool = Tool(command=tuple(made.command), python=case.oracle.tool.python)
        with case.oracle.under(tool, format=formats.of(target).name) as oracle:
            seen = cases.same_bug(case.runs, oracle, made.failure, source, None, case.tries)
            recipe = Recipe.of(oracle, target.name, False, self._portable, self._stage)
            failure = seen.failure if seen.shows_bug else None
            if failure and self._replayed(f"{name}.sh", recipe, oracle, failure, [target.name]).ok:
                return DerivedRepro(name, text, recipe.shown, recipe.template)
        for path in (target, target.with_suffix(".sh")):
            path.unlink(missing_ok=True)
        self._note(f"{source.name} is left out: it no longer shows the bug.")
        return None

    def _write_lit(self, held: Bundled, main: Recipe, first: Recipe, derived: Sequence[DerivedRepro]) -> bool:
        """Not from the one-pass repro: a fix may well lie in an earlier pass, and leave that failing."""
        case, imported = self._case, next((made for made in derived if made.name == "imported" and made.command), None)
        if imported:
            ir, template, name = imported.text, imported.template, "imported.sh"
        elif held.language == "mlir" and held.text is not None:
            # A compiler may need the flags that the bug does not, such as a target, to finish at all.
            ir, template, name = (
                held.text,
                (main if any(map(is_opt, main.template[:1])) else first).template,
                "repro.sh",
            )
        else:
            return False
        (folder := self._stage / "lit").mkdir()
        (folder / "lit.cfg.py").write_text(lit.CONFIG)
        text = lit.test(ir, template, case.bug, case.failure, name, bool(case.report.rate))
        (folder / "test.mlir").write_bytes(text.encode(errors="surrogateescape"))
        return True

    def _facts(
        self, held: Bundled, main: Recipe, first: Recipe, derived: list[DerivedRepro], output: str, has_lit: bool
    ) -> Facts:
        case, runner, clean = self._case, self._case.oracle.runner, self._privacy.text
        stage = case.report.location.failing_stage
        tool = naming.of_tool(
            runner, output, next(iter(placeholders.shell_commands(stage.command)), ()) if stage else ()
        )
        if runner.programs() and runner.title and not case.oracle.kind.compares:  # its compiler, and not all of it
            tool = Path(runner.programs()[0][0]).name
        summary = case.failure.summary.replace(case.file.name, held.files[0])
        bisection = self._privacy.without_paths(culprit.section(case.report))
        if bisection and case.is_changed:
            bisection += "\n\nThe repro has been edited since that bisection."
        return Facts(
            clean(tool),
            case.failure,
            clean(summary),
            output,
            held,
            issue.as_python(case.inputs) if case.inputs else None,
            main.scripts,
            main.shown,
            "" if first.shown == main.shown else first.shown,
            located.gather(case, self._stage, self._privacy, self._note),
            tuple(derived),
            {name: clean(version) for name, version in versions.of(case.oracle).items()},
            case.oracle.tool.provider or "CPU",
            case.report.rate,
            bisection,
            has_lit,
            evidence.of(case, f"{held.text or ''} {summary}", clean),
            _own_ops(case, held.text or ""),
        )

    def _require_no_leak(self) -> None:
        for path in self._stage.rglob("*"):
            if path.is_file() and (leak := self._privacy.leak_in(path.read_bytes())):
                raise InputError(
                    f"The bundle's {path.name} would give away the path {leak}, so none was written. "
                    "Take that path out of the file or the command, and reduce again."
                )
