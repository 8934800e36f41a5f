"""Installs releases that are wheels: one cached environment for each, made by uv."""

import contextlib
import importlib.metadata
import os
import re
import shutil
import sys
import threading
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from packaging.utils import canonicalize_name
from uv import find_uv_bin

from oracles import python_code
from oracles.environment import Environment
from oracles.errors import InputError, VersionUnavailable
from oracles.releases import cache, index_settings, packages
from oracles.releases.index import Release
from oracles.releases.index_settings import IndexSettings
from oracles.releases.installer import Installed, Installer

_NETWORK = re.compile(r"error sending request|Request failed after|dns error|operation timed out")
_SITE = """import importlib.metadata as m, os, sys
print(m.version(sys.argv[1]), *filter(os.path.isdir, sys.path), sep="\\n")"""


class Wheels:
    """The environments of one package's releases."""

    def __init__(
        self, package: str, settings: IndexSettings, installer: Installer, library: str, python: str | None
    ) -> None:
        """`library` is one that the file needs, and that is too large to install each time. If there is one, each
        environment borrows the packages of the user's own, which is `python` or the first that has the library.
        """
        self._package = package
        self._settings = settings
        self._installer = installer
        self._python = Path(sys.executable)
        self._borrowed: list[str] = []  # These folders of packages are searched after the release's own.
        self._counterparts: list[Release] | None = None
        self.borrowed_from = ""
        if library:
            self._python = Environment(python).interpreter(library)
            run = python_code.run(self._python, _SITE, library)
            if not run.ok:
                raise InputError(f"{self._python} can't say where its {library} is. Name another with --python.")
            version, *self._borrowed = run.stdout.splitlines()
            self.borrowed_from = f"{library} {version} of {self._python}"

    def requirements(self, release: Release, needs: Sequence[str]) -> list[str]:
        if self._counterparts is None:
            self._counterparts = packages.counterparts(self._package, self._settings)
        return packages.requirements(release, self._counterparts, () if self.borrowed_from else needs)

    @contextlib.contextmanager
    def using(
        self, release: Release, needs: Sequence[str], cancel: threading.Event | None = None
    ) -> Iterator[Installed]:
        """`needs` are the packages that the tool needs. Raises `VersionUnavailable` if the release does not install."""
        wanted = self.requirements(release, needs)
        limits = packages.constraints(release)
        python = (self._python.resolve(), sys.version, *self._borrowed)
        entry = cache.place(
            cache.ENVIRONMENTS, f"{release.package}-{release.name}", release.wheel, wanted, limits, python
        )
        install = partial(self._install, entry, wanted, limits, cancel)
        with self._installer.cached_environment(entry, install, cancel) as env:
            yield _installed(env, release.package)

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
                run = self._installer.run(argv, variables, cancel, cwd=entry)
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
