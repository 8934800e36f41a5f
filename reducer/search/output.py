"""The files that a reduction leaves: OUT, its inputs and text, and other failures met on the way."""

import os
import shutil
from pathlib import Path

from oracles.environment import Environment
from oracles.errors import InputError
from oracles.kinds import table as kinds
from oracles.standalone.failure import Failure
from oracles.tools.base import Placement
from reducer import files
from reducer.formats import table as formats
from reducer.formats.base import SCRIPT_HEAD
from reducer.formats.candidate import Candidate

SHOWN_BYTES = 64 << 10  # of a repro that is shown as text
MAX_OTHERS = 10
LARGEST_OTHER = 64 << 20


class Output:
    """OUT and the files named after it. It refuses names that would lose a file of the user's."""

    def __init__(self, file: Path, out: Path | None, report: Path | None, inputs: Path | None) -> None:
        formats.require_model(file)
        format = formats.of(file)
        suffix = format.suffixes[0] if file.suffix.lower() in ("", *format.suffixes[1:]) else file.suffix
        self.out = out or file.with_name(f"{file.stem}.reduced{suffix}")
        if not self.out.name:
            raise InputError(f"-o {self.out} is a folder. Name a file.")
        self._file = file
        self.report = report or files.report_of(self.out)
        self.inputs = files.inputs_of(self.out)
        self.script = self.out.with_suffix(".run.py")
        self.python = self.out.with_suffix(".py") if format.has_script else None
        self.text = self.out.with_suffix(format.text_suffixes[0]) if format.text_suffixes else None
        self._data = self.out.with_name(f"{self.out.name}.data")  # external weights
        if format.is_text_form(self.out):
            raise InputError(f"OUT is a binary model, with its text beside it. Give -o a name that ends in {suffix}.")
        if formats.of(self.out) is not format:
            raise InputError(f"-o {self.out} must end in {suffix}, as {file} is {format.name}: tools go by the name.")
        self._others: dict[str, tuple[Candidate, Failure]] = {}
        if self.report.resolve() == self.out.resolve():
            raise InputError(f"{self.out} would be both the repro and its report. Give -o or --json another name.")
        for path in filter(None, (self.out, self.report, self.inputs, self.text)):
            for own in filter(None, (file, inputs)):
                if path.exists() and own.exists() and path.samefile(own):
                    raise InputError(f"Writing {path} would overwrite your own {own}. Give -o another name.")
        if self.out.exists() and not self.out.is_file() and not self.out.is_dir():
            raise InputError(f"-o {self.out} is not a plain file.")
        if self.python and self.python.exists() and not self.python.read_bytes().startswith(SCRIPT_HEAD.encode()):
            raise InputError(f"Writing {self.python} would overwrite your own. Give -o another name.")
        for path in (self.out, self.report):
            _require_writable(path)

    def require_apart(self, others: list[Path]) -> None:
        """`others` are the files that hold the original's external weights."""
        for own in others:
            if own.resolve() in (self._data.resolve(), self.out.resolve()):
                raise InputError(f"Writing {self.out} would overwrite your own {own}. Give -o another name.")

    def placement(self, best: Candidate, env: Environment) -> Placement:
        """Where the line that the user pastes finds OUT."""
        return Placement(
            str(self.out), None if best.inputs is None else str(self.inputs), str(self.script), env.spelled
        )

    def save(self, candidate: Candidate) -> None:
        _save(candidate, self.out)

    def save_file(self, file: Path) -> None:
        with files.replacing(self.out) as partial:
            shutil.copyfile(file, partial)

    def tidy(self, best: Candidate, text: str | None) -> None:
        """Write the text form of a model, and remove what earlier bests left beside OUT."""
        stale = [self.inputs] if best.inputs is None else []
        if self.text and text:
            files.write_text(self.text, text)
        elif self.text:
            stale.append(self.text)
        if self.text and text and self._data.name.encode() not in self.out.read_bytes():
            stale.append(self._data)
        for path in stale:
            path.unlink(missing_ok=True)

    def remove(self, others: list[str]) -> None:
        """Of a repro that turns out to be none of the model's bugs."""
        for path in filter(
            None, (self.out, self.report, self.inputs, self.script, self.python, self.text, self._data, *others)
        ):
            if Path(path).is_file():
                Path(path).unlink()

    def copied_to(self, folder: Path, has_inputs: bool) -> tuple[Path, Path | None]:
        """A copy of OUT and of its inputs, which stay as they are while OUT changes."""
        folder.mkdir()
        for path in filter(Path.is_file, (self.out, self.inputs, self._data)):
            shutil.copyfile(path, folder / path.name)
        return folder / self.out.name, folder / self.inputs.name if has_inputs else None

    def set_aside(self, candidate: Candidate, failure: Failure) -> None:
        """Keeps the smallest file of each kind."""
        known = self._others.get(kinds.signature(failure))
        is_better = candidate.size < known[0].size if known else len(self._others) < MAX_OTHERS
        if is_better and candidate.bytes <= LARGEST_OTHER:
            self._others[kinds.signature(failure)] = candidate, failure

    def save_others(self) -> list[tuple[Path, Failure]]:
        saved = []
        for n, (candidate, failure) in enumerate(self._others.values(), 1):
            if (path := self.out.with_suffix(f".other{n}{self.out.suffix}")).resolve() == self._file.resolve():
                continue
            _save(candidate, path)
            saved.append((path, failure))
        return saved


def _save(candidate: Candidate, path: Path) -> None:
    with files.replacing(path) as partial:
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
        (probe := folder / f".{path.name}.{os.getpid()}").touch()
        probe.unlink()
    except OSError as error:
        raise InputError(f"Can't write in {folder}: {error.strerror}. Name another place with -o.") from None
