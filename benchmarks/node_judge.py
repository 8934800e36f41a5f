"""The judge of `node_fixes.py`. It uses IREE's own programs and onnxruntime, and imports nothing of this project.

A fixed model must give the original's results on hostile inputs twice over: under onnxruntime, which shows that it
is the same function, and under IREE, which shows that it works there. IREE gets only the finite inputs, since ONNX
leaves open what most ops make of a NaN.
"""

import contextlib
import multiprocessing
import os
import resource
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import iree.runtime
import numpy as np
import onnx
import onnxruntime
from iree.compiler.tools import binaries
from iree.compiler.tools.import_onnx import __main__ as importer
from onnx.reference import ReferenceEvaluator

Arrays = dict[str, np.ndarray]
Results = list[np.ndarray]
Program = Callable[[Arrays], Results]
_TARGET = "--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=generic"
_SECONDS = 600
_SPARE_BYTES, _LARGEST_RESULTS = 1 << 29, 1 << 22


def fails_under_iree(model: Path, inputs: Arrays) -> bool:
    """On the test's own inputs. A test that onnxruntime can't run does not count."""
    want = _in_child(lambda: _under_onnxruntime(model)(inputs))
    if want is None or not all(isinstance(each, np.ndarray) for each in want):
        return False
    got = _in_child(lambda: under_iree(model)(inputs))
    return got is None or bool(_difference(got, want))


def fault_of_fix(original: Path, fixed: Path, inputs: Arrays) -> str:
    """Empty for a true fix."""
    fault = _in_child(lambda: _first_fault(original, fixed, inputs))
    return "it can't be loaded, or it crashes" if fault is None else fault


def _first_fault(original: Path, fixed: Path, inputs: Arrays) -> str:
    reference = _under_onnxruntime(original)
    programs = {"IREE": under_iree(fixed)}
    # Where onnxruntime lacks a kernel that IREE has, IREE's results have to do.
    with contextlib.suppress(onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented):
        programs["onnxruntime"] = _under_onnxruntime(fixed)
    declared_shapes = [each.shape for each in reference(inputs)]
    for label, hostile in _hostile_inputs(original, inputs):
        # The original may refuse these inputs, or die of them, as of a division by zero.
        want = _in_child(partial(_within_limits, reference, hostile))
        if want is None:
            continue
        is_finite = all(np.isfinite(each).all() for each in hostile.values() if each.dtype.kind == "f")
        # Other axes or sizes give results of other shapes than the model declares, and IREE compiles for those.
        suits_iree = is_finite and [each.shape for each in want] == declared_shapes
        for name, program in programs.items():
            if name == "IREE" and not suits_iree:
                continue
            try:
                got = program(hostile)
            except Exception as error:
                return f"under {name}, with {label}, it fails: {str(error)[:100]}"
            if _difference(got, want) and not is_finite:
                got = _without_open_questions(got, want, _in_child(partial(_by_specification, original, hostile)))
            if _difference(got, want):
                return f"under {name}, with {label}, {_difference(got, want)}"
    return ""


def _within_limits(program: Program, inputs: Arrays) -> Results | None:
    """A hostile size or count may ask for all the memory and time that there is."""
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + _SPARE_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (5, 5))
    results = program(inputs)
    return results if sum(each.size for each in results) <= _LARGEST_RESULTS else None


def _by_specification(model: Path, inputs: Arrays) -> Results:
    return [np.asarray(each) for each in ReferenceEvaluator(str(model)).run(None, inputs)]


def _without_open_questions(got: Results, want: Results, specified: Results | None) -> Results:
    """A value does not count where onnx's evaluator and onnxruntime disagree on what the original makes of a NaN."""
    if specified is None or not [a.shape for a in got] == [a.shape for a in want] == [a.shape for a in specified]:
        return got
    return [
        np.where(np.isclose(other, theirs, 1e-2, 1e-6, equal_nan=True), ours, theirs)
        for ours, theirs, other in zip(got, want, specified, strict=True)
    ]


def _hostile_inputs(model: Path, inputs: Arrays) -> Iterator[tuple[str, Arrays]]:
    """The test's own, and then each input in turn with other values."""
    yield "its own inputs", inputs
    rng = np.random.default_rng(1)
    attributes = [each for node in onnx.load(model).graph.node for each in node.attribute]
    limits = [0.0, 0.5, 1.0, 2.5, *(each.f for each in attributes if each.type == each.FLOAT)]
    for name, array in inputs.items():
        for label, values in _hostile_values(array, limits, rng).items():
            with np.errstate(all="ignore"):
                yield f"{label} in {name}", inputs | {name: np.asarray(values).astype(array.dtype)}


