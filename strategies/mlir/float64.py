"""The same program in f64."""

import re

import numpy as np

from strategies.mlir import literals
from strategies.mlir.ir import Module

_NARROW = re.compile(r"(?:\b|(?<=[\d?]x))(?:b?f16|f32)\b")
_NUMBER = re.compile(r"(\S+) : (b?f16|f32)")


def converted(module: Module) -> Module | None:
    """None if it has no narrower floats. Each constant keeps its very value."""
    seen = False

    def type(text: str) -> str:
        nonlocal seen
        new = _NARROW.sub("f64", text)
        seen |= new != text
        return new

    def attribute(_: str, text: str) -> str:
        number = _NUMBER.fullmatch(text)
        literal = f"dense<{number[1]}> : tensor<{number[2]}>" if number else text
        found = literals.dense(literal)
        array = literals.to_array(literal, module) if found and _NARROW.fullmatch(found.shape.element) else None
        if array is None or not found:
            return type(text)
        body = literals.from_array(np.asarray(array, np.float64), "f64").rpartition(" : ")[0]
        return f"{body[len('dense<') : -1]} : f64" if number else f"{body} : {type(found.type)}"

    def is_idle(name: str, operand: str, result: str) -> bool:
        return name in ("arith.extf", "arith.truncf") and operand == result

    wide = module.map_texts(type, attribute)
    casts = [op for op in wide.index.ops.values() if op.operands and op.results]
    idle = [op for op in casts if is_idle(op.name, op.operands[0].type, op.results[0].type)]
    wide = wide.redirected({op.results[0].id: op.operands[0] for op in idle}).without(op.id for op in idle)
    return wide if seen else None
