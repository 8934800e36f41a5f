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
    """Writes the repro into the folder `stage`. `shows_bug` runs the tool on a file."""
    model = onnx.load(file, format="protobuf", load_external_data=False)
    data_files = _copy_external_data(model, file.parent, stage)
    files = ("repro.onnx", *data_files)
    _clean(model, scrub)
    (stage / "repro.onnx").write_bytes(model.SerializeToString())
    if model.ByteSize() > _LARGEST_TEXT:
        return Bundled(files)

    text = onnx.printer.to_text(model) + "\n"
    (stage / "repro.onnxtxt").write_text(text, "utf-8")
    # The text form can lose what the bug needs, so it stands in for the model only if it shows the bug too.
    try:
        from_text = onnx.parser.parse_model(text)
    except onnx.parser.ParseError:
        return Bundled(files, text)
    parsed = stage.with_name("parsed.onnx")
    parsed.write_bytes(from_text.SerializeToString())
    if data_files or not shows_bug(parsed):
        return Bundled(files, text)
    return Bundled(files, text, "repro.onnxtxt", from_text=_FROM_TEXT)


def _copy_external_data(model: onnx.ModelProto, home: Path, stage: Path) -> list[str]:
    """Copies the model's data files under neutral names, and points the model at the copies. Returns those names."""
    new_names: dict[str, str] = {}
    for _, tensor in graphs.tensors(model):
        for entry in tensor.external_data:
            if entry.key == "location":
                entry.value = new_names.setdefault(entry.value, f"repro.{len(new_names)}.data")
    for old, new in new_names.items():
        shutil.copyfile(home / old, stage / new)
    return list(new_names.values())


def _clean(message: Any, scrub: Scrubber) -> None:
    """Exporters write stack traces, with their paths, into doc strings and metadata."""
    for field, value in message.ListFields():
        if field.message_type:
            for each in [value] if hasattr(value, "ListFields") else value:
                _clean(each, scrub)
        elif field.name in ("doc_string", "value", "producer_name") and isinstance(value, str):
            setattr(message, field.name, scrub.text(value))
