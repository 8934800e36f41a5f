"""Runs a program and saves its results, or compares two such files. It needs numpy, and the tool under test.

results.py onnxruntime OUT.npz MODEL LEVEL PROVIDER [INPUTS.npz]
results.py iree OUT.npz iree-run-module FLAGS...
results.py differ GOT.npz WANT.npz RTOL ATOL     exits 0 if they differ, and 3 if they agree
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
from typing import Any

import numpy as np

AGREE = 3


def onnxruntime(out: str, model: str, level: str, provider: str, inputs: str = "") -> int:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = ort.InferenceSession(model, options, providers=[provider])
    session.disable_fallback()
    if session.get_providers()[0] != provider:
        sys.exit(f"{provider} is not available")
    if inputs:
        types = {arg.name: arg.type for arg in session.get_inputs() + session.get_overridable_initializers()}
        given = {key: a.astype(object) if a.dtype.kind == "U" else a for key, a in np.load(inputs).items()}
        feed = {k: list(map(np.asarray, a)) if "seq(" in types[k] else a for k, a in given.items() if k in types}
        np.savez(out, *tensors(session.run(None, feed)))
    return 0


def tensors(value: Any) -> list[Any]:
    if isinstance(value, (list, dict)):
        return [array for item in (value.values() if isinstance(value, dict) else value) for array in tensors(item)]
    array = np.asarray(value)
    return [] if value is None else [array.astype(str) if array.dtype == object else array]


def iree(out: str, *command: str) -> int:
    """One run tells the results' types, and a second one writes their exact bytes."""
    first = subprocess.run([*command, "--output_max_element_count=0"], capture_output=True, text=True)
    if "expected f32" in first.stderr and (demoted := tuple(map(as_f32, command))) != command:
        return iree(out, *demoted)
    if first.returncode:
        print(first.stderr, file=sys.stderr)
        return first.returncode if first.returncode > 0 else 128 - first.returncode
    blocks = [block.split() for block in re.split(r"(?m)^result\[\d+\]:", first.stdout)[1:]]
    outputs = [f"--output=@{out}.{n}.bin" if b[0] == "hal.buffer_view" else "--output=" for n, b in enumerate(blocks)]
    subprocess.run([*command, *outputs], check=True, stdout=subprocess.DEVNULL)
    np.savez(out, *(iree_result(block, f"{out}.{n}.bin") for n, block in enumerate(blocks)))
    return 0


def as_f32(flag: str) -> str:
    """IREE demotes f64 arguments, unless it is told not to."""
    if flag.startswith("--input=@") and (array := np.load(flag[9:])).dtype == np.float64:
        np.save(f"{flag[9:]}.f32", array.astype(np.float32))
        return f"{flag}.f32.npy"
    return flag.replace("f64=", "f32=") if flag.startswith("--input=") else flag


def iree_result(words: list[str], file: str) -> Any:
    if words[0] != "hal.buffer_view":
        kind, _, number = words[0].partition("=")
        return np.array(float(number) if "f" in kind else int(number or 0))
    *dims, element = words[1].partition("=")[0].split("x")
    raw = np.fromfile(file, np.uint8) if os.path.exists(file) else np.zeros(0, np.uint8)
    flat: Any = raw
    if element == "bf16":  # the top half of an f32, which numpy can hold
        flat = (raw.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    elif sized := re.fullmatch(r"s?([fiuc])[if]?(8|16|32|64|128)", element):
        flat = raw.view(f"{sized[1]}{int(sized[2]) // 8}")
    shape = [int(dim) for dim in dims]
    return flat.reshape(shape) if flat.size == np.prod(shape) else flat


def differ(got_file: str, want_file: str, rtol: str, atol: str) -> int:
    """Each tolerance is a list with commas, one number a result."""
    got, want = list(np.load(got_file).values()), list(np.load(want_file).values())
    found = [f"expected {len(want)} results, got {len(got)}"] * (len(got) != len(want))
    for n, (ours, theirs) in enumerate(zip(got, want)):  # noqa: B905
        relative, absolute = (float((each.split(",")[n:] or [each.split(",")[-1]])[0]) for each in (rtol, atol))
        if ours.dtype.kind in "iub" and theirs.dtype.kind in "iub" and ours.itemsize == theirs.itemsize:
            ours = ours.view(theirs.dtype)  # IREE's integers carry no sign
        if ours.shape != theirs.shape:
            found.append(f"result {n}: expected shape {theirs.shape}, got {ours.shape}")
            continue
        same = ours == theirs
        if theirs.dtype.kind in "fc" or (theirs.dtype.kind in "iu" and (relative or absolute)):
            wide = np.result_type(theirs, np.float64)
            same = np.isclose(ours.astype(wide), theirs.astype(wide), relative, absolute, equal_nan=True)
        if not np.all(same):
            found.append(f"result {n}: expected\n{theirs}\ngot\n{ours}")
    print("\n".join(found) or "the results agree")
    return 0 if found else AGREE


if __name__ == "__main__":
    verbs: dict[str, Any] = {"onnxruntime": onnxruntime, "iree": iree, "differ": differ}
    sys.exit(verbs[sys.argv[1]](*sys.argv[2:]))
