"""Lists a package's releases through the simple API, which uv can't do."""

import contextlib
import json
import platform
import ssl
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial
from urllib.parse import unquote, urljoin, urlsplit

import requests
from packaging import tags, utils
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version
from pypi_simple import ACCEPT_JSON_PREFERRED, DistributionPackage, RepositoryPage, UnsupportedRepoVersionError

from oracles.deadline import OutOfTime
from oracles.errors import InputError
from oracles.releases.index_settings import DEFAULT_INDEX, IndexSettings, local_path, without_secrets

_HEADERS = {"Accept": ACCEPT_JSON_PREFERRED}
_SUPPORTED = frozenset(tags.sys_tags())


@dataclass(frozen=True)
class File:
    """A wheel or a source archive that an index lists."""

    name: str
    identity: str  # tells two builds of one version apart
    uploaded: str = ""
    python: str = ""
    yanked: bool = False


@dataclass(frozen=True)
class Release:
    """One version of a package, as its index lists it."""

    package: str
    version: Version
    wheel: str | None  # the identity of a wheel for this Python, if there is one
    date: str = ""
    yanked: bool = False
    linked: bool = False  # from --find-links, where nightlies live
    link: str | None = None

    @property
    def name(self) -> str:
        return str(self.version)


def releases(package: str, settings: IndexSettings) -> list[Release]:
    found: dict[Version, list[tuple[File, bool, str]]] = {}

    def add(source: str, page: str) -> bool:
        listed = [(file, parsed) for file in _files(page, settings) if (parsed := _parse(file, package))]
        for file, (version, fits) in listed:
            found.setdefault(version, []).append((file, fits, source))
        return bool(listed)

    for link in settings.links:
        add(link, link)
    for index in settings.indexes:
        if add(index, f"{index.rstrip('/')}/{package}/") and settings.first_only:
            break
    return [
        Release(
            package,
            version,
            next((file.identity for file, fits, _ in files if fits), None),
            min((file.uploaded[:10] for file, _, _ in files if file.uploaded), default=""),
            all(file.yanked for file, _, _ in files),
            any(source in settings.links for _, _, source in files),
            urljoin(DEFAULT_INDEX, f"/project/{package}/{version}/")
            if any(source.rstrip("/") == DEFAULT_INDEX for *_, source in files)
            else None,
        )
        for version, files in found.items()
    ]


def _parse(file: File, package: str) -> tuple[Version, bool] | None:
    """A file's version, and whether this Python can install it with no build."""
    try:
        if file.name.endswith(".whl"):
            name, version, _, kinds = utils.parse_wheel_filename(file.name)
        else:
            (name, version), kinds = utils.parse_sdist_filename(file.name), frozenset()
    except ValueError:
        return None
    fits = not kinds.isdisjoint(_SUPPORTED)
    with contextlib.suppress(InvalidSpecifier):
        fits = fits and SpecifierSet(file.python).contains(platform.python_version(), prereleases=True)
    return (version, fits) if name == package else None


def _files(url: str, settings: IndexSettings) -> Iterator[File]:
    if (path := local_path(url)) is None:
        text = _download(url, settings)
    elif path.is_dir() and (url in settings.links or not (path / "index.html").exists()):
        for each in sorted(filter(lambda each: each.is_file(), path.iterdir())):
            yield File(each.name, f"{each} {each.stat().st_size} {each.stat().st_mtime_ns}")
        return
    else:
        page = path / "index.html" if path.is_dir() else path
        text = page.read_text("utf-8", "replace") if page.exists() else ""
    base = without_secrets(url)
    try:
        if text.lstrip().startswith("{"):
            for row in json.loads(text)["files"]:
                file = DistributionPackage.from_json_data(row, base_url=base)
                identity, uploaded = file.digests.get("sha256") or file.url, str(file.upload_time or "")
                yield File(file.filename, identity, uploaded, file.requires_python or "", file.is_yanked)
            return
        for link in RepositoryPage.from_html(text, base).links:
            uploaded, python = (link.get_str_attrib(f"data-{key}") or "" for key in ("upload-time", "requires-python"))
            name = unquote(urlsplit(link.url).path.rpartition("/")[2])
            yield File(name, link.url, uploaded, python, "data-yanked" in link.attrs)
    except (ValueError, LookupError, TypeError, UnsupportedRepoVersionError):
        raise InputError(f"{base} does not answer as a package index does.") from None


def _download(url: str, settings: IndexSettings) -> str:
    """A page's text. An index that lacks the package gives none."""
    shown, system = without_secrets(url), ssl.get_default_verify_paths()
    hosts = {host.rpartition("://")[2] for host in settings.insecure}
    trusted = hosts & {urlsplit(shown).hostname, urlsplit(shown).netloc}
    verify = not trusted and (settings.cert or system.cafile or system.capath or True)
    login = requests.utils.get_auth_from_url(url)  # requests would put ~/.netrc before the address's own
    try:
        get = partial(
            requests.get, shown, headers=_HEADERS, auth=login if any(login) else None, verify=verify, timeout=60
        )
        with warnings.catch_warnings(action="ignore"):  # of hosts that the user chose to trust
            answer = _before(settings.deadline, get)
        # Indexes on object stores answer 403 for what they lack.
        if url not in settings.links and answer.status_code in ((404, 403) if len(settings.indexes) > 1 else (404,)):
            return ""
        answer.raise_for_status()
        return answer.content.decode(errors="replace")
    except (OSError, ValueError) as error:
        raise InputError(
            f"Can't reach the index at {shown} ({error}). "
            "Check the network, and the index that your settings for pip or uv name."
        ) from None


def _before(deadline: float, get: Callable[[], requests.Response]) -> requests.Response:
    """The time-out of `requests` is for each read, so an index that trickles would never meet it."""
    answer = Future[requests.Response]()

    def fetch() -> None:
        try:
            answer.set_result(get())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=fetch, daemon=True).start()
    if not wait([answer], min(deadline - time.monotonic(), threading.TIMEOUT_MAX)).done:
        raise OutOfTime
    return answer.result()
