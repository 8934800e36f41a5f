"""Copies the repro into the bundle without what is private, and tells what of the owner's remains in it."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oracles import opt as opt_tool
from reducer import files
from reducer.attach.case import Case
from reducer.attach.privacy import Privacy
from reducer.attach.recipe import INPUTS
from reducer.formats.mlir_source import BYTECODE_MAGIC

_LARGEST_TEXT = 1 << 20
_INLINE_ELEMENTS = 512
_PLAIN_SYMBOL = re.compile(r"main|[fg]\d*")
_PLAIN_VALUE = re.compile(r"|g|[vyxcNF]_?\d*")


@dataclass(frozen=True)
class Contents:
    file: str
    needs: tuple[str, ...]  # all that the tool reads
    text: str | None
    text_replays: bool
    names: tuple[str, ...] | None  # of the owner's that remain. None if that can't be told
    data: str | None = None  # the inputs as Python, where they are small


def copy(case: Case, stage: Path, privacy: Privacy) -> Contents:
    data, inputs = None, [INPUTS] * bool(case.inputs)
    if case.inputs:
        data = _as_python(Path(shutil.copyfile(case.inputs, stage / INPUTS)))
    if files.is_onnx(case.file):
        needs, text, replays, names = _onnx(case, stage, privacy)
        return Contents(needs[0], (*needs, *inputs), text, replays, names, data)
    target, content = stage / "repro.mlir", case.file.read_bytes()
    if content.startswith(BYTECODE_MAGIC) and not _as_text(case, target):
        shutil.copyfile(case.file, stage / "repro.mlirbc")
        return Contents("repro.mlirbc", ("repro.mlirbc", *inputs), None, False, None, data)
    text = copy_ir(target if target.exists() else case.file, target, privacy)
    return Contents(target.name, (target.name, *inputs), text, True, names_in(text), data)


def copy_ir(source: Path, target: Path, privacy: Privacy) -> str:
    text = privacy.ir(source.read_bytes().decode(errors="surrogateescape"))
    target.write_bytes(text.encode(errors="surrogateescape"))
    return text


def names_in(ir: str) -> tuple[str, ...]:
    symbols = re.findall(r'(?:@|sym_name = )("[^"\n]*"|[\w$.]+)', ir)
    resources = re.findall(r'dense_resource<(?!__elided__)([^>\n]+)>|loc\(("[^"\n]+")', ir)
    names = (name.strip('"') for name in (*symbols, *map("".join, resources)))
    return tuple(dict.fromkeys(name for name in names if not _PLAIN_SYMBOL.fullmatch(name)))


def _as_text(case: Case, target: Path) -> bool:
    """Bytecode can be neither read nor cleaned, so text takes its place if that shows the bug."""
    for opt in opt_tool.find(case.oracle.runner.programs(), case.oracle.env, case.oracle.tool.opt_tool):
        printed = opt.run(case.file.absolute(), target).ok
        opt.close()
        if printed and case.shows_bug(target):
            return True
    target.unlink(missing_ok=True)
    return False


def _onnx(case: Case, stage: Path, privacy: Privacy) -> tuple[list[str], str | None, bool, tuple[str, ...]]:
    import onnx

    from strategies.onnx import graphs

    model, needs = onnx.load(case.file, format="protobuf", load_external_data=False), ["repro.onnx"]
    moved: dict[str, str] = {}
    for entry in (e for _, tensor in graphs.tensors(model) for e in tensor.external_data if e.key == "location"):
        entry.value = moved.setdefault(entry.value, f"repro.{len(moved)}.data")
    needs += [shutil.copyfile(case.file.parent / old, stage / new).name for old, new in moved.items()]
    _clean(model, privacy)
    (stage / needs[0]).write_bytes(model.SerializeToString())
    names = [*graphs.all_names(model), *(node.name for node in graphs.all_nodes(model)), model.graph.name]
    names += [function.name for function in model.functions]
    for value in (*model.graph.input, *model.graph.output):
        names += [dim.dim_param for dim in value.type.tensor_type.shape.dim]
    kept = tuple(sorted({name for name in names if not _PLAIN_VALUE.fullmatch(name)}))
    if model.ByteSize() > _LARGEST_TEXT:
        return needs, None, False, kept
    text = onnx.printer.to_text(model) + "\n"
    (stage / "repro.onnxtxt").write_text(text, "utf-8")
    parsed = stage.with_name("parsed.onnx")
    try:
        parsed.write_bytes(onnx.parser.parse_model(text).SerializeToString())
    except onnx.parser.ParseError:
        return needs, text, False, kept
    return needs, text, not needs[1:] and case.shows_bug(parsed), kept


def _clean(message: Any, privacy: Privacy) -> None:
    """Exporters write stack traces, with their paths, into doc strings and metadata."""
    for field, value in message.ListFields():
        if field.message_type:
            for each in [value] if hasattr(value, "ListFields") else value:
                _clean(each, privacy)
        elif field.name in ("doc_string", "value", "producer_name") and isinstance(value, str):
            setattr(message, field.name, privacy.text(value))


def _as_python(inputs: Path) -> str | None:
    from oracles import arrays

    loaded = arrays.load(inputs)
    if sum(a.size for a in loaded.values()) > _INLINE_ELEMENTS or any(a.dtype.kind == "V" for a in loaded.values()):
        return None
    rows = []
    for name, array in loaded.items():
        values = ", ".join(str(v) if array.dtype.kind == "f" else repr(v.item()) for v in array.flat)
        dtype = "str" if array.dtype.kind == "U" else array.dtype.name
        rows.append(f'    {name!r}: np.array([{values}], "{dtype}").reshape({array.shape}),\n')
    return f'import numpy as np\nfrom numpy import inf, nan\nnp.savez("{INPUTS}", **{{\n{"".join(rows)}}})\n'
