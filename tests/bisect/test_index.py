"""Index settings, listings and what goes into an environment, against an index on this machine."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from oracles.releases import index_settings, packages
from oracles.spec import Bug, Tool
from reducer.bisect import programs
from reducer.bisect.job import VersionScope
from reducer.bisect.question import BisectQuestion
from reducer.bisect.releases.pypi import PyPI
from reducer.errors import InputError
from tests.support.tools import chain, run


@pytest.fixture
def index(wheel, monkeypatch):
    """Serves the pages that are put in it, to `user:p@ss` only, and is the index that pip is set to."""
    pages: dict[str, bytes] = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            allowed = self.headers["Authorization"] == "Basic dXNlcjpwQHNz"
            body = pages.get(self.path, b"") if allowed else b""
            self.send_response(200 if body else 404 if allowed else 401)
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.delenv("PIP_NO_INDEX")
        monkeypatch.setenv("PIP_INDEX_URL", f"http://user:p%40ss@127.0.0.1:{server.server_port}/simple")
        yield pages
        server.shutdown()


def publish(index, package: str, dates: dict[str, str], **more) -> None:
    names = {version: f"{package.replace('-', '_')}-{version}-py3-none-any.whl" for version in dates}
    files = [
        {
            "filename": name,
            "url": name,
            "hashes": {},
            "upload-time": f"{dates[version]}T00:00:00Z" if dates[version] else None,
            **more.get(version, {}),
        }
        for version, name in names.items()
    ]
    index[f"/simple/{package}/"] = json.dumps({"files": files}).encode()


def test_uv_installs_from_the_index_that_only_pip_was_told_of(index, wheel):
    file = wheel("1.0")
    index["/simple/toycc/"] = f'<a href="../../{file.name}">{file.name}</a>'.encode()
    index[f"/{file.name}"] = file.read_bytes()
    index["/simple/toycc/"] += b'<a href="toycc-2.0-py3-none-any.whl"></a>'
    source = PyPI("toycc", VersionScope(package="toycc"), BisectQuestion(file, Bug(), Tool()))
    assert [each.name for each in source.between("1.0", "2.0", lambda _: None)] == ["1.0", "2.0"]
    with source.using("1.0") as installed:
        assert (installed.programs, installed.modules) == ({"toycc"}, ("toycc",))


def test_irees_rename_schemes_and_companions(index):
    publish(index, "iree-compiler", {"20240410.859": "", "20241104.1068": ""})
    publish(index, "iree-runtime", {"20240410.859": ""})
    publish(index, "iree-base-compiler", {"3.10.0": "", "2.9.0": "", "3.7.1": ""})
    publish(index, "iree-base-runtime", {"3.10.0": "", "3.7.0": ""})
    where = index_settings.configured()
    line = packages.between(packages.history("IREE_compiler", where), "IREE_compiler", "20240410.859", "3.10", where)
    assert [release.name for release in line] == ["20240410.859", "20241104.1068", "2.9.0", "3.7.1", "3.10.0"]
    runtimes = packages.counterparts("iree-compiler", where)
    needs = programs.packages(Bug(mismatch=True), Tool(builtin="iree"), "ONNX")
    wanted = [packages.requirements(r, runtimes, needs) for r in line]
    assert wanted[0][:2] == ["iree-compiler==20240410.859", "iree-runtime==20240410.859"]
    assert wanted[3][:2] == ["iree-base-compiler==3.7.1", "iree-base-runtime==3.7.0"]
    assert [each.partition("<=")[0] for each in wanted[3][2:]] == ["onnx", "onnxruntime"]
    assert [bool(packages.constraints(release)) for release in line] == [True, False, False, False, False]


def test_backports_keep_their_place_and_withdrawn_releases_are_left_out(index):
    dates = {"2023.1": "2023-01-01", "1.0": "2024-01-01", "1.0.1": "2024-09-01", "1.1": "2024-02-01"}
    dates |= {"1.2": "2024-03-01", "1.3": "2024-04-01", "2.0rc1": "2024-05-01", "2.0": "2024-06-01"}
    publish(index, "toycc", dates, **{"1.2": {"yanked": "broken"}, "1.3": {"requires-python": ">=4"}})
    where = index_settings.configured()
    line = packages.between(packages.history("toycc", where), "toycc", "2023.1", "2.0", where)
    assert [release.name for release in line] == ["2023.1", "1.0", "1.0.1", "1.1", "1.3", "2.0"]
    assert [release.name for release in line if release.wheel is None] == ["1.3"]


def test_an_unreachable_index_is_named_without_its_password(index, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("PIP_INDEX_URL", f"http://user:secret@127.0.0.1:{closed.getsockname()[1]}/simple")
        with pytest.raises(InputError, match=r"Can't reach the index at http://127\.0\.0\.1:"):
            packages.history("toycc", index_settings.configured())


def test_settings_files(wheel, monkeypatch):
    monkeypatch.delenv("PIP_NO_INDEX")
    Path("pip.conf").write_text(
        "\ufeff[global]\r\nindex_url = http://a.invalid/%41\r\nfind-links = missing\r\n"
        "[install]\r\nextra-index-url =\r\n  http://b.invalid\r\n  http://c.invalid\r\n"
    )
    monkeypatch.setenv("PIP_CONFIG_FILE", "pip.conf")
    found = index_settings.configured()
    assert found.indexes == ("http://b.invalid", "http://c.invalid", "http://a.invalid/%41")
    assert not found.first_only and not any("missing" in link for link in found.links)
    Path("uv.toml").write_text(
        '[[index]]\nurl = "http://d.invalid"\n[[index]]\nurl = "http://e.invalid"\ndefault = true'
    )
    monkeypatch.setenv("UV_CONFIG_FILE", "uv.toml")
    found = index_settings.configured()
    assert (found.indexes[0], found.indexes[-1], found.first_only) == ("http://d.invalid", "http://e.invalid", True)


def test_max_time_holds_for_an_index_that_never_answers(wheel, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.delenv("PIP_NO_INDEX")
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{silent.getsockname()[1]}/simple")
        done = run(
            "reducer", "bisect", "1..2", chain(1, 0), "--package", "x", "--max-time", 1, "--", "x", "{}", status=1
        )
    assert "--max-time" in done.stdout + done.stderr
