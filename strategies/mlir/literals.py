"""Reads and makes constants."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from strategies.data import Array
from strategies.mlir import types
from strategies.mlir.ir import Module, Op, Value
from strategies.mlir.printer import BLOB

LARGEST_FOLDED = 4096  # elements; a larger result would be a new weight
_DENSE = re.compile(r"(dense|dense_resource|sparse)<(.*)> : ((?:tensor|vector|memref)<.*>)", re.DOTALL)
_CONSTANT_OPS = ("arith.constant", "llvm.mlir.constant", "spirv.Constant", "emitc.constant", "stablehlo.constant")
EMPTY_VALUES = {"!llvm.": "llvm.mlir.zero", "!spirv.": "spirv.Undef"}
_HEX = re.compile(r'"0x(?:\0\d+\0|(?:[\dA-Fa-f]{2})*+)"')
_CONSTANT = re.compile(r"const(?!ruct|raint|antofshape|ant_pad)|literal", re.IGNORECASE)


@dataclass(frozen=True)
class Dense:
    """A tensor attribute, taken apart."""

    keyword: str
    body: str
    type: str
    shape: types.Shaped

    @property
    def is_splat(self) -> bool:
        return self.keyword == "dense" and not self.body.startswith(("[", '"'))


def dense(attribute: str) -> Dense | None:
    match = _DENSE.fullmatch(attribute) if attribute.startswith(("dense", "sparse")) else None
    if match and (shape := types.shaped(match[3])):
        return Dense(match[1], match[2], match[3], shape)
    return None


def is_constant(op: Op) -> bool:
    return bool(op.results) and not op.operands and not op.regions and bool(_CONSTANT.search(op.kind))


def is_uninitialised(op: Op) -> bool:
    return op.name.endswith((".empty", ".alloc_tensor", ".undef", ".poison"))


def scalar(element: str, number: float = 1) -> str | None:
    if element == "i1":
        return "true" if number else "false"
    if element.startswith("complex<"):
        return f"({number:.1f}, 0.0)"
    if types.is_scalar(element):
        return f"{number:.1f}" if types.is_float(element) else str(round(number + 0.25))
    return None


def splat(type: str, number: float = 1) -> str | None:
    shape = types.shaped(type)
    text = scalar(shape.element, number) if shape and shape.size is not None else None
    return text and f"dense<{text}> : {type}"


def constant(value: Value, module: Module, attribute: str | None = None) -> Op | None:
    """An op that gives `value` a constant, in a dialect that the program already uses."""
    type, shape = value.type, types.shaped(value.type)
    if shape and shape.kind == "torch":
        attribute = attribute or (splat(types.tensor(shape.dims, shape.element)) if shape.size is not None else None)
        name, key = "torch.vtensor.literal", "value"
    else:
        if not shape and (text := scalar(type)):
            attribute = attribute or (text if type == "i1" else f"{text} : {type}")
        attribute = attribute or (splat(type) if shape and shape.kind != "memref" else None)
        name, key = _constant_op_in_use(module, shape is not None)
    return Op(name, (value,), attributes=((key, attribute),)) if attribute else None


def stand_in(value: Value, module: Module, is_run: bool) -> Op | None:
    """A constant or else, in a program that nothing runs, the empty value of the type's own dialect."""
    if (found := constant(value, module)) or is_run:
        return found
    name = next((name for prefix, name in EMPTY_VALUES.items() if value.type.startswith(prefix)), None)
    return Op(name, (value,)) if name else None


@lru_cache(maxsize=2)
def _constant_op_in_use(module: Module, is_shaped: bool) -> tuple[str, str]:
    for op in module.index.ops.values():
        if is_constant(op) and len(op.attrs) == 1 and not op.name.startswith("torch."):
            type = op.results[0].type
            if bool(types.shaped(type)) if is_shaped else types.is_scalar(type) and "index" not in op.name:
                return op.name, op.attrs[0][0]
    # A translator knows only its own dialect. One that is in use is sure to be known.
    dialects = {op.name.partition(".")[0] for op in module.index.ops.values()}
    own = (name for name in _CONSTANT_OPS if name.partition(".")[0] in dialects)
    return next(own, _CONSTANT_OPS[0]), "value"


def dtype(element: str) -> np.dtype[Any] | None:
    if element == "bf16":
        import ml_dtypes  # noqa: F401  (it takes over a second, and makes the name known)

        return np.dtype("bfloat16")
    if special := {"i1": "bool", "index": "int32", "complex<f32>": "complex64"}.get(element):
        return np.dtype(special)
    match = re.fullmatch(r"([su]?i)(8|16|32|64)|f(16|32|64)", element)
    if not match:
        return None
    return np.dtype(f"float{match[3]}" if match[3] else f"{'uint' if match[1] == 'ui' else 'int'}{match[2]}")


def to_array(attribute: str, module: Module) -> Array | None:
    literal = dense(attribute)
    kind = dtype(literal.shape.element.replace("index", "i64")) if literal else None
    if literal is None or kind is None or literal.keyword == "sparse" or kind.kind == "c":
        return None
    body, shape = literal.body, [dim or 0 for dim in literal.shape.dims]
    if literal.keyword == "dense_resource":
        stored = module.resource_values.get(body)
        if stored is None:
            return None
        flat = np.frombuffer(hex_bytes(stored, module)[4:], kind)  # after the blob's alignment
    elif body.startswith('"0x'):
        flat = np.frombuffer(hex_bytes(body, module), kind)
    else:
        flat = np.array([_number(word, kind) for word in re.findall(r"[^\s,\[\]]+", body)], kind)
    if flat.size == 1:
        return np.broadcast_to(flat.reshape(()), shape)
    return flat.reshape(shape) if flat.size == literal.shape.size else None


def from_array(array: Array, element: str) -> str:
    def text(part: Any) -> str:
        if np.ndim(part):
            return f"[{', '.join(map(text, part))}]"
        if array.dtype.kind in "iub":
            return str(part).lower()
        if not np.isfinite(part):
            return f"0x{np.asarray(part).view(f'u{array.itemsize}'):0{2 * array.itemsize}X}"
        return np.format_float_scientific(part if array.itemsize > 2 else np.float32(part), trim="0")

    body = "" if not array.size else text(array.flat[0] if (array == array.flat[0]).all() else array)
    return f"dense<{body}> : {types.tensor(array.shape, element)}"


def is_hex(text: str) -> bool:
    return text.startswith('"0x') and bool(_HEX.fullmatch(text))


def hex_bytes(quoted: str, module: Module) -> bytes:
    return bytes.fromhex(BLOB.sub(lambda match: str(module.blobs[int(match[1])], "ascii"), quoted)[3:-1])


def _number(word: str, kind: np.dtype[Any]) -> Any:
    if word in ("true", "false"):
        return word == "true"
    if word.startswith("0x"):  # the bits of a NaN or an infinity
        return np.array(int(word, 16), f"u{kind.itemsize}").view(kind)
    return np.array(int(word) % (1 << 64), np.uint64).astype(kind) if kind.kind in "iub" else float(word)
