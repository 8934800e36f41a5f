"""Writes a repro as PyTorch's maintainers ask for it: a module, its inputs, and the call that fails."""

import re
import textwrap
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
from oracles.tools.inductor import Inductor
from oracles.tools.iree import Iree
from oracles.tools.torch_runner import TorchRunner
from reducer.formats.format import SCRIPT_HEAD, PythonScript
from strategies.pytorch import printer
from strategies.pytorch.ir import Input, Program

# How many numbers of a tensor are written out: in the plainest script, and in the one with the repro's own data.
_SPELLED_OUT = 24
_MOST_SPELLED = 20_000
_LISTED = "#  "  # It starts each line of a program that a script holds only as a comment.
_NEEDS = ("torch",)
_RELOAD = "torch.export.save(program, saved := io.BytesIO())\nprogram = torch.export.load(saved)"
# A script imports those of these modules that it uses.
_MODULES = ("copy", "faulthandler", "io", "math", "operator", "os", "subprocess", "sys", "tempfile", "timeit", "numpy")
_MODULES_OF_TOOLS = ("iree.compiler", "iree.runtime", "iree.turbine.aot", "onnxruntime", "torch", "torch._inductor")
_MARK_DYNAMIC = "for x, axes in zip(inputs, dynamic_shapes):\n    torch._dynamo.maybe_mark_dynamic(x, list(axes))\n"
_ONNXRUNTIME = """options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
exported.initialize_inference_session(lambda model: onnxruntime.InferenceSession(model, options))
actual = exported(*inputs)"""
_IREE = """mlir = str(iree.turbine.aot.export(program).mlir_module)
binary = iree.compiler.compile_str(mlir, extra_args={flags!r})"""
_IREE_RUN = """module = iree.runtime.load_vm_flatbuffer(binary, driver={driver!r})
results = module.main(*(x.detach().contiguous().numpy() for x in inputs))
actual = [torch.tensor(y.to_host()) for y in (results if isinstance(results, tuple) else [results])]"""
_TIMING = """torch.set_num_threads({threads})
{compiling}
rounds = [[timeit.timeit(lambda: f(*inputs), number=1) for f in (compiled, model)] for _ in range(30)]
slow, fast = map(min, zip(*rounds))
assert slow < {limit} * fast, f"compiled, it takes {{slow * 1000:.3g}} ms, and in eager {{fast * 1000:.3g}} ms"
"""

# These do what `torch_jobs.with_gradients` does.
_STEP = """def step(model, inputs):
    leaves = [x for x in (*inputs, *model.parameters()) if x.requires_grad]
    for x in leaves:
        x.grad = torch.zeros_like(x)
{}
    return y, [x.grad for x in leaves]
"""
_WEIGHTS = "torch.arange({0}.numel(), dtype=torch.float64).cos().view({0}.shape).to({0})"
_GRADIENTS = _STEP.format(f"    y = model(*inputs)\n    y.backward({_WEIGHTS.format('y')})")
_GRADIENTS_OF_SEVERAL = _STEP.format(
    "    y = model(*inputs)\n"
    "    outputs = [x for x in y if torch.is_tensor(x) and x.requires_grad]\n"
    f"    torch.autograd.backward(outputs, [{_WEIGHTS.format('x')} for x in outputs])"
)


def forms(
    program: Program, public: Mapping[str, str], failure: Failure, oracle: Oracle, out: Path
) -> Iterator[PythonScript]:
    """Up to three scripts, the most readable first, since that one may not show the bug.

    The first has random data in place of large tensors. The second has the repro's own data, and saves and loads the
    program as the repro was. The third loads the repro's file, `out`. `public` gives the names by which users call ops.
    """

    def as_module(most_numbers: int) -> str:
        return printer.printed(program, partial(tensor_in_python, program, most_numbers), public)

    if not oracle.runner.template():
        # The test is a function of the user's, which a script can't call.
        yield PythonScript(f"{SCRIPT_HEAD}\n{as_module(_SPELLED_OUT)}", None, modules=_NEEDS)
        return
    if failure.measurement and not _is_timed_against_eager(oracle):
        why = "it holds only the program, since the slowdown takes two sides. `reducer attach` writes a script for both"
        yield PythonScript(f"{SCRIPT_HEAD}\n{as_module(_SPELLED_OUT)}", None, modules=_NEEDS, why_no_check=why)
        return

    shows = partial(_shows, failure)
    plain_call = _call(program, failure, oracle)
    is_dynamic = any(program.types[each.name].dynamic for each in program.inputs)
    call = _MARK_DYNAMIC + plain_call if is_dynamic and "torch.compile" in plain_call else plain_call
    export = _export(program, is_dynamic=is_dynamic)

    module = as_module(_SPELLED_OUT)
    if "torch.rand" in module:
        module = module.replace("model = Model()", "torch.manual_seed(0)\nmodel = Model()")
    needs_export = re.search(r"\bprogram\b", call)
    yield PythonScript(_whole(module, export if needs_export else "", call), shows, modules=_NEEDS)

    if all(each.data.array.size <= _MOST_SPELLED for each in program.inputs):
        reloaded = "model = program.module()" if "(model)" in call else ""
        yield PythonScript(_whole(as_module(_MOST_SPELLED), export, _RELOAD, reloaded, call), shows, modules=_NEEDS)

    loading = f"program = torch.export.load(os.path.join(os.path.dirname(__file__), {out.name!r}))"
    unpacking = "model, inputs = program.module(), program.example_inputs[0]"
    listing = textwrap.indent(module[module.index("class Model") :], _LISTED, lambda _: True)
    text = f"{_whole(loading, unpacking, plain_call)}\n# The saved program is this one:\n{listing}"
    yield PythonScript(text, shows, stands_alone=False, modules=_NEEDS)


