"""Puts a bundle together in a private folder, the *stage*, and replays it there as a maintainer would.

A bundle holds the repro, `repro.sh` with the files that it needs, the tool's output, a lit test where one can be
written, and `issue.md`. If the replay does not show the bug, or a private path is left in a file, there is no bundle.
"""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from oracles import placeholders, references
from oracles.oracle import Oracle
from oracles.process import Run
from oracles.programs import is_opt
from oracles.spec import Tool
from oracles.standalone.failure import Failure
from oracles.tools import projects, weight_archives
from reducer.bundle import (
    bisection,
    evidence,
    findings,
    inline_data,
    issue,
    lit,
    replay,
    script,
    short_scripts,
    variables,
    versions,
)
from reducer.bundle import case as cases
from reducer.bundle.case import CheckedRepro
from reducer.bundle.facts import IMPORTED, ONE_PASS, DerivedRepro, Facts
from reducer.bundle.portable import Portable
from reducer.bundle.privacy import Redactor
from reducer.bundle.script import INPUTS, Recipe
from reducer.diagnose.confirm.known_bug import same_bug
from reducer.errors import InputError, NotReproduced
from reducer.formats import table as formats
from reducer.formats.base import Bundled
from reducer.formats.mlir.row import copy_ir
from reducer.reports import naming, remains
from reducer.runs.copies import OnDisk
from reducer.runs.service import OUT_OF_TIME, Question, Runs
from reducer.stored import reach, trust
from reducer.stored.report import DerivedFile
from reducer.wording import listed, printable

Note = Callable[[str], None]
ISSUE = "issue.md"


@dataclass(frozen=True)
class BuiltBundle:
    """What we know of a bundle that has been replayed."""

    facts: Facts
    # Labels and lines that tell the user which of their weights, names, variables and files the bundle gives away.
    disclosures: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class _ArchivedWeights:
    """Which entries of the user's archives of weights a bundle has, and whether they are real values or zeros."""

    description: str
    has_values: bool


def build(
    file: Path, report_file: Path | None, stage: Path, runs: Runs, consent: trust.Consent, note: Note
) -> BuiltBundle:
    """Writes the bundle of a reduced `file` to `stage`, a new folder within a private one."""
    case = cases.load(file, report_file, runs, consent, note)
    if case.is_changed:
        note(f"{file} has been edited since it was reduced, so we tested it again.")
    with case.oracle:
        stage.mkdir()
        return _BundleBuilder(case, stage, note).build()


def _private_folders(case: CheckedRepro) -> list[Path]:
    """The folders of the user's files and tools, whose names must not be in the bundle."""
    env = case.oracle.env
    folders = [case.file.parent, Path(tempfile.gettempdir())]
    folders += [Path(name).parent for name in (case.report.input, case.report.output) if name]
    reference = _reference_folder(case.oracle)
    programs = [env.find(words[0]) for words in case.oracle.runner.programs()]
    for program in (*programs, env.named_python, reference and reference / "python"):
        # The folder above `bin` is a build or an environment. A short one, such as /opt, says nothing of the user.
        if program and len(program.parts) > 4:
            folders.append(program.parent.parent)
    return folders


def _reference_folder(oracle: Oracle) -> Path | None:
    return None if oracle.bug.against is None else references.elsewhere(oracle.bug, oracle.tool, oracle.format).programs


def _ops_of_original(case: CheckedRepro, repro_text: str) -> tuple[str, ...]:
    """The original's ops that the repro's text still names. The last comes first, as the others may only feed it."""
    # Each phrase of `origins` starts with the name of an op.
    names = [origin.split()[0].rstrip(",") for origin in reversed(case.report.evidence.origins)]
    format = formats.of(case.file)
    return tuple(name for name in dict.fromkeys(names) if format.op_as_written(name) in repro_text)


