"""Finds the tool in a commit's tree, and makes sure that it is that commit's."""

import os
import re
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

from oracles.environment import Environment
from oracles.errors import VersionUnavailable
from oracles.oracle import Oracle
from oracles.programs import is_interpreter
from oracles.spec import Bug, Tool
from oracles.tools import lookup as tools
from oracles.tools.command import program_version
from reducer.bisect import programs
from reducer.bisect.history.repository import History
from reducer.bisect.programs import WrongTool
from reducer.bisect.question import BisectQuestion
from reducer.bisect.search import drift
from reducer.errors import InputError

_FOLDERS = ("*", "*/bin", "*/tools", "*/*/bin", "*/*/tools")
_ADVICE = "Build it inside the tree, and name it by its path from the tree's root, such as build/bin/tool."
_LENT = ".git/lent"  # lists the files that were copied in from the user's checkout
Stamp = list[tuple[str, int, int]]


@dataclass(frozen=True)
class TreeEnvironment(Environment):
    """One in which Python imports from the tree."""

    import_roots: tuple[Path, ...] = ()

    def variables(self, **extra: str) -> dict[str, str]:
        roots = [*map(str, self.import_roots), *filter(None, [os.environ.get("PYTHONPATH")])]
        return super().variables(**extra) | ({"PYTHONPATH": os.pathsep.join(roots)} if roots else {})


