"""Real git repositories and wheels around a toy compiler, for the histories that no real one can be given."""

import json
import os
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from reducer import Bug, Tool, bisect_file

# It prints the file `state`, and whatever a submodule adds, and fails if that holds an error.
TOY = '#!/bin/sh\nsaid="SAID"\n[ -z "$said" ] || { echo "$said" >&2; exit 1; }\n'
BUILD = """#!/bin/sh
git rev-parse HEAD >> "$BUILDS"
[ -z "$HOOK" ] || sh -c "$HOOK"
if [ -e broken ] || [ "$(cat needs 2>/dev/null)" != "$(cat dep/offers 2>/dev/null)" ]; then
  echo "toy.c: error: it is broken"; exit 1
fi
mkdir -p out/bin
sed "s/SAID/$(cat state dep/state 2>/dev/null)/" toy.sh > out/bin/toycc
chmod +x out/bin/toycc
"""


@dataclass
class Repo:
    path: Path

    def git(self, *arguments: str) -> str:
        command = ["git", "-c", "protocol.file.allow=always", *arguments]
        return subprocess.check_output(command, cwd=self.path, text=True, stderr=subprocess.STDOUT).strip()

    def commit(self, message: str = "", **files: str | None) -> str:
        """Each keyword is a file, with `__` for a slash. With none, an unrelated file is added."""
        for name, text in (files or {f"note{os.urandom(4).hex()}": os.urandom(4).hex()}).items():
            file = self.path / name.replace("__", "/")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.unlink() if text is None else file.write_text(text)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message or "Unrelated")
        return self.head

    def filler(self, count: int) -> list[str]:
        return [self.commit() for _ in range(count)]

    @property
    def head(self) -> str:
        return self.git("rev-parse", "HEAD")

    def snapshot(self) -> dict[Path, bytes]:
        return {path: path.read_bytes() for path in self.path.rglob("*") if path.is_file()}


@dataclass
class Answer:
    status: int
    out: str
    err: str
    report: dict[str, Any]


@pytest.fixture(autouse=True)
def private(tmp_path, tmp_path_factory, monkeypatch):
    """Nothing of the user's is read or written: not the cache, nor git's settings."""
    monkeypatch.setenv("REDUCER_CACHE_DIR", str(tmp_path / "the caché"))
    # Where bytecode is never written, compiling our sources would be most of each test's time.
    if os.environ.get("PYTHONDONTWRITEBYTECODE"):
        monkeypatch.delenv("PYTHONDONTWRITEBYTECODE")
        monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.getbasetemp() / "bytecode"))
    monkeypatch.setenv("BUILDS", str(tmp_path / "builds"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def new_repo(tmp_path):
    def make(name: str) -> Repo:
        (tmp_path / name).mkdir()
        made = Repo(tmp_path / name)
        made.git("init", "-q", "-b", "main")
        return made

    return make


@pytest.fixture
def repo(new_repo) -> Repo:
    made = new_repo("my répo")
    made.commit("Start", **{"build.sh": BUILD, "toy.sh": TOY, "state": "", ".gitignore": "out/\n"})
    made.git("tag", "start")
    return made


@pytest.fixture
def repro(tmp_path) -> Path:
    file = tmp_path / "a répro.mlir"
    file.write_text("func.func @f(%x: i64) {\n  %t = tensor.from_elements %x : tensor<1xi64>\n  return\n}\n")
    return file


@pytest.fixture
def reducer() -> str:
    return str(Path(sys.executable).with_name("reducer"))


@pytest.fixture
def bisect(tmp_path, reducer):
    def run(*arguments: object, **variables: str) -> Answer:
        report = tmp_path / "answer.json"
        report.unlink(missing_ok=True)
        command = [reducer, "bisect", "--json", str(report), *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
        assert "Traceback" not in done.stderr, done.stderr
        stored = json.loads(report.read_text()) if report.exists() else {}
        return Answer(done.returncode, done.stdout, done.stderr, stored)

    return run


@pytest.fixture
def toy(bisect, repo, repro):
    """Bisects the toy compiler's commits."""

    def run(span: str = "start..main", *more: str, tool: str = "out/bin/toycc", **variables: str) -> Answer:
        where = ("--repo", repo.path, "--build", "sh build.sh")
        return bisect(span, repro, *where, "--oracle", "boom", *more, "--", tool, "{}", **variables)

    return run


@pytest.fixture
def search(repo, repro):
    """Bisects the repository through the API, which saves the start of a process. It gives the report's fields."""

    def run(*command: str, span: str = "start..main", bug: Bug | None = None, **options: Any) -> dict[str, Any]:
        if not command:
            command, options = ("out/bin/toycc",), {"build": "sh build.sh", **options}
        bug, tool = bug or Bug(texts=("boom",)), Tool(command=(*command, "{}"))
        return bisect_file(span, repro, bug, tool, **{"repo": repo.path, **options}).report

    return run


@pytest.fixture
def installed(tmp_path):
    """Makes a release of a shell script for `--builds`, and gives the pattern."""

    def make(version: str, text: str, name: str = "toy-opt") -> str:
        (folder := tmp_path / f"toy {version}" / "bin").mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (folder / name).chmod(0o755)
        return str(tmp_path / "toy {version}" / "bin")

    return make


@pytest.fixture
def builds(tmp_path):
    return lambda: (tmp_path / "builds").read_text().split()


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    """Adds a release of `toycc` to the folder `wheels`, which is all that there is: no index is asked."""
    (folder := tmp_path / "wheels").mkdir()
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    for name, value in {"PIP_CONFIG_FILE": os.devnull, "UV_NO_CONFIG": "1", "PIP_NO_INDEX": "1"}.items():
        monkeypatch.setenv(name, value)

    def make(version: str, said: str = "", tag: str = "py3-none-any", program: str = "toycc", commit: str = "") -> Path:
        info, file = f"toycc-{version}.dist-info", folder / f"toycc-{version}-{tag}.whl"
        members = {
            "toycc/__init__.py": f"import sys\ndef main():\n    sys.exit({said!r} or 0)\n",
            "toycc/version.py": f"COMMIT = {commit!r}\n",
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: toycc\nVersion: {version}\n",
            f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
            f"{info}/entry_points.txt": f"[console_scripts]\n{program} = toycc:main\n",
        }
        members[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in [*members, f"{info}/RECORD"])
        with zipfile.ZipFile(file, "w") as archive:
            for name, text in members.items():
                archive.writestr(name, text)
        return file

    return make
