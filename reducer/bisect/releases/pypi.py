"""Releases that are wheels: one cached environment for each, made by uv."""

import contextlib
import importlib.metadata
import os
import re
import shutil
import sys
import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from packaging.utils import canonicalize_name
from uv import find_uv_bin

from oracles import python_code
from oracles.environment import Environment
from reducer import index_settings
from reducer.bisect import cache
from reducer.bisect.job import VersionScope
from reducer.bisect.question import BisectQuestion
from reducer.bisect.releases import local_versions, nightlies, packages
from reducer.bisect.releases.index import Release
from reducer.bisect.releases.source import CommitTime, Installed, Listed, ReleaseSource
from reducer.bisect.search.evidence import VersionUnavailable
from reducer.errors import InputError

_NETWORK = re.compile(r"error sending request|Request failed after|dns error|operation timed out")
_SITE = """import importlib.metadata as m, os, sys
print(m.version(sys.argv[1]), *filter(os.path.isdir, sys.path), sep="\\n")"""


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
        self._counterparts: list[Release] = []
        self._python = Path(sys.executable)
        self._borrowed: list[str] = []  # folders of packages, which are searched after the release's own
        if library := question.format.library:
            self._python = Environment(question.tool.python).interpreter(library)
            run = python_code.run(self._python, _SITE, library)
            if not run.ok:
                raise InputError(f"{self._python} can't say where its {library} is. Name another with --python.")
            version, *self._borrowed = run.stdout.splitlines()
            self.key += (f"{library} {version} of {self._python}",)

    def between(self, old: str, new: str, commit_time: CommitTime) -> list[Listed]:
        known = local_versions.one_build_each(packages.history(self._named, self._settings), old, new)
        self._releases = {release.name: release for release in known}
        self._counterparts = packages.counterparts(self.package, self._settings)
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

    @contextlib.contextmanager
    def using(self, name: str, cancel: threading.Event | None = None) -> Iterator[Installed]:
        release, question = self._releases[name], self._question
        wanted = packages.requirements(release, self._counterparts, question.bug, question.tool, question.format)
        limits, python = packages.constraints(release), (self._python.resolve(), sys.version, *self._borrowed)
        entry = cache.place(cache.ENVIRONMENTS, f"{release.package}-{name}", release.wheel, wanted, limits, python)
        with self._cached_environment(entry, partial(self._install, entry, wanted, limits, cancel), cancel) as env:
            yield _installed(env, release.package)

    def _version_text(self, name: str) -> str:
        with contextlib.suppress(VersionUnavailable), self.using(name) as installed:
            return installed.version_text
        return ""

    def _install(self, entry: Path, wanted: list[str], limits: list[str], cancel: threading.Event | None) -> None:
        env, downloads = entry / "env", entry / "downloads"
        shutil.rmtree(env, ignore_errors=True)
        (entry / "constraints.txt").write_text("\n".join(limits) + "\n")
        # uv's own cache has no bound, and would keep a copy of every release that we remove.
        variables = {**os.environ, **self._settings.variables, "UV_CACHE_DIR": str(downloads)}
        install = ["pip", "install", "--python", "env/bin/python", "--only-binary=:all:", "--link-mode=hardlink"]
        try:
            for arguments in (
                ["venv", "--no-project", "--python", str(self._python), "env"],
                [*install, "--constraint=constraints.txt", *self._settings.uv_flags, *wanted],
            ):
                argv = [find_uv_bin(), "--color=never", "-q", *arguments]
                run = self._run_installer(argv, variables, cancel, cwd=entry)
                if not run.ok:
                    shutil.rmtree(env, ignore_errors=True)
                    cache.require_room(run.stderr)
                    said = index_settings.without_secrets(" ".join(run.stderr.split()))[:600] or f"uv {run.end.value}"
                    if _NETWORK.search(said):
                        raise InputError(f"Can't reach the index to install {wanted[0]}. Run again to go on. {said}")
                    raise VersionUnavailable(f"it does not install: {said}")
            if self._borrowed:
                (next(env.glob("lib/*/site-packages")) / "borrowed.pth").write_text("\n".join(self._borrowed) + "\n")
        finally:
            shutil.rmtree(downloads, ignore_errors=True)


def _installed(env: Path, package: str) -> Installed:
    site = next(env.glob("lib/*/site-packages"))
    everything = importlib.metadata.distributions(path=[str(site)])
    own = next(each for each in everything if canonicalize_name(each.name) == package)
    files = [Path(file) for file in own.files or ()]
    programs = frozenset(file.name for file in files if file.parts[0] == ".." and file.parent.name == "bin")
    sources = [file for file in files if file.suffix == ".py" and file.parts[0] != ".."]
    found = {file.parent for file in sources if file.name == "__init__.py"}
    found |= {file.with_suffix("") for file in sources if len(file.parts) == 1}
    # The outermost ones: `iree.compiler`, say, since `iree` is shared.
    modules = sorted(".".join(each.parts) for each in found if found.isdisjoint(each.parents))
    texts = ((site / file).read_text(errors="replace") for file in files if file.name in ("version.py", "_version.py"))
    return Installed(env, env / "bin", programs, tuple(modules), "\n".join(texts))
