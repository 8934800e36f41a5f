"""Runs releases, each in its own environment, and makes sure that no other copy of the tool does."""

import contextlib
import os
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

from oracles.environment import Environment
from oracles.oracle import Oracle
from oracles.outcome import Outcome, Verdict
from oracles.programs import is_interpreter
from oracles.spec import Tool
from reducer.bisect import programs
from reducer.bisect.job import Job
from reducer.bisect.programs import WrongTool
from reducer.bisect.question import Question
from reducer.bisect.releases import index_settings, packages
from reducer.bisect.releases.environments import Environments, Installed
from reducer.bisect.result import Version
from reducer.bisect.search.algorithm import Step
from reducer.bisect.search.evidence import Unavailable
from reducer.bisect.search.tester import Tester
from reducer.errors import InputError


class ReleaseTester(Tester):
    """Installs each release before it runs."""

    unit = "release"

    def __init__(self, question: Question, package: str, job: Job, resources: contextlib.ExitStack) -> None:
        if builtin := packages.builtin_for(package):
            question = question.with_builtin(builtin)
        elif not question.tool.is_named and question.bug.test is None:
            raise InputError(f"No built-in tool tests {package}. Give a command after --, such as: python run.py {{}}")
        if question.tool.python and not question.tool_is_stored:
            raise InputError("--package makes an environment for each release. Leave out --python.")
        settings = index_settings.configured(job.scope.find_links)
        line = packages.between(package, job.result.old, job.result.new, settings)
        self.package = packages.family(package)[-1]
        super().__init__(question, job.progress, resources, self.package, self.package, packages.PYTHON)
        self.releases = {release.name: release for release in line}
        others = packages.counterparts(self.package, settings)
        self._environments = Environments(
            settings, lambda r: packages.requirements(r, others, question.bug, question.tool, question.format)
        )
        resources.callback(self._environments.close)
        self._programs: set[str] = set()  # of any release so far
        if packages.is_iree(self.package):
            folders = Environment().path.split(os.pathsep)
            self._programs = {path.name for folder in folders for path in Path(folder).glob("iree-*")}

    @property
    def untestable(self) -> dict[str, str]:
        reason = f"it has no wheel for {packages.PYTHON} on this machine"
        return {name: reason for name, release in self.releases.items() if release.wheel is None}

    def details(self, version: str) -> Version:
        return Version(version, date=self.releases[version].date, link=self.releases[version].link)

    def key(self, version: str) -> str:
        return f"{version} {self.releases[version].wheel}"

    def begin(self, step: Step) -> None:
        super().begin(step)
        wanted = (self.releases[version] for version in (step.version, *step.upcoming))
        self._environments.prefetch([release for release in wanted if release.wheel])

    def commits_of(self, version: str) -> list[str]:
        """The hashes that a release says it was built from."""
        with contextlib.suppress(Unavailable), self._environments.using(self.releases[version]) as installed:
            return installed.commits
        return []

    def prepare(self, version: str, resources: contextlib.ExitStack) -> Oracle:
        installed = resources.enter_context(self._environments.using(self.releases[version]))
        self._programs |= installed.programs
        tool = self._resolve_tool(installed)
        env = Environment(tool.python, first=(installed.bin, self._missing_program_stubs(installed)))
        self._require_own(tool, env, installed)
        oracle = None
        try:
            oracle = Oracle.open(self.question.bug, tool, self.question.format.name, env)
            if tool.builtin:
                oracle.versions()  # fails if the package does not import
        except InputError as error:
            if oracle:
                oracle.close()
            raise Unavailable(str(error)) from None
        return oracle

    def checked(self, outcome: Outcome) -> Outcome:
        missed = self.work / "missed"
        if not missed.exists():
            return outcome
        name = missed.read_text().strip()
        missed.unlink()
        return Outcome(Verdict.COULD_NOT_TEST, reason=f"this release has no {name}")

    def _resolve_tool(self, installed: Installed) -> Tool:
        """The tool in this environment. A report's paths lead to the one that was reduced with."""
        question = self.question
        words = [words[0] for words in programs.commands(question.bug, question.tool)]
        ours = [word for word in words if self._is_ours(Path(word))]
        changes = {w: [re.sub(r"^python.*", "python", Path(w).name)] for w in ours if question.tool_is_stored}
        return replace(programs.rewritten(question.tool, changes), python=str(installed.bin / "python"))

    def _missing_program_stubs(self, installed: Installed) -> Path:
        """A folder that hides every other copy of the programs that this release lacks, even from scripts."""
        folder = self.work / "stand-ins"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for name in self._programs:
            if not (installed.bin / name).exists():
                record = f"echo {shlex.quote(name)} > {shlex.quote(str(self.work / 'missed'))}"
                (folder / name).write_text(f"#!/bin/sh\n{record}\nexit 127\n")
                (folder / name).chmod(0o755)
        return folder

    def _require_own(self, tool: Tool, env: Environment, installed: Installed) -> None:
        bug, package = self.question.bug, self.package
        commands = programs.commands(bug, tool)
        if tool.builtin:
            used = map(packages.builtin_for, programs.packages(bug, tool, self.question.format.name))
            if packages.builtin_for(package) not in used:
                raise WrongTool(f"--with {tool.builtin} does not use {package}. Name a tool that does, after --.")
        elif not [words for words in commands if self._may_be_own(words, env)]:
            env.program(commands[0][0])
            raise WrongTool(
                f"{env.find(commands[0][0])} would run, which is no part of the {package} under test. "
                f"Run one of its own programs: {', '.join(sorted({*installed.programs, 'python'}))}."
            )
        from_cwd = any(word in ("-c", "-m") for words in commands for word in words[1:3])
        found = programs.origins(installed.bin / "python", installed.modules, env, from_cwd)
        for module, origin in found.items():
            if not programs.is_within(origin, installed.root):
                raise WrongTool(
                    f"{module} would be imported from {origin.parent}, and not from the release under test. "
                    "Take that off PYTHONPATH, or run from another folder."
                )

    def _may_be_own(self, words: list[str], env: Environment) -> bool:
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
            if self._is_ours(path):
                raise WrongTool(
                    f"{path} would run, and not the release under test. Name it plain {path.name}"
                    + (f", in {shlex.join(words[:2])}." if path != program else ".")
                )
        return any(texts)

    def _is_ours(self, program: Path) -> bool:
        """Whether each environment has a program of that name."""
        return program.name in self._programs or bool(re.fullmatch(r"python[\d.]*", program.name))
