"""The work of one triage: a verdict for every model, then a repro for every group, from the cache where it can."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from oracles.kinds import table as kinds
from oracles.spec import Bug
from reducer.errors import InputError
from reducer.formats import table as formats
from reducer.triage import grouping, layout, models, splitting
from reducer.triage.cache import Cache, key_of
from reducer.triage.grouping import Group, Member
from reducer.triage.models import ModelFile
from reducer.triage.tasks import (
    Blocker,
    Blockers,
    Check,
    Explain,
    Explanation,
    GroupRepro,
    ModelVerdict,
    Reduce,
    Survey,
)
from reducer.triage.toolchain import Toolchain
from reducer.triage.workers import Workers
from reducer.wording import counted

Toolchains = Mapping[str | Path, Toolchain | InputError]
_MEMBERS_TRIED = 3  # for one repro


@dataclass(frozen=True)
class Options:
    """The options that are neither BUG nor TOOL."""

    out: Path
    timeout: float
    max_time: float
    memory: int | None = None
    top: int | None = None
    file_only: bool = False
    fresh: bool = False
    jobs: int | None = None
    cluster: str | None = None
    baseline: Path | None = None
    all: bool = False
    steps: int | None = None
    bisect: bool = False
    repo: Path | None = None
    build: str | None = None
    find_links: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        limits = (self.jobs, self.timeout, self.max_time, self.memory)
        if not all(limit is None or limit > 0 for limit in limits) or (self.top or 0) < 0:
            raise InputError("-j, --timeout, --max-time and --memory-limit take positive numbers, and --top 0 or more.")
        if self.bisect and self.baseline is None:
            raise InputError("--bisect needs --baseline OLD/triage.json, to tell what is new.")
        if self.build is not None and self.repo is None:
            raise InputError("--build needs --repo PATH.")


class Zoo:
    """The models of one triage. `toolchains` goes by format or, for a model that has a tool of its own, by path."""

    def __init__(self, bug: Bug, toolchains: Toolchains, options: Options, workers: Workers) -> None:
        self.bug, self.toolchains, self.options, self._workers = bug, toolchains, options, workers
        self._cache = Cache(options.out, options.fresh)
        self._models: dict[Path, ModelFile] = {}
        self.findings: dict[Path, ModelVerdict] = {}
        self.surveys: dict[Path, Blockers] = {}
        self.groups: list[Group] = []
        self.checks = self.reductions = 0  # that were not in the cache

    def toolchain_of(self, path: Path) -> Toolchain | InputError | None:
        return self.toolchains.get(path) or self.toolchains.get(formats.of(path).name)

    def replace_repro(self, folder: Path, repro: GroupRepro) -> None:
        """For the group in this folder, after its report and its bundle have been added to."""
        for group in self.groups:
            if group.folder == folder and group.reduced:
                group.repro = repro
                self._cache.keep_repro(self._key(group.reduced), self._task(group.reduced), repro)

    def findings_of(self, paths: Sequence[Path]) -> Iterator[tuple[Path, ModelVerdict]]:
        wanted: dict[str, Check] = {}
        twins: dict[str, list[Path]] = {}
        for path in paths:
            try:
                model = self._models[path] = models.fingerprinted(path)
                chain = self.toolchain_of(path)
                if not isinstance(chain, Toolchain):
                    raise InputError(str(chain))
            except (InputError, OSError) as error:
                yield path, ModelVerdict("unreadable", str(error))
                continue
            key = key_of("check", chain.key, model.key)
            task = Check(model, self.bug, chain.tools, self.options.timeout, self.options.memory)
            if found := self._cache.finding(key, task):
                yield path, found
            else:
                wanted.setdefault(key, task)
                twins.setdefault(key, []).append(path)
        # The large ones first, so that no core waits for one of them at the end.
        for key, finding in self._workers.run(dict(sorted(wanted.items(), key=lambda item: -item[1].model.bytes))):
            self._cache.keep(key, finding)
            self.checks += 1
            yield from ((path, finding) for path in twins[key])

    def survey(self) -> Iterator[tuple[int, int]]:
        """Lists the blockers of each model that fails. Yields how many are done, and of how many."""
        failing = [path for path, found in self.findings.items() if found.verdict in ("failed", "other")]
        wanted: dict[str, Survey] = {}
        twins: dict[str, list[Path]] = {}
        for path in sorted(failing, key=lambda path: -self._models[path].bytes):
            first, options = self._member(path, Blocker(self.findings[path])), self.options
            task = Survey(first.model, self.bug, first.tool, options.timeout, options.max_time, options.memory)
            key = key_of(
                "survey", self._chain(first.model).key, first.model.key, float(options.timeout), options.memory
            )
            if found := self._cache.blockers(key, task):
                self._take_survey(path, found)
            else:
                wanted.setdefault(key, task)
                twins.setdefault(key, []).append(path)
        yield len(self.surveys), len(failing)
        for key, found in self._workers.run(wanted):
            self._cache.keep(key, found)
            self.checks += 1
            for path in twins[key]:
                self._take_survey(path, found)
            yield len(self.surveys), len(failing)

    def group(self) -> None:
        failed = (
            replace(self._member(path, blocker), turn=turn)
            for path, first in self.findings.items()
            for turn, blocker in enumerate(self._blockers(path), first.verdict != "failed")
        )
        self.groups = grouping.groups(failed, (each for each in self.findings.values() if each.verdict == "passed"))

    def reduce(self, note: Callable[[str], None]) -> Iterator[Group]:
        """Yields each group as it is reduced anew. Members that its repro does not explain make a further one."""
        fresh = self.groups
        while fresh:
            top = {id(group) for group in self.groups[: self.options.top]}
            untried = {n: self._take_cached(group) for n, group in enumerate(fresh)}
            yield from self._reduce(fresh, {n: left for n, left in untried.items() if id(fresh[n]) in top}, note)
            fresh = splitting.split([group for group in fresh if id(group) in top], self._kinds, self._explained)
            self.groups = grouping.ranked([*self.groups, *fresh])

    def _reduce(
        self, groups: Sequence[Group], untried: dict[int, list[Member]], note: Callable[[str], None]
    ) -> Iterator[Group]:
        """The members that are tried for one group share its `--max-time`."""
        spent = dict.fromkeys(untried, 0.0)
        while any(untried.values()):
            turn = {n: left.pop(0) for n, left in untried.items() if left}
            note(f"Reducing {counted(len(turn), 'group')}.")
            wanted = {str(n): replace(self._task(member), seconds_spent=spent[n]) for n, member in turn.items()}
            for name, repro in self._workers.run(wanted):
                n, task = int(name), wanted[name]
                spent[n] += repro.seconds
                is_out_of_time = repro.is_out_of_time or spent[n] >= self.options.max_time
                repro = _vetted(repro, turn[n], self.bug)
                self._cache.keep_repro(self._key(turn[n]), task, repro)
                self.reductions += 1
                if self._take(groups[n], turn[n], repro) or is_out_of_time:
                    untried[n] = []
                if not untried[n]:
                    yield groups[n]

    def _explained(self, questions: Sequence[splitting.Question]) -> list[Explanation]:
        keys = [key_of("explain", self._key(member), kinds, float(self.options.timeout)) for member, kinds in questions]
        known = {key: found for key in keys if (found := self._cache.explanation(key))}
        limits = self.options.timeout, self.options.memory
        wanted = {
            key: Explain(member.model, self._bug_of(member), member.tool, member.cut, member.failure, op_kinds, *limits)
            for key, (member, op_kinds) in zip(keys, questions, strict=True)
            if key not in known
        }
        for key, found in self._workers.run(wanted):
            self._cache.keep(key, found)
            known[key] = found
        return [known[key] for key in keys]

    def _kinds(self, member: Member) -> frozenset[str]:
        return frozenset(self.findings[member.model.path].traits)

    def _take_survey(self, path: Path, found: Blockers) -> None:
        if found.is_complete and not found.blockers:
            found = Blockers(rest="We could not go on: the copy of it that we would cut does not fail.")
        self.surveys[path] = found

    def _blockers(self, path: Path) -> Sequence[Blocker]:
        first = self.findings[path]
        listed = self.surveys[path].blockers if path in self.surveys else ()
        if not listed:
            return [Blocker(first)] if first.verdict == "failed" else []

        def completed(own: ModelVerdict) -> ModelVerdict:
            return replace(
                first, verdict="failed", failure=own.failure, limits=own.limits, traits=own.traits or first.traits
            )

        return [replace(each, finding=completed(each.finding)) for each in listed]

    def tidy(self) -> None:
        self._cache.tidy({group.folder for group in self.groups if group.folder})

    def _member(self, path: Path, blocker: Blocker) -> Member:
        model, finding = self._models[path], blocker.finding
        tool = replace(self._chain(model).tools[finding.tool], dims=finding.dims)
        return Member(model, finding, tool, blocker.cut, blocker.is_asked, blocker.places, blocker.origins)

    def _chain(self, model: ModelFile) -> Toolchain:
        chain = self.toolchain_of(model.path)
        assert isinstance(chain, Toolchain)
        return chain

    def _take_cached(self, group: Group) -> list[Member]:
        """Any member's repro will do. Without one, returns the members to try."""
        untried, failed = dict[object, Member](), 0
        for member in group.members:
            if (repro := self._cache.repro(self._key(member), self._task(member))) is None:
                untried.setdefault(member.key, member)
            elif self._take(group, member, repro) or repro.is_out_of_time:
                return []
            else:
                failed += 1
        return list(untried.values())[: max(0, _MEMBERS_TRIED - failed)]

    def _take(self, group: Group, member: Member, repro: GroupRepro) -> bool:
        group.repro, group.reduced = repro, member
        group.folder = self._task(member).folder if repro.file else None
        return bool(repro.file)

    def _bug_of(self, member: Member) -> Bug:
        return member.finding.bug_to_reduce(self.bug if member.is_asked else Bug(control=self.bug.control))

    def _key(self, member: Member) -> str:
        chain, bug = self._chain(member.model), self._bug_of(member)
        wait = kinds.asked_by(bug).wait(bug) or None
        return key_of("reduce", chain.key, member.key, member.is_asked, wait, self.options.file_only)

    def _task(self, member: Member) -> Reduce:
        failure, options = member.failure, self.options
        name = re.sub(r"[^A-Za-z0-9]+", "-", failure.op or failure.source or failure.kind).strip("-")[:60]
        folder = options.out / layout.GROUPS / f"{name or 'error'}-{self._key(member)[:10]}"
        bug = self._bug_of(member)
        limits = options.max_time, options.memory
        return Reduce(
            member.model, bug, member.tool, folder, *limits, options.file_only, 1, options.timeout, member.cut
        )


def _vetted(repro: GroupRepro, member: Member, bug: Bug) -> GroupRepro:
    """A tool may fail in one of several ways at random, and then the repro is of another bug than its group."""
    theirs = repro.report and repro.report.failure
    if not theirs or bug.any_match or grouping.gist(theirs) == grouping.gist(member.failure):
        return repro
    return GroupRepro(problem=f"{member.model.path.name} failed in another way on its next run: {theirs.summary}")
