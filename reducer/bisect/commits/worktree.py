"""A checkout of our own, with submodules at their pinned commits.

It borrows the user's objects as an alternate. `git worktree add` would write to the user's repository.
"""

import os
import posixpath
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from oracles import process
from oracles.errors import VersionUnavailable
from oracles.releases import cache
from reducer.bisect.history.repository import GITLINK, History, git

DEPTHS = (256, 1024, 4096, 16384)  # by which a shallow submodule is deepened, in turn
_IDENTITY = {f"GIT_{role}_{part}": "reducer" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}


@dataclass(frozen=True)
class PinnedSubmodule:
    """An entry of .gitmodules, and the commit that it is pinned to."""

    name: str
    path: str
    url: str
    commit: str


class Worktree:
    """One repository's checkout. Each submodule has its own."""

    def __init__(self, path: Path, source: History | None, url: str = "", is_submodule: bool = False) -> None:
        """`source` is the user's copy of the repository, if there is one. `url` has what that lacks."""
        self.path, self._source, self._url = path, source, url
        self._children: dict[str, Worktree] = {}
        self._unreachable, self._is_submodule = False, is_submodule
        path.mkdir(parents=True, exist_ok=True)
        hashes = [f"--object-format={source.git.rev_parse('--show-object-format')}"] if source else []
        # The caller holds this worktree, so any lock is that of a git that was interrupted.
        for lock in (path / ".git").glob("*.lock"):
            lock.unlink()
        git.Git(path).init("-q", *hashes)
        self.history = History(path, is_ours=True)
        if source:
            self._share_objects(source)
        if not self.history.find("HEAD"):  # the user's `git gc` may have dropped the commit we were left at
            self.history.git.symbolic_ref("HEAD", "refs/heads/none")
        if url:
            self.history.git.config("remote.origin.url", url)

    def checkout(self, commit: str, pins: Mapping[str, str] | None = None) -> None:
        """Files that git does not track stay, so that builds are incremental. `pins` overrides submodules."""
        self.fetch(commit)
        wanted = {each.path: each for each in self._submodules(commit)}
        for gone in self._submodules("HEAD"):
            if gone.path not in wanted:
                self._children.pop(gone.path, None)
                shutil.rmtree(self.path / gone.path, ignore_errors=True)
        # Python takes a source for unchanged if its size, and the second of its last change, are the same.
        if ".py\0" in self.history.try_git("diff_tree", "-r", "-z", "--name-only", "HEAD", commit):
            time.sleep(1.02 - time.time() % 1)
        try:
            self.history.git.checkout("-q", "--force", "--detach", "--no-recurse-submodules", commit)
        except git.GitCommandError as error:
            cache.require_room(error.stderr)
            raise VersionUnavailable(f"git can't check it out: {' '.join(error.stderr.split())}") from None
        wanted = {path: each for path, each in wanted.items() if path in (pins or {}) or self._is_used(each)}
        if wanted:  # builds ask `git submodule status` whether they are there
            self.history.try_git("submodule", "init", "--", *wanted)
        for path, submodule in wanted.items():
            child = self._child(submodule)
            try:
                child.checkout((pins or {}).get(path, submodule.commit))
            except VersionUnavailable as error:
                # One that the user does without, and that was never here, is for the build to miss.
                if child._source or child.history.find("HEAD"):
                    raise VersionUnavailable(f"submodule {path}: {error}") from None

    def reverting(self, commit: str, causes: Sequence[str]) -> str:
        """A commit of our own, with the files of `commit` once `causes` are reverted."""
        if not causes:
            return commit
        self.checkout(commit)
        ours = self.history.git
        try:
            for cause in reversed(causes):
                mainline = ["--mainline=1"] if len(self.history.commit(cause).parents) > 1 else []
                ours.revert("--no-commit", *mainline, cause)
            with ours.custom_environment(**_IDENTITY):
                return str(ours.commit_tree("--no-gpg-sign", "-p", commit, "-m", "Revert", ours.write_tree()))
        except git.GitCommandError as error:
            cache.require_room(error.stderr)
            raise VersionUnavailable("it does not revert cleanly") from None

    def deepen(self, old: str, new: str) -> bool:
        """Fetch what a shallow clone lacks between two commits. False if some of it is still missing."""
        for depth in DEPTHS:
            if self.history.has_range(old, new) or not self._url or not self._fetch(f"--deepen={depth}", old, new).ok:
                break
        return self.history.has_range(old, new)

    def submodule(self, commit: str, path: str) -> "Worktree | None":
        return next((self._child(each) for each in self._submodules(commit) if each.path == path), None)

    def fetch(self, commit: str) -> None:
        if self.history.find(commit):
            return
        said = "no address is known"
        # Not every server hands out a commit by its hash.
        for wanted in (commit, "+refs/heads/*:refs/remotes/origin/*") if self._url else ():
            if self._unreachable:
                break
            # Where the user's clone is shallow, the whole history may be gigabytes.
            run = self._fetch(*(["--depth=1"] if wanted == commit and self.history.shallow_roots else []), wanted)
            if self.history.find(commit):
                return
            said = "its remote lacks it" if run.ok else "its remote does not answer"
            self._unreachable = not run.ok and wanted != commit
        raise VersionUnavailable(f"commit {commit[:10]} is not in your clone, and {said}. Fetch it there")

    def _fetch(self, *arguments: str) -> process.Run:
        fetch = ["git", "fetch", "-q", "--no-recurse-submodules", "origin", *arguments]
        run = process.run(fetch, cwd=self.path, env={**os.environ, "GIT_TERMINAL_PROMPT": "0"})
        cache.require_room(run.stderr)
        return run

    def _is_used(self, submodule: PinnedSubmodule) -> bool:
        """What the user builds without, we do too. A build that needs more may fetch it, and then we keep it up."""
        source = self._source
        if self._users_copy(submodule) or (self.path / submodule.path / ".git").exists():
            return True
        if self._is_submodule or source is None:
            return False
        if source.try_git("config", f"submodule.{submodule.name}.update") == "none":
            return False
        # One that the user's commit no longer has, or a clone with none at all, shows no choice of the user's.
        is_listed = source.try_git("ls_tree", "HEAD", "--", submodule.path).startswith(GITLINK)
        return not (is_listed and any(map(self._users_copy, self._submodules("HEAD"))))

    def _users_copy(self, submodule: PinnedSubmodule) -> Path | None:
        if (source := self._source) is None:
            return None
        if source.checkout and (source.checkout / submodule.path / ".git").exists():
            return source.checkout / submodule.path
        stored = source.git_dir / "modules" / submodule.name
        return stored if (stored / "HEAD").exists() else None

    def _share_objects(self, source: History) -> None:
        ours = self.history.git_dir
        (ours / "objects" / "info" / "alternates").write_bytes(bytes(source.git_dir / "objects") + b"\n")
        if (source.git_dir / "shallow").exists():
            shutil.copyfile(source.git_dir / "shallow", ours / "shallow")
        else:
            (ours / "shallow").unlink(missing_ok=True)
        # A partial clone gets the files it lacks from its remote.
        for row in source.try_git("config", "--local", "--get-regexp", r"^remote\.").splitlines():
            key, _, value = row.partition(" ")
            if key.endswith((".url", ".promisor", ".partialclonefilter")):
                self.history.git.config(key, value)
        self._share_sparse_patterns(source)
        # Builds take their version number from `git describe`.
        tags = source.git.for_each_ref("--format=%(objectname) %(refname)", "refs/tags")
        (ours / "packed-refs").write_bytes(os.fsencode(tags + "\n") if tags else b"")

    def _share_sparse_patterns(self, source: History) -> None:
        """What a sparse checkout leaves out, a partial clone has not even fetched."""
        patterns = (source.checkout or source.git_dir) / source.git.rev_parse("--git-path", "info/sparse-checkout")
        is_sparse = patterns.exists() and source.try_git("config", "--bool", "core.sparseCheckout") == "true"
        ours = self.history.git_dir / "info" / "sparse-checkout"
        if is_sparse or ours.exists():
            ours.parent.mkdir(exist_ok=True)
            ours.write_bytes(patterns.read_bytes() if is_sparse else b"/*\n")
            self.history.git.config("core.sparseCheckout", "true")

    def _submodules(self, commit: str) -> list[PinnedSubmodule]:
        rows = self.history.try_git("config", "-z", "--blob", f"{commit}:.gitmodules", "--list").split("\0")
        settings = {key: value for key, _, value in (row.partition("\n") for row in rows)}
        found = []
        for key, path in settings.items():
            if key.startswith("submodule.") and key.endswith(".path"):
                name = key.removeprefix("submodule.").removesuffix(".path")
                meta, _, listed = self.history.try_git("ls_tree", "-z", commit, "--", path).partition("\t")
                if meta.startswith(GITLINK) and listed == f"{path}\0":
                    url = settings.get(f"submodule.{name}.url", "")
                    found.append(PinnedSubmodule(name, path, url, meta.split()[2]))
        return found

    def _child(self, submodule: PinnedSubmodule) -> "Worktree":
        if submodule.path not in self._children:
            source, url = self._source, submodule.url
            if url.startswith(("./", "../")):
                parent = self._url or (source and (source.remote or str(source.checkout or source.git_dir)))
                url = _relative_to(parent or "", url)
            url = (source and source.try_git("config", f"submodule.{submodule.name}.url")) or url
            copy = self._users_copy(submodule)
            child = Worktree(self.path / submodule.path, History(copy) if copy else None, url, is_submodule=True)
            self._children[submodule.path] = child
        return self._children[submodule.path]


def _relative_to(parent: str, url: str) -> str:
    scheme, separator, rest = parent.rpartition("://")
    return scheme + separator + posixpath.normpath(posixpath.join(rest, url))
