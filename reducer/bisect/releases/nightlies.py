"""Puts stable releases among their nightlies.

IREE promotes a nightly to be the stable release, and more nightlies may come before the version is raised. So
3.9.0rc20251126 can be later than 3.9.0, though it sorts before it.
"""

import contextlib
import re
from collections.abc import Callable, Sequence

from packaging.version import InvalidVersion, Version

from oracles.releases.index import Release
from reducer.bisect.releases.source import CommitTime

_NIGHTLY = re.compile(r"\d(?:rc|\.?dev)(20\d\d)(\d\d)(\d\d)\b")


def in_commit_order(
    known: Sequence[Release], ends: Sequence[str], commit_time: CommitTime, version_text: Callable[[str], str]
) -> list[Release]:
    """`known` is in the order of versions. `version_text` installs a release, so it is asked last but one."""
    series = [release.version.release for release in known]
    with contextlib.suppress(InvalidVersion, ValueError):  # a wrong end is reported later
        places = [series.index(Version(end).release) for end in ends]
        series = series[min(places) : max(places) + 1]
        order = list(known)
        for stable in (each for each in known if each.version.release in series and not each.version.is_prerelease):
            own = [each for each in known if each.version.release == stable.version.release and _day(each.name)]
            if not own or not stable.wheel:
                continue
            made = commit_time(stable.name) or _day(version_text(stable.name)) or stable.date
            later = [each for each in own if made and (commit_time(each.name) or _day(each.name)) > made]
            if later:
                order.remove(stable)
                order.insert(order.index(later[0]), stable)
        return order
    return list(known)


def _day(text: str) -> str:
    """The date in a nightly's version."""
    found = _NIGHTLY.search(text)
    return "-".join(found.groups()) if found else ""