class _BundleBuilder:
    """The steps of `build`, which share the stage and the record of the user's files that were copied to it."""

    def __init__(self, case: CheckedRepro, stage: Path, note: Note) -> None:
        self._case = case
        self._stage = stage
        self._note = note
        self._redactor = Redactor.of(_private_folders(case))
        self._portable = Portable(case.oracle.env, self._redactor, stage)

    def build(self) -> BuiltBundle:
        case = self._case
        contents = self._copy_repro()
        recipe = Recipe.of(case.oracle, contents.files[0], self._portable, self._stage, has_inputs=bool(case.inputs))
        first_recipe = self._recipe_of_first_command(recipe)
        run, weights = self._replay_with_least_weights(recipe, contents)
        self._require_bug_in(run)
        output = self._redactor.text(run.stdout)
        (self._stage / "output.txt").write_text(output, "utf-8")
        derived = self._add_derived_repros()
        has_lit_test = self._write_lit_test(contents, recipe, first_recipe, derived)
        facts = self._facts(contents, recipe, first_recipe, derived, output, has_lit_test=has_lit_test)
        (self._stage / ISSUE).write_text(issue.compose(facts).whole, "utf-8")
        self._require_no_leak()
        return BuiltBundle(facts, tuple(self._disclosures(weights).items()))

    def _copy_repro(self) -> Bundled:
        """Copies the repro, its input data and its Python script to the stage."""
        case = self._case
        contents = formats.of(case.file).bundle(case.file, self._stage, case.oracle, self._redactor, case.shows_bug)
        if case.inputs:
            shutil.copyfile(case.inputs, self._stage / INPUTS)
            contents = replace(contents, files=(*contents.files, INPUTS))
        return self._with_python_form(contents)

    def _with_python_form(self, contents: Bundled) -> Bundled:
        """Adds the Python form of the repro, if `reduce` wrote one. It is the text that an issue shows."""
        case = self._case
        written = case.report.commands.script
        python = findings.unchanged_file(case, written.file, written.sha256, self._note) if written else None
        if written is None or python is None:
            return contents
        text = python.read_text("utf-8")
        # A script for a command of the user's own names their files, so only its program is shown.
        if written.problem or not written.stands_alone or not case.oracle.tool.builtin:
            program = formats.of(case.file).program_in_script(text)
            return replace(contents, text=self._redactor.text(program) or None, language="python")
        shutil.copyfile(python, self._stage / "repro.py")
        return replace(contents, text=text, text_file="repro.py", language="python", runs_itself=True)

    def _recipe_of_first_command(self, minimal: Recipe) -> Recipe:
        """The command as the user gave it. If that would need further files in the bundle, `minimal` has to do."""
        case = self._case
        if case.report.tool == case.oracle.tool:
            return minimal
        scratch = self._stage.with_name("first")
        scratch.mkdir()
        portable = Portable(case.oracle.env, self._redactor, scratch)
        with case.oracle.under(case.report.tool) as oracle:
            if case.is_changed and not replace(case, oracle=oracle).shows_bug(case.file):
                return minimal
            try:
                first = Recipe.of(oracle, minimal.file, portable, self._stage, has_inputs=bool(case.inputs))
            except InputError:
                return minimal
        needs_same_files = portable.copies == self._portable.copies and portable.archives == self._portable.archives
        return first if needs_same_files else minimal

    def _replay_with_least_weights(self, recipe: Recipe, contents: Bundled) -> tuple[Run, _ArchivedWeights]:
        """Weights are private, so the bundle gets their values only if zeros lose the bug."""
        case = self._case
        for with_values in (False, True):
            parts = []
            for archive, name in self._portable.archives.items():
                entries = weight_archives.write_part(archive, self._stage / name, case.file, with_values=with_values)
                parts.append(f"{', '.join(entries) or 'no entry'} of {archive.name} ({name})")
            run = self._write_and_replay("repro.sh", recipe, case.oracle, case.failure, contents.files)
            if run.ok or not parts:
                break
        return run, _ArchivedWeights("; ".join(parts), has_values=with_values)

    def _write_and_replay(
        self, name: str, recipe: Recipe, oracle: Oracle, failure: Failure, needs: Sequence[str]
    ) -> Run:
        """Writes the script `name`, which reads the bundle's files `needs`, and runs it. Success means the bug."""
        script.write(self._stage / name, recipe, oracle, failure, needs, self._case.tries, self._redactor)
        modules = [
            side.module.partition(".")[0] for side in (oracle.runner, oracle.reference_runner) if side and side.module
        ]
        python = oracle.env.interpreter(*modules, "numpy" if INPUTS in needs else "json")
        question = Question("bundle", oracle, OnDisk(self._stage / name))
        # The script also runs a --reference line. The user typed that, so it may write where it likes.
        env = oracle.env if oracle.bug.reference is None else replace(oracle.env, is_confined=False)
        replaying = partial(
            replay.run, self._stage, name, env, self._portable.folders, python, _reference_folder(oracle)
        )
        return self._case.runs.perform(question, replaying)

    def _require_bug_in(self, run: Run) -> None:
        if run.ok:
            return
        if self._case.runs.seconds_left <= 0:
            raise NotReproduced(f"{OUT_OF_TIME} before the bundle was replayed.")
        message = (
            "The bug shows here, but not from a bundle in an empty folder, so none was written. It may need a "
            "folder or an environment variable of yours. Name files, and set variables, in the command itself."
        )
        missing = self._files_left_behind()
        if missing:
            message += f" The bundle lacks {listed(missing, 10)}, which the command may use."
        for line in printable(run.output).splitlines()[:12]:
            message += f"\n  {line[:240]}"
        raise NotReproduced(message)

    def _files_left_behind(self) -> list[str]:
        """The files in the user's folder that the command may use, and that the bundle lacks."""
        oracle = self._case.oracle
        words: list[str] = []
        for value in (trust.active_options(oracle.bug) | trust.active_options(oracle.tool)).values():
            words += map(str, value) if isinstance(value, tuple) else [str(value)]
        copied = {path.resolve() for path in (*self._portable.copies, *self._portable.archives)}
        folder = oracle.env.cwd
        return sorted(name for name in reach.in_folder(words, folder) if (folder / name).resolve() not in copied)

    def _add_derived_repros(self) -> list[DerivedRepro]:
        location = self._case.report.location
        added = []
        for name, written in ((IMPORTED, location.imported), (ONE_PASS, location.one_pass)):
            derived = self._add_derived_repro(name, written) if written else None
            if derived:
                added.append(derived)
        return added

    def _add_derived_repro(self, name: str, written: DerivedFile) -> DerivedRepro | None:
        """Copies IR that `reduce` made from the repro. If it showed the bug then, it has to show it from the bundle."""
        case = self._case
        source = findings.unchanged_file(case, written.file, written.sha256, self._note)
        if source is None:
            return None
        target = self._stage / f"{name}.mlir"
        text = copy_ir(source, target, self._redactor)
        if not written.failure:
            return DerivedRepro(name, text)
        tool = Tool(command=tuple(written.command), python=case.oracle.tool.python)
        with case.oracle.under(tool, format=formats.of(target).name) as oracle:
            seen = same_bug(case.runs, oracle, written.failure, source, None, case.tries)
            recipe = Recipe.of(oracle, target.name, self._portable, self._stage, has_inputs=False)
            failure = seen.failure if seen.shows_bug else None
            if failure and self._write_and_replay(f"{name}.sh", recipe, oracle, failure, [target.name]).ok:
                return DerivedRepro(name, text, recipe.shown, recipe.template)
        target.unlink()
        target.with_suffix(".sh").unlink(missing_ok=True)
        self._note(f"{source.name} is left out of the bundle: it no longer shows the bug.")
        return None

    def _write_lit_test(
        self, contents: Bundled, recipe: Recipe, first_recipe: Recipe, derived: Sequence[DerivedRepro]
    ) -> bool:
        """Returns whether there was IR to make a test of.

        The one-pass repro is not used: a fix may well lie in an earlier pass, and would leave that test failing.
        """
        case = self._case
        imported = next((each for each in derived if each.name == IMPORTED and each.command), None)
        if imported:
            ir = imported.text
            template = imported.template
            script_name = f"{IMPORTED}.sh"
        elif contents.language == lit.LANGUAGE and contents.text is not None:
            ir = contents.text
            # Once the bug is fixed, a compiler may need flags that the bug did not, such as a target.
            runs_opt_tool = recipe.template and is_opt(recipe.template[0])
            template = recipe.template if runs_opt_tool else first_recipe.template
            script_name = "repro.sh"
        else:
            return False
        text = lit.test(ir, template, case.bug, case.failure, script_name, is_flaky=bool(case.report.rate))
        lit.write(self._stage / "lit", text)
        return True

    def _facts(
        self,
        contents: Bundled,
        recipe: Recipe,
        first_recipe: Recipe,
        derived: Sequence[DerivedRepro],
        output: str,
        *,
        has_lit_test: bool,
    ) -> Facts:
        case = self._case
        clean = self._redactor.text
        tool = self._name_of_tool(output)
        summary = case.failure.summary.replace(case.file.name, contents.files[0])
        found = findings.gather(case, self._stage, self._redactor, self._note)
        bisected = self._redactor.without_paths(bisection.section(case.report))
        if bisected and case.is_changed:
            bisected += "\n\nThe repro has been edited since that bisection."
        return Facts(
            tool=clean(tool),
            project=found.project or case.oracle.runner.project or projects.of_name(tool),
            failure=case.failure,
            summary=clean(summary),
            output=output,
            contents=contents,
            data=inline_data.as_python(case.inputs) if case.inputs else None,
            scripts=short_scripts.of(case, recipe.scripts),
            command=recipe.shown,
            first_command="" if first_recipe.shown == recipe.shown else first_recipe.shown,
            findings=found,
            derived=tuple(derived),
            versions={name: clean(version) for name, version in versions.of(case.oracle).items()},
            provider=case.oracle.tool.provider or "",
            format=case.oracle.format,
            is_builtin=bool(case.oracle.tool.builtin),
            rate=case.report.rate,
            bisection=bisected,
            has_lit_test=has_lit_test,
            evidence=evidence.of(case, f"{contents.text or ''} {summary}", clean),
            ops=_ops_of_original(case, contents.text or ""),
        )

    def _name_of_tool(self, output: str) -> str:
        oracle = self._case.oracle
        programs = oracle.runner.programs()
        # When a built-in tool fails, its compiler is to blame. Wrong results may come from its runtime too.
        if programs and oracle.runner.title and not oracle.kind.needs_a_run:
            return Path(programs[0][0]).name
        failing_stage = self._case.report.location.failing_stage
        commands = placeholders.shell_commands(failing_stage.command) if failing_stage else []
        return naming.of_tool(oracle.runner, output, next(iter(commands), ()))

    def _require_no_leak(self) -> None:
        for path in self._stage.rglob("*"):
            leak = self._redactor.leak_in(path.read_bytes()) if path.is_file() else ""
            if leak:
                raise InputError(
                    f"The bundle's {path.name} would give away the path {leak}, so none was written. "
                    "Take that path out of the file or the command, and reduce again."
                )

    def _disclosures(self, weights: _ArchivedWeights) -> dict[str, str]:
        """What the bundle gives away, by its label on the screen."""
        lines = dict(remains.rows(self._case.report, is_edited=self._case.is_changed))
        if weights.has_values:
            in_repro = "" if lines["Weights"] == remains.NO_WEIGHTS else f". In the repro itself, {lines['Weights']}"
            lines["Weights"] = f"original values remain, in {weights.description}{in_repro}"
        elif weights.description:
            lines["Archive"] = f"zeros show the bug too, so they stand in for {weights.description}"
        names = variables.names(self._case.oracle.tool)
        if names:
            lines["Sets"] = f"the command sets {', '.join(names)}. Check the values, since the bundle shows them"
        copies = self._portable.copies.values()
        if copies:
            lines["Copied"] = f"{', '.join(copies)}, which the command reads. Check for anything private"
        return lines
