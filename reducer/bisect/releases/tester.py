"""Runs releases, each in its own environment, and makes sure that no other copy of the tool does."""

import contextlib
import os
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

from oracles.environment import Environment
from oracles.errors import VersionUnavailable
from oracles.oracle import Oracle
from oracles.outcome import Outcome, Verdict
from oracles.programs import is_interpreter
from oracles.releases import packages
from oracles.releases.installer import Installed
from oracles.spec import Bug, Tool
from oracles.tools import lookup as tools
from oracles.tools.command import program_version
from reducer.bisect import programs
from reducer.bisect.job import BisectJob
from reducer.bisect.programs import WrongTool
from reducer.bisect.question import BisectQuestion
from reducer.bisect.releases import table
from reducer.bisect.releases.source import CommitTime
from reducer.bisect.search import drift
from reducer.bisect.search.algorithm import NextVersion
from reducer.bisect.search.tester import Tester
from reducer.errors import InputError
from reducer.stored.bisection import Version


class ReleaseTester(Tester):
    """Installs each release before it runs."""

    unit = "release"

    def __init__(
        self, question: BisectQuestion, job: BisectJob, resources: contextlib.ExitStack, commit_time: CommitTime
    ) -> None:
        self.source = source = resources.enter_context(contextlib.closing(table.source_of(job.scope, question)))
        self.package = source.package
        self._programs = source.programs()  # of any release so far
        self._builtin = None if job.scope.builds else packages.builtin_for(self.package)
        if builtin := self._builtin or next(filter(self._has_programs_of, tools.rows()), None):
            question = question.with_builtin(builtin)
        elif not question.tool.is_named and question.bug.test is None:
            raise InputError(f"No built-in tool tests {self.package}. Give a command after --, with {{}} for the file.")
        if question.tool.python and not (question.tool_is_stored or question.format.library):
            raise InputError("Each release runs in its own environment. Leave out --python.")
        self.releases = {each.name: each for each in source.between(job.result.old, job.result.new, commit_time)}
        super().__init__(question, job, resources, self.package, *source.key)
        resources.callback(source.prefetch, [])
        self.not_installed: set[str] = set()

    @property
    def untestable(self) -> dict[str, str]:
        return {name: release.why_untestable for name, release in self.releases.items() if release.why_untestable}

    def details(self, version: str) -> Version:
        return Version(version, date=self.releases[version].date, link=self.releases[version].link)

    def key(self, version: str) -> str:
        return f"{version} {self.releases[version].identity}"

    def begin(self, step: NextVersion) -> None:
        super().begin(step)
        self.source.prefetch([name for name in (step.version, *step.upcoming) if name not in self.untestable])

    def version_text(self, version: str) -> str:
        """What a release says of its own version and commit."""
        with contextlib.suppress(VersionUnavailable), self.source.using(version) as installed:
            compilers = sorted(filter(programs.is_compiler, installed.programs), key=len)
            binaries = [installed.bin / name for name in compilers if not programs.script_text(installed.bin / name)]
            return installed.version_text or "".join(map(program_version, binaries[:1]))
        return ""

    def prepare(self, version: str, resources: contextlib.ExitStack) -> Oracle:
        try:
            installed = resources.enter_context(self.source.using(version))
        except VersionUnavailable:
            self.not_installed.add(version)
            raise
        self._programs |= installed.programs
        bug, tool = self._resolve_tool(installed)
        env = Environment(tool.python, first=(installed.bin, self._stand_ins(installed, bug, tool)))
        self._require_own(tool.under_test, env, installed)
        oracle = None
        try:
            oracle = Oracle.open(drift.at_any_source_line(bug), tool, self.question.format.name, env)
            if tool.builtin:
                oracle.versions()  # fails if the package does not import
        except InputError as error:
            if oracle:
                oracle.close()
            raise VersionUnavailable(str(error)) from None
        return oracle

    def checked(self, outcome: Outcome) -> Outcome:
        missed = self.work / "missed"
        if not missed.exists():
            return outcome
        name = missed.read_text().strip()
        missed.unlink()
        return Outcome(Verdict.COULD_NOT_TEST, reason=f"this release has no {name}")

    def _has_programs_of(self, builtin: str) -> bool:
        return any(words[0] in self._programs for words in programs.commands(Bug(), Tool(builtin=builtin)))

    def _resolve_tool(self, installed: Installed) -> tuple[Bug, Tool]:
        """The tool in this environment. A report's paths lead to the one that was reduced with."""
        question, python = self.question, installed.python
        words = [words[0] for words in programs.all_commands(question.bug, question.tool)]
        ours = [word for word in words if question.tool_is_stored and self._is_ours(Path(word), installed)]
        changes = {word: [re.sub(r"^python.*", "python", Path(word).name)] for word in ours}
        bug, tool = programs.both_rewritten(question.bug, question.tool, changes)
        return bug, replace(tool, python=str(python) if python else None)

    def _stand_ins(self, installed: Installed, bug: Bug, tool: Tool) -> Path:
        """A folder that hides every other copy of the releases' programs, even from scripts.

        `mlir-opt-22` leads to this release's `mlir-opt`, and a program that it lacks leaves word of that.
        """
        folder = self.work / "stand-ins"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        named = {Path(words[0]).name for words in programs.all_commands(bug, tool)}
        on_path = {path.name for each in os.get_exec_path() for path in Path(each).glob("*-[0-9]*")}
        own = {programs.plain_name(name): name for name in sorted(installed.programs, reverse=True)}
        plain = set(map(programs.plain_name, self._programs))
        for name in self._programs | {name for name in named | on_path if programs.plain_name(name) in plain}:
            if (installed.bin / name).exists():
                continue
            if same := own.get(programs.plain_name(name)):
                (folder / name).symlink_to(installed.bin / same)
            else:
                record = f"echo {shlex.quote(name)} > {shlex.quote(str(self.work / 'missed'))}"
                (folder / name).write_text(f"#!/bin/sh\n{record}\nexit 127\n")
                (folder / name).chmod(0o755)
        return folder

    def _require_own(self, tool: Tool, env: Environment, installed: Installed) -> None:
        bug, package = self.question.bug, self.package
        commands = programs.commands(bug, tool)
        modules = list(installed.modules)
        if tool.builtin and self.job.scope.builds:
            modules = [module] if (module := tools.row(tool.builtin).module.partition(".")[0]) else []
            if not (installed.python if modules else self._has_programs_of(tool.builtin)):
                raise WrongTool(
                    f"--with {tool.builtin} runs nothing in {installed.bin}. Name a tool that does, after --."
                )
        elif tool.builtin:
            if self._builtin not in map(packages.builtin_for, programs.packages(bug, tool, self.question.format.name)):
                raise WrongTool(f"--with {tool.builtin} does not use {package}. Name a tool that does, after --.")
        elif not [words for words in commands if self._may_be_own(words, env, installed)]:
            env.program(commands[0][0])
            own = sorted({*installed.programs, *(["python"] if installed.python else [])})
            raise WrongTool(
                f"{env.find(commands[0][0])} would run, which is no part of the {package} under test. "
                f"Run one of its own programs: {', '.join(own[:20])}."
            )
        from_cwd = any(word in ("-c", "-m") for words in commands for word in words[1:3])
        found = programs.origins(installed.python, modules, env, from_cwd) if installed.python and modules else {}
        for module, origin in found.items():
            if not programs.is_within(origin, installed.root):
                raise WrongTool(
                    f"{module} would be imported from {origin.parent}, and not from the release under test. "
                    "Take that off PYTHONPATH, or run from another folder."
                )

    def _may_be_own(self, words: list[str], env: Environment, installed: Installed) -> bool:
        """Whether a command can reach the release under test. One that names another copy of it is refused."""
        word = words[0]
        program = env.find(f"./{word}" if word == self.question.bug.test and Path(word).is_file() else word)
        if program is None:
            return False
        texts = [programs.script_text(program)]
        if program.parent in env.first:
            return True
        if is_interpreter(program.name):
            texts = [*words[1:], *(programs.script_text(Path(w)) for w in words[1:2] if os.path.isfile(w))]
        called = re.findall(r"(?m)(?:^#!|^\s*|[|&;(=]\s*|exec )\"?(/[\w./+-]+)", "\n".join(texts))
        for path in (program, *map(Path, called)):
            if self._is_ours(path, installed):
                raise WrongTool(
                    f"{path} would run, and not the release under test. Name it plain {path.name}"
                    + (f", in {shlex.join(words[:2])}." if path != program else ".")
                )
        return any(texts)

    def _is_ours(self, program: Path, installed: Installed) -> bool:
        """Whether each environment has a program of that name."""
        if re.fullmatch(r"python[\d.]*", program.name):
            return installed.python is not None
        return programs.plain_name(program.name) in map(programs.plain_name, self._programs)
