"""The jobs that run a tool on an exported program."""

from __future__ import annotations

import contextlib
import io
import logging
import re
import subprocess
import sys
import traceback
import types
import warnings
from pathlib import Path
from typing import Any

from . import clock, torch_builds
from .jobs import UNAVAILABLE

CANNOT_LOAD = "torch.export.load fails on it"
_GENERATED_NAME = re.compile(r"\b(tmp_acc|tmp|buf|in_out_ptr|in_ptr|out_ptr|arg|ks|[suxi])\d+(?:_\d+)?")
_TARGET = re.compile(r"(?:target[=:] ?(?:torch\.ops\.)?|op=')((?:aten|prims|higher_order)\.\w+)")
_MOST_LINES = 40
_fault_of_setup = ""  # why the tool fails on the simplest program
_is_warm = False


def arguments(program: Any, inputs: str = "") -> Any:
    """The program's example inputs, with the arrays of an .npz in place of its tensors."""
    import numpy as np
    import torch
    from torch.utils import _pytree

    arrays = iter(np.load(inputs).values() if inputs else ())

    def replaced(example: Any) -> Any:
        if (array := next(arrays, None)) is None:
            return example.detach().requires_grad_(example.requires_grad)
        raw = torch.from_numpy(np.frombuffer(array.tobytes() or bytes(16), np.uint8).copy())
        tensor = raw.view(example.dtype)[: array.size].reshape(array.shape).to(example.device)
        if tensor.shape == example.shape:
            tensor = torch.empty_like(example).copy_(tensor)  # for its strides
        return tensor.requires_grad_(example.requires_grad)

    return _pytree.tree_map_only(torch.Tensor, replaced, program.example_inputs)


def with_gradients(load: Any) -> Any:
    """A tool's `load`, whose function also runs the backward pass, and returns both results and gradients."""
    import types

    import torch
    from torch.utils._pytree import tree_leaves

    def load_for_training(program: Any, **options: Any) -> Any:
        forward = load(program, **options)

        def run(*args: Any, **kwargs: Any) -> Any:
            given = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
            named = {f"input{n}": each for n, each in enumerate(given)} | dict(program.named_parameters())
            leaves = {name: each for name, each in named.items() if each.requires_grad}
            for leaf in leaves.values():
                leaf.grad = torch.zeros_like(leaf)
            results = forward(*args, **kwargs)
            outputs = [each for each in tree_leaves(results) if getattr(each, "requires_grad", False)]
            # Equal weights would hide errors: the gradient of a softmax's sum is 0.
            weights = [torch.arange(y.numel(), dtype=torch.float64).cos().view(y.shape).to(y) for y in outputs]
            if outputs:
                torch.autograd.backward(outputs, weights)
            return types.SimpleNamespace(results=results, gradients={f"{n}.grad": x.grad for n, x in leaves.items()})

        return run

    return load_for_training


def as_array(value: Any) -> Any:
    """The types that numpy lacks go as bytes, under the names that `arrays.py` reads."""
    import torch

    tensor = torch.as_tensor(value).detach().cpu().resolve_conj().resolve_neg().to_dense()
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view("V2")
    name = str(tensor.dtype).removeprefix("torch.")
    return tensor.view(torch.uint8).numpy().view([(name, "u1")]) if "float8" in name else tensor.numpy()


def run(script: str, model: str, inputs: str = "", outputs: str = "") -> int:
    """Loads a program by a tool's script, and runs it."""
    import torch

    if clock.is_on() and not _is_warm:
        with clock.turned_off():  # A bundle has no warm worker, and torch sets much up at its first use.
            warm_up(script, "def hasten(): pass")
    if _fault_of_setup:
        print(f"it fails on x + 1 too, with {_fault_of_setup}", file=sys.stderr)
        return UNAVAILABLE
    _quieten()
    try:
        program = torch.export.load(model)
    except Exception as error:
        print(f"{CANNOT_LOAD}: {_first_line(error)}", file=sys.stderr)
        return UNAVAILABLE
    given = arguments(program, inputs)
    try:
        results = _results(script, program, given, outputs)
    except ModuleNotFoundError:
        raise
    except Exception as error:
        print(_as_diagnostic(error), file=sys.stderr)
        return 1
    if outputs.endswith(".npz"):
        _save_results(results, Path(outputs))
    return 0


