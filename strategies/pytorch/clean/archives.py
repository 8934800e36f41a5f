"""Writes the zip of a clean copy. It has the layout of the file, so that the torch that wrote that can read it."""

import json
import math
import tempfile
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from strategies.base import TooLarge
from strategies.pytorch import pickles, reader, tensors
from strategies.pytorch.archive import CONSTANTS, DTYPES, GRAPH, SAMPLES, WEIGHTS, Archive, config_of, pickle_of
from strategies.pytorch.clean.programs import CleanProgram
from strategies.pytorch.clean.values import only_item
from strategies.pytorch.pickles import SavedTensor, Storage

_FIXED_MEMBERS = {"archive_format": "pt2", "archive_version": "0", ".data/version": "6\n", "byteorder": "little"}
_FILE_STEMS = {WEIGHTS: "weight", CONSTANTS: "tensor"}
_DTYPE_NUMBERS = {name: number for number, name in DTYPES.items()}
_STRIDED = 7  # the layout of a dense tensor
_MOST_MADE_UP = 1 << 28  # elements of an input


def write(clean: CleanProgram, original: Archive, out: Path, work: Path) -> None:
    """`work` takes the data that is made up for a program without example inputs."""
    held = _held_tensors(clean, original)
    examples = _example_inputs(clean, original, work)
    original.verify_checksums()
    with zipfile.ZipFile(out, "w") as archive:
        for folder, by_name in held.items():
            if original.has_pickled_weights:
                _write_pickle(archive, pickle_of(folder), by_name)
            else:
                _write_tensors(archive, folder, by_name)
        archive.writestr(_member(GRAPH), json.dumps(clean.json))
        _write_pickle(archive, SAMPLES, (examples, {}))
        for name, content in _FIXED_MEMBERS.items():
            archive.writestr(_member(name), content)


def _held_tensors(clean: CleanProgram, original: Archive) -> dict[str, dict[str, SavedTensor]]:
    """By folder, and by our names."""
    ours, theirs = clean.json["graph_module"], original.graph["graph_module"]
    found: dict[str, dict[str, SavedTensor]] = {WEIGHTS: {}, CONSTANTS: {}}
    for our_spec, their_spec in zip(ours["signature"]["input_specs"], theirs["signature"]["input_specs"], strict=True):
        kind, about = only_item(our_spec)
        if kind in ("user_input", "constant_input"):
            continue
        meta = ours["graph"]["tensor_values"][about["arg"]["name"]]
        tensor = original.held(their_spec[kind][f"{kind}_name"], DTYPES[meta["dtype"]])
        is_in_state_dict = kind == "parameter" or about.get("persistent", False)
        found[WEIGHTS if is_in_state_dict else CONSTANTS][about[f"{kind}_name"]] = _on_device(tensor, meta)
    return found


def _example_inputs(clean: CleanProgram, original: Archive, work: Path) -> tuple[Any, ...]:
    ours, theirs = clean.json["graph_module"], original.graph["graph_module"]
    saved, examples = reader.examples(original), list[Any]()
    for spec, their_value in zip(ours["signature"]["input_specs"], theirs["graph"]["inputs"], strict=True):
        kind, about = only_item(spec)
        if kind == "constant_input":
            examples.append(reader.literal(about["value"]))
        elif kind == "user_input" and "as_sym_int" in about["arg"]:
            size = ours["graph"]["sym_int_values"][about["arg"]["as_sym_int"]["as_name"]]
            examples.append(reader.example_size(size))
        elif kind == "user_input":
            meta = ours["graph"]["tensor_values"][about["arg"]["as_tensor"]["name"]]
            their_name = their_value["as_tensor"]["name"]
            examples.append(_on_device(saved.get(their_name) or _made_up(their_name, meta, work), meta))
    return tuple(examples)


def _made_up(name: str, meta: Any, work: Path) -> SavedTensor:
    """The same numbers as the reader makes up."""
    dtype, shape = DTYPES[meta["dtype"]], tuple(map(reader.example_size, meta["sizes"]))
    if math.prod(shape) > _MOST_MADE_UP:
        raise TooLarge(f"it has no example inputs, and one of the shape {list(shape)} is too large to make up")
    with tempfile.NamedTemporaryFile(dir=work, delete=False) as file:
        file.write(tensors.seeded(name, dtype, shape).array.tobytes())
        return SavedTensor(Storage(Path(file.name), 0, file.tell()), dtype, 0, shape, tensors.contiguous(shape))


def _on_device(tensor: SavedTensor, meta: Any) -> SavedTensor:
    return replace(tensor, device=reader.literal({"as_device": meta["device"]}))


def _write_pickle(archive: zipfile.ZipFile, name: str, value: Any) -> None:
    with archive.open(_member(name), "w", force_zip64=True) as out:
        pickles.save(value, out)


def _write_tensors(archive: zipfile.ZipFile, folder: str, by_name: Mapping[str, SavedTensor]) -> None:
    files: dict[Storage, str] = {}
    config = {}
    for name, tensor in by_name.items():
        file = files.setdefault(tensor.storage, f"{_FILE_STEMS[folder]}_{len(files)}")
        config[name] = {
            "path_name": file,
            "is_param": tensor.is_parameter,
            "use_pickle": False,
            "tensor_meta": _tensor_meta(tensor),
        }
    for storage, file in files.items():
        storage.copy_into(archive, _member(f"data/{folder}/{file}").filename)
    archive.writestr(_member(config_of(folder)), json.dumps({"config": config}))


def _tensor_meta(tensor: SavedTensor) -> dict[str, Any]:
    device, _, index = tensor.device.partition(":")
    return {
        "dtype": _DTYPE_NUMBERS[tensor.dtype],
        "sizes": [{"as_int": size} for size in tensor.shape],
        "requires_grad": tensor.requires_grad,
        "device": {"type": device, "index": int(index) if index else None},
        "strides": [{"as_int": stride} for stride in tensor.strides],
        "storage_offset": {"as_int": tensor.offset},
        "layout": _STRIDED,
    }


def _member(name: str) -> zipfile.ZipInfo:
    """It has no date, so that the same program gives the same bytes."""
    return zipfile.ZipInfo(f"model/{name}")
