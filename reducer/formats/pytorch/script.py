"""Writes a repro as PyTorch's maintainers ask for it: a module, its inputs, and the call that fails."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from oracles import placeholders
from oracles.kinds import table as kinds
from oracles.oracle import Oracle
from oracles.process import Run
from oracles.standalone import diagnostics, printed, stack, tolerance, torch_jobs, wording
from oracles.standalone.failure import Failure
from oracles.tools.iree import Iree
from oracles.tools.torch_runner import TorchRunner
from reducer.formats.format import SCRIPT_HEAD, PythonScript
from strategies.pytorch import printer
from strategies.pytorch.ir import Input, Program

_SPELLED_OUT, _MOST_SPELLED = 24, 20_000  # numbers of a tensor
_RELOAD = "torch.export.save(program, saved := io.BytesIO())\nprogram = torch.export.load(saved)"
_MODULES = ("copy", "faulthandler", "io", "math", "operator", "os", "subprocess", "sys", "tempfile", "numpy")
_MODULES_OF_TOOLS = ("iree.compiler", "iree.runtime", "iree.turbine.aot", "onnxruntime", "torch", "torch._inductor")
_ONNXRUNTIME = """options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
exported.initialize_inference_session(lambda model: onnxruntime.InferenceSession(model, options))
actual = exported(*inputs)"""
_IREE = """mlir = str(iree.turbine.aot.export(program).mlir_module)
binary = iree.compiler.compile_str(mlir, extra_args={flags!r})"""
_IREE_RUN = """module = iree.runtime.load_vm_flatbuffer(binary, driver={driver!r})
results = module.main(*(x.detach().contiguous().numpy() for x in inputs))
actual = [torch.tensor(y.to_host()) for y in (results if isinstance(results, tuple) else [results])]"""


def forms(
    program: Program, public: Mapping[str, str], failure: Failure, oracle: Oracle, out: Path
) -> Iterator[PythonScript]:
    """The plainest first. The second has the very data of the repro, and goes through a saved file as that did."""
    if not oracle.runner.template():  # the test is a function of the user's
        yield PythonScript(
            f"{SCRIPT_HEAD}\n{printer.printed(program, partial(_tensor, program, _SPELLED_OUT), public)}", None
        )
        return
    shows, call = partial(_shows, failure), _call(program, failure, oracle)
    is_dynamic = any(program.types[each.name].dynamic for each in program.inputs)
    export = f"program = torch.export.export(model, inputs{', dynamic_shapes=dynamic_shapes' * is_dynamic})"
    export += ".run_decompositions({})" * program.is_functional
    marks = "for x, axes in zip(inputs, dynamic_shapes):\n    torch._dynamo.maybe_mark_dynamic(x, list(axes))\n"
    call = marks + call if is_dynamic and "torch.compile" in call else call
    module = printer.printed(program, partial(_tensor, program, _SPELLED_OUT), public)
    seed = "torch.manual_seed(0)\n" * ("torch.rand" in module)
    module = module.replace("model = Model()", f"{seed}model = Model()")
    yield PythonScript(_whole(module, export if re.search(r"\bprogram\b", call) else "", call), shows)
    reloaded = "model = program.module()" * ("(model)" in call)
    if all(each.data.array.size <= _MOST_SPELLED for each in program.inputs):
        module = printer.printed(program, partial(_tensor, program, _MOST_SPELLED), public)
        yield PythonScript(_whole(module, export, _RELOAD, reloaded, call), shows)
    loading = f"program = torch.export.load(os.path.join(os.path.dirname(__file__), {out.name!r}))"
    yield PythonScript(
        _whole(loading, "model, inputs = program.module(), program.example_inputs[0]", call.removeprefix(marks)),
        shows,
        False,
    )


def _whole(*parts: str) -> str:
    body = re.sub(r"(?m)^import .*\n+", "", "\n".join(filter(None, (part.strip() for part in parts))))
    used = (
        [f"import {name}\n" for name in each if re.search(rf"(?<![\w.]){name}\.", body)]
        for each in (_MODULES, _MODULES_OF_TOOLS)
    )
    head = f"{SCRIPT_HEAD} This exits non-zero while the bug shows."
    return "\n".join([head, *filter(None, map("".join, used)), "", body.replace("\nprogram =", "\n\nprogram =", 1), ""])


def _call(program: Program, failure: Failure, oracle: Oracle) -> str:
    runner, kind, wait = oracle.runner, kinds.of(failure), oracle.kind.wait(oracle.bug)
    if isinstance(runner, Iree):
        run = _IREE_RUN.format(driver=oracle.tool.device or "local-sync")
        lines = [_IREE.format(flags=runner.flags), *[run] * runner.needs_inputs]
    elif isinstance(runner, TorchRunner):
        lines = [runner.call, *[_ONNXRUNTIME] * (runner.exports == ".onnx" and failure.stage != "export")]
    else:
        lines = _command(program, oracle)
    call = "\n".join(lines)
    if kind.compares:
        is_mutating = any(op.has_effect for op in program.ops.values())
        eager = "copy.deepcopy(model)(*copy.deepcopy(inputs))" if is_mutating else "model(*inputs)"
        rtol, atol = _tolerances(program, failure, oracle)
        is_list = not isinstance(runner, TorchRunner) or runner.exports
        actual = "actual[0]" if is_list and len(program.body.outputs) == 1 else "actual"
        lenient = ", check_dtype=False" * runner.signless
        check = f"torch.testing.assert_close({actual}, expected, {rtol=}, {atol=}, equal_nan=True{lenient})"
        call = f"expected = {eager}\n{call}\n{check}"
    if wait:
        call = f"faulthandler.dump_traceback_later({wait}, exit=True)\n{call}"
    return call


def _tolerances(program: Program, failure: Failure, oracle: Oracle) -> tuple[float, float]:
    """`rtol` and `atol`. For small results, the default `atol` is what a bundle takes for the least of this bug."""
    dtypes = [program.types[name].dtype for name in program.returned]
    floats = [dtype for dtype in dtypes if re.match("b?float|complex", dtype)]
    usual = max((tolerance.OF_HALF_FLOATS.get(dtype, printed.DEFAULT_TOLERANCE) for dtype in floats), default=0)
    rtol = usual if oracle.bug.rtol is None else oracle.bug.rtol
    if oracle.bug.atol is not None:
        return rtol, oracle.bug.atol
    return rtol, min(usual, float(f"{printed.least_gap(failure.gap):.0e}"))


def _command(program: Program, oracle: Oracle) -> list[str]:
    """The user's own, on a saved program. Its files go to a new folder."""
    data = {placeholders.INPUTS: "\0inputs.npz", placeholders.OUTPUTS: "\0outputs.npz"}
    filled = placeholders.fill_command(oracle.runner.template(), "\0repro.pt2", None, data)
    words = ", ".join(
        re.sub(r"^'' \+ ", "", " + folder + ".join(map(repr, word.replace("\0", "\0/").split("\0")))) for word in filled
    )
    names = [name for name in printer.input_names(program).values() if not name.startswith("self.")]
    lines = ["folder = tempfile.mkdtemp()", "torch.export.save(program, folder + '/repro.pt2')"]
    if oracle.runner.needs_inputs:
        lines.append(f"numpy.savez(folder + '/inputs.npz', **dict(zip({names}, (x.detach() for x in inputs))))")
    if oracle.bug.test is not None and not oracle.bug.test_must_fail:
        return [*lines, f"sys.exit(subprocess.run([{words}]).returncode == 0)"]
    reading = "actual = [torch.tensor(y) for y in numpy.load(folder + '/outputs.npz').values()]"
    return [*lines, f"subprocess.run([{words}], check=True)", *[reading] * oracle.runner.gives_arrays]


