"""One triage from start to end: opens the workers, and keeps the summary and the page up to date."""

import contextlib
import shutil
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from oracles.environment import Environment
from oracles.machine import cores
from oracles.spec import Bug, Tool
from reducer import files
from reducer.errors import InputError
from reducer.formats import subject
from reducer.formats import table as formats
from reducer.owned import OwnedFiles
from reducer.stored import trust
from reducer.triage import folder, grouping, layout, markdown, models, page
from reducer.triage import suite as suites
from reducer.triage import summary as summaries
from reducer.triage.baseline import Baseline
from reducer.triage.cluster import Cluster
from reducer.triage.suite import Suite
from reducer.triage.summarizing import summarize
from reducer.triage.summary import Summary
from reducer.triage.tasks import ModelVerdict
from reducer.triage.terminal import Watcher
from reducer.triage.toolchain import Toolchain
from reducer.triage.workers import Local, Workers
from reducer.triage.zoo import Options, Zoo

_WRITING_SHARE = 0.02  # of the time


def run(paths: Sequence[Path], bug: Bug, tool: Tool, options: Options, terminal: Watcher) -> Summary:
    started = time.monotonic()
    options = _for_bug(options, bug)
    baseline = Baseline(options.baseline) if options.baseline else None
    found, closed = models.find(paths, terminal.note)
    bug, tool = _with_placeholders(bug, tool, found)
    if options.cluster and tool.python:  # a worker has another working directory
        tool = replace(tool, python=str(Environment(tool.python).named_python))
    owned = folder.require_free(options.out, terminal.note)
    commit = _commit_of_repo(options)
    with contextlib.ExitStack() as stack:
        local = stack.enter_context(contextlib.closing(Local(options.jobs or cores())))
        names = sorted({formats.of(path).name for path in found})
        chains = {format: _identified(local, bug, tool, format) for format in names}
        usable = {format: chain for format, chain in chains.items() if isinstance(chain, Toolchain)}
        if not usable:
            raise InputError(str(next(iter(chains.values()))))
        workers: Workers = local
        if options.cluster:
            local.close()
            cluster = Cluster(options.cluster, options.jobs, bug, tool, usable, terminal.note)
            workers = stack.enter_context(contextlib.closing(cluster))
        stack.enter_context(_locked(options.out))
        zoo = Zoo(bug, dict(chains.items()), options, workers)
        zoo.findings |= {Path(name): ModelVerdict("unreadable", reason) for name, reason in closed.items()}
        return _TriageSession(zoo, found, baseline, terminal, started, owned, commit).run(tool)


def run_command(command: Sequence[str], bug: Bug, typed: Tool, options: Options, terminal: Watcher) -> Summary:
    """Triages the programs that a test suite or a build hands to compilers, each under its own tool."""
    started = time.monotonic()
    options = _for_bug(options, bug)
    baseline = Baseline(options.baseline) if options.baseline else None
    owned = folder.require_free(options.out, terminal.note)
    commit = _commit_of_repo(options)
    with _locked(options.out), contextlib.closing(Local(options.jobs or cores())) as local:
        with terminal.paused():
            suite = suites.captured(command, bug, typed, options, terminal.note)
        known: dict[tuple[str, str], Toolchain | InputError] = {}
        chains: dict[str | Path, Toolchain | InputError] = {}
        for path, tool in suite.tools.items():
            key = (repr(tool), formats.of(path).name)
            if key not in known:
                known[key] = _identified(local, bug, tool, formats.of(path).name)
            chains[path] = known[key]
        zoo = Zoo(bug, chains, options, local)
        zoo.findings |= {path: ModelVerdict("unreadable", reason) for path, reason in suite.unreadable.items()}
        return _TriageSession(zoo, list(suite.tools), baseline, terminal, started, owned, commit, suite).run(typed)


def _for_bug(options: Options, bug: Bug) -> Options:
    """Models that ran side by side would be in each other's timings."""
    return replace(options, jobs=1) if bug.is_measured else options


def _commit_of_repo(options: Options) -> str:
    if options.repo is None:
        return ""
    from reducer.triage import bisecting  # It imports all of `bisect`, which most triages do not need.

    return bisecting.checked_out(options.repo)


def _identified(local: Local, bug: Bug, tool: Tool, format: str) -> Toolchain | InputError:
    chain = local.identify(bug, tool, format)
    for each in chain.tools if isinstance(chain, Toolchain) else ():
        trust.remember_typed(bug, each)  # Repros may come from a cache that another machine filled.
    return chain


