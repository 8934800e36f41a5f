"""The files that a reduction leaves: the repro, which is called OUT, and those that are named after it.

They are its report, its inputs, its text form, scripts, and other failures that the search met on its way.
"""

import contextlib
import itertools
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from oracles.environment import Environment
from oracles.errors import InputError
from oracles.kinds import table as kinds
from oracles.standalone.failure import Failure
from oracles.tools.base import Placement
from reducer import files
from reducer.formats import table as formats
from reducer.formats.candidate import Candidate
from reducer.owned import InTheWay, OwnedFiles
from reducer.stored import report as reports
from reducer.stored.migrations import unlisted_outputs

SHOWN_BYTES = 64 << 10  # of a repro that is shown as text
MAX_OTHERS = 10
LARGEST_OTHER = 64 << 20
# What follows OUT's stem in the names of the files that say where a bug is, and of the other failures.
_LOCATED = re.compile(
    rf"(one-pass|imported|dispatch|before|after|exported)({'|'.join(map(re.escape, formats.SUFFIXES))})"
    r"|dispatch\.(inputs|expected)\.npz|change\.diff|stage-input\.\w+"
)
_OTHER = re.compile(r"other\d+\.(inputs\.npz|\w+|\w+\.data)")


class Output:
    """OUT and the files named after it. All of them are written through `owned`.

    With `is_side_file`, we chose the name `out` ourselves, so a file of the user's may lie there.
    """

    def __init__(
        self, file: Path, out: Path | None, report: Path | None, inputs: Path | None, *, is_side_file: bool = False
    ) -> None:
        formats.require_model(file)
        self._format = format = formats.of(file)
        suffix = format.suffixes[0] if file.suffix.lower() in ("", *format.suffixes[1:]) else file.suffix
        self.out = out or file.with_name(f"{file.stem}.reduced{suffix}")
        if not self.out.name:
            raise InputError(f"-o {self.out} is a folder. Name a file.")
        self.file = file
        self.report = report or files.report_of(self.out)
        self.inputs = files.inputs_of(self.out)
        self.script = self.out.with_suffix(".run.py")
        self.page = self.out.with_suffix(".html")
        self.python = self.out.with_suffix(".py") if format.has_script else None
        self.text = self.out.with_suffix(format.text_suffixes[0]) if format.text_suffixes else None
        self._data = self.out.with_name(f"{self.out.name}.data")  # external weights
        self._others: dict[str, tuple[Candidate, Failure]] = {}
        # A stranger can foresee a default name, and the user may have worked on the file there without typing it.
        has_default_name = self.out.stem in (f"{file.stem}.reduced", f"{file.stem}.fixed")
        named_out = None if is_side_file or has_default_name else self.out
        self.owned = OwnedFiles(
            self.out,
            named=tuple(path for path in (named_out, report) if path),
            keeps_copy_of_out=not is_side_file,
            read=(file, inputs or files.inputs_of(file)),
        )
        if format.is_text_form(self.out):
            raise InputError(f"OUT is a binary model, with its text beside it. Give -o a name that ends in {suffix}.")
        if not is_side_file:
            self._require_usable_names(file, suffix)

    def _require_usable_names(self, file: Path, suffix: str) -> None:
        for path in (self.out, self.report):
            if path.is_symlink() and path not in self.owned.named:
                self.owned.require_free([path])
        if self.out.exists() and not self.out.is_file() and not self.out.is_dir():
            raise InputError(f"-o {self.out} is not a plain file.")
        if formats.of(self.out) is not self._format:
            raise InputError(
                f"-o {self.out} must end in {suffix}, as {file} is {self._format.name}: tools go by the name."
            )
        if self.report.resolve() == self.out.resolve():
            raise InputError(f"{self.out} would be both the repro and its report. Give -o or --json another name.")
        for path in filter(None, (self.out, self.report, self.inputs, self.text)):
            for own in self.owned.read:
                if path.exists() and own.exists() and path.samefile(own):
                    raise InputError(f"Writing {path} would overwrite your own {own}. Give -o another name.")
        for path in (self.out, self.report):
            _require_writable(path)

    @contextlib.contextmanager
    def claimed(self, note: Callable[[str], None]) -> Iterator[None]:
        """Keeps other runs away from OUT. `note` is told of each file that is left alone or kept under a new name."""
        self.owned = replace(self.owned, note=note)
        with files.locked(self.out):
            yield

    def require_free(self, *, is_resumed: bool, locates: bool) -> None:
        """Refuses, before the first run, where a reduction might have to replace or delete a file of the user's."""
        self._adopt_earlier(is_resumed=is_resumed)
        self._require_report_of_no_other()
        self.owned.require_free(self._may_be_written(locates=locates))

    def is_free(self, *, is_resumed: bool) -> bool:
        """As `require_free`, but it answers and does not raise. It is for a name that can be passed over."""
        self._adopt_earlier(is_resumed=is_resumed)
        return all(map(self.owned.is_free, self._may_be_written(locates=True)))

    def require_free_for_fix(self, *, is_resumed: bool) -> None:
        """`fix` writes the model, its weights and its report, and what its command and its lines of Python need."""
        self._adopt_earlier(is_resumed=is_resumed)
        self._require_report_of_no_other()
        self.owned.require_free(
            [self.out, self.report, self._data, *filter(None, (self.inputs, self.script, self.python))]
        )

    def require_free_page(self) -> None:
        if self.page.resolve() in (self.out.resolve(), self.report.resolve()):
            raise InputError(f"The page would overwrite {self.page}. Give -o or --json another name.")
        unlisted_outputs.adopt_page(self.owned, self.page)
        self.owned.require_free([self.page])

    def require_apart(self, others: list[Path]) -> None:
        """`others` are the files that hold the original's external weights."""
        for path in self._always_written():
            for own in others:
                if own.resolve() == path.resolve():
                    raise InputError(f"Writing {self.out} would overwrite your own {own}. Give -o another name.")
        self.owned = replace(self.owned, read=(*self.owned.read, *others))

    def _adopt_earlier(self, *, is_resumed: bool) -> None:
        """Recognises the files of an earlier run that has left no ledger."""
        if not self.report.is_file():
            return
        unhashed = [self.inputs, self.script, self._data, *self._named_after_out(_OTHER)]
        unhashed += [self.text] if self.text else []
        unlisted_outputs.adopt(self.owned, self.report, self._format.suffixes, unhashed, is_resumed)

    def _require_report_of_no_other(self) -> None:
        """`m.mlir` and `m.onnx` have different OUTs, whose reports have one name."""
        if self.owned.is_free(self.report):
            return
        other = Path(str((unlisted_outputs.stored_json(self.report) or {}).get("output") or "")).name
        if other and other != self.out.name:
            raise InTheWay(
                f"{self.report} is the report of {other}, so we won't overwrite it. "
                f"Give -o another name, such as {self.out.stem}-2{self.out.suffix}."
            )

    def _may_be_written(self, *, locates: bool) -> list[Path]:
        # Where the user reduces one of the located files itself, only the step that would write it is left out.
        located = self._named_after_out(_LOCATED) if locates else []
        return [*self._always_written(), *(path for path in located if not self.owned.is_read(path))]

    def _always_written(self) -> list[Path]:
        """Those that any reduction may write, or delete as stale."""
        weights = self._data if self.text else None  # Only ONNX has either.
        paths = (self.out, self.report, self.inputs, self.script, self.python, self.text, weights)
        return [path for path in paths if path]

    def _named_after_out(self, ending: re.Pattern[str]) -> list[Path]:
        start = f"{self.out.stem}."
        beside = sorted(path for path in self.out.parent.iterdir() if path.name.startswith(start))
        return [path for path in beside if ending.fullmatch(path.name.removeprefix(start))]

    def placement(self, best: Candidate, env: Environment) -> Placement:
        """Where the line that the user pastes finds OUT."""
        return Placement(
            str(self.out), None if best.inputs is None else str(self.inputs), str(self.script), env.spelled
        )

    def save(self, candidate: Candidate) -> None:
        self._save(candidate, self.out)

    def save_file(self, file: Path) -> None:
        self.owned.copy(file, self.out)

    def save_script(self, text: str) -> None:
        """The script that the line to paste runs. Most tools need none."""
        if text:
            self.owned.write_text(self.script, text)

    def save_report(self, stored: dict[str, Any]) -> None:
        self.owned.write_text(self.report, reports.file_text(stored))

    def tidy(self, best: Candidate, text: str | None) -> None:
        """Write the text form of a model, and remove what earlier bests left beside OUT."""
        if best.inputs is None:
            self.owned.remove(self.inputs)
        if not self.text:
            return
        if not text:
            self.owned.remove(self.text)
            return
        if self.owned.is_free(self.text):
            self.owned.write_text(self.text, text)
        else:
            self.owned.note(f"{self.text} has appeared or changed during the run, so it does not get the repro's text.")
        if self._data.name.encode() not in self.out.read_bytes():
            self.owned.remove(self._data)

    def remove(self) -> None:
        """Deletes all files of a repro that turns out to be none of the model's bugs."""
        for path in (*self._always_written(), *self._named_after_out(_LOCATED), *self._named_after_out(_OTHER)):
            self.owned.remove(path)

    def copied_to(self, folder: Path, has_inputs: bool) -> tuple[Path, Path | None]:
        """A copy of OUT and of its inputs, which stay as they are while OUT changes."""
        folder.mkdir()
        for path in filter(Path.is_file, (self.out, self.inputs, self._data)):
            shutil.copyfile(path, folder / path.name)
        return folder / self.out.name, folder / self.inputs.name if has_inputs else None

    def set_aside(self, candidate: Candidate, failure: Failure) -> None:
        """Remembers a candidate that fails in another way. Of those that fail alike, the smallest is kept."""
        known = self._others.get(kinds.signature(failure))
        is_better = candidate.size < known[0].size if known else len(self._others) < MAX_OTHERS
        if is_better and candidate.bytes <= LARGEST_OTHER:
            self._others[kinds.signature(failure)] = candidate, failure

    def save_others(self) -> list[tuple[Path, Failure]]:
        """Writes those candidates as `OUT.other1` and so on, passing over names that files of the user's have."""
        saved = []
        numbers = itertools.count(1)
        for candidate, failure in self._others.values():
            names = (self.out.with_suffix(f".other{number}{self.out.suffix}") for number in numbers)
            path = next(name for name in names if self._is_free_with_companions(name))
            self._save(candidate, path)
            saved.append((path, failure))
        return saved

    def _is_free_with_companions(self, path: Path) -> bool:
        return all(map(self.owned.is_free, (path, files.inputs_of(path), path.with_name(f"{path.name}.data"))))

    def _save(self, candidate: Candidate, path: Path) -> None:
        with self.owned.replacing(path) as partial:
            candidate.save(partial)


def _require_writable(path: Path) -> None:
    folder = path.resolve().parent
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    if not folder.is_dir():
        raise InputError(f"Can't write {path}: there is no folder {path.parent}.")
    if path.exists() and not path.is_file():
        return
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Can't write in {folder}: {error.strerror}. Name another place with -o.") from None
