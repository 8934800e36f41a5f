"""Makes one release of `2.10.0`, `2.10.0+cpu` and `2.10.0+cu128`, which are builds of one source."""

from collections.abc import Sequence

from packaging.version import InvalidVersion, Version

from oracles.releases.index import Release


def one_build_each(known: Sequence[Release], old: str, new: str) -> list[Release]:
    """`known` without the builds that are not to be tested. Each that stays keeps its full name.

    The build is of the flavour that the ends name, so that only the release changes from step to step.
    """
    ends = [end for end in map(_parsed, (old, new)) if end]
    labels = {end.local for end in ends if end.local}
    builds: dict[Version, list[Release]] = {}
    for release in known:
        builds.setdefault(Version(release.version.public), []).append(release)
    kept = {release.version for each in builds.values() for release in _chosen(each, ends, labels)}
    return [release for release in known if release.version in kept]


def _chosen(builds: list[Release], ends: list[Version], labels: set[str]) -> list[Release]:
    named = [release for release in builds if release.version.local and release.version in ends]
    if len(labels) > 1:
        # The label itself changes along the range, as a commit's hash does, so each build is a version.
        installable = [release for release in builds if release.version.local and release.wheel]
        if named or installable:
            return [*named, *installable]

    def preference(release: Release) -> tuple[bool, bool, bool, Version]:
        # Among equals pip takes the highest, and a version with a label sorts above the plain one.
        return release.wheel is not None, not release.yanked, release.version.local in labels, release.version

    return named or [max(builds, key=preference)]


def _parsed(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None  # a wrong end is reported later
