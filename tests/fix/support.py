"""Small models, a compiler that lacks an op, and the comparison of a fixed model with its original."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser

from oracles.tools.onnxruntime import CPU, load
from reducer import Tool


def write(graph, opset=18, name="m.onnx"):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "com.microsoft" : 1]>'
    onnx.save(onnx.parser.parse_model(f"{header} {graph}"), name)
    return name


def lacking(op_type):
    """A compiler that gives no results. It finds the op by the bytes of a node's `op_type` field."""
    field = f"\\x22\\x{len(op_type):02x}{op_type}"
    return Tool(shell=f"! LC_ALL=C grep -azqP '{field}' {{}} || {{ echo 'error: no {op_type}' >&2; exit 1; }}")


def under_onnxruntime(file, inputs):
    return next(iter(load(str(file), "ORT_DISABLE_ALL", CPU)(inputs).values()))


def assert_same(found, inputs, run=under_onnxruntime):
    want, got = under_onnxruntime("m.onnx", inputs), run(found.output, inputs)
    assert got.shape == want.shape
    np.testing.assert_allclose(got.astype("f8"), want.astype("f8"), rtol=0.01, atol=0.01 * abs(want).mean())


def assert_same_or_refused(found, inputs, run=under_onnxruntime):
    if found.output:
        assert_same(found, inputs, run)
    else:
        assert not Path("m.fixed.onnx").exists() and found.report["unfixed"]
