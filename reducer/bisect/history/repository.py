"""Reads a git repository. Nothing here writes to one."""

import contextlib
import os
import re
import tempfile
import threading
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import psutil

from oracles import deadline
from reducer.errors import InputError
from reducer.stored.bisection import Version

try:
    import git as git
except ImportError:  # GitPython looks for the program as it is imported
    raise InputError("--repo needs git, which is not on PATH. Install it.") from None

GITLINK = "160000"
_TRUNKS = ("HEAD", "main", "master", "trunk", "develop")
# Git sets these for hooks and aliases. They would aim our commands, and the build's, at the user's checkout.
_REPO_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


@dataclass(frozen=True)
class Commit:
    """A commit's parents and message."""

    hash: str
    parents: tuple[str, ...]
    author: str
    date: str
    subject: str
    body: str


@dataclass(frozen=True)
class Move:
    """A submodule's step from one pinned commit to another."""

    path: str
    old: str
    new: str


class History:
    """A repository, opened for reading."""

    def __init__(self, path: Path, is_ours: bool = False) -> None:
        for name in _REPO_VARIABLES:
            os.environ.pop(name, None)
        if not path.is_dir():
            raise InputError(f"--repo {path} is not a folder. Give the path of a clone.")
        self.path = path
        self.git = _git_in(path.absolute())
        status, found, said = self.git.rev_parse("--git-common-dir", with_extended_output=True, with_exceptions=False)
        if status:
            reason = "" if "not a git repository" in said else f" ({said.partition(chr(10))[0]})"
            raise InputError(f"{path} is not a git repository{reason}. Give --repo the path of a clone.")
        self.git_dir = (path / found).resolve()
        top = self.try_git("rev_parse", "--show-toplevel")
        self.checkout = Path(top) if top else None
        # Paths in patches start at the top, whichever of its folders was named.
        self.git = _git_in(self.checkout or self.git_dir)
        if not is_ours and self.try_git("config", "--get-regexp", r"^(remote\..*\.promisor|extensions\.partialclone)$"):
            # Reading a patch makes a partial clone fetch the files that it lacks. They go to a folder of ours.
            self._fetched = tempfile.TemporaryDirectory(prefix="reducer-objects-")
            Path(self._fetched.name, "info").mkdir()
            Path(self._fetched.name, "info", "alternates").write_bytes(bytes(self.git_dir / "objects") + b"\n")
            no_upkeep = f"{os.environ.get('GIT_CONFIG_PARAMETERS', '')} 'maintenance.auto=false' 'gc.auto=0'".strip()
            self.git.update_environment(GIT_OBJECT_DIRECTORY=self._fetched.name, GIT_CONFIG_PARAMETERS=no_upkeep)

    def try_git(self, command: str, *arguments: str) -> str:
        """The output of a command that may well fail, or nothing."""
        run = getattr(self.git, command)
        status, output, _ = run(*arguments, with_extended_output=True, with_exceptions=False)
        return "" if status else str(output)

    def find(self, revision: str) -> str | None:
        return self.try_git("rev_parse", "--verify", "-q", "--end-of-options", f"{revision}^{{commit}}") or None

    def resolve(self, revision: str) -> str:
        if found := self.find(revision):
            return found
        advice = self._unshallow_advice or "Check the spelling, or run: git fetch --tags"
        raise InputError(f"{self.path} has no revision {revision}. {advice}")

    def is_ancestor(self, old: str, new: str) -> bool:
        return self.try_git("merge_base", old, new) == old

    def line(self, old: str, new: str) -> list[str]:
        """The commits from `old` to `new`, each a parent of the next: the first, where it leads there.

        If `old` is on a branch of its own, the line starts where that branch left.
        """
        base = self.try_git("merge_base", old, new)
        if old == new:
            raise InputError(f"Both ends are the commit {old[:10]}. Give a range with commits in it.")
        if not base:
            advice = self._unshallow_advice or "Give two commits of one project."
            raise InputError(f"{old[:10]} and {new[:10]} are unrelated: they share no history. {advice}")
        if base == new:
            raise InputError(f"The ends are swapped: {new[:10]} is older than {old[:10]}. Write OLD..NEW.")
        rows = self.git.rev_list("--ancestry-path", "--parents", f"{base}..{new}").splitlines()
        parents = {commit: rest for commit, *rest in map(str.split, rows)}
        if not self.has_range(base, new):
            raise InputError(f"Some commits of the range are missing. {self._unshallow_advice}")
        line = [new]
        while line[-1] != base:
            line.append(next(each for each in parents[line[-1]] if each in parents or each == base))
        return line[::-1]

    def has_range(self, old: str, new: str) -> bool:
        """False where a shallow clone lacks commits between the two."""
        roots = self.shallow_roots
        return not roots or roots.isdisjoint(self.git.rev_list(f"{old}...{new}").split())

    def changed_files(self, old: str, new: str) -> dict[str, list[str]]:
        """By commit. It reads no file, so it is quick, and fetches nothing into a partial clone."""
        flags = ("--format=%x00%H", "--name-only", "--no-renames", "--no-relative", "--diff-merges=first-parent")
        text = self.git.log(*flags, "--ignore-submodules=none", "--first-parent", f"{old}..{new}", "--")
        return {commit: list(filter(None, files)) for commit, *files in map(str.splitlines, text.split("\0")[1:])}

    def branch(self, tip: str, known: str) -> list[str]:
        """The first parents of `tip` that `known` lacks, oldest first, after the commit they start from."""
        rows = self.git.rev_list("--first-parent", "--parents", "--reverse", tip, f"^{known}").splitlines()
        return [*rows[0].split()[1:2], *(row.split()[0] for row in rows)] if rows else []

    def commits(self, *selection: str) -> list[Commit]:
        text = self.git.log("-z", "--format=%H%n%P%n%an%n%as%n%s%n%b", *selection)
        rows = (row.split("\n", 5) for row in _printable(text).split("\0") if row)
        return [Commit(row[0], tuple(row[1].split()), *map(str.strip, row[2:])) for row in rows]

    def commit(self, revision: str) -> Commit:
        return self.commits("-1", revision, "--")[0]

    def moves(self, before: str, after: str) -> list[Move]:
        fields = self.git.diff_tree("-r", "-z", "--ignore-submodules=none", before, after).split("\0")
        rows = ((meta.lstrip(":").split(), path) for meta, path in zip(fields[::2], fields[1::2], strict=False))
        return [Move(path, meta[2], meta[3]) for meta, path in rows if meta[:2] == [GITLINK, GITLINK]]

    def trunks(self, commit: str) -> list[str]:
        """The tips of the main branches that hold a commit. A revert on any other may never have landed."""
        rows = self.git.for_each_ref("--format=%(objectname) %(refname)", "refs/heads", "refs/remotes")
        refs = [row.split(" ", 1) for row in rows.splitlines()]
        main = [tip for tip, name in refs if re.sub(r"refs/(heads|remotes/[^/]+)/", "", name) in _TRUNKS]
        local = [tip for tip, name in refs if name.startswith("refs/heads/")]
        for tips in (main, [self.find("HEAD"), self.find("@{upstream}"), *local]):
            if holding := [tip for tip in dict.fromkeys(tips) if tip and self.is_ancestor(commit, tip)]:
                return holding
        return []

    def details(self, revision: str) -> Version:
        commit = self.commit(revision)
        link = self.home and f"{self.home}/commit/{commit.hash}"
        return Version(commit.hash, commit.subject, commit.author or "?", commit.date, link)

    @cached_property
    def tags(self) -> set[str]:
        return set(self.git.for_each_ref("--format=%(refname:strip=2)", "refs/tags").split())

    @cached_property
    def remote(self) -> str:
        return self.try_git("config", "remote.origin.url") or self.try_git("config", "remote.upstream.url")

    @cached_property
    def home(self) -> str | None:
        return home_page(self.remote)

    @property
    def shallow_roots(self) -> set[str]:
        file = self.git_dir / "shallow"
        return set(file.read_text().split()) if file.exists() else set()

    @property
    def _unshallow_advice(self) -> str:
        return "This is a shallow clone. Run: git fetch --unshallow" if self.shallow_roots else ""


