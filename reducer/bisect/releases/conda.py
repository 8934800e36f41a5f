"""Releases on conda-forge, which micromamba lists and installs."""

import contextlib
import json
import os
import re
import shutil
import threading
from collections.abc import Iterator
from datetime import date
from functools import partial
from pathlib import Path

from oracles import process
from oracles.errors import VersionUnavailable
from oracles.releases import cache
from oracles.releases.index_settings import without_secrets
from oracles.releases.installer import Installed
from reducer.bisect.job import VersionScope
from reducer.bisect.question import BisectQuestion
from reducer.bisect.releases import source
from reducer.bisect.releases.source import CommitTime, Listed, ReleaseSource
from reducer.errors import InputError

_CHANNEL = ("--override-channels", "--channel", "conda-forge")
_NETWORK = re.compile(r"Could(?:n't| not) (?:resolve|connect)|Failed to connect|Timeout was reached|SSL connect error")


class CondaForge(ReleaseSource):
    """One environment for each version, with the build that micromamba prefers."""

    def __init__(self, package: str, scope: VersionScope, question: BisectQuestion) -> None:
        super().__init__(scope.deadline)
        if not re.fullmatch(r"\w[\w.-]*", package):
            raise InputError(f"--package {scope.package} is not a package's name. Versions go in OLD..NEW.")
        if scope.find_links:
            raise InputError("--find-links names wheels, so it does not go with conda-forge.")
        if not (micromamba := shutil.which("micromamba") or shutil.which(os.environ.get("MAMBA_EXE", ""))):
            raise InputError("conda-forge's releases need micromamba, which is not on PATH. Install it.")
        self._micromamba, self.package = micromamba, package.lower()
        self.key = "conda-forge", self.package
        self._listed: dict[str, Listed] = {}
        # The channel's index is large, so all installs share one copy.
        self._index = cache.place(cache.ENVIRONMENTS, "conda-forge-index")

    def between(self, old: str, new: str, commit_time: CommitTime) -> list[Listed]:
        with cache.using(self._index):
            run = self._run(["search", *_CHANNEL, "--json", self.package], self._index, None)
        try:
            builds = [each for each in json.loads(run.stdout)["result"]["pkgs"] if each["name"] == self.package]
        except (ValueError, LookupError, TypeError):
            raise InputError(f"micromamba can't list {self.package}. Check the network. {_said(run)}") from None
        if not builds:
            raise InputError(f"conda-forge has no package {self.package} for this platform. Check its name.")
        for version in sorted({each["version"] for each in builds}, key=source.in_version_order):
            own = [each for each in builds if each["version"] == version]
            stamp = min(each.get("timestamp") or 0 for each in own)
            day = str(date.fromtimestamp(stamp / 1000 if stamp > 1e11 else stamp)) if stamp else ""
            self._listed[version] = Listed(version, max(each["build"] for each in own), day)
        return source.span_of(list(self._listed.values()), old, new, self.package)

    @contextlib.contextmanager
    def using(self, name: str, cancel: threading.Event | None = None) -> Iterator[Installed]:
        entry = cache.place(cache.ENVIRONMENTS, f"conda-{self.package}-{name}", self._listed[name].identity)
        with self._installer.cached_environment(entry, partial(self._install, name, entry, cancel), cancel) as env:
            records = (json.loads(path.read_bytes()) for path in env.glob(f"conda-meta/{self.package}-*.json"))
            files = [Path(file) for record in records if record["name"] == self.package for file in record["files"]]
            programs = frozenset(file.name for file in files if file.parent == Path("bin"))
            packages = (file.parent for file in files if file.match("site-packages/*/__init__.py"))
            yield Installed(env, env / "bin", programs, tuple(each.name for each in packages))

    def _install(self, name: str, entry: Path, cancel: threading.Event | None) -> None:
        env, downloads = entry / "env", entry / "downloads"
        for folder in (env, downloads):
            shutil.rmtree(folder, ignore_errors=True)
        try:
            with cache.using(self._index):
                downloads.mkdir()
                (self._index / "cache").mkdir(exist_ok=True)
                (downloads / "cache").symlink_to(self._index / "cache")
                create: list[str | Path] = [
                    "create",
                    "--yes",
                    "--root-prefix",
                    downloads / "root",
                    "--prefix",
                    env,
                    *_CHANNEL,
                ]
                run = self._run([*create, f"{self.package}=={name}"], downloads, cancel)
            if not run.ok:
                shutil.rmtree(env, ignore_errors=True)
                cache.require_room(run.output)
                if _NETWORK.search(run.stderr):
                    raise InputError(f"Can't reach conda-forge to install {name}. Run again to go on. {_said(run)}")
                raise VersionUnavailable(f"it does not install: {_said(run)}")
        finally:
            shutil.rmtree(downloads, ignore_errors=True)

    def _run(self, arguments: list[str | Path], downloads: Path, cancel: threading.Event | None) -> process.Run:
        # micromamba's own cache has no bound, and would keep a copy of every release that we remove.
        variables = {**os.environ, "CONDA_PKGS_DIRS": str(downloads)}
        return self._installer.run([self._micromamba, *arguments], variables, cancel)


def _said(run: process.Run) -> str:
    return without_secrets(" ".join(run.stderr.split()))[:600] or f"micromamba {run.end.value}"