def program_in(script: str) -> str:
    """The module and its inputs, from one of the scripts above."""
    listed = [line.removeprefix(_LISTED) for line in script.splitlines() if line.startswith(_LISTED)]
    text = "\n".join([*listed, ""]) if listed else script
    found = re.search(r"(?ms)^class Model.*?^inputs = .*?\n(?=\w|\n|\Z)", text)
    return f"import torch\n\n\n{found[0]}" if found else ""


def _export(program: Program, *, is_dynamic: bool) -> str:
    shapes = ", dynamic_shapes=dynamic_shapes" if is_dynamic else ""
    decompositions = ".run_decompositions({})" if program.is_functional else ""
    return f"program = torch.export.export(model, inputs{shapes}){decompositions}"


def _whole(*parts: str) -> str:
    """Joins pieces of Python into a script, with the imports that they need at its top."""
    code = "\n".join(part.strip() for part in parts if part.strip())
    code = re.sub(r"(?m)^import .*\n+", "", code)
    import_blocks = []
    for modules in (_MODULES, _MODULES_OF_TOOLS):
        block = "".join(f"import {name}\n" for name in modules if re.search(rf"(?<![\w.]){name}\.", code))
        if block:
            import_blocks.append(block)
    head = f"{SCRIPT_HEAD} This exits non-zero while the bug shows."
    code = code.replace("\nprogram =", "\n\nprogram =", 1).replace("\ndef step(", "\n\n\ndef step(")
    return "\n".join([head, *import_blocks, "", code, ""])


def _call(program: Program, failure: Failure, oracle: Oracle) -> str:
    """Python that runs the tool on the model, and fails if the bug shows."""
    call = "\n".join(_run_tool(program, failure, oracle))
    if failure.measurement:
        compiling = re.sub(r"(?m)^actual = (.*)\(\*inputs\)$", r"compiled = \1", call)
        limit = min(failure.measurement.ratio**0.5, 2)
        return _TIMING.format(threads=oracle.tool.threads or 1, compiling=compiling, limit=f"{limit:.3g}")
    if oracle.tool.backward:
        call = _with_backward_pass(call, program, failure, oracle)
    elif kinds.of(failure).compares:
        is_mutating = any(op.has_effect for op in program.ops.values())
        eager = "copy.deepcopy(model)(*copy.deepcopy(inputs))" if is_mutating else "model(*inputs)"
        call = f"expected = {eager}\n{call}\n{_comparison(program, failure, oracle)}"
    hang_seconds = oracle.kind.wait(oracle.bug)
    if hang_seconds:
        call = f"faulthandler.dump_traceback_later({hang_seconds}, exit=True)\n{call}"
    return call


def _is_timed_against_eager(oracle: Oracle) -> bool:
    """Only then do both sides fit in one process, and in a few lines."""
    reference = oracle.reference_runner
    is_eager = reference is not None and reference.is_truth and oracle.bug.against is None
    return is_eager and oracle.bug.slower and isinstance(oracle.runner, Inductor) and not oracle.tool.backward


def _with_backward_pass(call: str, program: Program, failure: Failure, oracle: Oracle) -> str:
    """`call` ends in a line such as `actual = torch.compile(model)(*inputs)`."""
    function = _GRADIENTS if len(program.body.outputs) == 1 else _GRADIENTS_OF_SEVERAL
    call = re.sub(r"(?m)^actual = (.*)\(\*inputs\)$", r"actual = step(\1, inputs)", call)
    if not kinds.of(failure).compares:
        return f"{function}\n\n{call}"
    is_mutating = any(op.has_effect for op in program.ops.values())
    expected = "step(copy.deepcopy(model), copy.deepcopy(inputs))" if is_mutating else "step(model, inputs)"
    return f"{function}\n\nexpected = {expected}\n{call}\n{_comparison(program, failure, oracle)}"