def home_page(remote: str) -> str | None:
    """The web address of a remote, without the user name or token that it may hold."""
    if "://" not in remote and (short := re.fullmatch(r"(?:[^@/]+@)?([\w.-]+\.\w+):/?(.+)", remote)):
        remote = f"ssh://{short[1]}/{short[2]}"
    parts = urlsplit(remote)
    if parts.scheme not in ("http", "https", "ssh", "git") or not parts.hostname:
        return None
    host = parts.netloc.rpartition("@")[2] if parts.scheme.startswith("http") else parts.hostname
    return f"https://{host}{quote(parts.path.rstrip('/').removesuffix('.git'), safe='/%')}"


class _GitInTime(git.Git):
    """Stops at the limit of --max-time. A checkout, or the patches of a long range, can take minutes."""

    def execute(self, command: Any, **how: Any) -> Any:  # type: ignore[override]
        deadline.check()
        seconds = deadline.seconds_left()
        if seconds > threading.TIMEOUT_MAX:
            return super().execute(command, **how)
        # GitPython's `kill_after_timeout` leaves its timer running after Ctrl-C, and the exit would wait for that.
        timer = threading.Timer(seconds, _kill_child, [list(map(str, command))])
        timer.daemon = True
        timer.start()
        try:
            return super().execute(command, **how)
        finally:
            timer.cancel()
            deadline.check()  # the output of a git that was killed is no answer


def _kill_child(argv: list[str]) -> None:
    """With all that it has started, such as a fetch for a partial clone, which holds its pipes open."""
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error):
            if child.cmdline()[1:] == argv[1:]:
                for member in (*child.children(recursive=True), child):
                    member.kill()


def _git_in(folder: Path) -> git.Git:
    command = _GitInTime(folder)
    command.update_environment(GIT_LITERAL_PATHSPECS="1", GIT_OPTIONAL_LOCKS="0")
    command.set_persistent_git_options(c=["log.showSignature=false", "log.follow=false", "core.quotePath=false"])
    return command


def _printable(text: str) -> str:
    """Messages are other people's text: no terminal escapes, and no bytes that can't be printed."""
    return re.sub(r"[\x01-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "", text)