@dataclass
class TreeTools:
    """Makes the oracle for each commit of one tree."""

    question: BisectQuestion
    tree: Path
    history: History  # the user's
    builds: bool
    outside_script: str = ""  # a script or interpreter outside the tree, which may or may not use it
    _was_inside: dict[str, bool] = field(default_factory=dict)
    _stamps: dict[str, Stamp] = field(default_factory=dict)

    def oracle(self, commit: str) -> Oracle:
        self._take_back_lent_files()
        built = self._executables()
        bug, tool = self._resolve_tool(built)
        commands, own = programs.commands(bug, tool), tool.under_test
        env = TreeEnvironment(tool.python, self.tree, self._folders(commands, own, built), self._import_roots(own))
        try:
            found = {words[0]: path for words in commands if (path := env.find(words[0]))}
            if module := tools.row(own.builtin).module.partition(".")[0]:
                found = programs.origins(env.interpreter(module), [module], env)
            self._require_own(commit, found, commands)
            return Oracle.open(drift.at_any_source_line(bug), tool, self.question.format.name, env)
        except WrongTool:
            raise
        except InputError as error:
            raise VersionUnavailable(f"the tool can't run from the root of its tree: {error}") from None

    @property
    def runs_tool_from_outside(self) -> bool:
        return bool(self._stamps)

    def require_change(self, old: str, new: str) -> None:
        """A tool outside the tree is the version under test only if the build replaces it."""
        if (stamp := self._stamps.get(old)) and stamp == self._stamps.get(new):
            raise WrongTool(
                f"{stamp[0][0]} ran at both ends, and the build did not change it, so it is not the version "
                f"under test. {_ADVICE}"
            )

    def require_newer(self, commit: str, start: int) -> None:
        """The same, where only one commit is seen: the tool must be newer than the bisection."""
        if (stamp := self._stamps.get(commit)) and all(changed < start for _, _, changed in stamp):
            raise WrongTool(
                f"{stamp[0][0]} has not changed since the bisection began, so it is not the version under test. "
                f"{_ADVICE}"
            )

    def _executables(self) -> dict[str, Path]:
        """By name. Of two with one name, the one that was built last."""
        folders = [self.tree, *(folder for pattern in _FOLDERS for folder in self.tree.glob(f"{pattern}/"))]
        paths = (path for folder in folders if folder.is_dir() for path in folder.iterdir())
        found = [path for path in paths if path.is_file() and os.access(path, os.X_OK)]
        return {path.name: path for path in sorted(found, key=lambda path: path.lstat().st_mtime)}

    def _resolve_tool(self, built: dict[str, Path]) -> tuple[Bug, Tool]:
        bug, tool = self.question.bug, self.question.tool
        if bug.test is not None:
            return replace(bug, test=str(self._users_own(bug.test) or self._in_tree_or_cwd(bug.test))), tool
        changes = {}
        for words in programs.all_commands(bug, tool):
            for before, word in zip(["", *words], words, strict=False):
                flag, equals, path = word.rpartition("=")
                if "-o" not in (before, flag) and (own := self._users_own(path)):
                    changes[word] = [f"{flag}{equals}{own}"]
            plain = programs.plain_name(Path(words[0]).name)
            if os.sep not in words[0] and words[0] not in built and plain in built:
                changes[words[0]] = [plain]
            for word in words[: 2 if is_interpreter(words[0]) else 1]:
                copy = self._copy_in_tree(word)
                if self.question.tool_is_stored and os.sep in word and not self._in_tree(word):
                    name = Path(word).name
                    if copy := copy or built.get(name) or built.get(programs.plain_name(name)):
                        changes[word] = [str(copy)]
                elif copy and Path(word).is_absolute():
                    raise WrongTool(
                        f"{word} is in your own checkout, so it is not the version under test. "
                        f"Name it by its path from the tree's root: ./{copy.relative_to(self.tree)}"
                    )
        bug, tool = programs.both_rewritten(bug, tool, changes)
        python = tool.python and self._in_tree_or_cwd(tool.python)
        return bug, replace(tool, python=python)

    def _users_own(self, word: str) -> Path | None:
        """A script or data file in the user's folder that the tree lacks. Nothing built there is taken for one."""
        if not word or os.path.isabs(word) or not os.path.exists(word) or os.path.lexists(self.tree / word):
            return None
        path, checkout = Path(word).absolute(), self.history.checkout
        if path.is_dir() and os.sep not in word:
            return None  # more likely a plain word, such as a subcommand
        if os.access(path, os.X_OK) and path.is_file() and not programs.script_text(path):
            return None
        if checkout and programs.is_within(path, checkout):
            if checkout == self.tree:
                return path
            if not path.is_file() or not self._untracked(path):
                return self._copy_in_tree(word)
            # Run where it lies, a script would import and call the user's checkout, and not the tree.
            modules = [each for each in path.parent.glob("*.py") if path.suffix == ".py" and self._untracked(each)]
            for file in dict.fromkeys([path, *modules]):
                self._lend(file, checkout)
            return self._copy_in_tree(word)
        return path

    def _untracked(self, path: Path) -> bool:
        """What git ignores may have been built there."""
        return bool(self.history.try_git("ls_files", "--others", "--exclude-standard", "--", str(path)))

    def _lend(self, file: Path, checkout: Path) -> None:
        name = (file.parent.resolve() / file.name).relative_to(checkout.resolve())
        if not os.path.lexists(copy := self.tree / name):
            with (self.tree / _LENT).open("ab") as names:
                names.write(bytes(name) + b"\0")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)

    def _take_back_lent_files(self) -> None:
        """The user may have edited them since. One that this commit has too is the commit's by now."""
        if self.tree != self.history.checkout and (lent := self.tree / _LENT).exists():
            ours = History(self.tree, is_ours=True)
            for name in map(os.fsdecode, filter(None, lent.read_bytes().split(b"\0"))):
                if not ours.try_git("ls_files", "--", name):
                    (self.tree / name).unlink(missing_ok=True)
            lent.unlink()

    def _import_roots(self, tool: Tool) -> tuple[Path, ...]:
        """With no build, the tree's Python packages come before any installed copy of them."""
        roots = () if self.builds or tool.builtin else (self.tree, self.tree / "src")
        return tuple(root for root in roots if any(root.glob("*.py")) or any(root.glob("*/__init__.py")))

    def _copy_in_tree(self, word: str) -> Path | None:
        """The tree's copy of a file in the user's checkout."""
        path, checkout = Path(word).absolute(), self.history.checkout
        if checkout and checkout != self.tree and programs.is_within(path, checkout):
            copy = self.tree / (path.parent.resolve() / path.name).relative_to(checkout.resolve())
            return copy if copy.is_file() else None
        return None

    def _in_tree_or_cwd(self, word: str) -> str:
        places = (self.tree / word, Path(word).absolute())
        return str(next((place for place in places if place.exists()), word))

    def _in_tree(self, word: str) -> bool:
        path = self.tree / word
        return bool(word) and os.path.exists(path) and programs.is_within(path, self.tree)

    def _folders(self, commands: list[list[str]], tool: Tool, built: dict[str, Path]) -> tuple[Path, ...]:
        """Those of the tree that hold a program which the tool, or its script, names with no folder."""
        names = [words[0] for words in commands]
        for script in (self.tree / name for name in list(names) if os.sep in name):
            text = programs.script_text(script) if script.is_file() else ""
            names += re.findall(r"(?<![\w/.-])[\w.+-]+", text)
        if tool.builtin and not tool.python:
            names.append("python")
        return tuple(dict.fromkeys(built[name].parent for name in names if name in built))

    def _require_own(self, commit: str, found: dict[str, Path], commands: list[list[str]]) -> None:
        outside = {name: path for name, path in found.items() if not programs.is_within(path, self.tree)}
        for name in found:
            if self._was_inside.setdefault(name, name not in outside) == (name in outside):
                if name in outside:
                    raise VersionUnavailable(f"its tree has no {name}")
                raise WrongTool(f"An earlier step ran a {name} from outside its tree. {_ADVICE}")
        for path in outside.values():
            self._require_commit(path, commit)
        arguments = (word.rpartition("=")[2] for words in commands for word in words[1:])
        if len(outside) < len(found) or any(map(self._in_tree, arguments)):
            return
        if not outside or any(os.sep in words[0] and words[0] not in found for words in commands):
            return  # the tool is missing, which its run will say
        for name, path in outside.items():
            by_hand = os.sep in name or self.question.bug.test is not None
            if is_interpreter(path.name) or (by_hand and programs.script_text(path)):
                self.outside_script = str(path)
                return
        if not self.builds and self.tree != self.history.checkout:
            raise WrongTool(
                f"{next(iter(outside.values()))} would run, which is not in the commit's tree, so it is not "
                "the version under test. Give --build CMD, and name the tool by its path in the tree."
            )
        stats = {str(path): path.stat() for path in outside.values()}
        self._stamps[commit] = [(path, stat.st_ino, stat.st_ctime_ns) for path, stat in stats.items()]

    def _require_commit(self, program: Path, commit: str) -> None:
        """Compilers name the commit that they were built from. Scripts may take `--version` for a file."""
        if programs.is_compiler(program.name) and not programs.script_text(program):
            for named in re.findall(r"\b[0-9a-f]{40}\b", program_version(program)):
                if not commit.startswith(named) and self.history.find(named):
                    raise WrongTool(
                        f"{program} would run. It was built from {named[:10]}, and not from {commit[:10]}, "
                        f"the version under test. {_ADVICE}"
                    )
