"""Lists a package's releases through the simple API, which uv can't do."""

import contextlib
import http.client
import json
import netrc
import platform
import ssl
import urllib.error
import urllib.request
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from html.parser import HTMLParser
from urllib.parse import unquote, urljoin, urlsplit

from packaging import tags, utils
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from reducer.bisect.sources import DEFAULT_INDEX, Sources, local_path, without_secrets
from reducer.errors import InputError

_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"
_SECONDS = 60


@dataclass(frozen=True)
class File:
    name: str
    identity: str  # tells two builds of one version apart
    uploaded: str = ""
    python: str = ""
    yanked: bool = False


@dataclass(frozen=True)
class Release:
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


def releases(package: str, sources: Sources) -> list[Release]:
    found: dict[Version, list[tuple[File, bool, str]]] = {}

    def add(source: str, page: str) -> bool:
        listed = [(file, parsed) for file in _files(page, sources) if (parsed := _parse(file, package))]
        for file, (version, fits) in listed:
            found.setdefault(version, []).append((file, fits, source))
        return bool(listed)

    for link in sources.links:
        add(link, link)
    for index in sources.indexes:
        if add(index, f"{index.rstrip('/')}/{package}/") and sources.first_only:
            break
    return [
        Release(
            package, version, next((file.identity for file, fits, _ in files if fits), None),
            min((file.uploaded[:10] for file, _, _ in files if file.uploaded), default=""),
            all(file.yanked for file, _, _ in files),
            any(source in sources.links for _, _, source in files),
            next((_page(package, version) for *_, s in files if s.rstrip("/") == DEFAULT_INDEX), None),
        )
        for version, files in found.items()
    ]  # fmt: skip


def _page(package: str, version: Version) -> str:
    return urljoin(DEFAULT_INDEX, f"/project/{package}/{version}/")


@cache
def _supported() -> frozenset[tags.Tag]:
    return frozenset(tags.sys_tags())


def _parse(file: File, package: str) -> tuple[Version, bool] | None:
    """A file's version, and whether this Python can install it with no build."""
    try:
        if file.name.endswith(".whl"):
            name, version, _, kinds = utils.parse_wheel_filename(file.name)
        else:
            (name, version), kinds = utils.parse_sdist_filename(file.name), frozenset()
    except ValueError:
        return None
    fits = not kinds.isdisjoint(_supported())
    with contextlib.suppress(InvalidSpecifier):
        fits = fits and SpecifierSet(file.python).contains(platform.python_version(), prereleases=True)
    return (version, fits) if name == package else None


def _files(url: str, sources: Sources) -> Iterator[File]:
    if (path := local_path(url)) is None:
        text = _download(url, sources)
    elif path.is_dir() and (url in sources.links or not (path / "index.html").exists()):
        for each in sorted(filter(lambda each: each.is_file(), path.iterdir())):
            yield File(each.name, f"{each} {each.stat().st_size} {each.stat().st_mtime_ns}")
        return
    else:
        page = path / "index.html" if path.is_dir() else path
        text = page.read_text("utf-8", "replace") if page.exists() else ""
    if not text.lstrip().startswith("{"):
        anchors = _Anchors(without_secrets(url))
        anchors.feed(text)
        yield from anchors.files
        return
    try:
        for row in json.loads(text)["files"]:
            identity = row["hashes"].get("sha256") or urljoin(without_secrets(url), row["url"])
            uploaded, python = row.get("upload-time") or "", row.get("requires-python") or ""
            yield File(row["filename"], identity, uploaded, python, bool(row.get("yanked")))
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{without_secrets(url)} does not answer as a package index does.") from None


class _Anchors(HTMLParser):
    def __init__(self, page: str) -> None:
        super().__init__()
        self._page = page
        self.files: list[File] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        fields = dict(attrs)
        if tag == "a" and (href := fields.get("href")):
            name = unquote(urlsplit(href).path.rpartition("/")[2])
            uploaded, python = fields.get("data-upload-time") or "", fields.get("data-requires-python") or ""
            self.files.append(File(name, urljoin(self._page, href), uploaded, python, "data-yanked" in fields))


def _download(url: str, sources: Sources) -> str:
    """A page's text. An index that lacks the package gives none."""
    parts, shown = urlsplit(url), without_secrets(url)
    request = urllib.request.Request(shown, headers={"Accept": _ACCEPT})
    if login := _login(url):
        request.add_unredirected_header("Authorization", f"Basic {b64encode(login.encode()).decode()}")
    try:
        context = ssl.create_default_context(cafile=sources.cert)
        if {parts.hostname, urlsplit(shown).netloc} & {host.rpartition("://")[2] for host in sources.insecure}:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        with urllib.request.urlopen(request, timeout=_SECONDS, context=context) as answer:
            return str(answer.read().decode(errors="replace"))
    except urllib.error.HTTPError as error:
        # Indexes on object stores answer 403 for what they lack.
        if url not in sources.links and (error.code == 404 or (error.code == 403 and len(sources.indexes) > 1)):
            return ""
        reason = f"HTTP {error.code} {error.reason}"
    except (OSError, ValueError, http.client.HTTPException) as error:
        reason = str(getattr(error, "reason", error))
    raise InputError(
        f"Can't reach the index at {shown} ({reason}). "
        "Check the network, and the index that your settings for pip or uv name."
    )


def _login(url: str) -> str:
    parts = urlsplit(url)
    if parts.username:
        return f"{unquote(parts.username)}:{unquote(parts.password or '')}"
    with contextlib.suppress(OSError, netrc.NetrcParseError):
        if known := netrc.netrc().authenticators(parts.hostname or ""):
            return f"{known[0]}:{known[2]}"
    return ""
