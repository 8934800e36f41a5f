"""The formats, and their strategies with those that plug-ins add."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from oracles.errors import InputError
from reducer import files
from reducer.formats.mlir.row import MlirFiles
from reducer.formats.onnx.row import OnnxFiles
from reducer.formats.plug_ins import with_plug_ins
from reducer.formats.pytorch.row import PyTorchFiles
from reducer.formats.row import FileFormat
from strategies import text
from strategies.base import Strategy

FORMATS: dict[str, FileFormat] = {format.name: format for format in (MlirFiles(), OnnxFiles(), PyTorchFiles())}
SUFFIXES = tuple(suffix for format in FORMATS.values() for suffix in format.suffixes)


def of(file: Path) -> FileFormat:
    """The format of a file, by its suffix. A suffix that no format claims counts as the first format's."""
    rows = list(FORMATS.values())
    return next((format for format in rows if file.suffix.lower() in format.suffixes), rows[0])


def require_model(file: Path) -> None:
    """Refuses a file that can't be read, or is compressed or an archive, unless its format is an archive."""
    head = files.require_readable(file)
    if not any(format.takes_packed(file, head) for format in FORMATS.values()):
        files.require_plain(head, str(file))


def suffix_for(head: bytes) -> str:
    """A suffix for a file that has no name, such as standard input, by its first bytes."""
    return next(filter(None, (format.suffix_for(head) for format in FORMATS.values())), SUFFIXES[0])


def strategies(format: str) -> Sequence[Strategy[Any, Any]]:
    return with_plug_ins(FORMATS[format].strategy_table)


def all_strategies() -> Iterator[tuple[str, Sequence[Strategy[Any, Any]]]]:
    """Each table of strategies with its title. They are loaded one at a time, since onnx is slow to import."""
    yield "text", text.STRATEGIES
    yield "MLIR with no reader", with_plug_ins("strategies.custom.table")
    yield from ((format, strategies(format)) for format in FORMATS)


def require_known(names: Sequence[str]) -> None:
    """Refuses a name after `--skip` that no strategy has."""
    for name in names:
        if not any(strategy.name == name for _, table in all_strategies() for strategy in table):
            raise InputError(f"--skip {name} is not a strategy. --list-strategies shows them.")
