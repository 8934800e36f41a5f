"""The sources of releases. A new one is a `ReleaseSource` and a row here."""

from collections.abc import Callable

from reducer.bisect.job import VersionScope
from reducer.bisect.question import BisectQuestion
from reducer.bisect.releases.conda import CondaForge
from reducer.bisect.releases.folders import Folders
from reducer.bisect.releases.pypi import PyPI
from reducer.bisect.releases.source import ReleaseSource
from reducer.errors import InputError

# By the prefix of --package.
REGISTRIES: dict[str, Callable[[str, VersionScope, BisectQuestion], ReleaseSource]] = {
    "pypi": PyPI,
    "conda-forge": CondaForge,
}


def source_of(scope: VersionScope, question: BisectQuestion) -> ReleaseSource:
    if scope.builds is not None:
        return Folders(scope.builds)
    registry, _, name = (scope.package or "").rpartition(":")
    if (source := REGISTRIES.get(registry.rstrip(":") or "pypi")) is None:
        raise InputError(f"--package {scope.package} names an unknown registry. Write NAME, or conda-forge:NAME.")
    return source(name, scope, question)
