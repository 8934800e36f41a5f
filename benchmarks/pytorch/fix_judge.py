"""`python fix_judge.py TOOL ORIGINAL.pt2 FIXED [SETTING]` exits with 0 if FIXED computes under TOOL what eager does.

It shares no code with `fix`. It calls each tool as the tool's own documentation does, on inputs of its own. With a
SETTING, which is a line of Python that `fix` printed, FIXED is the original.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

_SCALES = (1.0, 0.1, 3.0)
_TOLERANCE = 1e-3  # relative to the largest element of a result


def under_iree(file: Path) -> Callable[..., Any]:
    import iree.compiler
    import iree.runtime

    if file.suffix == ".onnx":
        with tempfile.TemporaryDirectory() as folder:
            importer = [sys.executable, "-m", "iree.compiler.tools.import_onnx", file, "-o", f"{folder}/m.mlir"]
            subprocess.run(importer, check=True)
            binary = iree.compiler.compile_file(f"{folder}/m.mlir", target_backends=["llvm-cpu"])
    else:
        from iree.turbine import aot

        binary = bytes(aot.export(torch.export.load(file)).compile(save_to=None).map_memory())
    module = iree.runtime.load_vm_flatbuffer(binary, driver="local-task")
    entry = next(name for name in module.vm_module.function_names if name.startswith("main") and "$" not in name)
    return lambda *tensors: module[entry](*(each.numpy() for each in tensors))


def under_inductor(file: Path, setting: str) -> Callable[..., Any]:
    model = torch.export.load(file).module()
    if setting.startswith("torch.compile"):
        return eval(setting, {"torch": torch, "model": model})
    exec(setting)
    return torch.compile(model)


def compiled(tool: str, file: Path, setting: str) -> Callable[..., Any]:
    if tool == "iree":
        return under_iree(file)
    if tool == "inductor":
        return under_inductor(file, setting)
    exported = torch.onnx.export(torch.export.load(file), verbose=False)
    assert exported
    return exported


def fresh(example: Any, scale: float) -> Any:
    if not torch.is_tensor(example):
        return example
    if example.is_floating_point():
        return torch.randn_like(example) * scale
    return torch.randint_like(example, int(example.max()) + 1)


def as_array(result: Any) -> Any:
    return result.detach().numpy() if torch.is_tensor(result) else np.asarray(result)


def worst_error(tool: str, original: Path, fixed: Path, setting: str = "") -> float:
    program = torch.export.load(original)
    run = compiled(tool, fixed, setting)
    examples, structure = tree_flatten(program.example_inputs)
    torch.manual_seed(11)
    worst = 0.0
    for scale in _SCALES:
        inputs = [fresh(each, scale) for each in examples]
        results = tree_leaves(run(*(each.clone() for each in inputs if torch.is_tensor(each))))
        args, kwargs = tree_unflatten(inputs, structure)
        wanted = tree_leaves(program.module()(*args, **kwargs))
        # A rewrite may add a last result.
        for got, want in zip(map(as_array, results[: len(wanted)]), map(as_array, wanted), strict=True):
            if got.shape != want.shape or not np.array_equal(np.isnan(got), np.isnan(want)):
                return float("inf")
            worst = max(worst, float(np.nanmax(np.abs(got - want)) / np.nanmax(np.abs(want))))
    return worst


if __name__ == "__main__":
    error = worst_error(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), *sys.argv[4:])
    print(f"off by {error:.1g}")
    sys.exit(not error <= _TOLERANCE)
