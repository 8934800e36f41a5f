"""Puts a bundle together in a private folder, replays it, and only then gives it to the user."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from oracles.failure import Failure
from oracles.iree import Iree
from oracles.onnx_tools import OnnxRuntime
from oracles.oracle import Oracle
from oracles.process import Run
from oracles.spec import Tool
from reducer import files
from reducer import report as reports
from reducer.attach import case as cases
from reducer.attach import contents, culprit, destination, issue, lit, portable, recipe, replay, script
from reducer.attach.case import Case
from reducer.attach.contents import Contents
from reducer.attach.issue import Derived, Facts
from reducer.attach.markdown import printable
from reducer.attach.privacy import Privacy
from reducer.attach.recipe import Recipe
from reducer.attach.script import Seen
from reducer.errors import InputError, NotReproduced
from strategies.command import reader

_LISTED = 8
_PROJECTS = (("iree", "IREE"), ("mlir-", "LLVM"), ("onnxruntime", "onnxruntime"))


@dataclass(frozen=True)
class Bundle:
    folder: Path
    facts: Facts
    weights: list[str] | None  # where the owner's values remain. None if that can't be told
    names: tuple[str, ...] | None
    copies: tuple[str, ...]  # files of the user's that the command reads

    @property
    def archive(self) -> Path:
        return destination.zip_of(self.folder)

    def rows(self) -> Iterator[tuple[str, str]]:
        yield "Bundle", f"{self.folder} and {self.archive}, replayed in an empty folder"
        yield "Failure", printable(self.facts.summary)
        yield "Issue", str(self.folder / "issue.md")
        if self.weights is None:
            yield "Weights", "not known: the file was edited, or reduced as text. Look at it before you share it"
        else:
            left = "; ".join(self.weights)
            yield "Weights", printable(f"original values remain in {left}" if left else "none of the originals remain")
        if self.names is None:
            yield "Names", "not known: the file is bytecode, which keeps names and locations"
        else:
            left = ", ".join(self.names[:_LISTED]) + ", ..." * (len(self.names) > _LISTED)
            yield "Names", printable(f"these remain: {left}" if left else "none of the originals remain")
        if self.copies:
            yield "Copied", f"{', '.join(self.copies)}, which the command reads. Look at what you share"


def make(file: Path, report: Path | None, folder: Path | None) -> Bundle:
    files.require_readable(file)
    folder = folder or file.with_suffix(".repro")
    destination.require_free(folder)
    case = cases.load(file, report)
    with case.oracle, tempfile.TemporaryDirectory(prefix="reduce-", ignore_cleanup_errors=True) as work:
        (stage := Path(work, "bundle")).mkdir()
        bundle = _Builder(case, stage).build(folder)
        destination.write(stage, folder)
    return bundle


class _Builder:
    def __init__(self, case: Case, stage: Path) -> None:
        self._case, self._stage, env = case, stage, case.oracle.env
        named = [Path(case.report[key]).parent for key in ("input", "output") if case.report.get(key)]
        tools = [*filter(None, (env.find(words[0]) for words in case.oracle.runner.programs())), env.named_python]
        roots = [tool.parent.parent for tool in tools if tool and len(tool.parts) > 4]
        self._privacy = Privacy.of([case.file.parent, Path(tempfile.gettempdir()), *named, *roots])
        self._portable = portable.Portable(env, self._privacy, stage)

    def build(self, folder: Path) -> Bundle:
        case, stage = self._case, self._stage
        held = contents.copy(case, stage, self._privacy)
        main = recipe.of_case(case, held.file, self._portable, stage)
        first = self._first_recipe(main)
        run = self._replayed("repro.sh", main, Seen(case.bug, case.failure, case.outcome.run.output, case.file), held)
        if not run.ok:
            said = "".join(f"\n  {line[:240]}" for line in printable(run.output).splitlines()[:12])
            raise NotReproduced(
                "The bug shows here, but not from a bundle in an empty folder, so none was written. It may need a "
                "folder or an environment variable of yours. Name files, and set variables, in the command itself."
                + said
            )
        output = self._privacy.text(run.stdout)
        (stage / "output.txt").write_text(output, "utf-8")
        derived = [made for name in ("imported", "one-pass") if (made := self._derived(name))]
        has_lit = self._write_lit(held, main, first, derived)
        facts = self._facts(held, main, first, derived, output, has_lit)
        (stage / "issue.md").write_text(issue.compose(facts).whole, "utf-8")
        self._require_no_leak()
        weights = None if case.is_changed else case.report.get("weights_left")
        return Bundle(folder, facts, weights, held.names, tuple(self._portable.copies.values()))

    def _first_recipe(self, main: Recipe) -> Recipe:
        """The command as the user gave it. One that needs further files is not worth them."""
        case, tool = self._case, reports.tool_of(self._case.report)
        if tool == case.oracle.tool:
            return main
        (scratch := self._stage.with_name("first")).mkdir()
        moved = portable.Portable(case.oracle.env, self._privacy, scratch)
        with Oracle(case.bug, tool, is_onnx=files.is_onnx(case.file)) as oracle:
            as_given = replace(case, oracle=oracle)
            if case.is_changed and not as_given.shows_bug(case.file):
                return main
            try:
                first = recipe.of_case(as_given, main.file, moved, self._stage)
            except InputError:
                return main
        return first if moved.copies == self._portable.copies else main

    def _replayed(self, name: str, steps: Recipe, seen: Seen, held: Contents | None = None) -> Run:
        case, needs = self._case, list(held.needs if held else [steps.file])
        if recipe.HELPER in steps.run:
            needs.append(shutil.copyfile(Path(__file__).with_name(recipe.HELPER), self._stage / recipe.HELPER).name)
        needs += [portable.FOLDER] * bool(self._portable.copies)
        text = script.text(steps, seen, needs, case.tries, self._privacy)
        (self._stage / name).write_text(text, "utf-8", "surrogateescape")
        (self._stage / name).chmod(0o755)
        modules = ["onnx"] if case.oracle.tool.builtin == "onnx-checker" else ["numpy"]
        modules += ["onnxruntime"] * (" onnxruntime " in steps.run + steps.reference)
        python = case.oracle.env.interpreter(*modules) if '"$python"' in steps.run else None
        return replay.run(self._stage, name, case.oracle.env, self._portable.folders, python)

    def _derived(self, name: str) -> Derived | None:
        """A file that `reduce` made from OUT. It goes in only if it is as it was, and replays."""
        case, target = self._case, self._stage / f"{name}.mlir"
        if not (made := case.report.get(name.replace("-", "_"))):
            return None
        source = case.file.with_name(Path(made["file"]).name)
        if case.is_changed or not source.is_file() or files.digest(source) != made["sha256"]:
            print(f"{source.name} is left out: it is missing, or no longer goes with the repro.", file=sys.stderr)
            return None
        text = contents.copy_ir(source, target, self._privacy)
        if not made["failure"]:
            return Derived(name, text, "")
        tool = Tool(command=made["command"], python=case.oracle.tool.python)
        with Oracle(case.bug, tool) as oracle:
            outcome = cases.same_bug(oracle, Failure.from_json(made["failure"]), source, None, case.tries)
        steps = recipe.of_tool(case.bug, tool, target.name, self._portable)
        seen = outcome.failure and Seen(case.bug, outcome.failure, outcome.run.output, source)
        if outcome.shows_bug and seen and self._replayed(f"{name}.sh", steps, seen).ok:
            return Derived(name, text, steps.shown, steps.template)
        for path in (target, target.with_suffix(".sh")):
            path.unlink(missing_ok=True)
        print(f"{source.name} is left out: it no longer shows the bug.", file=sys.stderr)
        return None

    def _write_lit(self, held: Contents, main: Recipe, first: Recipe, derived: Sequence[Derived]) -> bool:
        """Not from the one-pass repro: a fix may well lie in an earlier pass, and leave that failing."""
        case, imported = self._case, next((made for made in derived if made.name == "imported" and made.command), None)
        if imported:
            ir, template, name = imported.text, imported.template, "imported.sh"
        elif held.file.endswith(".mlir") and held.text is not None:
            # A compiler may need the flags that the bug does not, such as a target, to finish at all.
            is_opt = bool(main.template) and reader.is_opt(main.template[0])
            ir, template, name = held.text, (main if is_opt else first).template, "repro.sh"
        else:
            return False
        (folder := self._stage / "lit").mkdir()
        (folder / "lit.cfg.py").write_text(lit.CONFIG)
        text = lit.test(ir, template, case.bug, case.failure, name, bool(case.report.get("rate")))
        (folder / "test.mlir").write_bytes(text.encode(errors="surrogateescape"))
        return True

    def _facts(
        self, held: Contents, main: Recipe, first: Recipe, derived: list[Derived], output: str, has_lit: bool
    ) -> Facts:
        case, runner, clean = self._case, self._case.oracle.runner, self._privacy.text
        programs = [Path(word).name for words in runner.programs() for word in words if reader.is_compiler(word)]
        programs = programs or [Path(words[0]).name for words in runner.programs()]
        tool = "IREE" if isinstance(runner, Iree) and case.bug.mismatch else next(iter(programs), "")
        tool = tool or case.oracle.tool.builtin or "the tool"
        project = next((p for start, p in _PROJECTS if tool.lower().startswith(start)), "")
        summary = case.failure.summary.replace(case.file.name, held.file)
        return Facts(
            project, clean(tool), case.failure, clean(summary), output, held,
            main.shown, "" if first.shown == main.shown else first.shown,
            "" if case.is_changed else case.report.get("failing_pass") or "", tuple(derived),
            {name: clean(version) for name, version in runner.versions().items()},
            runner.provider if isinstance(runner, OnnxRuntime) else "",
            case.report.get("rate"), self._bisection(), has_lit,
        )  # fmt: skip

    def _bisection(self) -> str:
        try:
            text = self._privacy.without_paths(culprit.section(self._case.report))
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"The report's bisection is damaged ({error!r}). Run `reducer bisect` again.") from None
        return text + "\n\nThe repro has been edited since that bisection." * bool(text and self._case.is_changed)

    def _require_no_leak(self) -> None:
        for path in self._stage.rglob("*"):
            if path.is_file() and (leak := self._privacy.leak_in(path.read_bytes())):
                raise InputError(
                    f"The bundle's {path.name} would give away the path {leak}, so none was written. "
                    "Take that path out of the file or the command, and reduce again."
                )
