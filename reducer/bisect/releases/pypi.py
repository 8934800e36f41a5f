"""The releases of a package on the user's package indexes."""

import contextlib
import os
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from oracles.environment import Environment
from oracles.errors import VersionUnavailable
from oracles.releases import index_settings, packages
from oracles.releases.index import Release
from oracles.releases.installer import Installed
from oracles.releases.wheels import Wheels
from reducer.bisect import programs
from reducer.bisect.job import VersionScope
from reducer.bisect.question import BisectQuestion
from reducer.bisect.releases import local_versions, nightlies
from reducer.bisect.releases.source import CommitTime, Listed, ReleaseSource


class PyPI(ReleaseSource):
    """The user's package indexes, and the pages of --find-links."""

    def __init__(self, package: str, scope: VersionScope, question: BisectQuestion) -> None:
        super().__init__(scope.deadline)
        self.package = packages.family(package)[-1]
        self.key = self.package, packages.PYTHON
        self._named, self._settings = (
            package,
            replace(index_settings.configured(scope.find_links), deadline=scope.deadline),
        )
        builtin = packages.builtin_for(package)
        self._question = question.with_builtin(builtin) if builtin else question
        self._releases: dict[str, Release] = {}
        self._wheels = Wheels(
            self.package, self._settings, self._installer, question.format.library, question.tool.python
        )
        if self._wheels.borrowed_from:
            self.key += (self._wheels.borrowed_from,)

    def between(self, old: str, new: str, commit_time: CommitTime) -> list[Listed]:
        known = local_versions.one_build_each(packages.history(self._named, self._settings), old, new)
        self._releases = {release.name: release for release in known}
        known = nightlies.in_commit_order(known, (old, new), commit_time, self._version_text)
        missing = f"it has no wheel for {packages.PYTHON} on this machine"
        return [
            Listed(each.name, str(each.wheel), each.date, each.link, "" if each.wheel else missing)
            for each in packages.between(known, self._named, old, new, self._settings)
        ]

    def programs(self) -> set[str]:
        if not packages.is_iree(self.package):
            return set()
        return {path.name for folder in Environment().path.split(os.pathsep) for path in Path(folder).glob("iree-*")}

    def using(self, name: str, cancel: threading.Event | None = None) -> contextlib.AbstractContextManager[Installed]:
        question = self._question
        needs: Sequence[str] = ()
        if question.tool.under_test.builtin:
            needs = programs.packages(question.bug, question.tool, question.format.name)
        elif packages.builtin_for(self.package):
            needs = question.format.packages
        return self._wheels.using(self._releases[name], needs, cancel)

    def _version_text(self, name: str) -> str:
        with contextlib.suppress(VersionUnavailable), self.using(name) as installed:
            return installed.version_text
        return ""