def run_on_each(script: str, model: str, folder: str, seconds: str, *inputs: str) -> int:
    """As `onnx_jobs.run_on_each`. Much is compiled only in the first run, so a failure of that ends the job."""
    import torch

    if _fault_of_setup:
        return run(script, model)
    _quieten()
    try:
        program = torch.export.load(model)
    except Exception:
        return run(script, model)
    names: dict[str, Any] = {"__name__": "tool"}
    exec(script, names)
    # A run may change the program's buffers, and each has to start from the same state.
    buffers = [(each, each.clone()) for each in program.buffers()]
    loaded = None
    for number, file in enumerate(inputs):
        try:
            if loaded is None:
                loaded = names["load"](program, **names["OPTIONS"])
            args, kwargs = arguments(program, file)
            _save_results(loaded(*args, **kwargs), Path(folder, "partial"))
            Path(folder, "partial").rename(Path(folder, f"{number}.npz"))
        except ModuleNotFoundError:
            raise
        except Exception as error:
            if number == 0:
                print(_as_diagnostic(error), file=sys.stderr)
                return 1
            Path(folder, f"{number}.txt").write_text(_as_diagnostic(error), "utf-8", "replace")
        print("stage: run", flush=True)
        for buffer, first_value in buffers:
            buffer.detach().copy_(first_value)
    return 0


def _save_results(results: Any, file: Path) -> None:
    import torch

    from . import arrays

    gradients = {}
    if isinstance(results, types.SimpleNamespace):
        results, gradients = results.results, results.gradients
    leaves = [leaf for leaf in torch.utils._pytree.tree_leaves(results) if not isinstance(leaf, (str, type(None)))]
    named = {f"output{n}": leaf for n, leaf in enumerate(leaves)} | gradients
    arrays.save(file, {name: as_array(value) for name, value in named.items()})


def _results(script: str, program: Any, given: Any, outputs: str = "") -> Any:
    """A `load` that gives a function is called on the inputs. One that gives text has converted the program.

    Gradients stay on, as they are for the user: torch takes other paths without them.
    """
    names: dict[str, Any] = {"__name__": "tool"}
    exec(script, names)
    with clock.timing_the_tool():
        loaded = names["load"](program, **names["OPTIONS"])
        if not isinstance(loaded, str):
            return loaded(*given[0], **given[1])
    return Path(outputs).write_text(loaded, "utf-8") if outputs else None


def warm_up(script: str, hasten: str, kept_builds: str = "") -> None:
    """torch imports and builds most of what it needs at the first use. The worker makes that use, for all its forks.

    `kept_builds` is the folder in which what it builds is kept for later workers.
    """
    import torch

    class Simplest(torch.nn.Module):  # type: ignore[misc]
        def forward(self, x: Any) -> Any:
            return x + 1

    global _fault_of_setup, _is_warm
    _is_warm = True
    _quieten()
    torch.export.save(torch.export.export(Simplest(), (torch.ones(2),)), saved := io.BytesIO())
    program = torch.export.load(saved)
    with contextlib.suppress(ImportError, AttributeError):  # it reaches into torch, which may have changed
        exec(f"{hasten}\nhasten()", {})
    try:
        with torch_builds.reused(Path(kept_builds), script) if kept_builds else contextlib.nullcontext():
            _results(script, program, arguments(program))
    except Exception as error:
        _fault_of_setup = _first_line(_chain(error)[-1])
    torch.compiler.reset()


def _quieten() -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)


def _as_diagnostic(error: BaseException) -> str:
    """The innermost exception is the error, since those around it fit any cause. They are its notes."""
    *outer, root = chain = _chain(error)
    said = without_generated_names(_first_line(root))
    frames = traceback.extract_tb(root.__traceback__)
    if op := _TARGET.search("\n".join(map(str, chain))):
        said += f" [op '{op[1]}']"
    if frames and "onnxruntime" not in frames[-1].filename:  # its own messages say where
        said += f" [raised in {frames[-1].name}]"
    notes = (line for each in (root, *reversed(outer)) for line in _lines(each)[:_MOST_LINES])
    places = (f"  in {frame.name}, {frame.filename}:{frame.lineno}" for frame in frames[-_MOST_LINES // 4 :])
    return "\n".join([f"error: {said}", *(f"note: {line}" for line in notes), *places])


def without_generated_names(text: str) -> str:
    """Inductor numbers the variables of its code, and export its symbols."""
    return _GENERATED_NAME.sub(r"\1N", text)


def _chain(error: BaseException) -> list[BaseException]:
    chain = [error]
    while (inner := getattr(chain[-1], "inner_exception", None) or chain[-1].__cause__) and inner not in chain:
        if isinstance(inner, subprocess.CalledProcessError):
            break  # It has only the command of a C++ compiler. The exception around it has the compiler's message.
        chain.append(inner)
    return chain


def _lines(error: BaseException) -> list[str]:
    return [line.strip() for line in f"{type(error).__name__}: {error}".splitlines() if line.strip(" ^~|")]


def _first_line(error: BaseException) -> str:
    """Or else the first complaint of a compiler that it quotes."""
    quoted = (line.partition("error: ")[2] for line in _lines(error)[1:] if "error: " in line)
    return next((f"{type(error).__name__}: {line}" for line in quoted), _lines(error)[0])
