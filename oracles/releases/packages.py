"""What is known of packages: their names, the order of their releases, and what they need beside them."""

import contextlib
import difflib
import importlib.metadata
import sys
from collections.abc import Sequence
from fnmatch import fnmatch

from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version

from oracles.errors import InputError
from oracles.releases import index
from oracles.releases.index import Release
from oracles.releases.index_settings import IndexSettings, without_secrets
from oracles.tools import lookup as tools

IREE_COMPILER = ("iree-compiler", "iree-base-compiler")  # before 2.9.0, and since
IREE_RUNTIME = ("iree-runtime", "iree-base-runtime")
# NumPy 2 came out in June 2024. Wheels built before their projects caught up crash with it, and don't say so.
NUMPY_2_ADOPTED = "2024-08-01"
PYTHON = f"Python {sys.version_info.major}.{sys.version_info.minor}"


def family(package: str) -> tuple[str, ...]:
    """Every name that a package has been published under."""
    try:
        name: str = canonicalize_name(package, validate=True)
    except InvalidName:
        raise InputError(f"--package {package} is not a package's name. Versions go in OLD..NEW.") from None
    return next((names for names in (IREE_COMPILER, IREE_RUNTIME) if name in names), (name,))


def builtin_for(package: str) -> str | None:
    """The built-in tool that tests a package."""
    name = family(package)[-1]
    return next((tool for tool, row in tools.rows().items() if any(fnmatch(name, each) for each in row.packages)), None)


def is_iree(package: str) -> bool:
    return family(package) in (IREE_COMPILER, IREE_RUNTIME)


def history(package: str, settings: IndexSettings) -> list[Release]:
    """All releases, oldest first. Between dates and numbers as versions, the first upload decides."""
    found = {each.version: each for name in family(package) for each in index.releases(name, settings)}
    first: dict[bool, str] = {}
    for release in sorted(found.values(), key=lambda each: each.date):
        if release.date:
            first.setdefault(_is_dated(release.version), release.date)
    if len(family(package)) > 1:
        first = {True: "0", False: "1"}
    elif len(first) < 2:
        first = {}
    return sorted(found.values(), key=lambda each: (first.get(_is_dated(each.version), ""), each.version))


def between(known: Sequence[Release], package: str, old: str, new: str, settings: IndexSettings) -> list[Release]:
    """The releases from `old` to `new`. Pre-releases count if an end is one, or --find-links has them."""
    if not known:
        asked = ", ".join(map(without_secrets, (*settings.indexes, *settings.links))) or "no index at all"
        raise InputError(f"No package {package} was found (asked: {asked}). Check its name, or add --find-links.")
    low, high = (position(known, package, version) for version in (old, new))
    require_order(low, high, old, new)
    for end in (low, high):
        if known[end].wheel is None:
            usable = [n for n, release in enumerate(known) if release.wheel]
            nearest = min(usable, key=lambda n: abs(n - end), default=None)
            advice = "Use another Python" if nearest is None else f"The nearest that has one is {known[nearest].name}"
            raise InputError(f"{package} {known[end].name} has no wheel for {PYTHON} on this machine. {advice}.")
    early = known[low].version.is_prerelease or known[high].version.is_prerelease
    inner = [r for r in known[low + 1 : high] if not r.yanked and (early or r.linked or not r.version.is_prerelease)]
    return [known[low], *inner, known[high]]


def counterparts(package: str, settings: IndexSettings) -> list[Release]:
    """IREE's runtimes for its compiler, and its compilers for its runtime."""
    if not is_iree(package):
        return []
    return history((IREE_RUNTIME if family(package) == IREE_COMPILER else IREE_COMPILER)[-1], settings)


def requirements(release: Release, others: Sequence[Release], needs: Sequence[str]) -> list[str]:
    """The release itself, and those of the packages `needs` that are no part of it. `others` are its `counterparts`."""
    wanted = [f"{release.package}=={release.version}"]
    # A patch release of IREE's compiler may come with no runtime of its own.
    series = [o for o in others if o.wheel and o.version.release[:2] == release.version.release[:2]]
    matching = [o for o in series if o.version == release.version] or [
        o for o in series if o.version < release.version and not o.version.is_prerelease
    ]
    wanted += [f"{other.package}=={other.version}" for other in matching[-1:]]
    own = builtin_for(release.package)
    # No newer than ours, so that the release under test is the only thing that changes from step to step.
    return wanted + [f"{name}<={importlib.metadata.version(name)}" for name in needs if builtin_for(name) != own]


def constraints(release: Release) -> list[str]:
    return ["numpy<2; python_version < '3.13'"] if _predates_numpy_2(release) else []


def _predates_numpy_2(release: Release) -> bool:
    if release.date:
        return release.date < NUMPY_2_ADOPTED
    # Mirrors often give no dates.
    if is_iree(release.package):
        return _is_dated(release.version) and release.version.major < int(NUMPY_2_ADOPTED.replace("-", ""))
    first = {"onnxruntime": "1.19.dev0", "onnx": "1.17.dev0"}.get(release.package.partition("-")[0])
    return first is not None and release.version < Version(first)


def _is_dated(version: Version) -> bool:
    return version.major >= 2000


def position(known: Sequence[Release], package: str, text: str) -> int:
    """As for pip, an end such as 2.10.0 also stands for 2.10.0+cpu."""
    with contextlib.suppress(InvalidVersion):
        wanted = Version(text)
        exact = [n for n, release in enumerate(known) if release.version == wanted]
        builds = [n for n, release in enumerate(known) if Version(release.version.public) == wanted]
        if exact or builds:
            return (exact or builds)[-1]
    raise no_such_release([release.name for release in known], text, package)


def no_such_release(names: Sequence[str], end: str, package: str) -> InputError:
    near = sorted(difflib.get_close_matches(end, names, 4, 0.5) or names[-4:], key=names.index)
    return InputError(f"{package} has no release {end}. Those nearest are {', '.join(near)}.")


def require_order(low: int, high: int, old: str, new: str) -> None:
    if low == high:
        raise InputError(f"Both ends are the release {old}. Give a range with releases in it.")
    if low > high:
        raise InputError(f"The ends are swapped: {new} is older than {old}. Write {new}..{old}.")
