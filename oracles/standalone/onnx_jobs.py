"""The jobs that need onnx or onnxruntime."""

from __future__ import annotations

import importlib
import json
import signal
import sys
from pathlib import Path
from typing import Any

from . import clock
from .jobs import _flattened, results_of


def providers() -> None:
    import onnxruntime

    print(*onnxruntime.get_available_providers())


def operators() -> None:
    from onnxruntime.capi import onnxruntime_pybind11_state as core

    print(*{schema.name for schema in core.get_all_operator_schema()})


def optimization_levels() -> None:
    import onnxruntime

    levels = onnxruntime.GraphOptimizationLevel.__members__
    print(*sorted(levels, key=lambda name: int(levels[name])))


def result_types(script: str, model: str, inputs: str, output: str) -> None:
    from onnx.helper import np_dtype_to_tensor_dtype

    tensors = {name: array for name, array in results_of(script, model, inputs).items() if hasattr(array, "dtype")}
    Path(output).write_text(json.dumps({n: (np_dtype_to_tensor_dtype(a.dtype), a.ndim) for n, a in tensors.items()}))


def run_on_each(script: str, model: str, folder: str, seconds: str, *inputs: str) -> None:
    """Loads a model once. The nth file of inputs gives FOLDER/n.npz or, if the tool refuses them, FOLDER/n.txt.

    A set of inputs that takes more than `seconds` of CPU time kills the process.
    """
    import numpy as np

    from . import arrays

    tool: dict[str, Any] = {"__name__": "tool"}
    exec(script, tool)
    run = tool["load"](model, **tool["OPTIONS"])
    print("stage: run", flush=True)
    for number, file in enumerate(inputs):
        partial = Path(folder, "partial")
        signal.setitimer(signal.ITIMER_PROF, float(seconds))
        try:
            results = dict(run(dict(np.load(file))))
        except Exception as error:
            Path(folder, f"{number}.txt").write_text(f"{type(error).__name__}: {error}", "utf-8", "replace")
            continue
        # The file gets its name only when it is whole, since the next set of inputs may kill this process.
        arrays.save(partial, dict(pair for item in results.items() for pair in _flattened(*item)))
        partial.rename(Path(folder, f"{number}.npz"))


def infer(model: str, output: str) -> None:
    import onnx

    loaded = onnx.load(model, load_external_data=False)
    onnx.save(onnx.shape_inference.infer_shapes(loaded, data_prop=True), output)


def convert(model: str, output: str, opset: str) -> None:
    import onnx.version_converter

    onnx.save(onnx.version_converter.convert_version(onnx.load(model, load_external_data=False), int(opset)), output)


def import_model(*arguments: str) -> None:
    """`iree-import-onnx`, without the start of a new interpreter."""
    importer = importlib.import_module("iree.compiler.tools.import_onnx.__main__")
    sys.argv = ["iree-import-onnx", *arguments]
    with clock.timing_the_tool():
        importer.main(importer.parse_arguments())
