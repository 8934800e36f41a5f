"""`python -m benchmarks.node_fixes [COUNT]` has `fix` cure a seeded sample of the node tests that IREE fails.

Each model that it writes is judged here, with IREE's own programs and onnxruntime, on other inputs than `fix` had.
"""

import itertools
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import iree.runtime
import numpy as np
import onnxruntime
from iree.compiler.tools.import_onnx import __main__ as importer
from onnx.backend.test.loader import load_model_tests

from oracles import warm
from oracles.environment import unwrapped
from reducer import InputError, NotReproduced, Tool, fix_file

Arrays = dict[str, np.ndarray]
_COMPILER = unwrapped(Path(sys.executable).with_name("iree-compile"))
_TARGET = "--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=generic"
_TOLERANCE = {2: 1e-2, 4: 1e-3, 8: 1e-3}  # by the width of a float


def reference(model: bytes, inputs: Arrays) -> list[np.ndarray] | None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL, 4
    try:
        return onnxruntime.InferenceSession(model, options).run(None, inputs)
    except Exception:
        return None


def under_iree(file: Path, inputs: Arrays) -> list[np.ndarray]:
    importer.main(importer.parse_arguments([str(file), "-o", str(mlir := file.with_suffix(".mlir"))]))
    compiled = subprocess.run([_COMPILER, mlir, *_TARGET], capture_output=True, check=True).stdout
    module = iree.runtime.load_vm_flatbuffer(compiled, driver="local-sync")
    name = next(name for name in module.vm_module.function_names if "$" not in name and name != "__init")
    results = module[name](*(a.astype("f") if a.dtype == np.float64 else a for a in inputs.values()))
    return [np.array(each.to_host()) for each in (results if isinstance(results, tuple | list) else [results])]


def agree(got: np.ndarray, want: np.ndarray) -> bool:
    if got.shape != want.shape or want.dtype.kind != "f":
        return got.shape == want.shape and np.array_equal(got.astype(want.dtype), want)
    return np.allclose(got, want, _TOLERANCE[want.itemsize], _TOLERANCE[want.itemsize], equal_nan=True)


def node_tests() -> Iterator[tuple[str, bytes, Arrays]]:
    """Those that take plain tensors, and that onnxruntime runs."""
    cases = load_model_tests(kind="node")
    for case in random.Random(0).sample(cases, len(cases)):
        values = case.data_sets[0][0]
        if all(isinstance(each, np.ndarray | np.generic) for each in values):
            inputs = {value.name: np.asarray(each) for value, each in zip(case.model.graph.input, values, strict=True)}
            if reference(model := case.model.SerializeToString(), inputs):
                yield case.name, model, inputs


def ending(test: tuple[str, bytes, Arrays]) -> tuple[str, str]:
    """Nothing where IREE does not fail."""
    name, model, inputs = test
    warm.keeps_idle_workers = True
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "m.onnx")).write_bytes(model)
        np.savez(
            data := Path(folder, "x.npz"), **{k: a.astype(str) if a.dtype == object else a for k, a in inputs.items()}
        )
        try:
            found = fix_file(file, tool=Tool(builtin="iree"), inputs=data, jobs=1, max_time=30, file_only=True)
        except (InputError, NotReproduced):
            return "", name
        if not found.output:
            return "not cured", f"{name}: {found.report['unfixed'][0]['summary'][:150]}"
        shuffle = np.random.default_rng(1).permutation
        other = {k: shuffle(a.ravel()).reshape(a.shape) if a.size > 8 else a for k, a in inputs.items()}
        other = other if reference(model, other) else inputs
        is_right = all(map(agree, under_iree(found.output, other), reference(model, other) or ()))
        is_random = not all(map(agree, *(reference(model, other) or () for _ in range(2))))
        verdict = (
            "cured" if is_right else "not compared" if is_random or "NOT" in found.report["checked"] else "FALSE FIX"
        )
        return verdict, f"{name}: {' '.join(each['rewrite'] for each in found.report['changes'])}"


if __name__ == "__main__":
    wanted, counts, tests = int(sys.argv[1]) if sys.argv[1:] else 200, Counter[str](), iter(list(node_tests()))
    with ProcessPoolExecutor(os.cpu_count()) as pool:
        while counts.total() < wanted and (batch := list(itertools.islice(tests, 40))):
            for verdict, text in pool.map(ending, batch):
                if verdict and counts.total() < wanted:
                    counts[verdict] += 1
                    print(f"{verdict:13}{text}", flush=True)
    print(f"Of {counts.total()} that IREE fails: {', '.join(f'{n} {verdict}' for verdict, n in counts.most_common())}.")
