"""What a warm worker, or a bundle's script, can ask for. It runs in the environment under test."""

from __future__ import annotations

import dis
import importlib
import json
import re
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import clock

OUR_FAULT, UNAVAILABLE = 123, 125
OUR_FAULT_SAYS = "an error in ir-reducer's own code"
SAME_BUG, NO_BUG, OTHER_FAILURE = 0, 1, 2


def version(*modules: str) -> None:
    for module in modules:
        print(module, importlib.import_module(module).__version__)


def package_versions(*packages: str) -> None:
    from importlib import metadata

    owners: Any = getattr(metadata, "packages_distributions", dict)()  # such as onnxruntime-gpu for onnxruntime
    for package in packages:
        print(package, metadata.version(owners.get(package, [package])[0]))


def names_in(module: str) -> None:
    """The strings of a compiled module that could be names."""
    data = Path(importlib.import_module(module).__file__ or "").read_bytes()
    print(b" ".join(dict.fromkeys(re.findall(rb"\0([A-Z]\w{5,60})(?=\0)", data))).decode())


def run_model(script: str, model: str, inputs: str = "", outputs: str = "") -> None:
    """Load a model by a tool's script and, given inputs, run it."""
    results = results_of(script, model, inputs)
    if outputs:
        from . import arrays

        arrays.save(Path(outputs), dict(pair for item in results.items() for pair in _flattened(*item)))


