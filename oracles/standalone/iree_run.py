"""Passes arrays to `iree-run-module` and `iree-benchmark-module`, and reads what they give."""

from __future__ import annotations

import json
import mmap
import re
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from . import arrays
from .arrays import Array
from .measurement import CPU, WALL
from .reading import Finished

R = TypeVar("R", bound=Finished)
_RESULT = re.compile(r"(?m)^result\[\d+\]: (?:hal\.buffer_view\n((?:\d+x)*)(\w+)=.*|(\w+)=(.*)|.*)")
BENCHMARK_FLAGS = ("--benchmark_format=json", "--benchmark_min_time=0.02s", "--benchmark_repetitions=5")
_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}

# The end of an `.npy` file is its data.
_WRITE_BYTES = (
    "import sys, zipfile; d = zipfile.ZipFile(sys.argv[1]).read(sys.argv[2]); d = d[len(d) - {count}:]; "
    'open(sys.argv[3], "wb").write({data})'
)
_PACK = "bytes(a & 15 | (b & 15) << 4 for a, b in zip(d[::2], d[1::2] + bytes(1)))"


def run_module(
    execute: Callable[[list[str]], R],
    module: Path,
    entry: str | None,
    device: str,
    given: Path | None,
    work: Path,
    wants_results: bool,
) -> tuple[R, dict[str, Array] | None]:
    """The last run, and its results. `execute` runs `iree-run-module` with these arguments."""
    run = _runner(execute, module, entry, device, given, work)
    # Only a run says how many results there are, and of which types.
    first = run("--output_max_element_count=0")
    if first.status or not wants_results:
        return first, None
    kinds = _RESULT.findall(first.stdout)
    files = [work / f"result{n}.bin" for n in range(len(kinds))]
    second = run(*(f"--output=@{file}" if k[1] else "--output=" for file, k in zip(files, kinds)))
    if second.status:
        return second, None
    results = {}
    for file, (dims, element, scalar, value) in zip(files, kinds):
        if element:
            shape = [int(dim) for dim in dims.split("x")[:-1]]
            flat = np.fromfile(file, _dtype(element)) if file.exists() else np.zeros(0, _dtype(element))
            if flat.dtype.name.endswith("int4") and flat.size < np.prod(shape):
                packed = flat.view(np.uint8)
                flat = np.stack([packed & 15, packed >> 4], 1).ravel()[: np.prod(shape)].view(flat.dtype)
            results[file.stem] = flat.reshape(shape) if flat.size == np.prod(shape) else flat
        elif scalar:
            results[file.stem] = np.array(float(value) if "f" in scalar else int(value), _dtype(scalar))
    return second, results


def benchmark(
    execute: Callable[[list[str]], R], module: Path, entry: str | None, device: str, given: Path | None, work: Path
) -> tuple[R, dict[str, float] | None]:
    """One sample of the time of a call. `execute` runs `iree-benchmark-module` with these arguments."""
    run = _runner(execute, module, entry or synchronous_entry(module), device, given, work)(*BENCHMARK_FLAGS)
    times = next(iter(benchmark_times(run.stdout).values()), None) if run.status == 0 else None
    return run, times


def benchmark_times(printed: str) -> dict[str, dict[str, float]]:
    """By the name of each benchmark, its mean CPU time and median wall time. The first repetition warms up."""
    repetitions: dict[str, list[Any]] = {}
    for row in json.loads(printed or "{}").get("benchmarks", ()):
        if row["run_type"] == "iteration" and not row.get("error_occurred"):
            repetitions.setdefault(row["name"], []).append(row)
    return {
        name: {
            CPU: statistics.mean(row["cpu_time"] * _SECONDS[row["time_unit"]] for row in rows[1:]),
            WALL: statistics.median(row["real_time"] * _SECONDS[row["time_unit"]] for row in rows[1:]),
        }
        for name, rows in repetitions.items()
    }


def synchronous_entry(module: Path) -> str:
    """The function of an imported model. IREE exports it twice, the second time with the suffix `$async`."""
    with module.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
        end = data.find(b"$async\0")
        return data[data.rfind(b"\0", 0, end) + 1 : end].decode(errors="replace") if end > 0 else "main"


def _runner(
    execute: Callable[[list[str]], R], module: Path, entry: str | None, device: str, given: Path | None, work: Path
) -> Callable[..., R]:
    """A function that runs the module on the arrays in `given`, with further flags."""
    inputs = arrays.load(given) if given else {}
    scalars = _scalar_arguments(module, entry)
    for (key, array), type in zip(list(inputs.items()), _argument_types(module, entry)):
        element = re.search(r"(b?f(?:16|32|64))>?$", type)
        if element and "float" in array.dtype.name:  # the compiler may have widened or narrowed them
            inputs[key] = array.astype(_dtype(element[1]), copy=False)

    def run_once(*more: str) -> R:
        flags = [_argument(work / f"input{n}", a, n in scalars) for n, a in enumerate(inputs.values())]
        return execute([*_flags(module, entry, device), *flags, *more])

    def run(*more: str) -> R:
        first = run_once(*more)
        if not ("expected f32" in first.stderr and "have f64" in first.stderr):
            return first
        # The compiler has demoted the doubles.
        inputs.update({key: a.astype(np.float32) for key, a in inputs.items() if a.dtype == np.float64})
        return run_once(*more)

    return run


