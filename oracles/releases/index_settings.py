"""Where packages come from, going by the user's settings for uv and for pip."""

import configparser
import math
import os
import re
import sys
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from oracles.errors import InputError

DEFAULT_INDEX = "https://pypi.org/simple"


@dataclass(frozen=True)
class IndexSettings:
    """The indexes to ask, and how."""

    indexes: tuple[str, ...] = ()  # in the order in which uv asks them
    links: tuple[str, ...] = ()  # pages and folders of wheels
    first_only: bool = False  # uv's rule: a package comes from the first index that has it. pip merges them
    insecure: tuple[str, ...] = ()
    cert: str | None = None
    variables: dict[str, str] = field(default_factory=dict)  # these tell uv what only pip was told
    deadline: float = math.inf  # of --max-time

    @property
    def uv_flags(self) -> list[str]:
        return [f"--find-links={link}" for link in self.links] + ([] if self.indexes else ["--no-index"])


def configured(find_links: Sequence[str] = ()) -> IndexSettings:
    """Variables come before files, and uv's before pip's."""
    env, pip, uv = os.environ, _pip_settings(), _uv_settings()
    tables = [table for table in uv.get("index", []) if not table.get("explicit")]
    flat = [table for table in tables if table.get("format") == "flat"]  # pages and folders of wheels
    tables = [table for table in tables if table not in flat]
    in_uv_file = next((table["url"] for table in tables if table.get("default")), uv.get("index-url"))
    default = (
        env.get("UV_DEFAULT_INDEX")
        or env.get("UV_INDEX_URL")
        or env.get("PIP_INDEX_URL")
        or in_uv_file
        or pip.get("index-url")
    )
    uv_extras = [
        *env.get("UV_INDEX", "").split(),
        *env.get("UV_EXTRA_INDEX_URL", "").split(),
        *(table["url"] for table in tables if not table.get("default")),
        *uv.get("extra-index-url", []),
    ]
    pip_extras = [url for url in map(_address, pip.get("extra-index-url", "").split()) if _exists(url)]
    variables = {"UV_DEFAULT_INDEX": _address(default)} if default and default != in_uv_file else {}
    strategy = env.get("UV_INDEX_STRATEGY") or uv.get("index-strategy")
    if pip_extras:
        variables["UV_EXTRA_INDEX_URL"] = " ".join([*env.get("UV_EXTRA_INDEX_URL", "").split(), *pip_extras])
        if not uv_extras and not strategy:
            variables["UV_INDEX_STRATEGY"] = strategy = "unsafe-best-match"
    if cert := env.get("SSL_CERT_FILE") or pip.get("cert"):
        variables["SSL_CERT_FILE"] = cert
    insecure = [
        *env.get("UV_INSECURE_HOST", "").split(),
        *uv.get("allow-insecure-host", []),
        *pip.get("trusted-host", "").split(),
    ]
    if insecure:
        variables["UV_INSECURE_HOST"] = " ".join(insecure)
    for link in find_links:
        if not _exists(_address(link)):
            raise InputError(f"--find-links {link} is neither a web address nor a folder of wheels.")
    links = [*find_links, *env.get("UV_FIND_LINKS", "").split(","), *uv.get("find-links", [])]
    links += [table["url"] for table in flat]
    links += pip.get("find-links", "").split()
    no_index = uv.get("no-index") or pip.get("no-index", "").lower() in ("1", "true", "yes", "on")
    usual = None if any(table.get("default") for table in flat) else DEFAULT_INDEX
    indexes = [] if no_index else [*uv_extras, *pip_extras, *filter(None, [default or usual])]
    return IndexSettings(
        tuple(dict.fromkeys(map(_address, indexes))),
        tuple(dict.fromkeys(url for url in map(_address, filter(None, links)) if _exists(url))),
        strategy in (None, "first-index"),
        tuple(insecure),
        cert,
        variables,
    )


def local_path(url: str) -> Path | None:
    return Path(unquote(urlsplit(url).path)) if url.startswith("file:") else None


def without_secrets(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def _address(place: str) -> str:
    place = re.sub(r"^[\w.-]+=", "", place)  # uv's NAME=URL
    return place if re.match(r"https?://|file:", place) else Path(place).expanduser().resolve().as_uri()


def _exists(url: str) -> bool:
    """pip passes over a folder that is missing, where uv would stop."""
    return (path := local_path(url)) is None or path.exists()


def _config_folders() -> tuple[list[Path], Path]:
    shared = [Path(folder) for folder in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)]
    return shared, Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _pip_settings() -> dict[str, str]:
    """Read here, since an environment made by uv or pipx has no pip to ask."""
    shared, own = _config_folders()
    named = os.environ.get("PIP_CONFIG_FILE", "")
    paths = [*(folder / "pip/pip.conf" for folder in shared), Path("/etc/pip.conf")]
    if not os.path.exists(named):
        mac = Path.home() / "Library/Application Support/pip/pip.conf"
        paths += [Path.home() / ".pip/pip.conf", own / "pip/pip.conf", mac]
    parser = configparser.RawConfigParser()
    try:
        parser.read([] if named == os.devnull else [*paths, Path(sys.prefix, "pip.conf"), named], "utf-8-sig")
    except (configparser.Error, UnicodeError) as error:
        raise InputError(f"Can't read pip's settings: {without_secrets(str(error))}") from None
    pairs = [pair for part in ("global", "install") if part in parser for pair in parser[part].items()]
    pairs += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {name.lower().replace("_", "-"): value for name, value in pairs if value}


def _uv_settings() -> dict[str, Any]:
    shared, own = _config_folders()
    system = [folder / "uv/uv.toml" for folder in (*shared, Path("/etc"))]
    paths = [*[path for path in system if path.is_file()][:1], own / "uv/uv.toml"]
    if named := os.environ.get("UV_CONFIG_FILE"):
        paths = [Path(named)]
    elif os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true", "yes", "on"):
        paths = []
    settings: dict[str, Any] = {}
    for path in filter(Path.is_file, paths):
        try:
            table = tomllib.loads(path.read_text("utf-8-sig"))
        except ValueError as error:
            raise InputError(f"Can't read uv's settings in {path}: {error}.") from None
        for index in table.get("index", []):  # a folder is named from where the file lies
            index["url"] = url if ":" in (url := index.get("url", "")) else str(path.parent / url)
        for name, value in (table | table.get("pip", {})).items():
            settings[name] = value + settings.get(name, []) if isinstance(value, list) else value
    return settings