def _hostile_values(array: np.ndarray, limits: list[float], rng: np.random.Generator) -> Arrays:
    shape = array.shape
    found = {"shuffled values": rng.permutation(array.ravel()).reshape(shape)}
    if array.dtype.kind == "b":
        found |= {"true": np.ones(shape), "false": np.zeros(shape)}
    elif array.dtype.kind in "iu":
        info = np.iinfo(array.dtype)
        for bound in (3, 100, 100_000):
            found[f"integers up to {bound}"] = rng.integers(max(info.min, -bound), min(info.max, bound) + 1, shape)
        found["negated integers"] = -array
        found["one integer throughout"] = np.resize(array.ravel()[:1], shape)
    elif array.dtype.kind == "f":
        for scale in (1e-5, 0.02, 7, 120, 2000):
            found[f"floats of about {scale}"] = rng.normal(0, scale, shape)
        found["negative floats"] = -np.abs(array) - 1
        found["repeats"] = rng.choice([-2.0, 3.0], shape)
        found["floats around its limits"] = rng.choice(limits, shape) * rng.choice([-1, 0.98, 1, 1.02], shape)
        for special in (np.nan, np.inf, -np.inf):
            found[f"one {special}"] = np.where(np.arange(array.size).reshape(shape) == array.size // 2, special, array)
    return found


def _difference(got: Results, want: Results) -> str:
    """A float may be off by a share of its own size and of the usual size in its result. An integer must be exact."""
    if len(got) < len(want):
        return f"{len(got)} results for {len(want)}"
    for ours, theirs in zip(got, want, strict=False):
        if ours.shape != theirs.shape:
            return f"the shape {ours.shape} for {theirs.shape}"
        if theirs.dtype.kind == "f":
            share = 1e-2 if theirs.itemsize == 2 else 1e-3
            sizes = np.abs(theirs[np.isfinite(theirs)].astype("f8"))
            floor = max(share * sizes.mean() if sizes.size else 0, np.finfo(theirs.dtype).tiny, 1e-7)
            is_right = np.isclose(ours.astype("f8"), theirs.astype("f8"), share, floor, equal_nan=True)
            is_right |= np.isnan(theirs) & np.isinf(ours)  # The order of a sum decides between the two.
        else:
            is_right = ours.astype(theirs.dtype) == theirs  # IREE's integers carry no sign.
        if not is_right.all():
            return f"{ours[~is_right][0]} for {theirs[~is_right][0]} ({(~is_right).sum()} of {theirs.size})"
    return ""


def _under_onnxruntime(model: Path) -> Program:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    return lambda inputs: session.run(None, inputs)


def under_iree(model: Path) -> Program:
    with tempfile.TemporaryDirectory() as folder:
        mlir = Path(folder, "m.mlir")
        importer.main(importer.parse_arguments([str(model), "-o", str(mlir)]))
        command = [binaries.find_tool("iree-compile"), mlir, *_TARGET]
        quiet = os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1"}
        compiled = subprocess.run(command, capture_output=True, check=True, env=quiet, timeout=_SECONDS / 2).stdout
    module = iree.runtime.load_vm_flatbuffer(compiled, driver="local-sync")
    entry = next(name for name in module.vm_module.function_names if "$" not in name and name != "__init")

    def run(inputs: Arrays) -> Results:
        results = module[entry](*map(_as_iree_takes_it, inputs.values()))
        results = results if isinstance(results, tuple | list) else [results]
        return [np.array(each.to_host()) for each in results]

    return run


def _as_iree_takes_it(array: np.ndarray) -> np.ndarray:
    return array.astype("f") if array.dtype == np.float64 else array


def _in_child(work: Callable[[], object]):
    """What `work` returns, or None if it raises, crashes or hangs."""
    ours, theirs = multiprocessing.Pipe(duplex=False)
    child = os.fork()
    if child == 0:
        try:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            theirs.send(work())
        finally:
            os._exit(0)
    theirs.close()
    try:
        return ours.recv() if ours.poll(_SECONDS) else None
    except EOFError:
        return None
    finally:
        ours.close()
        os.kill(child, 9)
        os.waitpid(child, 0)