def pasted(
    inputs: Path, source: Path | None, entry: str | None, device: str, python: str, module: Path = Path("module.vmfb")
) -> list[list[str]]:
    """Commands that run the module on the arrays of an `.npz`. Small ones are spelled out."""
    scalars = _scalar_arguments(source, entry) if source else set()
    folder = inputs.with_suffix("")
    # These commands run in the user's folder, from which `-I` keeps Python from importing.
    given, writing = [], []
    for n, (key, array) in enumerate(arrays.load(inputs).items()):
        if n in scalars or _is_spelled_out(array):
            given.append(f"--input={_inline(array, n in scalars)}")
        elif _fits_npy(array):
            given.append(f"--input=@{folder}/{key.lstrip('/')}.npy")
        else:
            given.append(f"--input={_type(array)}=@{folder}.{n}.bin")
            code = _WRITE_BYTES.format(count=array.nbytes, data=_PACK if array.dtype.name.endswith("int4") else "d")
            writing.append([python, "-I", "-c", code, str(inputs), f"{key}.npy", f"{folder}.{n}.bin"])
    if any(flag.startswith("--input=@") for flag in given):
        writing.append([python, "-I", "-m", "zipfile", "-e", str(inputs), str(folder)])
    return [*writing, ["iree-run-module", *_flags(module, entry, device), *given]]


def _is_spelled_out(array: Array) -> bool:
    """iree-run-module reads no list of `i1` or `i4`."""
    return array.size <= 16 and array.dtype != bool and not array.dtype.name.endswith("int4")


def _fits_npy(array: Array) -> bool:
    """Not so bfloat16 and the narrower types."""
    return array.dtype.isbuiltin != 2


def _packed(array: Array) -> bytes:
    if not array.dtype.name.endswith("int4"):
        return array.tobytes()
    halves = np.frombuffer(array.tobytes() + bytes(array.size % 2), np.uint8) & 15
    return bytes((halves[::2] | halves[1::2] << 4).tobytes())


def _flags(module: Path, entry: str | None, device: str) -> list[str]:
    return [f"--module={module}", f"--device={device}", *([f"--function={entry}"] if entry else [])]


def _scalar_arguments(file: Path, entry: str | None) -> set[int]:
    """Which arguments are plain numbers."""
    return {n for n, type in enumerate(_argument_types(file, entry)) if type[0] in "if"}


def _argument_types(file: Path, entry: str | None) -> list[str]:
    """Each up to its first comma or space. A compiled module holds its signatures as text, like its source."""
    name = re.escape(entry).encode() if entry else rb"[^\s(]+"
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
        found = re.search(rb"func (?:public )?@%s\(([^\n\0]*?)\)(?: ->| \{| attributes|\0)" % name, data)
        return re.findall(r"%\w+: ([^\s,]+)", found[1].decode(errors="replace")) if found else []


def _argument(stem: Path, array: Array, scalar: bool) -> str:
    if scalar:
        return f"--input={_inline(array, scalar)}"
    if not _fits_npy(array):
        stem.with_suffix(".bin").write_bytes(_packed(array))
        return f"--input={_type(array)}=@{stem}.bin"
    np.save(stem, np.asarray(array, order="C"))
    return f"--input=@{stem}.npy"


def _inline(array: Array, scalar: bool) -> str:
    values = ",".join(str(int(value) if array.dtype == bool else value) for value in array.flat)
    return values if scalar else f"{_type(array)}={values}"


def _type(array: Array) -> str:
    name = array.dtype.name.replace("float", "f").replace("int", "i").replace("bool", "i1")
    name = re.sub(r"_(\w+)", lambda match: match[1].upper(), name)  # f8E4M3FN
    return "x".join([*map(str, array.shape), name])


def _dtype(element: str) -> np.dtype[Any]:
    if element in ("i1", "bf16"):
        return np.dtype(bool) if element == "i1" else arrays.bfloat16()
    if element.startswith("f8E") or element in ("i4", "si4", "ui4"):
        return arrays.narrow({"f": f"float8_{element[2:].lower()}", "u": "uint4"}.get(element[0], "int4"))
    match = re.fullmatch(r"(f|[su]?i|cf?)(8|16|32|64|128)", element)
    if not match:
        return np.dtype(np.uint8)  # compared byte by byte
    return np.dtype({"f": "float", "u": "uint", "c": "complex"}.get(match[1][0], "int") + match[2])