def results_of(script: str, model: str, inputs: str) -> dict[str, Any]:
    import numpy as np

    names: dict[str, Any] = {"__name__": "tool"}
    exec(script, names)
    given = dict(np.load(inputs)) if inputs else {}
    with clock.timing_the_tool():
        run = names["load"](model, **names["OPTIONS"])
        if not (run and inputs):
            return {}
        print("stage: run", flush=True)
        return dict(run(given))


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    import numpy as np

    if isinstance(value, (list, dict)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flattened(f"{name}[{key}]", item)
    elif value is not None:
        array = np.asarray(value)
        yield name, array.astype(str) if array.dtype == object else array


def run_module(module: str, entry: str, device: str, inputs: str, outputs: str, *more: str) -> int:
    """`more` are further flags of `iree-run-module`, such as `--parameters`."""
    from . import arrays, iree_run
    from .reading import Finished

    def execute(flags: list[str]) -> Finished:
        done = clock.run("iree-run-module", *flags, *more)
        return Finished(done.returncode, done.stdout, done.stderr)

    run, results = iree_run.run_module(execute, Path(module), entry, device, Path(inputs), Path(), True)
    print(run.stderr, end="", file=sys.stderr)
    arrays.save(Path(outputs), results or {})
    return run.status if run.status >= 0 else 128 - run.status


def same_failure(pinned: str, file: str, status: str, stdout: str, stderr: str) -> int:
    """The verdict on a run that printed into the files `stdout` and `stderr`."""
    from . import failure, reading, sameness

    stored = json.loads(Path(pinned).read_bytes())
    run = reading.Finished(int(status), *(Path(name).read_text("utf-8", "replace") for name in (stdout, stderr)))
    pin, patterns = failure.Failure.from_json(stored["failure"]), [re.compile(each) for each in stored["patterns"]]
    matching, first = reading.failures(run, Path(file), patterns, framing=pin.framing)
    if any(sameness.in_any_build(pin, each) for each in matching):
        return SAME_BUG
    return OTHER_FAILURE if first else NO_BUG


def differ(got: str, want: str, rtol: str, atol: str, signless: str = "", known_gap: str = "") -> int:
    """The verdict on two files of results: arrays, or what was printed. `known_gap` is that of the reported bug."""
    from . import printed

    relative, absolute = (float(each) if each else None for each in (rtol, atol))
    if got.endswith(".npz"):
        from . import arrays, compare

        found = compare.differences(arrays.load(Path(got)), arrays.load(Path(want)), relative, absolute, bool(signless))
    else:
        ours, theirs = (Path(name).read_text("utf-8", "replace") for name in (got, want))
        found = printed.differences(ours, theirs, relative, absolute)
    found = printed.without_faint(found, float(known_gap or 0))
    print("\n".join(each.text for each in found) or "the results agree")
    return SAME_BUG if found else NO_BUG


def needs_memory(gigabytes: str, *command: str) -> int:
    """The verdict on a command that may need more than so much."""
    from . import memory

    status = memory.status_within(float(gigabytes) * 1e9, command)
    return SAME_BUG if status is None else OTHER_FAILURE if status else NO_BUG


def print_mlir(source: str, output: str, module: str, *flags: str) -> None:
    """Stands in for an `*-opt`, which the wheels of JAX, and those of IREE up to 20240724.964, lack."""
    generic, locations = "--mlir-print-op-generic" in flags, "--mlir-print-debuginfo" in flags
    text = (
        _triton_print(source, generic, locations) if module == "triton" else _print(source, module, generic, locations)
    )
    with open(output, "w", encoding="utf-8") as out:
        out.write(text)


def _print(source: str, module: str, generic: bool, locations: bool) -> str:
    bindings = importlib.import_module(module)
    package = module.partition(".")[0]
    homes = {"iree": module, "jax": "jaxlib.mlir.ir", "pycde": f"{module}.ir"}
    ir = importlib.import_module(homes.get(package, f"{package}.ir"))
    context = bindings.make_ir_context() if package == "jax" else ir.Context()
    for name in ("register_dialects", "register_dialect"):
        getattr(bindings, name, id)(context)
    with context, open(source, "rb") as file:
        text = ir.Module.parse(file.read()).operation.get_asm(
            print_generic_op_form=generic, enable_debug_info=locations
        )
    # The parser calls a text that it is handed "-". An `*-opt` would have named the file.
    name = json.dumps(source, ensure_ascii=False)
    return re.sub(r'"-"(?=:\d+:\d)', lambda _: name, text) if locations else str(text)


def _triton_print(source: str, generic: bool, locations: bool) -> str:
    """Its bindings have no flag for generic form, but MLIR prints a module that is not valid in no other."""
    library = importlib.import_module("triton._C.libtriton")
    context = library.ir.context()
    for part in vars(library).values():  # its core, and each back end
        getattr(part, "load_dialects", id)(context)
    module = library.ir.parse_mlir_module(source, context)
    if generic:
        module.set_attr("_invalid", library.ir.builder(context).get_unit_attr())
    return re.sub(r" \{_invalid\}|(?<=\{)_invalid, ", "", module.str() if locations else module.str_nodebug())


def main(argv: list[str]) -> int:
    """A job of a format's own is named with its module, as `onnx_jobs.infer`."""
    module, _, name = argv[0].rpartition(".")
    try:
        names = vars(importlib.import_module(f".{module}", __package__)) if module else globals()
        return int(names[name](*argv[1:]) or 0)
    except Exception as error:
        said = f"{type(error).__name__}: {error}"
        if isinstance(error, ImportError) or argv[0] in ("differ", "same_failure", "needs_memory", "timing.verdict"):
            status = UNAVAILABLE
        else:
            said, status = (f"{OUR_FAULT_SAYS}: {said}", OUR_FAULT) if _is_ours(error) else (said, 1)
        print(said, file=sys.stderr)
        return status


def _is_ours(error: Exception) -> bool:
    """Whether it arose in a tool's script or in these jobs, by a slip, and not in the library under test."""
    last = error.__traceback__
    frames = [frame for frame, _ in traceback.walk_tb(last)]
    while last and last.tb_next:
        last = last.tb_next
    files = [frame.f_code.co_filename for frame in frames if "numpy" not in Path(frame.f_code.co_filename).parts]
    if not all(file == "<string>" or Path(file).parent == Path(__file__).parent for file in files):
        return False
    is_raised = last and dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    # A compiled library leaves no frame, and reports its own faults as these or as classes of its own.
    may_be_compiled = type(error) in (RuntimeError, ValueError, MemoryError) or type(error).__module__ != "builtins"
    return len(files) < len(frames) or not (is_raised or may_be_compiled)
