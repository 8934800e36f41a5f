"""The job that asks the torch under test whether ops do nothing but compute, by the schemas that it has for them."""

from __future__ import annotations

import contextlib
import importlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

# The libraries of tensor ops, each with the module that registers it where torch does not do so by itself.
_LIBRARIES = {
    "aten": "torch",
    "prims": "torch",
    "onnx": "torch.onnx.ops",
    "quantized_decomposed": "torch.ao.quantization.fx._decomposed",
    "torchao": "torchao",
    "torchvision": "torchvision",
}
# A schema gives a dtype, a layout and a memory format as integers, and a Scalar as a number.
_DATA = {"TensorType", "NumberType"}
_VALUES = _DATA | {"IntType", "FloatType", "ComplexType", "BoolType", "SymIntType", "SymFloatType", "SymBoolType"}
_SETTINGS = {"DeviceObjType", "GeneratorType", "StringType"}


def objections(request: str) -> None:
    """Prints why some ops may not run. `request` is a file that has the names of each op's arguments, in JSON."""
    calls = json.loads(Path(request).read_bytes())
    reasons = {target: _objection(target, names) for target, names in calls.items()}
    print(json.dumps({target: reason for target, reason in reasons.items() if reason}))


def _objection(target: str, argument_names: list[str]) -> str:
    library, name, overload = target.split(".")
    if library not in _LIBRARIES:
        return "is from none of the libraries of tensor ops that we know"
    with contextlib.suppress(ImportError, RuntimeError):
        importlib.import_module(_LIBRARIES[library])
    overloads = getattr(getattr(torch.ops, library), name, None)
    op = getattr(overloads, overload, None)
    if not isinstance(op, torch._ops.OpOverload):
        return f"is unknown to torch {torch.__version__}"
    if not _only_computes(op._schema):
        return "does more than compute on tensors"
    if not set(argument_names) <= {argument.name for argument in op._schema.arguments}:
        return f"is given an argument that it does not have in torch {torch.__version__}"
    return ""


def _only_computes(schema: Any) -> bool:
    """It takes text to name a file, so no op may make text, and one may take it only as a mode of work on its data."""
    taken = {kind for argument in schema.arguments for kind in _kinds(argument.type)}
    operands = {kind for argument in schema.arguments if not argument.is_out for kind in _kinds(argument.type)}
    returned = {kind for result in schema.returns for kind in _kinds(result.type)}
    takes_text_without_data = "StringType" in taken and not operands & _DATA
    return taken <= _VALUES | _SETTINGS and returned <= _VALUES and not takes_text_without_data


def _kinds(type: Any) -> Iterator[str]:
    """A list or an optional value has the kinds of what it holds."""
    if type.kind() in ("ListType", "OptionalType", "TupleType"):
        for held in type.containedTypes():
            yield from _kinds(held)
    else:
        yield type.kind()