def _tensor(program: Program, most: int, each: Input) -> str:
    """One with more than `most` numbers gets random ones."""
    type, array = program.types[each.name], each.data.array
    shape, typed = list(type.shape), "" if type.dtype == "float32" else f", dtype=torch.{type.dtype}"
    if (
        not array.size
        or not any(array.strides)
        or (array.size <= _MOST_SPELLED and array.size > 1 and (array == array.flat[0]).all())
    ):
        return f"torch.full({shape}, {_numbers(np.asarray(array.flat[0] if array.size else 0.0))}{typed})"
    if array.size <= most:
        return f"torch.tensor({_numbers(array)}{typed})"
    if array.dtype.kind in "iub":
        return f"torch.randint({int(array.min())}, {min(int(array.max()) + 1, 2**63 - 1)}, {shape}{typed})"
    return f"torch.randn({shape}{typed})"


def _numbers(array: np.ndarray) -> str:
    if array.ndim:
        return f"[{', '.join(_numbers(np.asarray(row)) for row in array)}]"
    return printer.literal(float(str(array)) if array.dtype == np.float32 else array.item())


def _shows(failure: Failure, run: Run) -> bool:
    """A script fails in Python's own way, so the failure is looked for among all that it printed."""
    kind, output = kinds.of(failure), diagnostics.plain(run.output)
    if run.ok or kind.compares:
        return not run.ok and "assert_close" in output and "AssertionError" in output
    if failure.signal:
        return bool(
            stack.fatal_signal(run.status) or re.search(r"died with <Signals|Error code: -\d|Stack dump", output)
        )
    if not kind.stops_tool:
        return "Timeout (" in output or "Traceback" not in output
    why = re.sub(r"^\w+: | \[(?:op|raised in) [^]]*\]", "", failure.message)
    lines = (torch_jobs.without_generated_names(line[: diagnostics.LONGEST_LINE]) for line in output.splitlines())
    return any(wording.key(why, failure.names) in wording.key(line, failure.names) for line in lines)
