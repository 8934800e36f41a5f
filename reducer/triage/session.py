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
from reducer.triage import folder, grouping, layout, models, page
from reducer.triage import summary as summaries
from reducer.triage.baseline import Baseline
from reducer.triage.cluster import Cluster
from reducer.triage.summarizing import summarize
from reducer.triage.summary import Summary
from reducer.triage.tasks import ModelVerdict
from reducer.triage.terminal import Watcher
from reducer.triage.toolchain import Toolchain
from reducer.triage.workers import Local, Workers
from reducer.triage.zoo import Options, Zoo

_WRITING_SHARE = 0.02  # of the time


def run(paths: Sequence[Path], bug: Bug, tool: Tool, options: Options, terminal: Watcher) -> Summary:
    started, baseline = time.monotonic(), Baseline(options.baseline) if options.baseline else None
    jobs, address = options.jobs, options.cluster
    found, closed = models.find(paths, terminal.note)
    bug, tool = _with_placeholders(bug, tool, found)
    if address and tool.python:  # a worker has another working directory
        tool = replace(tool, python=str(Environment(tool.python).named_python))
    owned = folder.require_free(options.out, terminal.note)
    with contextlib.ExitStack() as stack:
        local = stack.enter_context(contextlib.closing(Local(jobs or cores())))
        chains = {
            format: local.identify(bug, tool, format) for format in sorted({formats.of(path).name for path in found})
        }
        usable = {format: chain for format, chain in chains.items() if isinstance(chain, Toolchain)}
        if not usable:
            raise InputError(str(next(iter(chains.values()))))
        for chain in usable.values():
            for each in chain.tools:
                trust.remember_typed(bug, each)  # Repros may come from a cache that another machine filled.
        workers: Workers = local
        if address:
            local.close()
            workers = stack.enter_context(contextlib.closing(Cluster(address, jobs, bug, tool, usable, terminal.note)))
        options.out.mkdir(parents=True, exist_ok=True)
        stack.enter_context(files.locked(options.out / layout.SUMMARY))
        zoo = Zoo(bug, chains, options, workers)
        zoo.findings |= {Path(name): ModelVerdict("unreadable", reason) for name, reason in closed.items()}
        session = _TriageSession(zoo, len(found) + len(closed), baseline, terminal, started, owned)
        try:
            return session.run(found, tool)
        except KeyboardInterrupt:
            with contextlib.suppress(InputError, OSError):
                session.write()
            terminal.note("Stopped. The same command goes on from here.")
            raise


class _TriageSession:
    def __init__(
        self, zoo: Zoo, models: int, baseline: Baseline | None, terminal: Watcher, started: float, owned: OwnedFiles
    ) -> None:
        self._owned = owned
        self._zoo, self._models, self._baseline, self._terminal = zoo, models, baseline, terminal
        self._out, self._started, self._next_write, self._is_grouped = zoo.options.out, started, started + 5, False
        if baseline:
            baseline.findings = zoo.findings

    def run(self, paths: Sequence[Path], tool: Tool) -> Summary:
        zoo = self._zoo
        for _ in zoo.check(paths):
            self._terminal.checked(len(zoo.findings), self._models)
            self._write_if_due()
        if all(finding.verdict == "lost" for finding in zoo.findings.values()):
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
            now = summarize(zoo, grouping.merged(zoo.groups), self._models)
            repros = [path for path in self._baseline.repros_to_replay(now) if formats.of(path).name in zoo.toolchains]
            self._baseline.replayed = dict(zoo.findings_of(repros))
        summary = self.write(is_finished=True)
        with files.replacing(self._out / layout.LAST_SUMMARY) as partial:
            shutil.copyfile(self._out / layout.SUMMARY, partial)
        zoo.tidy()
        return summary

    def write(self, is_finished: bool = False) -> Summary:
        zoo, start = self._zoo, time.monotonic()
        if not self._is_grouped:
            zoo.group()
        groups = grouping.merged(zoo.groups)
        summary = summarize(zoo, groups, self._models)
        summary.finished, summary.seconds = is_finished, round(start - self._started, 1)
        if self._baseline:
            self._baseline.mark(summary, self._out)
        summaries.write(self._out / layout.SUMMARY, summary, self._owned)
        self._owned.write_text(self._out / layout.PAGE, page.html(summary, groups))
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
