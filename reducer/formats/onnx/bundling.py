"""Copies a model into a bundle, with its text and without what is private."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx

from reducer.formats.row import Bundled, Scrubber
from strategies.onnx import graphs

_LARGEST_TEXT = 1 << 20
_FROM_TEXT = 'import onnx\nonnx.save(onnx.parser.parse_model(open("repro.onnxtxt").read()), "repro.onnx")\n'


def copy(file: Path, stage: Path, scrub: Scrubber, shows_bug: Callable[[Path], bool]) -> Bundled:
    model, moved = onnx.load(file, format="protobuf", load_external_data=False), dict[str, str]()
    for entry in (e for _, tensor in graphs.tensors(model) for e in tensor.external_data if e.key == "location"):
        entry.value = moved.setdefault(entry.value, f"repro.{len(moved)}.data")
    files = ("repro.onnx", *(shutil.copyfile(file.parent / old, stage / new).name for old, new in moved.items()))
    _clean(model, scrub)
    (stage / files[0]).write_bytes(model.SerializeToString())
    if model.ByteSize() > _LARGEST_TEXT:
        return Bundled(files)
    (stage / "repro.onnxtxt").write_text(text := onnx.printer.to_text(model) + "\n", "utf-8")
    try:
        (parsed := stage.with_name("parsed.onnx")).write_bytes(onnx.parser.parse_model(text).SerializeToString())
    except onnx.parser.ParseError:
        return Bundled(files, text)
    if moved or not shows_bug(parsed):
        return Bundled(files, text)
    return Bundled(files, text, "repro.onnxtxt", from_text=_FROM_TEXT)


def _clean(message: Any, scrub: Scrubber) -> None:
    """Exporters write stack traces, with their paths, into doc strings and metadata."""
    for field, value in message.ListFields():
        if field.message_type:
            for each in [value] if hasattr(value, "ListFields") else value:
                _clean(each, scrub)
        elif field.name in ("doc_string", "value", "producer_name") and isinstance(value, str):
            setattr(message, field.name, scrub.text(value))