def _run_tool(program: Program, failure: Failure, oracle: Oracle) -> list[str]:
    """The lines that run the tool. Where it gives results, they leave those in `actual`."""
    runner = oracle.runner
    if isinstance(runner, Iree):
        lines = [_IREE.format(flags=runner.flags)]
        if runner.needs_inputs:
            lines.append(_IREE_RUN.format(driver=oracle.tool.device or "local-sync"))
        return lines
    if isinstance(runner, TorchRunner):
        needs_onnxruntime = runner.exports == ".onnx" and failure.stage != "export"
        return [runner.call(), _ONNXRUNTIME] if needs_onnxruntime else [runner.call()]
    return _command(program, oracle)


def _comparison(program: Program, failure: Failure, oracle: Oracle) -> str:
    runner = oracle.runner
    rtol, atol = _tolerances(program, failure, oracle)
    gives_list = not isinstance(runner, TorchRunner) or runner.exports
    actual = "actual[0]" if gives_list and len(program.body.outputs) == 1 else "actual"
    lenient = ", check_dtype=False" if runner.signless else ""
    return f"torch.testing.assert_close({actual}, expected, {rtol=}, {atol=}, equal_nan=True{lenient})"


def _tolerances(program: Program, failure: Failure, oracle: Oracle) -> tuple[float, float]:
    """`rtol` and `atol`. For small results, the default `atol` is what a bundle takes for the least of this bug."""
    with_gradients = [each.name for each in program.inputs if each.requires_grad and oracle.tool.backward]
    dtypes = [program.types[name].dtype for name in (*program.returned, *with_gradients)]
    floats = [dtype for dtype in dtypes if re.match("b?float|complex", dtype)]
    usual = max((tolerance.OF_HALF_FLOATS.get(dtype, printed.DEFAULT_TOLERANCE) for dtype in floats), default=0)
    rtol = usual if oracle.bug.rtol is None else oracle.bug.rtol
    if oracle.bug.atol is not None:
        return rtol, oracle.bug.atol
    return rtol, min(usual, float(f"{printed.least_gap(failure.gap):.0e}"))


def _command(program: Program, oracle: Oracle) -> list[str]:
    """The lines that save the program to a new folder, and run the user's own command on it."""
    # A NUL stands for that folder, since no word of a command can hold one.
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
    lines.append(f"subprocess.run([{words}], check=True)")
    if oracle.runner.gives_arrays:
        lines.append("actual = [torch.tensor(y) for y in numpy.load(folder + '/outputs.npz').values()]")
    return lines


def tensor_in_python(program: Program, most: int, each: Input) -> str:
    """Python that makes an input's tensor. A tensor with more than `most` numbers gets random ones."""
    type = program.types[each.name]
    array = each.data.array
    shape = list(type.shape)
    typed = "" if type.dtype == "float32" else f", dtype=torch.{type.dtype}"
    if _has_one_value(array):
        return f"torch.full({shape}, {_numbers(np.asarray(array.flat[0] if array.size else 0.0))}{typed})"
    if array.size <= most:
        return f"torch.tensor({_numbers(array)}{typed})"
    if array.dtype.kind in "iub":
        return f"torch.randint({int(array.min())}, {min(int(array.max()) + 1, 2**63 - 1)}, {shape}{typed})"
    return f"torch.randn({shape}{typed})"


def _has_one_value(array: np.ndarray) -> bool:
    """Whether `torch.full` can make the array. A large one is not searched, unless its strides tell."""
    if not array.size or not any(array.strides):
        return True
    return 1 < array.size <= _MOST_SPELLED and bool((array == array.flat[0]).all())


def _numbers(array: np.ndarray) -> str:
    """An array as nested Python lists. A float32 gets the fewest digits that give the same value."""
    if array.ndim:
        return f"[{', '.join(_numbers(np.asarray(row)) for row in array)}]"
    return printer.literal(float(str(array)) if array.dtype == np.float32 else array.item())


def _shows(failure: Failure, run: Run) -> bool:
    """Whether a script's run has the failure. A script fails in Python's own way, so all its output is searched."""
    kind = kinds.of(failure)
    output = diagnostics.plain(run.output)
    if run.ok:
        return False
    if kind.measures:
        return "AssertionError: compiled, it takes" in output
    if kind.compares:
        return "assert_close" in output and "AssertionError" in output
    if failure.signal:
        return bool(
            stack.fatal_signal(run.status) or re.search(r"died with <Signals|Error code: -\d|Stack dump", output)
        )
    if not kind.stops_tool:
        return "Timeout (" in output or "Traceback" not in output
    why = re.sub(r"^\w+: | \[(?:op|raised in) [^]]*\]", "", failure.message)
    lines = (torch_jobs.without_generated_names(line[: diagnostics.LONGEST_LINE]) for line in output.splitlines())
    return any(wording.key(why, failure.names) in wording.key(line, failure.names) for line in lines)
