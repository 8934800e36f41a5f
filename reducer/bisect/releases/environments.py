"""One cached environment for each release, made by uv, ahead of time where possible."""

import contextlib
import importlib.metadata
import os
import re
import shutil
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from packaging.utils import canonicalize_name
from uv import find_uv_bin

from oracles import process
from reducer.bisect import cache
from reducer.bisect.releases import packages
from reducer.bisect.releases.index import Release
from reducer.bisect.releases.index_settings import IndexSettings, without_secrets
from reducer.bisect.search.evidence import Unavailable
from reducer.errors import InputError

_NETWORK = re.compile(r"error sending request|Request failed after|dns error|operation timed out")


@dataclass(frozen=True)
class Installed:
    """A release in its environment."""

    root: Path
    package: str

    @property
    def bin(self) -> Path:
        return self.root / "bin"

    @property
    def files(self) -> list[Path]:
        """The package's own, relative to site-packages."""
        everything = importlib.metadata.distributions(path=[str(self._site)])
        own = next(each for each in everything if canonicalize_name(each.name) == self.package)
        return [Path(file) for file in own.files or ()]

    @property
    def programs(self) -> set[str]:
        return {file.name for file in self.files if file.parts[0] == ".." and file.parent.name == "bin"}

    @property
    def modules(self) -> list[str]:
        """The outermost ones: `iree.compiler`, say, since `iree` is shared."""
        sources = [file for file in self.files if file.suffix == ".py" and file.parts[0] != ".."]
        found = {file.parent for file in sources if file.name == "__init__.py"}
        found |= {file.with_suffix("") for file in sources if len(file.parts) == 1}
        return sorted(".".join(each.parts) for each in found if found.isdisjoint(each.parents))

    @property
    def commits(self) -> list[str]:
        """The hashes that the package's version files hold."""
        named = (file for file in self.files if file.name in ("version.py", "_version.py"))
        texts = ((self._site / file).read_text(errors="replace") for file in named)
        return [found for text in texts for found in re.findall(r"\b[0-9a-f]{40}\b", text)]

    @property
    def _site(self) -> Path:
        return next(self.root.glob("lib/*/site-packages"))


class Environments:
    """Installs releases, and keeps them in the cache."""

    def __init__(self, settings: IndexSettings, requirements: Callable[[Release], list[str]]) -> None:
        self._settings, self._requirements = settings, requirements
        self._pool = ThreadPoolExecutor(2)
        self._prefetching: dict[Release, tuple[Future[None], threading.Event]] = {}

    def close(self) -> None:
        self.prefetch([])
        self._pool.shutdown(cancel_futures=True)

    def prefetch(self, releases: Sequence[Release]) -> None:
        """Start on these, and drop the work on any others."""
        for release in set(self._prefetching) - set(releases):
            future, cancel = self._prefetching.pop(release)
            future.cancel()
            cancel.set()
        for release in releases:
            if release not in self._prefetching:
                cancel = threading.Event()
                self._prefetching[release] = self._pool.submit(self._fetch, release, cancel), cancel

    @contextlib.contextmanager
    def using(self, release: Release, cancel: threading.Event | None = None) -> Iterator[Installed]:
        wanted, limits = self._requirements(release), packages.constraints(release)
        label = f"{release.package}-{release.name}"
        python = Path(sys.executable).resolve(), sys.version
        entry = cache.place(cache.ENVIRONMENTS, label, release.wheel, wanted, limits, python)
        with cache.using(entry):
            with FileLock(entry / "lock"):
                if new := not (entry / "ready").exists():
                    self._install(entry, wanted, limits, cancel)
                    (entry / "ready").touch()
            if new:
                cache.trim()
            yield Installed(entry / "env", release.package)

    def _fetch(self, release: Release, cancel: threading.Event) -> None:
        # Whatever goes wrong here does so again, and is reported, if the release's turn comes.
        with self.using(release, cancel):
            pass

    def _install(self, entry: Path, wanted: list[str], limits: list[str], cancel: threading.Event | None) -> None:
        env, downloads = entry / "env", entry / "downloads"
        shutil.rmtree(env, ignore_errors=True)
        (entry / "constraints.txt").write_text("\n".join(limits) + "\n")
        # uv's own cache has no bound, and would keep a copy of every release that we remove.
        variables = {**os.environ, **self._settings.variables, "UV_CACHE_DIR": str(downloads)}
        install = ["pip", "install", "--python", "env/bin/python", "--only-binary=:all:", "--link-mode=hardlink"]
        try:
            for arguments in (
                ["venv", "--no-project", "--python", sys.executable, "env"],
                [*install, "--constraint=constraints.txt", *self._settings.uv_flags, *wanted],
            ):
                argv = [find_uv_bin(), "--color=never", "-q", *arguments]
                run = process.run(argv, process.Limits(cancel=cancel), cwd=entry, env=variables)
                if not run.ok:
                    shutil.rmtree(env, ignore_errors=True)
                    said = without_secrets(" ".join(run.stderr.split()))[:600] or f"uv {run.end.value}"
                    if _NETWORK.search(said):
                        raise InputError(f"Can't reach the index to install {wanted[0]}. Run again to go on. {said}")
                    raise Unavailable(f"it does not install: {said}")
        finally:
            shutil.rmtree(downloads, ignore_errors=True)