def _locked(out: Path) -> contextlib.AbstractContextManager[None]:
    out.mkdir(parents=True, exist_ok=True)
    return files.locked(out / layout.SUMMARY)


class _TriageSession:
    def __init__(
        self,
        zoo: Zoo,
        paths: Sequence[Path],
        baseline: Baseline | None,
        terminal: Watcher,
        started: float,
        owned: OwnedFiles,
        commit: str,
        suite: Suite | None = None,
    ) -> None:
        self._zoo = zoo
        self._paths = paths
        self._models = len(paths) + len(zoo.findings)
        self._baseline = baseline
        self._terminal = terminal
        self._started = started
        self._owned = owned
        self._commit = commit
        self._suite = suite
        self._out = zoo.options.out
        self._next_write = started + 5
        self._is_grouped = False
        self._bisect_problems: dict[str, str] = {}  # by the signature of the group
        if baseline:
            baseline.findings = zoo.findings
            baseline.passed_tests = suite.recording.passed_tests if suite else set()

    def run(self, tool: Tool) -> Summary:
        try:
            return self._run(tool)
        except KeyboardInterrupt:
            with contextlib.suppress(InputError, OSError):
                self.write()
            self._terminal.note("Stopped. The same command goes on from here.")
            raise

    def _run(self, tool: Tool) -> Summary:
        zoo = self._zoo
        for path, finding in zoo.findings_of(self._paths):
            zoo.findings[path] = self._suite.vetted(path, finding, zoo.bug) if self._suite else finding
            self._terminal.checked(len(zoo.findings), self._models)
            self._write_if_due()
        if zoo.findings and all(finding.verdict == "lost" for finding in zoo.findings.values()):
            raise InputError(f"No model got a verdict. {next(iter(zoo.findings.values())).reason}")
        for name in tool.dims.keys() - {name for finding in zoo.findings.values() for name in finding.dims}:
            self._terminal.note(f"--dim {name} fits none of the models.")
        for done, failing in zoo.survey() if zoo.options.all else ():
            self._terminal.surveyed(done, failing)
            self._write_if_due()
        zoo.group()
        self._is_grouped, self._next_write = True, 0
        for group in zoo.reduce(self._before_reducing):
            self._terminal.reduced(group)
            self._write_if_due()
        if self._baseline:
            self._compare_with(self._baseline)
        summary = self.write(is_finished=True)
        with files.replacing(self._out / layout.LAST_SUMMARY) as partial:
            shutil.copyfile(self._out / layout.SUMMARY, partial)
        zoo.tidy()
        return summary

    def _compare_with(self, baseline: Baseline) -> None:
        now = self.write()
        repros = [path for path in baseline.repros_to_replay(now) if self._zoo.toolchain_of(path)]
        baseline.replayed = dict(self._zoo.findings_of(repros))
        if self._zoo.options.bisect or any(group.bisection for group in now.groups):
            from reducer.triage import bisecting

            self._bisect_problems = bisecting.run(self._zoo, now, baseline, self._terminal.note)

    def write(self, is_finished: bool = False) -> Summary:
        zoo, start = self._zoo, time.monotonic()
        if not self._is_grouped:
            zoo.group()
        groups = grouping.merged(zoo.groups)
        summary = summarize(zoo, groups, self._models)
        summary.finished, summary.seconds = is_finished, round(start - self._started, 1)
        summary.commit = self._commit
        if self._suite:
            self._suite.add_to(summary)
        if self._baseline:
            self._baseline.mark(summary, self._out)
        for group in summary.groups:
            group.bisect_note = self._bisect_problems.get(group.signature, group.bisect_note)
        summaries.write(self._out / layout.SUMMARY, summary, self._owned)
        self._owned.write_text(self._out / layout.PAGE, page.html(summary, groups))
        self._owned.write_text(self._out / layout.MARKDOWN, markdown.of(summary, groups))
        self._next_write = start + (time.monotonic() - start) / _WRITING_SHARE
        return summary

    def _before_reducing(self, text: str) -> None:
        self._terminal.note(text)
        self.write()

    def _write_if_due(self) -> None:
        # A reduction may take long enough that its result should not wait for the next.
        if self._is_grouped or time.monotonic() > self._next_write:
            self.write()


def _with_placeholders(bug: Bug, tool: Tool, found: Sequence[Path]) -> tuple[Bug, Tool]:
    """A pasted command may name any one of the models."""
    for path in found[1:]:
        with contextlib.suppress(InputError):
            return subject.with_placeholders(bug, tool, path)
    return subject.with_placeholders(bug, tool, found[0])
