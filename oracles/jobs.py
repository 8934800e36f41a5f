"""What a warm worker can do. This runs in the environment under test, and imports nothing of ours."""

from __future__ import annotations

import importlib
import sys
from typing import Any

UNAVAILABLE = 125


def stage(name: str) -> None:
    print(f"stage: {name}", flush=True)


def version(*modules: str) -> None:
    for module in modules:
        print(module, importlib.import_module(module).__version__)


def providers() -> None:
    import onnxruntime

    print(*onnxruntime.get_available_providers())


def load(model: str, optimise: str, provider: str) -> Any:
    import onnxruntime as ort

    stage("load")
    options = ort.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    level = "ORT_ENABLE_ALL" if optimise == "on" else "ORT_DISABLE_ALL"
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
    session = ort.InferenceSession(model, options, providers=[provider])
    session.disable_fallback()
    if session.get_providers()[0] != provider:
        print(f"error: {provider} is not available: onnxruntime fell back to the CPU", file=sys.stderr)
        sys.exit(UNAVAILABLE)
    return session


def run(session: Any, inputs: str) -> dict[str, Any]:
    import numpy as np

    stage("run")
    saved, feed = np.load(inputs), {}
    for value in session.get_inputs() + session.get_overridable_initializers():
        if value.name in saved:
            array = saved[value.name]
            array = array.astype(object) if array.dtype.kind == "U" else array
            # A sequence is stored stacked, along a first axis of its own.
            feed[value.name] = [np.asarray(item) for item in array] if "seq(" in value.type else array
    return dict(zip([value.name for value in session.get_outputs()], session.run(None, feed)))  # noqa: B905


def run_model(model: str, optimise: str, provider: str, inputs: str = "", outputs: str = "") -> None:
    """Load a model in onnxruntime and, given inputs, run it."""
    session = load(model, optimise, provider)
    results = run(session, inputs) if inputs else {}
    if outputs:
        save_results(outputs, results)


def result_types(model: str, inputs: str, output: str) -> None:
    import json

    from onnx.helper import np_dtype_to_tensor_dtype

    results = run(load(model, "off", "CPUExecutionProvider"), inputs)
    tensors = {name: array for name, array in results.items() if hasattr(array, "dtype")}
    with open(output, "w") as out:
        json.dump({name: (np_dtype_to_tensor_dtype(a.dtype), a.ndim) for name, a in tensors.items()}, out)


def save_results(path: str, results: dict[str, Any]) -> None:
    import zipfile

    import numpy as np

    def flatten(name: str, value: Any) -> list[tuple[str, Any]]:
        if isinstance(value, (list, dict)):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            return [pair for key, item in items for pair in flatten(f"{name}[{key}]", item)]
        return [] if value is None else [(name, np.asarray(value))]

    with zipfile.ZipFile(path, "w") as archive:
        for name, array in (pair for item in results.items() for pair in flatten(*item)):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array.astype(str) if array.dtype == object else array)


def check(model: str, level: str = "full") -> None:
    """onnx's checker. The full level adds strict shape inference."""
    import onnx

    stage("check")
    # Given a path, the full check would write the inferred shapes back in some releases.
    loaded = onnx.load(model, load_external_data=False)
    try:
        onnx.checker.check_model(loaded, full_check=level == "full")
    except onnx.checker.ValidationError:
        onnx.checker.check_model(model)  # only a path lets it find external data. A true fault shows again
        if level == "full":
            onnx.shape_inference.infer_shapes(loaded, check_type=True, strict_mode=True)


def infer(model: str, output: str) -> None:
    import onnx

    loaded = onnx.load(model, load_external_data=False)
    onnx.save(onnx.shape_inference.infer_shapes(loaded, data_prop=True), output)


def import_model(*arguments: str) -> None:
    """`iree-import-onnx`, without the start of a new interpreter."""
    importer = importlib.import_module("iree.compiler.tools.import_onnx.__main__")
    sys.argv = ["iree-import-onnx", *arguments]
    importer.main(importer.parse_arguments())


def print_mlir(source: str, output: str, *flags: str) -> None:
    """Stands in for `iree-opt`, which wheels up to 20240724.964 lack."""
    ir = importlib.import_module("iree.compiler.ir")
    with ir.Context(), open(source, "rb") as file:
        text = ir.Module.parse(file.read()).operation.get_asm(
            print_generic_op_form="--mlir-print-op-generic" in flags,
            enable_debug_info="--mlir-print-debuginfo" in flags,
        )
    with open(output, "w", encoding="utf-8") as out:
        out.write(text)


JOBS: dict[str, Any] = {
    job.__name__: job for job in (version, providers, run_model, result_types, check, infer, import_model, print_mlir)
}


def main(argv: list[str]) -> int:
    try:
        JOBS[argv[0]](*argv[1:])
    except Exception as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr)
        return UNAVAILABLE if isinstance(error, ImportError) else 1
    return 0
