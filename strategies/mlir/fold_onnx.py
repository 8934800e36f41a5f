"""Evaluates constant `torch.operator "onnx.*"` ops by turning them back into an ONNX model."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from onnx import helper, numpy_helper

from strategies.mlir import literals, syntax, types
from strategies.mlir.attributes import opset
from strategies.mlir.context import Context
from strategies.mlir.ir import Module, Op, Value
from strategies.mlir.literals import LARGEST_FOLDED

_PREFIX = "torch.onnx."


def fold(module: Module, targets: Sequence[Op], cone: Sequence[Op], context: Context) -> dict[int, Op]:
    imports = [helper.make_opsetid("", int((opset(module, targets[0]) or "21").split()[0]))]
    try:
        nodes = [_node(op, module) for op in cone if op.name != "torch.constant.none"]
    except ValueError:
        return {}
    outputs = [helper.make_empty_tensor_value_info(_name(op.results[0])) for op in targets]
    graph = helper.make_graph(nodes, "constants", [], outputs)
    arrays = context.evaluate_onnx(helper.make_model(graph, opset_imports=imports, ir_version=10))
    folded = {}
    for op, array in zip(targets, arrays or (), strict=False):
        shape = types.shaped(op.results[0].type)
        if shape and array.size <= LARGEST_FOLDED and array.dtype == literals.dtype(shape.element):
            name = (("name", '"onnx.Constant"'),)
            value = ((f"{_PREFIX}value", literals.from_array(array, shape.element)),)
            properties, attributes = (name, value) if op.properties else ((), name + value)
            folded[op.id] = replace(op, operands=(), properties=properties, attributes=attributes)
    return folded


def _name(value: Value) -> str:
    return "" if value.type == "!torch.none" else f"v{value.id}"


def _node(op: Op, module: Module) -> Any:
    if op.name == "torch.vtensor.literal":
        kind, attributes = "Constant", {"value": op.get("value") or ""}
    elif op.kind.startswith("onnx."):
        kind = op.kind.removeprefix("onnx.")
        attributes = {key.removeprefix(_PREFIX): text for key, text in op.attrs if key.startswith(_PREFIX)}
    else:
        raise ValueError(op.name)
    values = {key: _attribute(text, module) for key, text in attributes.items()}
    return helper.make_node(kind, list(map(_name, op.operands)), list(map(_name, op.results)), **values)


def _attribute(text: str, module: Module) -> Any:
    if text.startswith("["):
        return [_attribute(item, module) for item in syntax.split(text[1:-1])]
    if text.startswith('"'):
        return text[1:-1]
    if number := re.fullmatch(r"([^\s<]+)(?: : (\w+))?", text):
        return float(number[1]) if types.is_float(number[2] or "") else int(number[1])
    found = literals.dense(text)
    array = literals.to_array(text, module) if found and (found.shape.size or 0) <= 256 * LARGEST_FOLDED else None
    if array is None:
        raise ValueError(text)
    return numpy_helper.from_array(array.copy())
